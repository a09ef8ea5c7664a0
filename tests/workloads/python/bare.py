"""A deadlock, and beside it a hog of the GIL. A Python with no extension modules runs it."""
import os
import signal
import sys
import threading
import time


class Bank:
    def __init__(self):
        self.accounts, self.journal = threading.Lock(), threading.Lock()
        self.both_hold = threading.Barrier(3)

    def transfer(self):
        with self.accounts:
            self.both_hold.wait()
            with self.journal:
                pass

    def audit(self):
        with self.journal:
            self.both_hold.wait()
            with self.accounts:
                pass


def build_report():
    """One call keeps the GIL for longer than the switch interval."""
    while True:
        sum(range(4_000_000))


def handle():
    while True:
        time.sleep(0.01)


def start(name, function):
    threading.Thread(target=function, name=name, daemon=True).start()


bank = Bank()
start("transfer", bank.transfer)
start("audit", bank.audit)
bank.both_hold.wait()
for number in range(3):
    start(f"handler-{number}", handle)
signal.signal(signal.SIGUSR1, lambda *_: start("reporter", build_report))
print("ready", os.getpid(), flush=True)
time.sleep(float(sys.argv[-1]))
os._exit(0)
