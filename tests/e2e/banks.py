"""Starts the applications whose requests all change one row: Rails on Puma, and Tomcat."""
import subprocess
import urllib.request

import gateways
from databases import BANK
from harness import TIMEOUT, wait_until

# The method that keeps the row, and the one that waits for it.
METHODS = {"Rails": ("Gateway.charge", "Account.deposit"),
           "Tomcat": ("Upstream.fetch", "TomcatBank.deposit")}


def start(lab, directory, kind, database, under=(), **env):
    """Its database is named like `directory`."""
    env.update(database.urls(directory.name))
    if kind == "Tomcat":
        bank = gateways.java(lab, directory, "TomcatBank", under, **env)
    else:
        bank = gateways.Gateway(lab, directory, [*under, "puma", "--bind", "tcp://127.0.0.1:0",
                                                 "--threads", "8:8", BANK / "config.ru"],
                                "Use Ctrl-C", **env)
    urllib.request.urlopen(f"http://127.0.0.1:{bank.port}/deposit", timeout=TIMEOUT).close()
    return bank


def keep_row(bank):
    bank.send("/withdraw")
    wait_until(lambda: bank.stuck, "the gateway to be called")
    return bank


def deposit(bank, clients):
    bank.lab.spawn(["wrk", "--threads", 1, "--duration", "120s", "--timeout", "120s",
                    "--connections", clients, f"http://127.0.0.1:{bank.port}/deposit"],
                   stdout=subprocess.DEVNULL)
    return bank


def check_blame(finding, kind):
    culprit, victim = METHODS[kind]
    blame = finding["blame"]
    assert blame[0]["function"] == culprit, blame
    assert blame[0]["seconds"] > 0.9 * sum(entry["seconds"] for entry in blame)
    assert culprit in finding["summary"] and victim in finding["summary"]
    assert "larger pool" not in finding["advice"]
