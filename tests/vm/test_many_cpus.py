"""The daemon on a whole node with 16 CPUs."""
import json

import pytest

import initramfs
import kernels
from conftest import KERNELS, fetching
from guest import X86_64
from report import functions, names


@pytest.fixture(scope="module")
def guest(boot):
    with fetching("Linux 6.12"):
        kernel = kernels.fetch("6.12", KERNELS)
    return boot(X86_64._replace(cpus=16), kernel, initramfs.native_only, "many_cpus")


def test_it_has_them_all(guest):
    assert int(guest.read("cpus")) == 16


def test_a_convoys_holder_is_named(guest):
    holder = guest.logged("lock_contention", "convoy")["holders"][0]
    assert holder["name"] == "slow" and "rebuild_index" in functions(holder)


def test_a_deadlock(guest):
    assert names(guest.logged("deadlock", "deadlock")["holders"]) == {"transfer", "audit"}


def test_an_idle_pool_raises_nothing(guest):
    assert guest.pid("idle") not in [json.loads(line)["pid"]
                                     for line in guest.run("daemon").output.splitlines()]
