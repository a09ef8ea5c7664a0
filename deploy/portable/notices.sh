#!/bin/bash
# [SYSROOT=FOLDER] notices.sh DIRECTORY VERSION ARCHITECTURE
# From the `archives` that link.sh left there, writes NOTICES, and `packages` in dpkg's format.
set -euo pipefail

out=$1 version=$2 architecture=$3 sysroot=${SYSROOT:-}

package_of() {
	case $1 in
	libc.a | libm.a | libm-2.*.a | libmvec.a) echo libc6-dev ;;
	libglib-2.0.a) echo libglib2.0-dev ;;
	libssl.a | libcrypto.a) echo libssl-dev ;;
	libpcre2-8.a) echo libpcre2-dev ;;
	libz.a) echo zlib1g-dev ;;
	libpfm.a) echo libpfm4-dev ;;
	libZydis.a) echo libzydis-dev libzycore-dev ;;
	# GCC's runtime exception asks for no notice.
	libgcc.a | libgcc_eh.a) ;;
	*) echo "${1%.a}-dev" ;;
	esac
}

# Prints "NAME VERSION". A sysroot has no database, but unlike a slim image it has the changelogs.
source_of() {
	if [ -n "$sysroot" ]; then
		zcat "$sysroot/usr/share/doc/$1/changelog.Debian.gz" | sed -En '1s/ \((.*)\).*/ \1/p'
	else
		dpkg-query --show --showformat '${source:Package} ${source:Version}\n' "$1:$architecture"
	fi
}

# section TITLE FILE
section() {
	printf '\n======== %s\n\n' "$1"
	cat "$2"
}

declare -A copyrights
: >"$out/packages"
while read -r archive; do
	for package in $(package_of "$archive"); do
		copyright=$sysroot/usr/share/doc/$package/copyright
		[ -f "$copyright" ] || {
			echo "$archive is linked, but its notice is unknown: there is no $copyright." >&2
			echo "Give its package in $0." >&2
			exit 1
		}
		source=$(source_of "$package")
		[ -z "${copyrights[$source]:-}" ] || continue
		copyrights[$source]=$copyright
		printf 'Package: %s\nStatus: install ok installed\nArchitecture: %s\nSource: %s\nVersion: %s\n\n' \
			"$package" "$architecture" "${source% *}" "${source#* }" >>"$out/packages"
	done
done <"$out/archives"
rm "$out/archives"

# The pages have parts of these inside.
for package in $(apt-cache depends --recurse --important --installed \
	node-d3-{array,hierarchy,scale,shape} | grep '^node-d3-'); do
	copyrights[$(sysroot='' architecture=all source_of "$package")]=/usr/share/doc/$package/copyright
done

mapfile -t sources < <(printf '%s\n' "${!copyrights[@]}" | sort)
commit=$(git describe --always --dirty --abbrev=12 2>/dev/null) || commit=
{
	cat <<EOF
waitwho $version for $architecture${commit:+, from commit $commit}

This program has parts of the following inside it. Each is named by its source package
in $(sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release), and its notice follows.

$(printf '    %s\n' "${sources[@]}")

glibc, GLib, elfutils, libmicrohttpd and libiberty are used under the GNU Lesser General
Public License. You may change them, link the program again with your versions, and
reverse engineer it to debug those changes.

To get a library's source, run \`apt-get source NAME=VERSION\` on that distribution. Debian's
snapshot archive keeps the versions that have left its mirrors.

To link again, build the library as a static archive, and in waitwho's source run

    make portable ARCHITECTURES=$architecture LDFLAGS=-L/the/folder/with/your/archive

If you pass this program on, include this file, and give waitwho's source and the sources
of those libraries with it, or from the same place.
EOF
	section waitwho LICENSE
	for source in "${sources[@]}"; do
		section "$source" "${copyrights[$source]}"
	done
	# Debian's notices only refer to these.
	for licence in Apache-2.0 GPL-2 GPL-3 LGPL-2 LGPL-2.1 LGPL-3; do
		section "$licence" "/usr/share/common-licenses/$licence"
	done
} >"$out/NOTICES"
