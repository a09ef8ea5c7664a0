"""Healthy programs get no finding. That counts only if each was watched, and did its work."""
import json

import pytest

from trial import PROGRAMS

# A busy machine slows the clients too.
MIN_SERVED = 0.5

each_program = pytest.mark.parametrize("kind", PROGRAMS, ids=lambda kind: kind.__name__)


@each_program
def test_load_is_served(trial, kind):
    loads = [phase.loads[kind].result() for phase in trial.phases if phase.loads]
    assert loads
    for load in loads:
        assert load.served >= MIN_SERVED * load.offered


@each_program
def test_is_watched(trial, kind):
    for phase in trial.phases:
        pids = phase.pids[kind]
        assert (len(pids) > 1) == kind.forks, phase.name
        assert pids <= phase.daemon_pids, phase.name
        for pid in pids:
            process = phase.report.about(pid).process
            assert (process["runtime"], process["analysis"]) == (kind.runtime, kind.analysis), \
                phase.name
            assert not process["exited"], phase.name
        if phase.loads:
            assert sum(phase.report.about(pid).process["running_seconds"] for pid in pids) > 0


@each_program
def test_is_healthy_exactly_if_its_waits_are_read(trial, kind):
    for phase in trial.phases:
        for pid in phase.pids[kind]:
            process = phase.report.about(pid).process
            reasons = process["unsure_because"]
            # Rails does grow under its first load, and a short profile cannot tell for how long.
            if phase is trial.phases[1]:
                reasons = [reason for reason in reasons if "from a warm-up" not in reason]
            if process["verdict"] != "trouble" and not kind.may_be_unsure:
                assert bool(reasons) == (kind.analysis != "full"), (phase.name, reasons)


def test_daemon_reads_all_and_loses_no_finding(trial):
    analyses = trial.metrics.select("waitwho_processes")
    assert not any(count for labels, count in analyses if labels["analysis"] == "unreadable")
    assert trial.metrics.value("waitwho_lost_log_lines_total") == 0


def test_no_false_alarm(trial):
    unproven = []
    for source, finding, start, end in trial.alarms:
        owner = trial.owners.get(finding["pid"])
        title = (f"{finding['severity']} {finding['kind']} in "
                 f"{owner.__name__ if owner else finding['process']}, from {source}")
        queued = trial.run_queue.seconds(finding["pid"], start, end)
        details = f"{finding['summary']} The kernel counted {queued:.1f} s in the run queue."
        if trial.run_queue.confirms(finding, start, end):
            print(f"\nTrue {title}: {details}")
        else:
            unproven.append(f"{title}: {details}\n{json.dumps(finding)}")
    if unproven:
        pytest.fail("\n\n".join(unproven), pytrace=False)
