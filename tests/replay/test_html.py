"""The HTML report of recorded workloads, in a browser."""
import re

import pytest
from selenium.webdriver import ActionChains, Keys

import loads
from browser import LAPTOP, PHONE, Browser
from harness import Lab, output_of, waitwho
from recordings import LATEST, RUNS, Run

CPUS = loads.HEAVY
MARKUP = "</script><img src=x onerror=alert(1)>"
# What the first screen must name.
SICK = {"convoy": "rebuild_index", "deadlock": "transfer", "orphan": "exited",
        "gvl": "Report#build", "java": "Convoy.audit", "markup": MARKUP}
SLEEPERS = {"convoy": "glibc/convoy", "deadlock": "glibc/deadlock bystanders",
            "orphan": "glibc/orphan exited", "java": "java/Convoy",
            "markup": "ruby/hostile markup", "idle": "glibc/idle",
            "crowd": "glibc/crowd deadlock", "junk": "ruby/hostile", "relay": "relay"}
WHOLE = {"gvl": LATEST / "gvl.waitwho", "leak": LATEST / "leak.waitwho",
         "line": LATEST / "false_sharing.waitwho", "stalls": RUNS / "stalls.waitwho",
         "stuck": RUNS / "stuck.waitwho", "clients": RUNS / "waiting_clients.waitwho",
         "chains": RUNS / "row_lock.waitwho", "rails": RUNS / "rails_loaded.waitwho",
         "deep": RUNS / "sidekiq_heavy.waitwho", "busy": RUNS / "jetty_loaded.waitwho"}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Maps a name to its report's file."""
    folder = tmp_path_factory.mktemp("reports")
    for name, workload in SLEEPERS.items():
        Run("sleepers", workload).render("-o", folder / f"{name}.html")
    for name, recording in WHOLE.items():
        output_of(waitwho("report", recording, "-o", folder / f"{name}.html"))
    return {path.stem: path for path in folder.iterdir()}


@pytest.fixture(scope="module")
def shared_browser():
    with Lab() as lab:
        yield Browser(lab)


@pytest.fixture
def browser(shared_browser):
    yield shared_browser
    assert shared_browser.complaints() == []


@pytest.mark.parametrize("size, scheme", [(LAPTOP, "light"), (PHONE, "dark")])
@pytest.mark.parametrize("name", SICK)
def test_the_culprit_is_on_the_first_screen_and_nothing_is_fetched(browser, reports, name, size,
                                                                   scheme):
    browser.open_report(reports[name], size=size, scheme=scheme)
    naming = [element for element in browser.find_all(".card .summary, .card .culprits li")
              if SICK[name] in element.text]
    assert naming and browser.is_on_first_screen(naming[0])
    assert browser.texts(".card .advice")[0].startswith("What to do: ")
    assert not browser.scrolls_sideways()
    assert browser.requests() == {reports[name].as_uri()}
    background = browser.run("return getComputedStyle(document.body).backgroundColor")
    assert background.startswith("rgb(255") == (scheme == "light")
    browser.keep_screenshot(f"{name}-{scheme}")


def test_a_healthy_process_says_so_and_hides_its_idle_time(browser, reports):
    browser.open_report(reports["idle"])
    assert browser.texts("#findings h2") == ["No contention found"]
    assert "idle" not in browser.texts("#waiters .flame button")
    rows = len(browser.texts(".labels > *"))
    browser.with_text("label", "Show idle time").click()
    browser.with_text("label", "Show idle threads").click()
    assert {"idle", "queue_pop"} <= set(browser.texts("#waiters .flame button"))
    assert len(browser.texts(".labels > *")) > rows
    browser.keep_screenshot("idle")


def test_the_graph_marks_a_cycle_and_folds_the_bystanders(browser, reports):
    browser.open_report(reports["deadlock"])
    in_cycle = {text.split(" (")[0] for text in browser.texts(".node.cycle strong")}
    assert in_cycle == {'"transfer"', '"audit"', "account_lock", "journal_lock"}
    assert len(browser.find_all(".graph g.cycle")) == 4
    others, = browser.texts(".node:not(.cycle) strong")
    assert "and 1 more" in others


def test_the_graph_of_a_convoy_has_no_cycle(browser, reports):
    browser.open_report(reports["convoy"])
    assert browser.texts(".node.lock strong") == ["index_lock"]
    assert browser.texts(".node.holder code")[0].startswith("rebuild_index")
    assert browser.find_all(".cycle") == []


def test_the_graph_follows_a_wait_through_other_processes(browser, reports):
    browser.open_report(reports["chains"])
    assert len(browser.find_all(".node.cycle")) == 4
    assert "Gateway.charge" in browser.texts(".card .culprits")[1]
    assert "row lock in postgres" in browser.texts(".node.lock strong")
    assert any(text.startswith("Gateway.charge") for text in browser.texts(".node.holder code"))
    assert "idle in a transaction" in browser.texts(".node.holder small")


