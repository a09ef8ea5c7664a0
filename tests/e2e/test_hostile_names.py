"""Names that might break a scrape, a log line or a profile."""
import os
import re
from types import SimpleNamespace

import pytest

from daemon import Daemon
from family import renamed
from harness import Lab, output_of, pid_list, run
from profiles import is_printable, parse_folded, parse_pprof
from report import Report, functions

JUNK = b"\"\\\n;\x1b[2J %s\xff\xc3"


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A daemon that watches a C and a Ruby hang, in which all that can have a name has junk."""
    directory = tmp_path_factory.mktemp("hostile")
    junk = os.fsdecode(JUNK)
    native = renamed("glibc/long_wait", directory / f"native{junk}")
    output_of(run(["objcopy", "--strip-debug", "--redefine-sym", f"fetch_value=function{junk}",
                   "--redefine-sym", f"cache_lock=lock{junk}", native[0]]))
    commands = {"native": native, "ruby": renamed("ruby/hostile", directory / f"ruby{junk}"),
                # It differs from the first only in bytes that cannot be shown.
                "twin": renamed("glibc/convoy hostile", directory / f"native{junk[:-2]}\udcfe\1")}
    with Lab() as lab:
        pids = {name: lab.launch(command).wait_ready().pid for name, command in commands.items()}
        daemon = Daemon(lab, "--pid", pid_list(pids.values()))
        lines = {name: daemon.wait_for_line(pid=pid) for name, pid in pids.items()}
        yield SimpleNamespace(daemon=daemon, lines=lines)
        daemon.stop()


def test_hostile_names_break_no_scrape(hostile):
    metrics = hostile.daemon.metrics()
    assert is_printable(metrics.text)
    assert metrics.total("waitwho_processes") == 3
    assert {name.partition(";")[0] for name in metrics.label_values(
        "waitwho_open_findings", "process")} == {'native"\\\n', 'ruby"\\\n'}
    metrics.check_with_promtool()


def test_hostile_names_break_no_log_line(hostile):
    holder = hostile.lines["native"]["holders"][0]
    assert any(function.startswith('function"\\') for function in functions(holder))
    assert hostile.lines["native"]["subject"]["name"].startswith('lock"\\')
    holder = hostile.lines["ruby"]["holders"][0]
    assert holder["name"].startswith('holder"\\')
    assert any((frame.get("path") or "").startswith('/file"\\') for frame in holder["stack"])
    assert is_printable(hostile.daemon.log.decode())
    assert len(hostile.daemon.findings()) >= 3


@pytest.mark.parametrize("route, parse", [
    ("/profile?seconds=1&view=holders&format=folded", lambda body: parse_folded(body.decode())),
    ("/debug/pprof/mutex", parse_pprof),
], ids=["folded", "pprof"])
def test_hostile_names_break_no_profile(hostile, route, parse):
    samples = parse(hostile.daemon.body(route))
    assert {name.partition('"')[0] for name in samples.processes} == {"native", "ruby"}
    frames = {function for sample in samples for function in sample.stack}
    # Each is still one frame, with both its ends.
    assert any(re.fullmatch(r'function"\\.*%s.*', frame) for frame in frames), frames
    assert any(re.search(r'method"\\.*%s', frame) for frame in frames), frames


def test_hostile_names_break_no_report(hostile):
    assert is_printable(hostile.daemon.body("/profile?seconds=0.5").decode())
    text = hostile.daemon.body("/profile?seconds=0.5&format=json").decode()
    assert is_printable(text)
    assert len(Report.parse(text).processes) == 3
