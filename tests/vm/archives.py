"""Debian's packages for another release or processor. They are unpacked, and never installed."""
import subprocess
from concurrent.futures import ThreadPoolExecutor

HOST_SUITE = "bookworm"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class Unavailable(Exception):
    pass


def apt(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if result.returncode != 0:
        raise Unavailable(f"`{' '.join(command)}` failed; try `apt-get update`\n{result.stderr}")
    return result.stdout


def mirror():
    """The one that this machine takes its own release from."""
    found = apt("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian",
                f"Codename: {HOST_SUITE}", "Identifier: Packages").split()
    if not found:
        raise Unavailable(f"apt knows no mirror of Debian {HOST_SUITE}; try `apt-get update`")
    return found[0]


def unpack(packages, root):
    def extract(package):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)

    root.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(extract, packages))


class Archive:
    """An apt with lists of its own under `cache`, that takes nothing to be installed.

    For the architecture "source" it has source packages.
    """

    def __init__(self, suite, architecture, cache):
        state = cache.resolve() / f"{suite}-{architecture}"
        for folder in ("lists/partial", "archives/partial", "empty"):
            (state / folder).mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        kind = "deb-src" if architecture == "source" else "deb"
        (state / "sources.list").write_text(
            f"{kind} [signed-by={KEYRING}] {mirror()} {suite} main\n")
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "Dir::Cache": state,
            "Dir::Cache::pkgcache": "packages.bin",
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "empty",
            "Dir::State": state,
            "Dir::State::status": state / "status",
        }
        self.options = [f"-o{name}={value}" for name, value in settings.items()]
        try:
            self.apt("apt-get", "update", "--error-on=any")
        except Unavailable as error:
            raise Unavailable(f"this machine's mirror did not give Debian {suite} for "
                              f"{architecture}. Mirrors drop old releases.\n{error}") from None

    def apt(self, program, *arguments, cwd=None):
        return apt(program, *self.options, *arguments, cwd=cwd)

    def with_dependencies(self, packages):
        plan = self.apt("apt-get", "install", "--simulate", "--no-install-recommends", *packages)
        return [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]
