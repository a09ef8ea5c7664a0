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
