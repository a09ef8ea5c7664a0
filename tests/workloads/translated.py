"""Waits for an answer from its child, which is in another network namespace, behind DNAT and SNAT.

Run it under `unshare --net`. It prints "ready PID", with the child's pid.
"""
import ctypes
import os
import socket
import subprocess
import time

CLONE_NEWNET = 0x40000000
RULES = """table ip nat {
    chain out { type nat hook output priority -100; tcp dport 80 dnat to 10.1.0.2:8080; }
    chain post { type nat hook postrouting priority 100; oif near masquerade random; }
}"""


def shell(command, **options):
    subprocess.run(["sh", "-ec", command], check=True, **options)


def serve(parent):
    assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
    shell(f"ip link add far type veth peer name near netns {os.getppid()}; "
          "ip address add 10.1.0.2/24 dev far; ip link set far up")
    with socket.create_server(("10.1.0.2", 8080)) as listener:
        parent.send(b".")
        with listener.accept()[0]:
            time.sleep(120)


def main():
    own, childs = socket.socketpair()
    child = os.fork()
    if not child:
        return serve(childs)
    childs.close()
    assert own.recv(1)
    shell("ip address add 10.1.0.1/24 dev near; ip link set near up; "
          "ip route add default via 10.1.0.2; nft -f -", input=RULES.encode())
    with socket.create_connection(("10.9.0.1", 80)) as service:
        service.send(b"?")
        print("ready", child, flush=True)
        service.recv(1)


if __name__ == "__main__":
    main()
