#!/bin/sh
# image-root.sh DIRECTORY
# From what `make portable` has put there, makes DIRECTORY/image: the root of an image with only the
# program, its notices, and the records by which a vulnerability scanner knows its libraries.
set -eu

umask 022
install -D -m 755 "$1/waitwho" "$1/image/usr/bin/waitwho"
install -D -m 644 "$1/NOTICES" "$1/image/usr/share/doc/waitwho/copyright"
install -D -m 644 "$1/packages" "$1/image/var/lib/dpkg/status"
install -D -m 644 /etc/os-release "$1/image/etc/os-release"
