"""What a target covers: pids, cgroups, commands, descendants and namespaces."""
import json
import shlex
import subprocess

import pytest

import cgroups
import loads
from harness import (BUILD, WAITWHO, children_of, command_for, output_of, profile, profile_json,
                     run, thread_ids, waitwho)
from remeasure import ACCURACY
from report import Report, check_convoy, functions, names

NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
WITH_PID_500 = shlex.join([str(BUILD / "workloads/glibc/with_pid"), "500"])
PROFILE = shlex.join([str(WAITWHO), "profile", "--format", "json"])


def shell_command(workload, seconds=120):
    return shlex.join(command_for(workload, seconds))


def profile_script(lab, script):
    """Attaches to a shell, which then runs the script. Returns the report and the shell."""
    shell = lab.launch(["sh", "-c", f"echo ready $$; read go; {script}"], stdin=subprocess.PIPE)
    profiler = lab.attach(shell.wait_ready().pid)
    shell.process.stdin.write(b"go\n")
    return profiler.report(), shell


def test_several_pids_and_no_others(lab):
    sick, healthy, _ = lab.start_all(["glibc/convoy", "musl/idle", "musl/convoy"]).values()
    report = profile(sick.pid, healthy.pid, seconds=2)
    assert report.pids == {sick.pid, healthy.pid}
    assert report.only("lock_contention")["pid"] == sick.pid


def test_a_thread_id_means_its_process(lab):
    workload = lab.start("glibc/idle")
    tids = thread_ids(workload.pid)
    process = profile(tids["worker-2"], seconds=1).process
    assert process["pid"] == workload.pid
    assert {thread["name"]: thread["tid"] for thread in process["threads"]} == tids


@pytest.mark.parametrize("version", cgroups.HIERARCHIES)
def test_cgroup(lab, version):
    cgroup = lab.enter_context(cgroups.temporary(version))
    inside = lab.start("glibc/convoy", cgroup=cgroup)
    lab.start("musl/convoy")
    report = profile_json("--cgroup", cgroup, "--duration", "2s")
    assert report.pids == {inside.pid}
    report.only("lock_contention")


def test_a_command_is_profiled_for_its_whole_life():
    result = waitwho("profile", "--format", "json", "--", *command_for("glibc/convoy", 2))
    report = Report.parse(output_of(result))
    truth = next(line for line in result.stderr.splitlines() if line.startswith("{"))
    assert check_convoy(report, json.loads(truth))["subject"]["name"] == "index_lock"
    assert 2 <= report.data["duration_seconds"] < 9


@loads.busy
def test_a_ruby_command_is_recognised_once_it_has_booted():
    report = profile_json("--", *command_for("ruby/gvl", 3))
    assert report.costliest("gvl_contention")["blame"][0]["function"] == "Report#build"


def test_a_failed_command_passes_its_status_on():
    result = waitwho("profile", "--format", "json", "--", "sh", "-c", "exit 42")
    assert result.returncode == 42
    Report.parse(result.stdout)


def test_a_command_keeps_standard_output_when_the_report_does_not_need_it(tmp_path):
    result = waitwho("profile", "-o", tmp_path / "report.json", "--", "echo", "hello")
    assert output_of(result) == "hello\n"


def test_a_command_runs_as_the_user_who_called_sudo():
    result = waitwho("profile", "--", "sh", "-c", 'echo "I am $(id -u):$(id -g) in $(id -G)."',
                     env={"SUDO_UID": "65534", "SUDO_GID": "65534", "SUDO_USER": "nobody"})
    assert "I am" not in output_of(result)
    assert "I am 65534:65534 in 65534." in result.stderr


def test_present_descendants(lab):
    # The colons keep each shell from replacing itself with its child.
    inner = shlex.quote(f"{shell_command('glibc/convoy')}; :")
    shell = lab.launch(["sh", "-c", f"sh -c {inner}; :"]).wait_ready()
    report = profile(shell.pid, seconds=2)
    assert report.only("lock_contention")["pid"] == int(shell.ready_line.split()[1])
    assert len(report.processes) == 3


