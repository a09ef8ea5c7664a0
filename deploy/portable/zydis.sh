#!/bin/bash
# CC=COMPILER zydis.sh DIRECTORY
# Debian has no archive of Zydis. This builds one there, from the source of the installed package.
set -euo pipefail

out=$(realpath -m "$1")
read -ra compiler <<<"$CC"
package=libzydis-dev

read -r mirror suite component < <(apt-cache madison $package |
	awk '$NF == "Packages" { sub("/", " ", $6); print $5, $6; exit }') || {
	echo "apt knows no mirror with $package, whose source the static file needs." >&2
	echo "Run: sudo apt-get update" >&2
	exit 1
}

# With lists of its own, so that it needs no root and no deb-src line of the machine's.
work=$out/work
rm -rf "$out"
mkdir -p "$work/lists/partial" "$work/empty"
cd "$work"
echo "deb-src $mirror $suite $component" >sources.list
options=(-qq -oDir::Etc::SourceList="$work/sources.list" -oDir::Etc::SourceParts="$work/empty"
	-oDir::State::Lists="$work/lists" -oDir::Cache="$work" -oAcquire::Retries=3
	-oAPT::Sandbox::User="$(id -un)")
apt-get "${options[@]}" update --error-on=any
apt-get "${options[@]}" source --download-only --only-source \
	"$(dpkg-query --show --showformat '${source:Package}=${source:Version}' $package)"
# apt has checked it against the mirror's signed list.
dpkg-source -q --no-check --extract ./*.dsc source >/dev/null

"${compiler[@]}" -O2 -DNDEBUG -DZYDIS_STATIC_BUILD -fstack-protector-strong -Isource/include \
	-Isource/src -c source/src/{Decoder,DecoderData,Register,SharedData,Utils}.c
ar rcs "$out/libZydis.a" ./*.o
rm -rf "$work"
