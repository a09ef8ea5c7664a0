"""`make install`, `make uninstall` and `make deb`, and the man page and completions they ship."""
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

import loads
from deployment import require
from harness import BUILD, ROOT, Lab, output_of, run, waitwho
from overlay import Overlay
from report import Report, functions
from shells import SHELLS, press_tab

UNIT = "lib/systemd/system/waitwho.service"
MANUAL = "share/man/man1/waitwho.1"
FILES = {
    "bin/waitwho", "bin/kubectl-waitwho", UNIT, "lib/sysusers.d/waitwho.conf",
    MANUAL, "share/man/man1/kubectl-waitwho.1", "share/bash-completion/completions/waitwho",
    "share/zsh/site-functions/_waitwho", "share/fish/vendor_completions.d/waitwho.fish",
    "share/doc/waitwho/LICENSE",
    *(f"share/doc/waitwho/examples/{name}" for name in (
        "prometheus.yml", "alerts.yml", "grafana-dashboard.json", "parca.yaml", "config.alloy"))}
DEFAULTS = "/etc/default/waitwho"
ENABLING_LINK = "/etc/systemd/system/multi-user.target.wants/waitwho.service"
NOBODY = 65534
BUILD_SECONDS = 600


def make(*arguments, under=()):
    # -o: the binary under test is not to be rebuilt.
    return run([*under, "make", "-C", ROOT, "-o", "built", f"BUILD={BUILD}", "DESTDIR=",
                *arguments], env={"MAKEFLAGS": ""})


def files_in(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


def commands():
    return re.findall(r"^  waitwho (\w+) (?:\[|BEFORE)", output_of(waitwho("--help")), re.M)


def options_of(command):
    """Maps each long option in the command's help to its short form, or to ""."""
    text = output_of(waitwho(command, "--help"))
    listed = re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)", text, re.M)
    in_usage = re.findall(r"--[\w-]+", text.splitlines()[0])
    options = {**dict.fromkeys(in_usage, ""), **{long: short for short, long in listed}}
    assert {"--pid", "--output", "--daemon"} & set(options), text
    return options


def values_of(option):
    """The names that waitwho offers when it refuses another."""
    refusal = waitwho("profile", "--pid", os.getpid(), option, "nonsense").stderr
    return re.search(r"^The \w+ are (.*)\.$", refusal, re.M)[1].split(", ")


def assert_finds_a_deadlock(lab, profile):
    """`profile` runs an installed waitwho with the arguments given, and returns its output."""
    workload = lab.start("glibc/deadlock")
    workload.read_truth()
    report = Report.parse(profile("profile", "--pid", workload.pid, "-d", "2s", "--format", "json"))
    assert {"transfer", "audit"} <= {name for holder in report.only("deadlock")["holders"]
                                     for name in functions(holder)}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("prefix")
    output_of(make("install", f"PREFIX={directory}"))
    return directory


def test_install_stages_files_that_all_can_read(tmp_path):
    stage = tmp_path / "it's a stage"
    output_of(make("install", f"DESTDIR={stage}", "PREFIX=/usr/local",
                   under=["sh", "-c", 'umask 077 && exec "$@"', "sh"]))
    assert files_in(stage) == {f"usr/local/{name}" for name in FILES}
    for path in stage.rglob("*"):
        is_searched = path.is_dir() or path.parent.name == "bin"
        assert path.stat().st_mode & 0o777 == (0o755 if is_searched else 0o644), path
    unit = (stage / "usr/local" / UNIT).read_text()
    assert unit == (ROOT / "deploy/systemd/waitwho.service").read_text()
    program = re.search(r"^ExecStart=(\S+)", unit, re.M)[1]
    assert "waitwho daemon" in output_of(run([f"{stage}{program}", "daemon", "--help"]))


def test_uninstall_removes_what_install_put_there_and_no_more(tmp_path):
    stage = tmp_path / "it's a stage"
    variables = [f"DESTDIR={stage}", "PREFIX=/opt/tools"]
    output_of(make("install", *variables))
    others = {"opt/tools/bin/other", "opt/tools/share/doc/waitwho/notes"}
    for name in others:
        (stage / name).touch()
    output_of(make("uninstall", *variables))
    assert files_in(stage) == others

    (stage / "opt/tools/share/doc/waitwho/notes").unlink()
    output_of(make("uninstall", *variables))
    assert not list(stage.rglob("*waitwho*"))


