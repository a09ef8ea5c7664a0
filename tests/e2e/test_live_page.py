"""The daemon's `/`, in a browser."""
import json

import pytest
from selenium.webdriver import ActionChains, Keys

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
    wait_for_texts(browser, "#pick p")
    assert browser.requests() == {f"{daemon.url}/{path}"
                                  for path in ("", "overview", "losses?since=10m")}
    assert browser.complaints() == []
    browser.keep_screenshot("live")


def test_a_search_finds_threads_locks_and_kinds_and_says_what_it_hides(browser, daemon):
    browser.visit(f"{daemon.url}/")
    wait_for_texts(browser, "#open h3")
    search = browser.find("input[type=search]")
    for text in ("audit", "journal_lock", "DEADLOCK"):
        search.send_keys(Keys.BACKSPACE * 20, text)
        assert [title.split()[1] for title in browser.texts("#open h3")] == ["Deadlock"]
    search.send_keys(" nowhere")
    assert "The search hides" in browser.texts("#open")[0]
    assert "None" not in browser.texts("#open")[0] and "open finding" in browser.driver.title


def test_a_refresh_keeps_the_selection_and_loses_no_click(browser, daemon):
    def wait_for_refresh():
        before = browser.texts("#status")
        wait_until(lambda: browser.texts("#status") != before, "a refresh")

    browser.visit(f"{daemon.url}/")
    wait_for_texts(browser, "#open h3")
    link = browser.find("#open a")
    selected = browser.run("getSelection().selectAllChildren(document.querySelector('.summary'));"
                           "return String(getSelection())")
    wait_for_refresh()
    assert browser.run("return String(getSelection())") == selected
    ActionChains(browser.driver).click_and_hold(link).perform()
    wait_for_refresh()
    ActionChains(browser.driver).release().perform()
    wait_for_texts(browser, "#stacks")


def check_deadlock_in_full(browser):
    assert {"transfer", "audit"} <= set(wait_for_texts(browser, "#stacks code"))
    assert "waits for journal_lock" in browser.texts("#chain")[0]
    assert MARKUP in browser.texts("#chain")[0] and browser.find_all("img") == []


def test_a_finding_opens_at_an_address_of_its_own(browser, daemon):
    browser.visit(f"{daemon.url}/")
    wait_for_texts(browser, "#open h3")
    browser.visit(browser.find("#open a").get_attribute("href"))
    check_deadlock_in_full(browser)
    assert browser.complaints() == []
    browser.keep_screenshot("live-finding")
    browser.visit(f"{daemon.url}/#finding=0")
    wait_until(lambda: "no longer has" in browser.texts("main")[0], "the refusal")


def test_a_profile_that_is_cancelled_or_refused_leaves_the_page(browser, daemon, workloads):
    browser.visit(f"{daemon.url}/")
    wait_for_texts(browser, ".workload")
    browser.run("document.querySelector('.workload button').click();"
                "document.querySelector('.progress button').click()")
    assert browser.texts(".progress") == [""]
    browser.run("const real = window.fetch; window.fetch = (address, how) =>"
                " real(address.replace(/seconds=\\d+/, 'seconds=1h'), how);"
                "document.querySelector('.workload button').click()")
    wait_until(lambda: "is too long" in browser.texts(".progress")[0], "the daemon's reason")
    assert browser.texts(".workload")


def test_the_button_profiles_one_process_and_opens_a_report_that_can_be_saved(
        browser, daemon, workloads, tmp_path):
    browser.visit(f"{daemon.url}/")
    wait_for_texts(browser, ".workload")
    browser.run("document.getElementById(arguments[0]).click()",
                f"profile-workload-{workloads['convoy'].pid}")
    assert "rebuild_index" in wait_for_texts(browser, ".culprits")[0]
    browser.wait_until_drawn()
    assert browser.texts(".labels strong") == ["Holder of index_lock"]
    browser.with_text("nav a", "Timeline").click()
    heading = browser.texts("h1")
    browser.driver.refresh()
    assert wait_for_texts(browser, ".culprits") and browser.texts("h1") == heading

    browser.engine.download_to(tmp_path)
    browser.with_text("button", "Save this report").click()
    saved, = wait_until(lambda: list(tmp_path.glob("waitwho-*.html")), "the download")
    browser.open_report(saved)
    assert len(browser.texts(".culprits")) == 1 and browser.complaints() == []


def test_a_stretch_of_the_chart_opens_its_report_at_an_address_of_its_own(browser, daemon):
    browser.visit(f"{daemon.url}/")
    wait_until(lambda: "At worst" in browser.texts("#losses")[0], "the chart")
    chart = browser.find("#losses-chart")
    edge = browser.run("arguments[0].scrollIntoView({block: 'center'});"
                       "return arguments[0].clientWidth", chart) // 2 - 2
    ActionChains(browser.driver).move_to_element_with_offset(chart, edge - 100, 0) \
        .click_and_hold().move_by_offset(100, 0).release().perform()
    browser.keep_screenshot("live-chart")
    browser.visit(browser.find("#pick a").get_attribute("href"))
    assert any("rebuild_index" in text for text in wait_for_texts(browser, ".culprits"))
    assert browser.complaints() == []

    browser.visit(f"{daemon.url}/")
    wait_for_texts(browser, "#pick p")
    browser.find("#losses-chart").send_keys(Keys.LEFT * 110)
    browser.run("document.querySelector('#pick a').click()")
    wait_until(lambda: "the history begins at" in browser.texts("main")[0], "the refusal")
    browser.complaints()


def test_it_refreshes_itself_and_says_when_the_daemon_is_gone(browser, daemon, workloads):
    browser.visit(f"{daemon.url}/")
    assert "Deadlock" in wait_for_texts(browser, "#open h3")[0]
    workloads["deadlock"].process.kill()
    assert "Deadlock" in wait_for_texts(browser, "#closed h3")[0]
    assert not any("Deadlock" in text for text in browser.texts("#open h3"))
    assert browser.texts("#closed .badge")[0] == "closed" and not browser.texts("#closed .advice")
    browser.run("document.querySelector('#closed a').click()")
    check_deadlock_in_full(browser)
    browser.driver.back()
    daemon.stop()
    wait_until(lambda: "does not answer" in browser.texts("#outage")[0], "the banner")
    assert "Error" not in browser.texts("#outage")[0]
    assert browser.run("scrollTo(0, 200); return scrollY > 0 &&"
                       " document.getElementById('outage').getBoundingClientRect().top >= 0")
    browser.keep_screenshot("live-outage")
