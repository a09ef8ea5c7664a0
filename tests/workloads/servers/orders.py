"""For gunicorn. /hang takes a lock twice."""
import threading

stock_lock = threading.Lock()


def application(request, start_response):
    if request["PATH_INFO"] == "/hang":
        with stock_lock, stock_lock:
            pass
    start_response("200 OK", [])
    return [b"ok\n"]
