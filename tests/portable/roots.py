"""Runs a program in another root, to which only /proc, /sys and /dev are added."""

ENTER = """for name in proc sys dev; do
    mkdir -p "$1/$name" && mount --rbind "/$name" "$1/$name" || exit
done
exec chroot {} "$@" """


def inside(root, chroot=""):
    """The start of a command. The mounts are its own, so the root can be deleted safely."""
    return ["unshare", "--mount", "sh", "-c", ENTER.format(chroot), "sh", root]
