"""Questions to a daemon about the past."""
import json
import time
from urllib.parse import urlencode

from harness import output_of, waitwho
from report import Report


def stretch(since, until=None):
    """As a query has it. Both are in seconds since 1970."""
    return {"since": f"{since:.3f}", **({"seconds": f"{until - since:.3f}"} if until else {})}


def ask(daemon, since, until=None, **parameters):
    return daemon.get(f"/profile?{urlencode({**stretch(since, until), **parameters})}")


def report_on(daemon, since, until=None, **parameters):
    response = ask(daemon, since, until, format="json", **parameters)
    assert response.status == 200, response.body
    return Report.parse(response.body)


def findings_since(daemon, since):
    return json.loads(daemon.body(f"/findings?{urlencode({'since': since})}"))["findings"]


def listing(daemon, *arguments):
    """What `waitwho findings` prints, on one line."""
    text = output_of(waitwho("findings", "--daemon", daemon.address, *arguments))
    return " ".join(text.split())


def watch(daemon, sweeps):
    """Returns the time after that many more sweeps."""
    daemon.wait_for_sweeps(sweeps)
    return time.time()
