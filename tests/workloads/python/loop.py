"""An event loop with a few tasks and, unless it has only `timers`, a client.

Words: uvloop, timers, and sleeps, computes, hangs, offloads or seldom.
"""
import asyncio
import os
import socket
import time

import workload
from workload import now, words


def fetch_prices():
    time.sleep(1000 if "hangs" in words else 0.3)


def render_page():
    end = now() + (1000 if "hangs" in words else 0.3)
    while now() < end:
        sum(range(1000))


async def show_basket():
    while "seldom" in words:
        await asyncio.sleep(0.7)
        for _ in range(20):
            time.sleep(0.001)
        fetch_prices()
    while True:
        await asyncio.sleep(0 if "hangs" in words and "computes" in words else 0.2)
        if "offloads" in words:
            await asyncio.to_thread(fetch_prices)
        elif "computes" in words:
            render_page()
        else:
            fetch_prices()


async def echo(reader, writer):
    while line := await reader.readline():
        writer.write(line)
        answered.append(True)


def ping():
    with socket.create_connection(listener.getsockname()) as client:
        while client.send(b"ping\n") and client.recv(100):
            # A hang comes after the first answer, and must not swallow the second request.
            time.sleep(0.5 if "hangs" in words else 0.02)


async def keep_time():
    while True:
        await asyncio.sleep(0.02)


async def main():
    if listener:
        await asyncio.start_server(echo, sock=listener)
    while listener and not answered:
        await asyncio.sleep(0.01)
    workload.start()
    await asyncio.gather(show_basket(), keep_time())


answered = []
listener = None if "timers" in words else socket.create_server(("127.0.0.1", 0))
if listener and not os.fork():
    ping()
    os._exit(0)
if "uvloop" in words:
    import uvloop
    uvloop.install()
asyncio.run(main())
