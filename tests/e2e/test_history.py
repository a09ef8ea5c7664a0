"""The daemon's past: any stretch, of processes that may be gone."""
import json
import re
import time
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

import loads
from daemon import Daemon
from family import Shell, renamed
from harness import command_for, output_of, pid_list, profile_json, waitwho
from past import ask, findings_since, listing, report_on, watch
from profiles import parse_folded, parse_pprof
from remeasure import ACCURACY
from report import Report, check_convoy, functions, names


@pytest.fixture(scope="module")
def night(module_lab, tmp_path_factory):
    """Calm; then a convoy and a deadlock, which both end with their processes; then calm."""
    started = module_lab.start_all(["glibc/convoy healthy", "ruby/idle pool"])
    convoy = module_lab.start("glibc/convoy", seconds=7, gated=True)
    shell = Shell(module_lab)
    pids = {"twin": started["glibc/convoy healthy"].pid, "ruby": started["ruby/idle pool"].pid}
    daemon = Daemon(module_lab, "--pid", pid_list([*pids.values(), convoy.pid, shell.pid]))
    began, calm_until = time.time(), watch(daemon, 4)
    convoy.open_gate()
    hung = shell.start(renamed("glibc/deadlock", tmp_path_factory.mktemp("night") / "bank"))
    convoy.read_truth()
    shell.send(f"kill -9 {hung}; wait")
    daemon.wait_for_line(kind="deadlock", state="closed")
    daemon.wait_for_line(kind="lock_contention", state="closed")
    ended = watch(daemon, 3)
    watch(daemon, 3)
    return SimpleNamespace(daemon=daemon, began=began, calm_until=calm_until, ended=ended,
                           convoy=convoy, hung=hung, shell=shell.pid, **pids)


def test_a_process_that_is_gone_has_the_waits_that_it_timed(night):
    report = profile_json("--daemon", night.daemon.address, "--since", "10m",
                          "--pid", night.convoy.pid)
    assert check_convoy(report, night.convoy.truth)["blame"][0]["function"] == "rebuild_index"


def test_a_hang_that_is_over_keeps_its_stacks(night):
    for target in ({"pid": night.hung}, {"pid": night.shell}, {"name": "bank"}):
        finding = report_on(night.daemon, night.began, **target).only("deadlock")
        assert names(finding["holders"]) == {"transfer", "audit"}
        assert all(holder["name"] in functions(holder) for holder in finding["holders"])


def test_the_stretches_before_and_after_have_no_finding(night):
    before = report_on(night.daemon, night.began, night.calm_until - 1)
    assert before.summaries == [] and night.hung not in before.pids
    assert before.data["duration_seconds"] == pytest.approx(
        night.calm_until - 1 - night.began, abs=1.5), ACCURACY
    after = report_on(night.daemon, night.ended)
    assert after.summaries == [] and after.pids == {night.twin, night.ruby, night.shell}


@pytest.mark.parametrize("name", ["twin", "ruby"])
def test_a_healthy_process_is_healthy_and_its_time_adds_up(night, name):
    report = report_on(night.daemon, night.began, pid=getattr(night, name), ignore="cpu_starvation")
    assert report.data["verdict"] == "healthy", report.data["unsure_because"]
    for thread in report.process["threads"]:
        assert thread["running_seconds"] + sum(thread["wait_seconds"].values()) == pytest.approx(
            report.data["duration_seconds"], abs=1.5), ACCURACY


def test_time_that_was_not_watched_earns_no_all_clear(lab):
    old = lab.start("glibc/idle")
    time.sleep(6)
    daemon = Daemon(lab, "--pid", old.pid)
    now = watch(daemon, 3)
    reason, = report_on(daemon, now - 600, ignore="cpu_starvation").data["unsure_because"]
    assert "The history has nothing from" in reason
    refusal = ask(daemon, now - 600, now - 500)
    assert refusal.status == 404 and b"the history begins at" in refusal.body


def test_a_finding_of_the_daemons_that_the_report_lacks_is_pointed_at(lab):
    """The daemon judges no process before it has watched it for 5 s."""
    convoy = lab.start("glibc/convoy linger", seconds=1.5, gated=True)
    daemon = Daemon(lab, "--pid", convoy.pid, "--ignore=cpu_starvation")
    began = time.time()
    convoy.open_gate()
    line = daemon.wait_for_line(kind="lock_contention")
    watch(daemon, 2)
    report = report_on(daemon, datetime.fromisoformat(line["opened_at"]).timestamp() - 1)
    reason, = report.data["unsure_because"]
    assert f"found lock_contention in pid {convoy.pid} at {line['opened_at']}" in reason
    assert report_on(daemon, began, ignore="lock_contention:index*").data["verdict"] == "healthy"


def test_threads_that_were_blocked_for_a_while_earn_no_all_clear(lab):
    script = ("import queue, threading, time; jobs = queue.Queue(1); jobs.put(0);"
              "threading.Thread(target=jobs.put, args=[1]).start(); print('ready 0', flush=True);"
              "time.sleep(12); jobs.get(); print('{}', flush=True); time.sleep(100)")
    blocked = lab.launch(["/usr/bin/python3", "-c", script]).wait_ready()
    daemon = Daemon(lab, "--pid", blocked.pid, "--ignore=cpu_starvation,stuck_threads",
                    "--long-wait=500ms")
    began = time.time()
    blocked.read_truth()
    over = watch(daemon, 2)
    watch(daemon, 2)
    reason, = report_on(daemon, began).data["unsure_because"]
    assert re.match(rf"At .*Z, in pid {blocked.pid}: .* been blocked for at least", reason)
    assert report_on(daemon, over).data["verdict"] == "healthy"


