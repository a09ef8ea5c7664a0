#!/bin/bash
# Runs the end-to-end tests: all, or with `sanitized` those that are worth it under ASan.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/runtimes/lanes.sh
. tests/runtimes/lanes.sh

export RUNTIME_VARIABLE=WAITWHO
binary=${WAITWHO:-${BUILD:-build}/waitwho}
files=(tests/e2e/test_*.py)
if [ "${1:-}" = sanitized ]; then
	files=(tests/e2e/test_{native_hangs,ruby_locks,quiet,verdict,text,options,puma,recordings,*_pools}.py
		tests/e2e/test_{daemon_{http,client,lifecycle,findings},jvm_{frames,churn}}.py)
	# A slow reader has fewer stacks by which to tell a pool's waits.
	export TEST_FILTER="not what_the_workload_timed"
fi

alone=()
together=()
asleep=
for file in "${files[@]}"; do
	case ${file#tests/e2e/test_} in
	jvm_jetty.py | jvm_lines.py) alone+=("$file") ;;
	stalls.py) asleep=$file ;;
	jvm_*.py | ruby_frames.py | ruby_incident.py | ruby_memory.py | ruby_pools.py | \
		ruby_share_lock.py | ruby_versions.py | quiet.py | idioms.py | native_hangs.py | \
		options.py | refusals.py | verdict.py | glibc.py | \
		daemon_client.py | deploy.py | transactions.py | \
		daemon_http.py | daemon_lifecycle.py | daemon_cost.py | \
		faults_*.py)
		together+=("$binary" "$file")
		;;
	*) alone+=("$file") ;;
	esac
done
status=0
# Those that time busy threads need the machine to themselves. The others mostly sleep.
/usr/bin/python3 -B -m pytest -p no:cacheprovider "${alone[@]}" || status=1
# One only waits for its workloads to age, so it needs no lane.
[ -z "$asleep" ] || test_on "$binary" "$asleep" &
test_in_lanes 2 "${together[@]}" || status=1
wait $! || status=1
exit $status
