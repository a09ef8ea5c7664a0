"""A web server that hands each connection to a ThreadPoolExecutor. It prints its URL."""
import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORKERS = 8
REPLY_SECONDS = 0.005


class Products(BaseHTTPRequestHandler):
    def do_GET(self):
        # As if for another service's reply.
        time.sleep(REPLY_SECONDS)
        body = json.dumps([{"id": number, "name": f"kettle {number}"} for number in range(100)])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())


class PooledServer(ThreadingHTTPServer):
    request_queue_size = 64
    pool = ThreadPoolExecutor(WORKERS)

    def process_request(self, request, client_address):
        self.pool.submit(self.process_request_thread, request, client_address)


if __name__ == "__main__":
    with PooledServer(("127.0.0.1", 0), Products) as server:
        print(f"ready http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