def test_every_format_comes_of_it_and_its_recording_has_the_same_findings(night, tmp_path):
    files = {kind: tmp_path / f"past.{kind}"
             for kind in "json txt html trace folded pprof waitwho".split()}
    result = waitwho("profile", "--daemon", night.daemon.address, "--since", "5 minutes ago",
                     "--fail-on=critical", *(f"--output={file}" for file in files.values()))
    assert result.returncode == 3, result.stderr
    report = Report.parse(files["json"].read_text())
    assert [finding["kind"] for finding in report.own_findings] == ["deadlock", "lock_contention"]
    saved = Report.parse(output_of(waitwho("report", files["waitwho"], "--format=json")))
    assert (saved.summaries, saved.pids) == (report.summaries, report.pids)
    assert "CRITICAL" in files["txt"].read_text() and "rebuild_index" in files["html"].read_text()
    assert json.loads(files["trace"].read_text())["traceEvents"]
    assert parse_folded(files["folded"].read_text())
    assert parse_pprof(files["pprof"]).seconds(kind="lock") > night.convoy.truth["wait_seconds"]


def test_a_time_of_day_is_the_callers(night):
    zone = timezone(timedelta(hours=-7))
    clock = datetime.fromtimestamp(night.ended + 1, zone).strftime("%H:%M:%S")
    report = Report.parse(output_of(waitwho(
        "profile", "--daemon", night.daemon.address, "--since", clock, "--format=json",
        env={"TZ": "WEST+7"})))
    assert report.pids == {night.twin, night.ruby, night.shell}


@pytest.mark.parametrize("query, status, cause", [
    ("profile?since=1m&pid=4000000", 404, "watched no process 4000000"),
    ("profile?since=1m&unit=nothing", 404, "is in the unit nothing.service"),
    ("profile?since=soon", 400, "is not a time"),
    ("profile?since=2999-01-01", 400, "is in the future"),
    ("profile?since=1m&pid=1&name=a", 400, "more than one kind of target"),
    ("findings?pid=1", 400, "takes only since")])
def test_a_wrong_question_is_refused_with_its_cause(night, query, status, cause):
    response = night.daemon.get(f"/{query}")
    assert response.status == status and cause in response.body.decode()


def test_findings_lists_the_past_with_its_stacks(night):
    text = listing(night.daemon, "--since", "1h")
    assert f"CLOSED Deadlock in pid {night.hung} (bank)" in text and "rebuild_index" in text
    assert 'Waiting: "audit", at' in text and "Chain:" in text and "estart" not in text
    assert "Deadlock" not in listing(night.daemon, "--since", "1s")
    deadlock, = (one for one in findings_since(night.daemon, "1h") if one["kind"] == "deadlock")
    assert deadlock == night.daemon.wait_for_line(kind="deadlock", state="closed")
    alone = listing(night.daemon, deadlock["id"])
    assert "Deadlock" in alone and "rebuild_index" not in alone
    assert deadlock in json.loads(listing(night.daemon, "--format=json"))["findings"]


def test_the_chart_has_the_time_that_was_lost(night):
    watch(night.daemon, 5)
    steps = json.loads(night.daemon.body("/losses?since=10m"))["steps"]
    assert sum(step["lost_seconds"].get("lock", 0) for step in steps) == pytest.approx(
        sum(process["wait_seconds"].get("lock", 0)
            for process in report_on(night.daemon, night.began).processes), rel=0.02)
    assert steps[0]["watched_seconds"] == 0


@loads.heavy
def test_quiet_processes_that_are_written_seldom_stay_healthy_and_whole(lab, tmp_path):
    """With this many threads they are backed off, and summed for some 13 s."""
    crowd = [lab.launch(["env", "SLEEPERS=240", *command_for("glibc/sleepers")]).wait_ready()
             for _ in range(4)]
    others = lab.start_all(["ruby/idle pool", "java/Idle -Xmx32m trickle", "glibc/followers"])
    late = lab.start("glibc/convoy", gated=True)
    quiet = {workload.pid for workload in [*crowd, *others.values()]}
    daemon = Daemon(lab, "--pid", pid_list([*quiet, late.pid]))
    began, settled = time.time(), watch(daemon, 14)
    before = daemon.metrics().value("waitwho_history_bytes")
    calm_until = watch(daemon, 20)
    assert daemon.metrics().value("waitwho_history_bytes") - before < 100_000
    late.open_gate()
    daemon.wait_for_line(kind="lock_contention")
    for since, until in (began, calm_until - 1), (settled + 8, settled + 10):
        report = report_on(daemon, since, until, ignore="cpu_starvation")
        assert report.pids == {*quiet, late.pid}
        assert report.data["verdict"] == "healthy", (
            report.summaries, report.data["unsure_because"])
    for start in range(2, 16, 3):
        (tmp_path / "saved").write_bytes(
            ask(daemon, settled + start, settled + start + 2, format="recording").body)
        report = Report.parse(output_of(waitwho("report", tmp_path / "saved", "--format=json",
                                                "--ignore=cpu_starvation")))
        assert report.data["verdict"] == "healthy", report.data["unsure_because"] + report.summaries
        assert all(process["watched_seconds"] < 6 for process in report.processes)
    process = report_on(daemon, began, pid=crowd[0].pid).process
    assert len(process["threads"]) == 240
    assert sum(process["wait_seconds"].values()) == pytest.approx(
        240 * process["watched_seconds"], rel=0.03)
    report_on(daemon, calm_until - 1, pid=late.pid).only("lock_contention")
