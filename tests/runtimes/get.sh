#!/bin/bash
# get.sh ruby|jdk|python|go|glibc|postgres|py_spy VERSION
# Gets it unless it is there already, and prints what the tests need to use it. A version with a
# slash in it is the path of a `ruby`, a `java` or a `python`.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/runtimes/conda.sh
. tests/runtimes/conda.sh

build=$(realpath -m "${BUILD:-build}")

get_ruby() {
	install_stripped "$build/rubies/$1" "ruby=$1" bin/ruby 'lib/libruby.so*' >&2
	echo "$build/rubies/$1/bin/ruby"
}

get_jdk() {
	install_stripped "$build/jdks/$1" "openjdk=$1" '*/libjvm.so' >&2
	echo "$build/jdks/$1/bin/java"
}

get_python() {
	local package=python

	[[ $1 != *t ]] || package=python-freethreading
	install_stripped "$build/pythons/$1" "$package=${1%t}" 'bin/python3.*[0-9t]' >&2
	echo "$build/pythons/$1/bin/python3"
}

# The tests need only the workloads that it builds.
get_go() {
	local folder=$build/gos/$1

	install_stripped "$folder/conda" "go-nocgo=$1" >&2
	make -s -f tests/workloads.mk BUILD="$folder" GO="$folder/conda/bin/go" \
		"$folder"/workloads/go/scenes{,-cgo-pie} >&2
	echo "$folder/workloads/go"
}

get_py_spy() {
	install_stripped "$build/py-spy" "py-spy=$1" >&2
	echo "$build/py-spy/bin/py-spy"
}

get_postgres() {
	install_stripped "$build/postgres/$1" "postgresql=$1" bin/postgres >&2
	echo "$build/postgres/$1"
}

# Builds workloads for one of conda-forge's sysroots, or for a Debian release. Each waits in its own
# way: a condition variable with no bitset up to 2.32, on a counter from 2.41.
get_glibc() {
	local folder=$build/glibcs/$1 programs=(idle followers orphan deadlock dead_ends)
	local root libraries flags=

	if [[ $1 = [0-9]* ]]; then
		install_stripped "$folder/conda" "sysroot_linux-64=$1" '*/lib64/lib[cp]*-2.*.so' >&2
		root=$folder/conda/x86_64-conda-linux-gnu/sysroot
		libraries=$root/lib64
		flags="--sysroot=$root -B$root/usr/lib64 -L$root/usr/lib64"
	else
		# A newer glibc runs what was built for this one.
		[ -d "$folder/root" ] ||
			/usr/bin/python3 -B tests/vm/libc.py "$1" "$folder/root" "$build/apt" >&2
		libraries=$folder/root/usr/lib/x86_64-linux-gnu
	fi
	flags+=" -Wl,--dynamic-linker=$libraries/ld-linux-x86-64.so.2,-rpath=$libraries"
	make -s -f tests/workloads.mk BUILD="$folder" CC="${CC:-cc} $flags" \
		"${programs[@]/#/$folder/workloads/glibc/}" >&2
	echo "$folder/workloads/glibc"
}

case $2 in
*/*) echo "$2" ;;
*) "get_$1" "$2" ;;
esac
