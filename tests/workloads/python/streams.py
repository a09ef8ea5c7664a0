"""A WSGI server with a thread for each request. Its truth is its address.

Each request waits for news that never comes: /events after its first event, any other before it.
"""
import queue
import socketserver
from wsgiref import simple_server

import workload

news = queue.Queue()


def application(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/event-stream")])
    if environ["PATH_INFO"] == "/events":
        yield b"data: hello\n\n"
    while True:
        yield news.get()


class Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    daemon_threads = True


server = simple_server.make_server("127.0.0.1", 0, application, Server)
workload.spawn("acceptor", server.serve_forever, 1000)
workload.hang(lambda: {"address": f"127.0.0.1:{server.server_port}"})
