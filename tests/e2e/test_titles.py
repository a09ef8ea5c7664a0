"""A process is called by the name that people know, whatever its executable's is."""
import loads
from clients import native
from daemon import Daemon

CPUS = loads.WAITING


def test_the_daemon_calls_a_server_by_its_title(lab):
    server = native(lab, "prefork", under=["bash", "-c", 'exec -a redis-server "$@"', "-"])
    server.send(b"h", 3)
    server.send(b".", 5)
    daemon = Daemon(lab, "--pid", server.pid, "--long-wait", "500ms")
    finding = daemon.wait_for_line(kind="stalled_workers", state="open")
    assert ". Redis " in finding["summary"]
