"""A real Rails application on Puma, under wrk. tests/replay has it under other loads."""
import loads
from harness import profile
from rails import Site, check_hog


@loads.busy
def test_a_heavy_action_is_named(lab, tmp_path):
    site = Site(lab, tmp_path)
    site.load(lab, "/orders/1", connections=8)
    finding = check_hog(profile(site.pid, seconds=4), "OrdersController#yearly_total",
                        "controllers.rb")
    assert finding["holders"][0]["name"].startswith("puma srv tp")
