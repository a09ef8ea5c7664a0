"""Has the kernel start a thread of its own, so that no test needs to aim at one of the machine's.

Run it under `unshare --net --mount`. It makes a tun device there with threaded polling, and prints
"ready PID" with that thread's pid. The thread ends with this process.
"""
import fcntl
import os
import struct
import subprocess
import time
from pathlib import Path

TUNSETIFF = 0x400454CA
IFF_TUN = 0x01
IFF_NAPI = 0x10


def find_pid(name_prefix):
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if Path(f"/proc/{pid}/comm").read_bytes().startswith(name_prefix.encode()):
                return pid
        except OSError:
            continue
    raise SystemExit(f"no thread is named {name_prefix}*")


def main():
    device = f"w{os.getpid()}"
    tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", device.encode(), IFF_TUN | IFF_NAPI))
    # A sysfs shows the devices of the network namespace that mounted it.
    subprocess.run(["mount", "-t", "sysfs", "sysfs", "/sys"], check=True)
    Path(f"/sys/class/net/{device}/threaded").write_text("1")
    print("ready", find_pid(f"napi/{device}-"), flush=True)
    time.sleep(10)


if __name__ == "__main__":
    main()
