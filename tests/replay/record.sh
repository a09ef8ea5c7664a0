#!/bin/bash
# record.sh runs [NAME...]   records the runs of recipes.py again: all, or those named
# record.sh vN               records the scenes of scenes.py, once for each new format version
# A recording has its programs' paths, so they are built and run under /usr/src.
set -euo pipefail
cd "$(dirname "$0")/../.."

# shellcheck disable=SC2016 # The inner shell expands it.
exec unshare --mount bash -euc '
	mount -t tmpfs none /usr/src
	mkdir /usr/src/waitwho
	mount --bind . /usr/src/waitwho
	cd /usr/src/waitwho
	export BUILD=build/recorded WAITWHO=${BUILD:-build}/waitwho
	make -s -j"$(nproc)" -f tests/workloads.mk workloads
	tests/own_pids.sh /usr/bin/python3 -B tests/replay/record.py "$@"' - "$@"
