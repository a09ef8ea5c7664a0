"""Runs a program as a container does: with its own root, mounts and pids."""
from harness import BUILD, ROOT, children_of, wait_until

# After pivot_root its libraries have the same paths as this machine's, which are other files.
ENTER = """set -e
mount --bind "$1" "$1"
cd "$1"
for shared in /dev /tmp "$2" "$3"; do
    mkdir -p ".$shared"
    mount --rbind "$shared" ".$shared"
done
mkdir -p proc mnt
mount -t proc proc proc
shift 3
pivot_root . mnt
cd "$OLDPWD"
exec "$@"
"""


def contained(root, command):
    """It shares /tmp, the checkout and the build, at the same paths."""
    return ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", ENTER, "sh", root,
            ROOT, BUILD, *command]


def pid_inside(process):
    """Our number for the container's first process."""
    return wait_until(lambda: children_of(process.pid), "the container to start")[0]
