#!/bin/bash
# Runs the Ruby tests on each argument: a minor version to get from conda-forge, or a ruby's path.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/runtimes/conda.sh
. tests/runtimes/conda.sh
# shellcheck source=tests/runtimes/lanes.sh
. tests/runtimes/lanes.sh

export RUNTIME_VARIABLE=WAITWHO_RUBY TEST_FILTER=ruby
rubies=$(realpath -m "${BUILD:-build}/rubies")

alone=()
together=()
for ruby in "$@"; do
	if [[ $ruby != */* ]]; then
		install_stripped "$rubies/$ruby" "ruby=$ruby" bin/ruby 'lib/libruby.so*'
		ruby=$rubies/$ruby/bin/ruby
	fi
	"$ruby" --version
	# Not the daemon's tests, which run a renamed copy of the executable: that finds no libruby.
	for file in tests/e2e/test_{ruby_*,quiet,idioms,faults_caps}.py; do
		case $file in
		*_gvl*.py | *_gc.py | *_ractors.py | *_locks.py | *_native.py | *_probe.py)
			alone+=("$ruby" "$file")
			;;
		*) together+=("$ruby" "$file") ;;
		esac
	done
done
status=0
# Those that time busy threads need the machine to themselves. The others mostly sleep.
! wants timed || test_in_lanes 1 "${alone[@]}" || status=1
! wants untimed || test_in_lanes 2 "${together[@]}" || status=1
exit $status