def test_the_graph_of_a_crowd_stays_small(browser, reports):
    browser.open_report(reports["crowd"])
    assert len(browser.find_all(".node.cycle")) == 4 and len(browser.find_all(".node")) <= 7


def read_across(browser, row):
    """What the timeline says of a row at many moments, with the keyboard alone."""
    timeline = browser.find(".timeline")
    timeline.send_keys("0", Keys.UP * 12, Keys.DOWN * row, Keys.LEFT * 30)
    return [timeline.send_keys(Keys.RIGHT * 3) or browser.texts("#timeline .readout")[0]
            for _ in range(20)]


@pytest.mark.parametrize("name, lock, waiter, doing, holder", [
    ("convoy", "index_lock", "fast-1", "waiting for index_lock", "slow"),
    ("deadlock", None, "transfer", "waiting for journal_lock", "audit"),
    ("gvl", "GVL", "request handler thread-1", "waiting for the GVL", "monthly report builder"),
])
def test_the_timeline_says_who_held_the_lock(browser, reports, name, lock, waiter, doing, holder):
    browser.open_report(reports[name])
    labels = [label.split(" (")[0] for label in browser.texts(".labels > *")]
    moments = read_across(browser, labels.index(waiter))
    assert sum(doing in text and f'held by "{holder}"' in text for text in moments) >= 4, moments
    if lock:
        moments = read_across(browser, labels.index(f"Holder of {lock}"))
        assert sum(f'"{holder}"' in text for text in moments) >= 8, moments


def test_holders_that_share_a_name_are_told_apart(browser, reports):
    browser.open_report(reports["relay"])
    assert len(set(re.findall(r"same \(\d+\)", " ".join(read_across(browser, 0))))) >= 2


def test_the_timeline_zooms_and_finds_a_thread(browser, reports):
    def span():
        ticks = [float(text.removesuffix(" s")) for text in browser.texts(".axis span")]
        return ticks[-1] - ticks[0]

    def picture():
        return browser.run("return document.querySelector('.lanes canvas').toDataURL()")

    browser.open_report(reports["convoy"])
    whole, before = span(), picture()
    browser.run("document.querySelector('.lanes').scrollIntoView()")
    ActionChains(browser.driver).drag_and_drop_by_offset(browser.find(".lanes"), 100, 0).perform()
    zoomed = picture()
    assert span() < whole / 5 and zoomed != before
    browser.with_text("button", "Whole run").click()
    assert span() == whole and picture() != zoomed
    browser.find("#timeline input[type=search]").send_keys("FAST-2")
    assert [label.split(" (")[0] for label in browser.texts(".labels span")] == ["fast-2"]


def test_a_flame_graph_zooms_and_searches(browser, reports):
    browser.open_report(reports["convoy"])
    bars = "#holders .flame button"
    whole = browser.with_text(bars, "all").size["width"]
    assert browser.with_text(bars, "rebuild_index").size["width"] > 0.6 * whole
    browser.with_text(bars, "look_up").click()
    assert browser.with_text(bars, "look_up").size["width"] == whole
    assert "rebuild_index" not in browser.texts(bars)
    browser.driver.switch_to.active_element.send_keys(Keys.ESCAPE)
    browser.find("#holders input[type=search]").send_keys("Rebuild")
    assert set(browser.texts("#holders .match")) == {"rebuild_index"}
    assert int(re.fullmatch(r"Matches (\d+)%", browser.texts("#holders .matches")[0])[1]) > 60


def test_the_keyboard_reaches_and_zooms_a_flame_graph(browser, reports):
    browser.open_report(reports["convoy"])
    browser.with_text("#waiters label", "Show idle time").click()
    ActionChains(browser.driver).send_keys(Keys.TAB, Keys.DOWN, Keys.ENTER).perform()
    assert browser.driver.switch_to.active_element.text == "waiting for a lock"
    assert "idle" not in browser.texts("#waiters .flame button")


def test_markup_in_a_name_stays_text(browser, reports):
    browser.open_report(reports["markup"])
    for place in (".card .culprits", ".stacks", "#graph", ".labels", "#waiters", "#holders"):
        assert MARKUP in browser.texts(place)[0], place
    assert browser.find_all("img") == [] and len(browser.find_all("script")) == 2
    assert MARKUP not in reports["markup"].read_text()


def test_control_characters_are_spelled_out(browser, reports):
    browser.open_report(reports["junk"])
    text = browser.texts("main")[0]
    assert r"\x1b[2J" in text and "\x1b" not in text


