#!/bin/sh
# The first process of the arm64 guest that has Ruby and Python.
# shellcheck source=tests/vm/init/common.sh
. /init/common.sh

# The workloads load their C extensions from under it.
export BUILD=/

start ruby-deadlock ruby/hang deadlock mutex
start ruby-orphan ruby/hang orphan monitor
start ruby-idle ruby/idle pool
start ruby-pool ruby/pool idle
start python-deadlock python/hang deadlock lock
start python-long python/hang long rlock
start python-idle python/idle queue
start python-loop python/loop hangs
profile_for_long asleep --long-wait 2s --pid "$(started_pids)"

start_daemon --cpu-budget 100%
await_finding gvl_contention ruby-gvl ruby/gvl
await_finding gvl_contention python-gil python/gil
await_finding gc_pressure ruby-gc ruby/garbage explicit
start ruby-takes ruby/takes monitor
await grep -q "\"lock_contention\".*\"pid\":$!," daemon.stdout
fetch takes.json "/profile?pid=$!&seconds=8&format=json" || true
stop_daemon
