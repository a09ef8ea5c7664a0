"""The static file in an empty root, and among the libraries of an old and a new Debian."""
import re
import shutil
import socket
import struct
import subprocess
import threading
from types import SimpleNamespace

import pytest

from daemon import Daemon
from family import renamed
from harness import BUILD, command_for, output_of, run
from report import Report
from roots import inside
from terminal import Terminal
from userlands import SUITES

# A static glibc would load a library for each of these.
NSSWITCH = "passwd: compat systemd\ngroup: compat systemd\nhosts: myhostname files dns\n"
CHARSET = {"CHARSET": "ISO-8859-15", "LANG": "de_DE.ISO-8859-15"}
NAME_SERVER = "127.53.19.88"


@pytest.fixture(params=["empty", *SUITES])
def host(request, tmp_path):
    root = tmp_path / "root" if request.param == "empty" else BUILD / "userlands" / request.param
    if request.param == "empty":
        root.mkdir()
    else:
        assert (root / "etc/os-release").exists(), "run `make userlands`"
    shutil.copy(BUILD / "portable/waitwho", root)
    return SimpleNamespace(root=root, waitwho=[*inside(root), "/waitwho"])


def write_etc(host, **files):
    (host.root / "etc").mkdir(exist_ok=True)
    for name, text in files.items():
        (host.root / "etc" / name.replace("_", ".")).write_text(text)


def start_daemon(lab, host, pid):
    return Daemon(lab, "--pid", pid, listen="localhost:0", program=host.waitwho)


def test_it_profiles_dumps_and_reports(lab, host, tmp_path):
    packed = renamed("glibc/deadlock", tmp_path / "packed")
    output_of(run(["objcopy", "--compress-debug-sections", packed[0]]))
    native, ruby = lab.launch(packed).wait_ready(), lab.start("ruby/hang deadlock mutex")
    for workload in native, ruby:
        workload.read_truth()

    output_of(run([*host.waitwho, "profile", "-p", f"{native.pid},{ruby.pid}", "-d3",
                   "-o", "/run.waitwho", "-o", "/run.html"]))
    report = Report.parse(output_of(run([*host.waitwho, "report", "/run.waitwho",
                                         "--format=json"])))
    # The file's name is only in the DWARF, which a child process reads.
    assert "deadlock.c" in str(report.about(native.pid).only("deadlock"))
    assert "hang.rb" in str(report.about(ruby.pid).only("deadlock"))
    assert "Deadlock" in (host.root / "run.html").read_text()
    assert "transfer" in output_of(run([*host.waitwho, "dump", native.pid]))


def test_the_daemon_answers_and_top_draws(lab, host, tmp_path):
    pid = lab.launch(renamed("glibc/deadlock", tmp_path / "caf\u00e9\u754c")).wait_ready().pid
    server = start_daemon(lab, host, pid)
    server.wait_for_line(kind="deadlock")
    assert server.metrics().total("waitwho_open_findings", finding="deadlock") == 1
    address = f"localhost:{server.port}"
    assert "Deadlock" in output_of(run([*host.waitwho, "findings", "--daemon", address]))

    top = Terminal(lab, tmp_path, "--daemon", address, program=host.waitwho)
    top.wait_for("Deadlock")
    top.press("/", "\u00e9\u754c", "Enter")
    top.wait_for("filter: \u00e9\u754c.*caf\u00e9\u754c")
    top.press("q")
    top.wait_for("ended with 0")
    server.stop()


def test_it_knows_users_and_the_group(lab, host, deadlock):
    write_etc(host, nsswitch_conf=NSSWITCH, group="waitwho:x:4000:ada\n",
              passwd="ada:x:4001:4001::/home/ada:/bin/sh\nbob:x:4002:4002::/:/bin/sh\n")
    server = start_daemon(lab, host, deadlock)
    member, other = (run([*inside(host.root, chroot=f"--userspec={user}:{user}"), "/waitwho",
                          "findings", "--daemon", server.port]) for user in (4001, 4002))
    assert member.returncode == 0, member.stderr
    assert "refused (403)" in other.stderr

    shutil.copy(command_for("glibc/deadlock-static")[0], host.root / "command")
    sudo = lab.spawn([*host.waitwho, "profile", "--", "/command", "60"], stderr=subprocess.PIPE,
                     env={"SUDO_UID": "4001", "SUDO_GID": "4001"})
    command = int(sudo.stderr.readline().removeprefix(b"ready "))
    with open(f"/proc/{command}/status") as status, open(f"/proc/{command}/environ") as variables:
        assert re.search(r"Groups:\t4000 4001\b", status.read())
        assert "HOME=/home/ada" in variables.read().split("\0")


def answer_with_loopback(server):
    """Every name has the address 127.0.0.1, and no other record."""
    while (received := server.recvfrom(512))[0]:
        query, client = received
        question = query[12:query.index(0, 12) + 5]
        wants_address = question.endswith(struct.pack("!HH", 1, 1))
        record = struct.pack("!HHHIH", 0xc00c, 1, 1, 0, 4) + socket.inet_aton("127.0.0.1")
        server.sendto(query[:2] + struct.pack("!5H", 0x8180, 1, wants_address, 0, 0) + question
                      + record * wants_address, client)


def test_it_resolves_names_and_loads_no_library(lab, host, deadlock, tmp_path):
    write_etc(host, nsswitch_conf=NSSWITCH, hosts="127.0.0.1 listed.test\n",
              resolv_conf=f"nameserver {NAME_SERVER}\n")
    (host.root / "token").write_text("secret")
    server = Daemon(lab, "--pid", deadlock, "--token-file=/token", program=host.waitwho)
    names = lab.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    names.bind((NAME_SERVER, 53))
    thread = threading.Thread(target=answer_with_loopback, args=[names])
    thread.start()
    lab.callback(thread.join)
    lab.callback(names.sendto, b"", (NAME_SERVER, 53))

    def traced(*arguments):
        result = run(["strace", "-f", "-o", tmp_path / "calls", "-etrace=execve,openat",
                      *host.waitwho, "findings", *arguments], env=CHARSET)
        calls = (tmp_path / "calls").read_text().rpartition('execve("/waitwho"')[2]
        assert "token" in calls and not re.search(r'\.so[."]', calls), calls
        return result

    for name in "listed.test", "unlisted.test":
        output_of(traced("--daemon", f"{name}:{server.port}", "--token-file=/token"))
    # GLib converts the text of an error from the locale's character set.
    assert "No such file" in traced("--token-file=/no-token").stderr
    assert "TLS failed" in traced("--daemon", f"https://localhost:{plain_port(lab)}",
                                  "--token-file=/token").stderr


def plain_port(lab):
    """Of a server that has no TLS."""
    listener = lab.enter_context(socket.create_server(("127.0.0.1", 0)))

    def greet():
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    threading.Thread(target=greet, daemon=True).start()
    return listener.getsockname()[1]


def test_it_does_not_take_itself_for_rust(lab, deadlock):
    """It has the text by which it knows Rust's messages, and a daemon watches its own clients."""
    program = [BUILD / "portable/waitwho"]
    other = lab.launch([*program, "profile", "--pid", deadlock, "--duration", "1m"])
    assert "Rust" not in output_of(run([*program, "profile", "--pid", other.pid, "-d1"]))
