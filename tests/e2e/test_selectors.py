"""--name, --unit and --container, which follow a target to its next processes."""
import json
import secrets
import time

import pytest

import cgroups
from daemon import Daemon
from family import renamed
from harness import Profiler, output_of, profile_json, wait_until, waitwho
from past import report_on, watch
from pods import Kubelet


def watched(daemon):
    return {process["pid"] for process in json.loads(daemon.body("/overview"))["processes"]}


@pytest.fixture
def name():
    """No process of another test has it."""
    return f"app{secrets.token_hex(4)}"


@pytest.fixture(params=["name", "unit", "container"])
def service(request, lab, tmp_path, name):
    """The options that name it, and a function that starts its next process."""
    if request.param == "name":
        command = renamed("glibc/deadlock", tmp_path / name)
        return ["--name", name.upper()], lambda: lab.launch(command).wait_ready()
    top = lab.enter_context(cgroups.temporary(max(cgroups.HIERARCHIES)))
    identity = secrets.token_hex(32)
    value, path = {"unit": (name, f"system.slice/{name}.service"),
                   "container": (identity[:12], f"docker-{identity}.scope")}[request.param]
    (top / path).mkdir(parents=True)
    return [f"--{request.param}", value], lambda: lab.start("glibc/deadlock", cgroup=top / path)


def end(workload):
    workload.process.kill()
    workload.process.wait()


def test_a_run_follows_it_through_a_restart(lab, service):
    options, start = service
    first = start()
    lab.start("glibc/idle")
    dump = json.loads(output_of(waitwho("dump", *options, "--format=json")))
    assert [process["pid"] for process in dump["processes"]] == [first.pid]
    profiler = Profiler(lab, [*options, "--duration=2m"])
    time.sleep(1)
    end(first)
    time.sleep(1.5)
    second = start()
    time.sleep(3)
    report = profiler.interrupt()
    assert report.pids == {first.pid, second.pid}
    report.about(second.pid).only("deadlock")


def test_a_daemon_waits_for_it_follows_it_and_remembers_it(lab, service):
    options, start = service
    daemon = Daemon(lab, *options)
    began = time.time()
    assert "the daemon waits for one" in daemon.errors
    first = start()
    daemon.wait_for_line(pid=first.pid)
    end(first)
    second = start()
    daemon.wait_for_line(pid=second.pid)
    assert watched(daemon) == {second.pid}
    assert profile_json("--daemon", daemon.address, *options, "-d1s").pids == {second.pid}
    assert report_on(daemon, began, **{options[0][2:]: options[1]}).pids == {first.pid, second.pid}


def test_a_container_of_a_pod_is_followed_to_its_next_id(lab, tmp_path):
    kubelet = Kubelet(lab, tmp_path)
    first = kubelet.start("glibc/deadlock", "shop/web-0/app")
    log, = tmp_path.iterdir()
    kubelet.start("glibc/idle", "shop/web-0/sidecar")
    began = time.time() - 1
    daemon = Daemon(lab, "--container", f"containerd://{log.stem[-64:]}", *kubelet.options)
    daemon.wait_for_line(pid=first.pid)
    lab.kill(first.process)
    second = kubelet.start("glibc/idle", "shop/web-0/app")
    wait_until(lambda: watched(daemon) == {second.pid}, "the next container")
    watch(daemon, 2)
    for target in ({"pod": "shop/web-0"}, {"container": "app"}, {"cgroup": kubelet.cgroup}):
        assert report_on(daemon, began, **target).pids == {first.pid, second.pid}


def test_a_name_is_a_script_or_a_title_and_no_other_argument(lab, tmp_path, name):
    script = tmp_path / f"{name}.py"
    script.write_text("import time\nprint('ready 0', flush=True)\ntime.sleep(100)\n")
    (tmp_path / "other.py").symlink_to(script)
    matching = [["/usr/bin/python3", "-W", "ignore", script],
                ["ruby", "-e", f"$0 = '{name}: worker'; puts 'ready 0'; $stdout.flush; sleep"]]
    pids = {lab.launch(command).wait_ready().pid for command in matching}
    lab.launch(["/usr/bin/python3", tmp_path / "other.py", name]).wait_ready()
    lab.spawn(["tail", "-f", script], stdout=lab.temporary_file())
    for pattern in name, f"*{name[2:]}*", f"^({name}|nothing)":
        dump = json.loads(output_of(waitwho("dump", "--name", pattern, "--format=json")))
        assert {process["pid"] for process in dump["processes"]} == pids


@pytest.mark.parametrize("arguments, status, cause", [
    (["--name", "no-such-program"], 1, "no process here has a name like no-such-program"),
    (["--unit", "no-such"], 1, "is in the unit no-such.service"),
    (["--container", "0123456789ab"], 1, "is in the container 0123456789ab"),
    (["--name", "a(b"], 2, "is not a pattern"),
    (["--name", " "], 2, "--name is empty"),
    (["--unit", "system.slice/app"], 2, "is not a unit's name"),
    (["--name", "a", "--name", "b"], 2, "more than one --name"),
    (["--name", "a", "--unit", "b"], 2, "more than one kind of target")])
def test_a_wrong_target_is_refused_with_its_cause(arguments, status, cause):
    result = waitwho("profile", *arguments)
    assert result.returncode == status and cause in result.stderr
