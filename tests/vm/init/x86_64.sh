#!/bin/sh
# The first process of the x86-64 guests.
# shellcheck source=tests/vm/init/common.sh
. /init/common.sh

profile_under_cpu_limit() {
	cgroup=/sys/fs/cgroup/limited
	echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
	mkdir "$cgroup"
	echo "10000 100000" >"$cgroup/cpu.max"
	start limited glibc/starve alone
	echo $! >"$cgroup/cgroup.procs"
	start outside glibc/idle pool
	profile cgroup --cgroup "$cgroup"
}

# Four clients each ask it to hang.
stall_server() {
	start "stalled-$1" glibc/server "$1"
	await grep -q address "stalled-$1.workload"
	port=$(sed -n 's/.*127.0.0.1:\([0-9]*\).*/\1/p' "stalled-$1.workload")
	for _ in 1 2 3 4; do
		{ printf h && sleep "$WORKLOAD_SECONDS"; } | nc 127.0.0.1 "$port" &
	done
}

target_of() {
	await grep -q target "$1.workload"
	sed -n 's/.*"target": \([0-9]*\).*/\1/p' "$1.workload"
}

watch_whole_node() {
	start node-before glibc/deadlock
	start node-pool ruby/idle pool
	start_daemon
	start node-after ruby/hang deadlock mutex
	await grep -q "\"deadlock\".*\"pid\":$!," daemon.stdout
	fetch daemon.metrics /metrics || true
	fetch daemon.profile '/profile?seconds=2&format=json' || true
	last=$!
	stop_all
	await grep -q "\"pid\":$last,.*\"closed\"" daemon.stdout
	stop_daemon
}

record doctor doctor
record kernel-thread profile --pid 2

start glibc-convoy glibc/convoy
start musl-convoy musl/convoy
profile_for_long convoys

stall_server pool
stall_server loop
start glibc-deadlock glibc/deadlock
start ruby-deadlock ruby/hang deadlock mutex
start glibc-pool glibc/idle pool
start musl-pool musl/idle pool
start ruby-pool ruby/idle pool
start glibc-followers glibc/followers accept
# So that a wait's age cannot be mistaken for the time that it was watched.
sleep "$WATCH_SECONDS"
profile asleep

start file-lock glibc/crossing retry
start connection glibc/crossing unix
profile chains --long-wait 500ms --pid "$(target_of file-lock),$(target_of connection)"
kill "$(target_of file-lock)" "$(target_of connection)" 2>/dev/null || true

start ruby-gvl ruby/gvl
profile gvl

start java-convoy java/Convoy
profile_for_long monitor

start java-pauses java/Garbage explicit small
profile_for_long pauses

start java-checks java/Pollution alone dense
# Its search takes several steps in turn, and each is slow beside another guest.
LONG_WATCH_SECONDS=24 profile_for_long checks

profile_under_cpu_limit

watch_whole_node

# Started by waitwho, so that it is followed through fork, exec and exit.
record command profile --format json -- /workloads/glibc/convoy "$WATCH_SECONDS"