def test_the_policy_stops_what_the_page_did_not_bring(shared_browser, reports):
    shared_browser.open_report(reports["markup"])
    assert shared_browser.run(
        "try { document.body.innerHTML = '<b>' } catch (e) { return e.name }") == "TypeError"
    assert shared_browser.run("return window.fetch('http://127.0.0.1:1/')"
                              ".then(() => 'sent', () => 'refused')") == "refused"
    assert re.search("Content.Security.Policy", " ".join(shared_browser.complaints()))


def test_without_scripts_it_is_the_text_report(reports):
    assert re.search(r"<noscript><pre>.*CRITICAL +Deadlock", reports["deadlock"].read_text(), re.S)


def test_a_leak_has_its_curves_and_its_classes(browser, reports):
    browser.open_report(reports["leak"])
    assert [text.split(":")[0] for text in browser.texts(".curve figcaption")] \
        == ["Memory", "Objects"]
    assert "Order" in browser.texts(".memory td")
    browser.keep_screenshot("leak")


def test_a_cache_line_shows_who_writes_which_bytes(browser, reports):
    browser.open_report(reports["line"])
    assert browser.texts(".bytes i") == ["A"] * 8 + ["B"] * 8 + [""] * 48
    assert [re.sub(r" \(tid \d+\)", "", text) for text in browser.texts(".cache-line td")] == [
        "A", "0–7", "stats.hits", '"first"', "B", "8–15", "stats.misses", '"second"']
    browser.keep_screenshot("line")


def test_a_pool_and_a_stall_each_have_their_card(browser, reports):
    browser.open_report(reports["stalls"])
    summaries = " ".join(browser.texts(".card .summary"))
    assert "Orders#back_off" in summaries and Run("stalls", "Puma").truth["peer"] in summaries


def test_a_stalled_and_a_saturated_server_each_have_their_card(browser, reports):
    browser.open_report(reports["clients"])
    stalled, saturated = browser.texts(".card .stall figcaption")
    assert stalled == "3 workers stuck, with 5 clients waiting"
    assert saturated.startswith("2 workers busy") and "clients waiting for about" in saturated


def test_stuck_threads_and_a_blocked_loop_each_have_their_card(browser, reports):
    browser.open_report(reports["stuck"])
    assert "in flock on /tmp/" in " ".join(browser.texts(".card .stall td"))
    assert "served nobody" in " ".join(browser.texts(".card .summary"))
    assert "sleep_for" in " ".join(browser.texts(".card .culprits"))


def test_a_comparison_leads_with_its_verdict_and_draws_what_moved(browser, tmp_path):
    page = tmp_path / "diff.html"
    output_of(waitwho("diff", LATEST / "convoy.waitwho", RUNS / "storm.waitwho", "-o", page))
    browser.open_report(page)
    browser.keep_screenshot("diff")
    assert browser.texts("#verdict h2") == ["It got worse: 1 finding is worse"]
    assert {"▲ look_up", "▼ rebuild_index"} <= set(browser.texts("#holders .flame button"))
    browser.with_text("#holders .flame button", "▼ rebuild_index").click()
    assert "▲ look_up" not in browser.texts("#holders .flame button")
    assert browser.requests() == {page.as_uri()}


def test_a_comparison_keeps_a_targets_markup_as_text(browser, tmp_path):
    after, page = tmp_path / "<img src=x>.waitwho", tmp_path / "diff.html"
    Run("sleepers", SLEEPERS["markup"]).render("-o", after)
    output_of(waitwho("diff", RUNS / "gvl_healthy.waitwho", after, "-o", page))
    browser.open_report(page, size=PHONE, scheme="dark")
    assert MARKUP in browser.find("main").text and after.name in browser.find("main").text
    assert browser.find_all("img") == [] and not browser.scrolls_sideways()


def test_a_healthy_report_says_what_ran_and_an_idle_one_has_no_shares(browser, reports):
    browser.open_report(reports["busy"])
    text = output_of(waitwho("report", WHOLE["busy"]))
    running = re.search(r"Running in\n +[\d.]+ m?s +(\S+)", text)[1].removeprefix("...")
    assert running in browser.texts("#time .methods code")[0]
    browser.open_report(reports["rails"])
    assert browser.texts("#time .heap")[0].startswith("Memory: 74 MiB; 243,000 objects")
    browser.keep_screenshot("healthy")
    browser.open_report(reports["idle"])
    assert "were idle" in browser.texts("#time p")[0] and browser.find_all(".time-bar") == []


def test_a_stack_that_is_cut_says_how_many_frames_it_lacks(browser, reports):
    browser.open_report(reports["stalls"])
    depths = {len(one["stack"]) for finding in Run("stalls", "Puma").report().data["findings"]
              for one in finding["waiters"]}
    lines = browser.texts(".card:first-of-type .stacks > div:last-of-type li")
    gaps = [re.fullmatch(r"… (\d+) frames? left out", line) for line in lines]
    assert any(gaps) and sum(int(gap[1]) if gap else 1 for gap in gaps) in depths


