"""When waiting for the GVL is worth a finding."""
from recordings import Run


def test_threads_that_only_nap_are_healthy():
    assert Run("gvl_healthy").report().process["verdict"] == "healthy"


def test_threads_that_start_together_are_no_contention():
    report = Run("fan_out").report()
    assert report.waited("gvl") > 0.5
    assert report.summaries == []


def test_a_hog_among_them_is_named_though_the_gvl_is_mostly_free():
    finding = Run("fan_out_hog").report().only("gvl_contention")
    assert finding["blame"][0]["function"] == "Object#render"


def test_a_few_milliseconds_for_each_request_are_no_contention():
    """Its sick twins are rails_saturated and sidekiq_heavy."""
    report = Run("rails_bursts").report()
    assert report.waited("gvl") > 0.15 * report.data["duration_seconds"]
    assert report.summaries == []


def test_a_busy_machine_does_not_hide_the_hog():
    report = Run("gvl_crowded").report()
    assert len(report.of_kind("cpu_starvation")) == 1
    assert report.costliest("gvl_contention")["blame"][0]["function"] == "Report#build"


def test_no_waiting_counts_for_both_the_hog_and_the_busy_machine():
    findings = Run("gvl_crowded").report().findings
    assert findings[0]["kind"] == "gvl_contention"
    assert sum(finding["evidence"]["share"] for finding in findings) <= 1
