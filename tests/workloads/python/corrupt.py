"""A long wait in an interpreter that has damaged itself. Words: cyclic, huge."""
import ctypes
import sys
import threading
import time

import workload
from workload import spawn, words

lock = threading.Lock()


def word_at(address):
    return ctypes.c_uint64.from_address(address)


def state():
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    return ctypes.pythonapi.PyThreadState_Get()


def wait():
    with lock:
        pass


def make_cycles(oldest):
    """The list of threads leads back to this one, and so does this frame's caller. For 3.11."""
    word_at(oldest + 8).value = state()
    frame = word_at(id(sys._getframe()) + 24).value
    word_at(frame + 48).value = frame
    time.sleep(1000)


def claim_lengths(_):
    """Each of these has its length just after its header."""
    code = claim_lengths.__code__
    for value in (code.co_linetable, code.co_exceptiontable, threading.current_thread().name):
        word_at(id(value) + object.__basicsize__).value = sys.maxsize
    with threading.Lock():
        time.sleep(1000)


with lock:
    spawn("waiter", wait)
    spawn(f"vandal {time.time()}", make_cycles if "cyclic" in words else claim_lengths, state())
    workload.hang()
