"""A thread keeps a row in a transaction, and three others want it.

The first word names the library. With `pool`, the others want its only connection instead, and with
`healthy` nobody keeps anything. With `crowded`, another thread mostly has the GIL.
The database is at DATABASE_URL, and a silent peer at UPSTREAM_PORT.
"""
import contextlib
import ctypes
import os
import socket
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))

import workload  # noqa: E402
from workload import words  # noqa: E402

URL = urlsplit(os.environ["DATABASE_URL"])._replace(query="")
IS_POSTGRES = URL.scheme == "postgresql"
SIZE = 1 if "pool" in words else 8
UPDATE = "UPDATE accounts SET balance = balance + 1 WHERE id = 1"


def django_transaction():
    import django
    from django.conf import settings
    from django.db import connection, transaction

    settings.configure(DATABASES={"default": {
        "ENGINE": f"django.db.backends.{'postgresql' if IS_POSTGRES else 'mysql'}",
        "NAME": URL.path[1:], "USER": URL.username, "PASSWORD": URL.password,
        "HOST": URL.hostname, "PORT": URL.port}})
    django.setup()

    @contextlib.contextmanager
    def begin():
        with transaction.atomic():
            yield lambda text: connection.cursor().execute(text)

    return begin


def sqlalchemy_transaction():
    import sqlalchemy.orm

    url = URL if IS_POSTGRES else URL._replace(scheme="mysql+pymysql")
    engine = sqlalchemy.create_engine(url.geturl(), pool_size=SIZE, max_overflow=0,
                                      pool_timeout=1000)

    @contextlib.contextmanager
    def begin():
        with sqlalchemy.orm.Session(engine) as session, session.begin():
            yield lambda text: session.execute(sqlalchemy.text(text))

    return begin


def psycopg_transaction():
    import psycopg_pool

    pool = psycopg_pool.ConnectionPool(URL.geturl(), min_size=SIZE, timeout=1000)
    pool.wait()

    @contextlib.contextmanager
    def begin():
        with pool.connection() as connection:
            yield connection.execute

    return begin


transaction = globals()[f"{words[0]}_transaction"]()
kept = threading.Event()


def charge():
    with socket.create_connection(("127.0.0.1", int(os.environ["UPSTREAM_PORT"]))) as peer:
        peer.sendall(b"GET /silent HTTP/1.0\r\n\r\n")
        peer.recv(1)


def withdraw():
    with transaction() as execute:
        execute(UPDATE)
        kept.set()
        charge()


def deposit():
    with transaction() as execute:
        execute(UPDATE)


def keep_gil():
    libc = ctypes.PyDLL(None)
    while True:
        libc.usleep(70_000)


def repeat(call):
    while True:
        call()
        time.sleep(0.05)


deposit()
if "healthy" not in words:
    workload.spawn("withdrawal", withdraw)
    kept.wait()
workload.spawn_many("deposit", 3, repeat, deposit)
if "crowded" in words:
    time.sleep(0.3)
    workload.spawn("crowd", keep_gil)
workload.hang()
