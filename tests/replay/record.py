#!/usr/bin/python3
"""Records the scenes into a folder: record.py FOLDER. Run it once for each new format version.

A recording has its programs' paths, so run it in a copy of the sources under /usr/src.
"""
import json
import sys
import time
from pathlib import Path

from scenes import SCENES

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import Lab, output_of, pid_list, waitwho  # noqa: E402


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    pids = {}
    for name, scene in SCENES.items():
        with Lab() as lab:
            pids[name] = {workload: started.pid
                          for workload, started in lab.start_all(scene.findings).items()}
            time.sleep(2)
            output_of(waitwho("profile", "--pid", pid_list(pids[name].values()),
                              "--duration", scene.seconds, "-o", folder / f"{name}.waitwho"))
    (folder / "pids.json").write_text(json.dumps(pids, indent=2) + "\n")


if __name__ == "__main__":
    main()
