"""Makes the recordings. record.sh runs it, and says how."""
import json
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import Lab, output_of, pid_list, waitwho  # noqa: E402
from recipes import RUNS  # noqa: E402
from scenes import SCENES  # noqa: E402


class Recorder(Lab):
    """A lab whose profile is saved."""

    def __init__(self, path):
        super().__init__()
        self.path = path
        self.programs = {}
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))

    def attach(self, *pids, options=()):
        return super().attach(*pids, options=["-o", "-", "-o", self.path, *options])

    def time(self, workloads, seconds):
        """Records exactly what the workloads time."""
        self.programs = {name: {"pid": report.process["pid"], "truth": truth}
                         for name, (report, truth) in self.measure_all(workloads, seconds).items()}

    def watch(self, programs, seconds):
        """`programs` maps names to what has been started."""
        self.programs = {name: {"pid": program.pid, "truth": getattr(program, "truth", None)}
                         for name, program in programs.items()}
        output_of(waitwho("profile", "--pid", pid_list(each.pid for each in programs.values()),
                          "--duration", seconds, "-o", self.path))


def write_json(path, data):
    path.write_text(json.dumps(data, indent=2) + "\n")


def record_runs(folder, names):
    for name in names:
        with Recorder(folder / f"{name}.waitwho") as lab:
            RUNS[name](lab)
        write_json(folder / f"{name}.json", lab.programs)


def record_scenes(folder):
    pids = {}
    for name, scene in SCENES.items():
        with Recorder(folder / f"{name}.waitwho") as lab:
            started = lab.start_all(scene.findings)
            time.sleep(2)
            lab.watch(started, scene.seconds)
        pids[name] = {workload: each.pid for workload, each in started.items()}
    write_json(folder / "pids.json", pids)


def main():
    name, *runs = sys.argv[1:]
    folder = Path(__file__).with_name(name)
    # What users have saved is never recorded over.
    folder.mkdir(exist_ok=name == "runs")
    if name == "runs":
        record_runs(folder, runs or RUNS)
    else:
        record_scenes(folder)


if __name__ == "__main__":
    main()
