#!/bin/bash
# Runs the native tests on each argument: a glibc from conda-forge's sysroots, or a Debian release.
# Each waits in its own way: a condition variable with no bitset up to 2.32, on a counter from 2.41.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/runtimes/conda.sh
. tests/runtimes/conda.sh
# shellcheck source=tests/runtimes/lanes.sh
. tests/runtimes/lanes.sh

export RUNTIME_VARIABLE=WAITWHO_GLIBC
build=$(realpath -m "${BUILD:-build}")
programs=(idle followers orphan deadlock)

tests=()
for glibc in "$@"; do
	wants untimed || break
	folder=$build/glibcs/$glibc
	if [[ $glibc = [0-9]* ]]; then
		install_stripped "$folder/conda" "sysroot_linux-64=$glibc" '*/lib64/lib[cp]*-2.*.so'
		root=$folder/conda/x86_64-conda-linux-gnu/sysroot
		libraries=$root/lib64
		flags="--sysroot=$root -B$root/usr/lib64 -L$root/usr/lib64"
	else
		# A newer glibc runs what was built for this one.
		[ -d "$folder/root" ] ||
			/usr/bin/python3 -B tests/vm/libc.py "$glibc" "$folder/root" "$build/apt"
		libraries=$folder/root/usr/lib/x86_64-linux-gnu
		flags=
	fi
	flags+=" -Wl,--dynamic-linker=$libraries/ld-linux-x86-64.so.2,-rpath=$libraries"
	make -s -f tests/workloads.mk BUILD="$folder" CC="${CC:-cc} $flags" \
		"${programs[@]/#/$folder/workloads/glibc/}"
	tests+=("$folder/workloads/glibc" tests/e2e/test_glibc.py)
done
test_in_lanes 2 "${tests[@]}"
