#!/bin/sh
# The first process of the guest with 16 CPUs. Its workloads run on the last of them.
# shellcheck source=tests/vm/init/common.sh
. /init/common.sh

nproc >cpus
start_daemon --cpu-budget 100%
taskset -p f000 $$ >/dev/null
start idle glibc/idle pool
await_finding lock_contention convoy glibc/convoy
await_finding deadlock deadlock glibc/deadlock
stop_daemon