def test_install_refuses_a_relative_prefix(tmp_path):
    result = make("install", f"DESTDIR={tmp_path}/", "PREFIX=local")
    assert result.returncode != 0 and "not an absolute path" in result.stderr
    assert not files_in(tmp_path)


@pytest.mark.parametrize("name", ["plain", "R&D 100%"])
def test_systemd_accepts_the_unit(tmp_path, name):
    require("systemd-analyze")
    output_of(make("install", f"PREFIX={tmp_path / name}"))
    unit = shutil.copy(tmp_path / name / UNIT, tmp_path)
    result = run(["systemd-analyze", "verify", "--man=no", unit])
    # A misspelt setting only gets a warning.
    assert result.returncode == 0 and "waitwho.service" not in result.stderr, result.stderr


def test_install_describes_the_user_of_the_unit(tmp_path):
    require("systemd-sysusers")
    output_of(make("install", f"DESTDIR={tmp_path}", "PREFIX=/usr/local"))
    (tmp_path / "etc").mkdir()
    output_of(run(["systemd-sysusers", f"--root={tmp_path}"]))
    user = re.search(r"^User=(.*)", (tmp_path / "usr/local" / UNIT).read_text(), re.M)[1]
    assert (tmp_path / "etc/passwd").read_text().startswith(f"{user}:")


