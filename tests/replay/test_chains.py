"""A recording keeps the waits that were followed into other processes."""
import json

from recordings import Run


def test_it_is_judged_anew():
    run = Run("row_lock", "Rails")
    assert run.report().only("long_wait")["blame"][0]["function"] == "Gateway.charge"
    assert not run.report("--long-wait", "1m").of_kind("long_wait")


def test_the_text_leads_from_the_victims_to_the_line():
    text = " ".join(Run("row_lock", "Rails").render().split())
    places = [text.index(words) for words in (
        "4 threads keep timing out, in Account.deposit", "on a row lock in postgres",
        "idle in a transaction", "in Gateway.charge (gateway.rb:12)", "pg_terminate_backend")]
    assert places == sorted(places)


def test_the_trace_has_an_arrow_for_each_hop():
    run = Run("row_lock", "Rails")
    hops = run.report().only("long_wait")["chain"]
    events = [event for event in json.loads(run.render("--format", "trace"))["traceEvents"]
              if event.get("cat") == "chain"]
    assert [event["pid"] for event in events if event["ph"] == "X"] == [hop["pid"] for hop in hops]
    starts, ends = ({event["id"] for event in events if event["ph"] == phase} for phase in "sf")
    assert starts == ends and len(starts) == len(hops) - 1