def test_future_descendants(lab):
    report, shell = profile_script(lab, f"({shell_command('glibc/convoy', 2)}; :); :")
    grandchild = int(shell.wait_ready().ready_line.split()[1])
    check_convoy(report.about(grandchild), shell.read_truth())


def test_exec(lab):
    report, shell = profile_script(lab, f"exec {shell_command('glibc/convoy', 2)}")
    finding = report.only("lock_contention")
    assert finding["pid"] == shell.pid
    assert finding["subject"]["name"] == "index_lock"
    assert "rebuild_index" in functions(finding["holders"][0])


def test_a_target_in_a_pid_and_mount_namespace(lab, tmp_path):
    # The binary exists only in there, and its mutexes hold the tids of that namespace.
    program, seconds = command_for("glibc/deadlock")
    script = 'mount -t tmpfs tmpfs "$1" && cp "$2" "$1/boxed" && exec "$1/boxed" "$3"'
    box = lab.launch([*NEW_PID_NAMESPACE, "sh", "-c", script, "sh", tmp_path, program, seconds])
    [pid] = children_of(box.wait_ready().pid)

    finding = profile(pid).only("deadlock")
    tids = thread_ids(pid)
    assert finding["pid"] == pid
    assert {holder["tid"] for holder in finding["holders"]} == {tids["transfer"], tids["audit"]}
    assert all(waiter["name"] in functions(waiter) for waiter in finding["waiters"])


def test_ruby_in_a_pid_namespace(lab):
    box = lab.launch([*NEW_PID_NAMESPACE, *command_for("ruby/hang sleep")]).wait_ready()
    [pid] = children_of(box.pid)
    holder = profile(pid).only("long_wait")["holders"][0]
    assert (holder["name"], holder["tid"]) == ("holder", thread_ids(pid)["holder"])


def run_in_pid_namespace(script):
    return Report.parse(output_of(run([*NEW_PID_NAMESPACE, "sh", "-c", script])))


def test_waitwho_in_a_pid_namespace():
    report = run_in_pid_namespace(f"""
        {WITH_PID_500} {shell_command('glibc/deadlock')} >&2 &
        sleep 1
        {PROFILE} --pid 500 --duration 3s""")
    finding = report.only("deadlock")
    assert finding["pid"] == 500
    assert names(finding["holders"]) == {"transfer", "audit"}
    assert {holder["tid"] for holder in finding["holders"]} <= {
        thread["tid"] for thread in report.process["threads"]}


def test_a_reused_pid_is_a_new_process():
    first, second = shell_command("glibc/convoy", 2), shell_command("glibc/idle", 1.5)
    script = shlex.quote(f"{WITH_PID_500} {first}; {WITH_PID_500} {second}")
    report = run_in_pid_namespace(f"{PROFILE} -- sh -c {script}").about(500)

    lock_wait = {process["name"]: process["wait_seconds"].get("lock", 0)
                 for process in report.processes}
    assert lock_wait["convoy"] > 4, ACCURACY
    assert lock_wait["idle"] < 0.1
    assert report.only("lock_contention")["subject"]["name"] == "index_lock"


def test_a_stranger_that_takes_a_targets_pid_is_not_profiled():
    # The second target keeps the run going once the first has exited.
    first, stranger = shell_command("glibc/idle", 3), shell_command("glibc/convoy", 2)
    report = run_in_pid_namespace(f"""
        ({WITH_PID_500} {first}; {WITH_PID_500} {stranger}) >&2 &
        {shell_command('musl/idle', 6)} >&2 &
        sleep 0.5
        {PROFILE} --pid 500,$! --duration 30s""")
    assert report.about(500).process["name"] == "idle"
    assert report.summaries == []