def read_manual(prefix, name="waitwho"):
    require("man")
    result = run(["man", "--warnings=w", "--manpath", prefix / "share/man", name],
                 env={"MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
    assert not result.stderr
    return output_of(result)


@pytest.fixture(scope="module")
def manual(prefix):
    """Maps each heading of the rendered page to its text."""
    _, *parts = re.split(r"^([A-Z][A-Z ]+)$", read_manual(prefix), flags=re.M)
    return dict(zip(parts[::2], parts[1::2]))


@pytest.mark.parametrize("name", ["waitwho", "kubectl-waitwho"])
def test_manual_renders_without_warnings(prefix, name):
    assert "kubectl waitwho POD" in read_manual(prefix, name)


def test_manual_has_every_option_under_its_command(manual):
    assert "profile" in commands()
    for command in commands():
        text = manual[command.upper()]
        if "COMMON OPTIONS" in " ".join(text.split()):
            text += manual["COMMON OPTIONS"]
        entries = {long: short for short, long
                   in re.findall(r"^ {7}(?:(-\w), )?(--[\w-]+)", text, re.M)}
        for long, short in options_of(command).items():
            assert long in entries and short in ("", entries[long]), (command, long)


def test_manual_has_every_option_of_the_plugin(prefix, manual):
    listed = re.findall(r"--[\w-]+", output_of(run([prefix / "bin/kubectl-waitwho", "--help"])))
    assert set() < set(listed) <= set(re.findall(r"--[\w-]+", manual["KUBECTL PLUGIN"]))


def test_manual_has_every_finding_and_format(manual):
    assert set(re.findall(r"^ {7}([a-z_]+)$", manual["FINDINGS"], re.M)) \
        == set(values_of("--ignore"))
    entry = re.search(r"--format FORMAT\n(.*?)\n\n", manual["PROFILE"], re.S)[1]
    assert set(values_of("--format")) <= set(re.findall(r"\w+", entry))


@pytest.fixture(params=SHELLS)
def assert_completes(request, prefix, tmp_path):
    """Takes a map from what is typed after "waitwho " to the last word after a Tab."""
    if not Path("/usr/share/bash-completion/bash_completion").exists():
        pytest.skip("bash-completion is missing: run `sudo make deps`")

    def check(expected, **options):
        words = press_tab(request.param, expected, prefix, tmp_path, **options)
        # Only zsh takes back the slash after a directory.
        assert {line: word.rstrip("/") for line, word in words.items()} == expected

    return check


def test_every_command_option_finding_and_format_completes(assert_completes):
    lines = [*commands(), "--help", "--version",
             *(f"{command} {option}" for command in commands() for option in options_of(command)),
             *(f"profile {option} {value}" for option in ("--ignore", "--format")
               for value in values_of(option))]
    assert_completes({line[:-1]: line.split()[-1] for line in lines})


def test_values_complete(assert_completes, tmp_path):
    (tmp_path / "saved.json").touch()
    (tmp_path / "run.waitwho").touch()
    assert_completes({
        "profile --format=j": "--format=json",
        "hel": "help",
        "help pro": "profile",
        "profile -o a.html --outp": "--output",
        "profile -d 3": "30s",
        "profile --view h": "holders",
        "profile --fail-on c": "critical",
        "profile --daemon l": "localhost",
        "profile -o sav": "saved.json",
        "report ru": "run.waitwho",
        "diff old.waitwho ru": "run.waitwho",
        "diff --format h": "html",
        "diff --fail-on u": "unsure",
        "profile --ignore deadlock --ignore or": "orphaned_lock",
        "daemon --token-file sav": "saved.json",
        "daemon --mutex-probe a": "auto",
        "daemon --cache-lines of": "off",
        "daemon --listen 127.0.0.1:": "127.0.0.1:19788",
        "profile -d 1s -- systemd-sysu": "systemd-sysusers",
        "profile -- cat sav": "saved.json",
        # Nothing that the command or the option does not take.
        "daemon --form": "--form",
        "doctor --cgr": "--cgr",
        "profile --format sav": "sav",
    })


def test_targets_complete(assert_completes, tmp_path):
    (tmp_path / f"web-0_shop_puma-{'a' * 64}.log").touch()
    # The shell's parent is 4242, the only long pid there. The cgroups are mere directories.
    isolated = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-ec",
                "mount -t tmpfs cgroups /sys/fs/cgroup;"
                'mkdir -p /sys/fs/cgroup/shop.slice/web; "$@"',
                "sh", BUILD / "workloads/glibc/with_pid", 4242, "sh", "-c", '"$@"; exit', "sh"]
    assert_completes({
        "profile --pid 424": "4242",
        "doctor -p 424": "4242",
        "daemon --pid=1,424": "--pid=1,4242",
        "daemon --cgroup shop.slice/w": "shop.slice/web",
        "profile --cgroup /sys/fs/cgroup/sh": "/sys/fs/cgroup/shop.slice",
        "profile --pod sh": "shop/web-0",
        "top --name with_p": "with_pid",
    }, under=isolated, WAITWHO_POD_LOGS=str(tmp_path))


@pytest.fixture(scope="module")
@loads.needs(loads.WAITING)
def clone():
    """What a user without root made from a clone, which is gone: `prefix` and `package`.

    A clone has only what is committed.
    """
    require("git", "dpkg-shlibdeps")
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of the source is not a git repository")
    with Lab() as lab:
        # Only root may enter pytest's directories.
        home = Path(lab.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        source = home / "the clone"
        # Git distrusts another user's checkout, and takes no `-c` to the other side of a clone.
        (home / "gitconfig").write_text("[safe]\ndirectory = *\n")
        output_of(run(["git", "clone", ROOT.as_uri(), source],
                      env={"GIT_CONFIG_GLOBAL": str(home / "gitconfig")}))
        shutil.rmtree(source / ".git")
        shutil.rmtree(source / "tests")
        output_of(run(["chown", "-R", f"{NOBODY}:{NOBODY}", home]))

        build = lab.spawn(["nice", "-n19", "make", "install", "deb", "PREFIX=~/local", "DESTDIR="],
                          cwd=source, env={"MAKEFLAGS": "", "CFLAGS": "-Og", "HOME": str(home),
                                           "TMPDIR": str(home)},
                          user=NOBODY, group=NOBODY, extra_groups=[], umask=0o077,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        log, _ = build.communicate(timeout=BUILD_SECONDS)
        assert build.returncode == 0, log.decode()
        package, = source.glob("build/*.deb")
        package = package.rename(home / package.name)
        shutil.rmtree(source)
        yield SimpleNamespace(prefix=home / "local", package=package)


@pytest.fixture
def machine(lab, tmp_path):
    machine = Overlay(lab, tmp_path / "layers")
    assert not list(machine.path(ROOT).iterdir())
    return machine


def dpkg(machine, *arguments):
    # Container images have dpkg leave out the documentation. man-db's trigger takes seconds.
    return machine.run("dpkg", "--path-include=*", "--no-triggers", *arguments)


@pytest.mark.slow
def test_installed_from_a_clone_it_profiles_with_the_clone_gone(lab, clone, machine):
    assert files_in(clone.prefix) == FILES
    assert_finds_a_deadlock(lab, lambda *words: machine.run(clone.prefix / "bin/waitwho", *words))


@pytest.mark.slow
def test_package_has_the_files_where_debian_looks(clone):
    version = output_of(run([clone.prefix / "bin/waitwho", "--version"])).split()[1]
    architecture = output_of(run(["dpkg", "--print-architecture"])).strip()
    assert clone.package.name == f"waitwho_{version}_{architecture}.deb"

    listing = output_of(run(["dpkg-deb", "--contents", clone.package]))
    entries = re.findall(r"^(\S+) (\S+) .* \.(/.*)$", listing, re.M)
    assert {owner for _, owner, _ in entries} == {"root/root"}
    assert {mode for mode, _, _ in entries} == {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--"}
    moved = {re.sub(r"\.1$", ".1.gz", f"/usr/{name}").replace("LICENSE", "copyright")
             .replace("site-functions", "vendor-completions") for name in FILES}
    assert {path for _, _, path in entries if not path.endswith("/")} \
        == {*moved, DEFAULTS, "/usr/share/doc/waitwho/changelog.gz"}


@pytest.mark.slow
def test_package_depends_on_every_library_that_it_links(clone):
    headers = output_of(run(["objdump", "-p", clone.prefix / "bin/waitwho"]))
    libraries = re.findall(r"NEEDED +(\S+)", headers)
    owners = output_of(run(["dpkg-query", "--search", *(f"*-linux-gnu/{name}"
                                                        for name in libraries)]))
    needed = set(re.findall(r"^([^: ]+):", owners, re.M))
    depends = output_of(run(["dpkg-deb", "--field", clone.package, "Depends"]))
    assert "libc6" in needed and "libc6 (>= " in depends
    assert needed <= set(re.findall(r"(?:^|, )([^ ,]+)", depends))


@pytest.mark.slow
def test_installed_from_the_package_it_profiles_and_purges(lab, clone, machine):
    dpkg(machine, "--install", clone.package)
    assert not dpkg(machine, "--verify", "waitwho")
    assert machine.run("getent", "passwd", "waitwho").rstrip().endswith("nologin")
    assert "ExecStart=/usr/bin/waitwho daemon\n" in machine.path(f"/usr/{UNIT}").read_text()
    assert not machine.path(ENABLING_LINK).is_symlink()
    assert_finds_a_deadlock(lab, lambda *words: machine.run("/usr/bin/waitwho", *words))

    machine.run("systemctl", "--root=/", "enable", "waitwho")
    assert ENABLING_LINK in machine.written_files()
    dpkg(machine, "--purge", "waitwho")
    assert not [path for path in machine.written_files() if "waitwho" in path]


@pytest.mark.slow
def test_upgrade_and_removal_keep_the_options(clone, machine):
    dpkg(machine, "--install", clone.package)
    options = machine.path(DEFAULTS)
    known = {f"WAITWHO_{name[2:].upper().replace('-', '_')}" for name in options_of("daemon")}
    assert set() < set(re.findall(r"^#(\w+)=", options.read_text(), re.M)) <= known

    options.write_text("WAITWHO_LONG_WAIT=5s\n")
    dpkg(machine, "--install", clone.package)
    dpkg(machine, "--remove", "waitwho")
    assert not machine.path("/usr/bin/waitwho").exists()
    assert options.read_text() == "WAITWHO_LONG_WAIT=5s\n"


@pytest.mark.slow
def test_package_never_starts_the_daemon_and_stops_it_on_removal(clone, machine):
    """With a stand-in for systemctl, which notes what it is asked."""
    dpkg(machine, "--purge", "waitwho")
    machine.path("/run/systemd/system").mkdir(parents=True)
    machine.path("/usr/sbin/policy-rc.d").unlink(missing_ok=True)
    machine.path(Path(shutil.which("systemctl")).resolve()).write_text(
        '#!/bin/sh\necho "$*" >>/run/requests\n')

    def requests(*arguments):
        machine.path("/run/requests").write_text("")
        dpkg(machine, *arguments)
        return machine.path("/run/requests").read_text().replace("--system ", "").splitlines()

    assert requests("--install", clone.package) == ["daemon-reload"]
    assert requests("--install", clone.package) == ["daemon-reload", "try-restart waitwho.service"]
    assert requests("--remove", "waitwho") == ["stop waitwho.service", "daemon-reload"]
