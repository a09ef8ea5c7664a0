#!/bin/sh
# image-root.sh PROGRAM DIRECTORY
# Makes the root of an image that has only the program, its libraries, their licences, and the
# records by which a vulnerability scanner knows them.
set -eu

program=$1 root=$2
records=$root/var/lib/dpkg/status.d

install -D -m 755 "$program" "$root/usr/bin/${program##*/}"
install -D -m 644 LICENSE "$root/usr/share/doc/waitwho/copyright"
install -D -m 644 /etc/os-release "$root/etc/os-release"
mkdir -p "$records"
# For `waitwho top`.
cp -R --dereference --parents /lib/terminfo /usr/lib/locale/C.utf8/LC_CTYPE "$root"
for library in $(ldd "$program" | grep -o '/[^ ]*'); do
	cp --dereference --parents "$library" "$root"
	# dpkg may know it under /lib or under /usr/lib.
	package=$(dpkg-query --search "*${library#/usr}" | sed -n '/^diversion/d; s/:.*//p' | head -n 1)
	dpkg-query --status "$package" >"$records/$package"
	cp --dereference --parents "/usr/share/doc/$package/copyright" "$root"
done
