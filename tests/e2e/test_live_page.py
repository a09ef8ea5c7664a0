"""The daemon's `/`, in Chromium."""
import json

import pytest

import loads
from browser import PHONE, Browser
from daemon import Daemon
from family import renamed
from harness import pid_list, wait_until
from remeasure import ACCURACY

CPUS = loads.HEAVY
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def workloads(module_lab, tmp_path_factory):
    hostile = renamed("glibc/deadlock", tmp_path_factory.mktemp("live") / MARKUP)
    return {"idle": module_lab.start("glibc/idle"),
            "deadlock": module_lab.launch(hostile).wait_ready(),
            "convoy": module_lab.start("glibc/convoy")}


@pytest.fixture(scope="module")
def daemon(module_lab, workloads):
    daemon = Daemon(module_lab, "--pid", pid_list(each.pid for each in workloads.values()))
    daemon.wait_for_line(kind="deadlock")
    return daemon


@pytest.fixture(scope="module")
def browser(module_lab, daemon):
    return Browser(module_lab)


def wait_for_texts(browser, selector):
    return wait_until(lambda: browser.texts(selector), selector)


def test_the_overview_has_each_process_and_its_loss(daemon, workloads):
    overview = json.loads(daemon.body("/overview"))
    lost = {process["pid"]: process["lost_seconds"].get("lock", 0) / process["watched_seconds"]
            for process in overview["processes"]}
    assert lost[workloads["deadlock"].pid] == pytest.approx(2, rel=0.1), ACCURACY
    assert lost[workloads["idle"].pid] == 0
    assert overview["findings"][0]["title"] == "Deadlock"


def test_it_ranks_the_workloads_and_keeps_their_names_text(browser, daemon):
    browser.visit(f"{daemon.url}/", size=PHONE)
    ranked = [text.split(" native,")[0] for text in wait_for_texts(browser, ".workload h3")]
    assert ranked == ["convoy", MARKUP, "idle"]
    assert MARKUP in browser.texts("#open h3")[0] and browser.find_all("img") == []
    assert not browser.scrolls_sideways()
    assert browser.requests() == {f"{daemon.url}/", f"{daemon.url}/overview"}
    assert browser.complaints() == []
    browser.keep_screenshot("live")


def test_the_button_profiles_one_process_and_opens_a_report_that_can_be_saved(
        browser, daemon, workloads, tmp_path):
    browser.visit(f"{daemon.url}/")
    wait_for_texts(browser, ".workload")
    browser.run("document.getElementById(arguments[0]).click()",
                f"profile-workload-{workloads['convoy'].pid}")
    assert "rebuild_index" in wait_for_texts(browser, ".culprits")[0]
    browser.wait_until_drawn()
    assert browser.texts(".labels strong") == ["Holder of index_lock"]

    browser.driver.execute_cdp_cmd("Browser.setDownloadBehavior",
                                   {"behavior": "allow", "downloadPath": str(tmp_path)})
    browser.with_text("button", "Save this report").click()
    saved, = wait_until(lambda: list(tmp_path.glob("waitwho-*.html")), "the download")
    browser.open_report(saved)
    assert len(browser.texts(".culprits")) == 1 and browser.complaints() == []


def test_it_refreshes_itself_and_says_when_the_daemon_is_gone(browser, daemon, workloads):
    browser.visit(f"{daemon.url}/")
    assert "Deadlock" in wait_for_texts(browser, "#open h3")[0]
    workloads["deadlock"].process.kill()
    assert "Deadlock" in wait_for_texts(browser, "#closed h3")[0]
    assert not any("Deadlock" in text for text in browser.texts("#open h3"))
    daemon.stop()
    assert "does not answer" in wait_for_texts(browser, "#status.warning")[0]
