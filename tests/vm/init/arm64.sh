#!/bin/sh
# The first process of the arm64 guest.
# shellcheck source=tests/vm/init/common.sh
. /init/common.sh

cat /proc/cpuinfo >cpuinfo

start glibc-convoy glibc/convoy
start musl-convoy musl/convoy tailcall
profile_for_long convoys

start glibc-deadlock glibc/deadlock
start musl-deadlock musl/deadlock errorcheck
start static-deadlock glibc/deadlock-static
start healthy glibc/deadlock healthy
start glibc-pool glibc/idle pool
start musl-pool musl/idle pool
start accept glibc/followers accept
start epoll musl/followers epoll
start poll musl/followers-static poll
start rwlock glibc/long_wait wrlock poll
start glibc-signal glibc/odd_frames signal
start musl-signal musl/odd_frames signal recursive
/workloads/arm32/asleep &
started="$started $!"
echo "ready $!" >arm32.workload
record doctor doctor
start leaf glibc/odd_frames
profile_for_long asleep --long-wait 2s --pid "$(started_pids)"

start_daemon
start node-deadlock glibc/deadlock
await grep -q "\"deadlock\".*\"pid\":$!," daemon.stdout
stop_daemon
