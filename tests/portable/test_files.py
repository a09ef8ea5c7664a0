"""What `make portable` leaves for each processor."""
import re
import subprocess

import pytest

from harness import BUILD, output_of, run

LGPL = {"glibc", "glib2.0", "elfutils", "libmicrohttpd", "libiberty"}


@pytest.fixture(params=["amd64", "arm64"])
def folder(request):
    return BUILD / "portable" / request.param


def test_it_is_static_and_hardened(folder):
    layout = output_of(run(["readelf", "-hldW", folder / "waitwho"]))
    assert {"amd64": "X86-64", "arm64": "AArch64"}[folder.name] in layout
    assert "INTERP" not in layout and "NEEDED" not in layout
    assert "Position-Independent" in layout and "GNU_RELRO" in layout
    assert re.search(r"GNU_STACK .* RW ", layout)


def test_its_checksum_holds(folder):
    assert subprocess.run(["sha256sum", "--check", "waitwho.sha256"], cwd=folder).returncode == 0


def test_the_notices_have_each_library_and_say_how_to_link_again(folder):
    notices = (folder / "NOTICES").read_text()
    listed = dict(re.findall(r"^    (\S+) (\d\S+)$", notices.partition("========")[0], re.M))
    assert LGPL | {"libbpf", "openssl", "jansson", "zlib", "node-d3-scale"} <= set(listed)
    for name, version in listed.items():
        assert re.search(f"======== {re.escape(f'{name} {version}')}\n[^=]*copyright", notices,
                         re.I)
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in notices
    assert f"make portable ARCHITECTURES={folder.name} LDFLAGS=" in notices
