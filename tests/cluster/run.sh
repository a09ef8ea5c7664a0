#!/bin/bash
# Tests the images of `make cluster` where nothing has a route out or can outlive the tests.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools=$(realpath -m "${BUILD:-build}/kubernetes")
PATH=$PWD/deploy:$tools/bin:$PATH exec unshare --net --pid --fork --kill-child --mount-proc \
	/usr/bin/python3 -B -m pytest -p no:cacheprovider tests/cluster "$@"
