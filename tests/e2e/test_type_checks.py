"""The secondary-super cache among real programs, on Debian's JDK."""
import zipfile
from pathlib import Path

import pytest

import loads
from daemon import Daemon
from harness import JAVA, profile_json
from jetty_shop import Jetty
from lines import findings_of, only
from remeasure import ACCURACY

CPUS = loads.ALONE
pytestmark = pytest.mark.slow
HOME = Path(JAVA).resolve().parents[1]
KIND = "secondary_super_cache"


def test_quiet_on_javac_as_it_compiles_the_jdks_xml_library(tmp_path):
    with zipfile.ZipFile(HOME / "lib/src.zip") as archive:
        sources = [name for name in archive.namelist()
                   if name.startswith("java.xml/com/sun/org/apache/xerces/")]
        archive.extractall(tmp_path, sources)
    (tmp_path / "list").write_text("\n".join(str(tmp_path / name) for name in sources
                                             if name.endswith(".java")))
    report = profile_json("--", HOME / "bin/javac", "-nowarn", "-d", tmp_path / "out",
                          f"--patch-module=java.xml={tmp_path}/java.xml", f"@{tmp_path}/list")
    assert len(list((tmp_path / "out").rglob("*.class"))) > 500
    assert report.process["analysis"] == "full"
    assert {finding["kind"] for finding in findings_of(report)} <= {"gc_pressure"}


def test_the_daemon_finds_it_in_a_tenth_of_a_busy_servers_time(lab):
    jetty = Jetty(lab)
    jetty.load(lab, "/checkout", connections=4)
    daemon = Daemon(lab, "--pid", jetty.pid)
    line = daemon.wait_for_line(kind=KIND, state="open")
    assert line["subject"]["name"] == "Pollution$Order"
    assert line["evidence"]["interfaces"] == ["Pollution$Priced", "Pollution$Taxed"]
    assert daemon.metrics().total("waitwho_cache_line_cpu_seconds_total") > 0
    daemon.stop()

    finding = only(profile_json("--pid", jetty.pid, "--duration", "5s"), KIND)
    assert finding["holders"][0]["name"].startswith("qtp")
    assert 0.04 < finding["evidence"]["cpu_share"] < 0.2, ACCURACY
