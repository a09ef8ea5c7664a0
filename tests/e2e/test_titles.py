"""A process is called by the name that people know, whatever its executable's is."""
import json

import loads
from clients import native
from daemon import Daemon
from harness import pid_list, wait_until

CPUS = loads.WAITING


def test_the_daemon_calls_a_server_by_its_title(lab):
    server = native(lab, "prefork", under=["bash", "-c", 'exec -a redis-server "$@"', "-"])
    server.send(b"h", 3)
    server.send(b".", 5)
    daemon = Daemon(lab, "--pid", server.pid, "--long-wait", "500ms")
    finding = daemon.wait_for_line(kind="stalled_workers", state="open")
    assert ". Redis " in finding["summary"]


def test_the_overview_tells_programs_apart_by_script_or_main_class(lab):
    def programs():
        return {process.get("program")
                for process in json.loads(daemon.body("/overview"))["processes"]}

    workloads = lab.start_all(["ruby/hostile", "java/Convoy"])
    daemon = Daemon(lab, "--pid", pid_list(each.pid for each in workloads.values()))
    wait_until(lambda: programs() == {"hostile.rb", "Convoy"}, "their names")
