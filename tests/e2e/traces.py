"""Reads --format trace by the rules of Perfetto's importer."""
import collections
import json


class Trace:
    """Parsing checks that slices nest."""

    def __init__(self, text):
        self.data = json.loads(text)
        self.events = collections.defaultdict(list)
        for event in self.data["traceEvents"]:
            self.events[event["ph"]].append(event)
        self.names = {event["tid"]: event["args"]["name"] for event in self.events["M"]
                      if event["name"] == "thread_name"}
        self.slices = collections.defaultdict(list)
        for event in sorted(self.events["X"], key=lambda event: (event["ts"], -event["dur"])):
            self.slices[event["pid"], event["tid"]].append(event)
        for slices in self.slices.values():
            self.check_nesting(slices)
        assert len(self.events["b"]) == len(self.events["e"])

    @staticmethod
    def check_nesting(slices):
        ends = []
        for event in slices:
            ends = [end for end in ends if end > event["ts"]] + [event["ts"] + event["dur"]]
            assert ends == sorted(ends, reverse=True), event

    def slice_at(self, event):
        """The thread's latest, which Perfetto takes even if it has ended."""
        latest = [each for each in self.slices[event["pid"], event["tid"]]
                  if each["ts"] <= event["ts"]][-1]
        assert latest["ts"] < event["ts"] < latest["ts"] + latest["dur"], (event, latest)
        return latest

    def arrows(self):
        """Each as the holder's name, the waiter's, and the wait."""
        starts = {event["id"]: event for event in self.events["s"]}
        assert len(starts) == len(self.events["f"])
        for end in self.events["f"]:
            start = starts[end["id"]]
            source, wait = self.slice_at(start), self.slice_at(end)
            assert source["cat"] in ("hold", "chain") and wait["cat"] != "hold"
            # Perfetto draws it from the slice that begins first, whichever end that is.
            assert 0 <= source["ts"] <= wait["ts"] and start["ts"] <= end["ts"]
            yield self.names[start["tid"]], self.names[end["tid"]], wait

    def seconds(self, kind):
        return (sum(event["dur"] for event in self.events["X"] if event["cat"] == kind) / 1e6
                + sum(event["args"]["seconds"] for event in self.events["b"]
                      if event["cat"] == kind))
