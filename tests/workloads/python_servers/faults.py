"""What each of the applications does for a request or a job: `quick`, or one of the faults."""
import os
import threading
import time
import urllib.request

STOCK = threading.Lock()


def quick():
    time.sleep(0.002)


def build_report():
    end = time.monotonic() + 2
    while time.monotonic() < end:
        sum(range(1000))


def reserve_stock():
    with STOCK:
        with STOCK:
            pass


def fetch_prices():
    time.sleep(0.3)


def call_bank():
    urllib.request.urlopen(f"http://127.0.0.1:{os.environ['UPSTREAM_PORT']}/silent")


def run(name):
    globals()[name]()