def test_a_deadlock_counts_the_threads_that_it_does_not_list(browser, reports):
    browser.open_report(reports["crowd"])
    assert "And 294 more waiting threads" in browser.texts(".stacks")[0]


def test_a_deadlocked_thread_waits_until_the_very_end(browser, reports):
    browser.open_report(reports["deadlock"])
    for row, label in enumerate(browser.texts(".labels > *")):
        browser.find(".timeline").send_keys(Keys.UP * 12, Keys.DOWN * row, Keys.RIGHT * 51)
        readout, = browser.texts("#timeline .readout")
        assert ('"' if label.startswith("Holder") else "waiting for") in readout


def sweep(browser, row):
    """What the timeline says of a row as the pointer crosses it."""
    return browser.run("""
        const lanes = document.querySelector(".lanes"), box = lanes.getBoundingClientRect();
        return Array.from({length: box.width / 4}, (_, x) => {
            lanes.dispatchEvent(new PointerEvent("pointermove",
                {clientX: box.left + 4 * x, clientY: box.top + 24 * arguments[0] + 12}));
            return document.querySelector("#timeline .readout").textContent;
        })""", row)


def test_no_thread_is_held_up_by_itself(browser, reports):
    browser.open_report(reports["convoy"])
    for row, label in enumerate(browser.texts(".labels > *")):
        assert f'held by "{label.split(" (")[0]}"' not in " ".join(sweep(browser, row))


def test_a_pool_has_a_row_of_holders_who_are_not_idle(browser, reports):
    browser.open_report(reports["stalls"])
    labels = browser.texts(".labels > *")
    row, = [row for row, label in enumerate(labels) if label.startswith("Holders of Connection")]
    holder = re.search(r'"(borrower-\d)"', " ".join(sweep(browser, row)))[1]
    moments = " ".join(sweep(browser, [label.split(" (")[0] for label in labels].index(holder)))
    assert re.search("asleep, for [^;:]+; it holds a connection", moments) and "idle" not in moments
    browser.keep_screenshot("pool")


def test_a_click_pins_a_moment_until_escape(browser, reports):
    browser.open_report(reports["convoy"])
    browser.find(".lanes").click()
    assert len(set(sweep(browser, 0))) == 1
    browser.find(".timeline").send_keys(Keys.ESCAPE)
    assert len(set(sweep(browser, 0))) > 1


def bars_in_sight(browser, graph, bars):
    return browser.run("""
        const flame = document.querySelector(arguments[0] + " .flame");
        return [...flame.querySelectorAll(arguments[1])].filter(bar =>
            bar.offsetTop >= flame.scrollTop && bar.offsetTop < flame.scrollTop + flame.clientHeight
        ).map(bar => bar.textContent)""", graph, bars)


def test_a_deep_flame_graph_opens_at_the_programs_own_frames(browser, reports):
    browser.open_report(reports["deep"])
    for graph in ("#waiters", "#holders"):
        assert browser.run("const flame = document.querySelector(arguments[0] + ' .flame');"
                           "return flame.scrollHeight > flame.clientHeight", graph)
        assert bars_in_sight(browser, graph, ".own")


def test_a_search_shows_matches_that_lie_outside_the_zoom(browser, reports):
    browser.open_report(reports["convoy"])
    browser.with_text("#holders .flame button", "look_up").click()
    browser.find("#holders input[type=search]").send_keys("rebuild")
    assert set(bars_in_sight(browser, "#holders", ".match")) == {"rebuild_index"}


@pytest.mark.parametrize("name", ["deadlock", "stalls", "leak", "chains"])
def test_a_phone_breaks_no_word_or_number(browser, reports, name):
    browser.open_report(reports[name], size=PHONE)
    assert browser.run(r"""
        document.querySelectorAll("details").forEach(each => { each.open = true; });
        const texts = document.createTreeWalker(document.body.firstElementChild,
                                                NodeFilter.SHOW_TEXT);
        const range = new Range(), broken = [];
        while (texts.nextNode()) {
            for (const word of texts.currentNode.data.matchAll(/\d m?s\b|[\w,]{2,24}/g)) {
                range.setStart(texts.currentNode, word.index);
                range.setEnd(texts.currentNode, word.index + word[0].length);
                if (new Set([...range.getClientRects()].map(box => box.top)).size > 1
                    && !texts.currentNode.parentElement.closest(".unseen")) broken.push(word[0]);
            }
        }
        return broken""") == []
    assert not browser.scrolls_sideways()
    browser.keep_screenshot(f"{name}-phone")
