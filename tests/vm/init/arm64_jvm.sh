#!/bin/sh
# The first process of the arm64 guest that has a JVM.
# shellcheck source=tests/vm/init/common.sh
. /init/common.sh

C1="-Xmixed -Xbatch -XX:TieredStopAtLevel=1"
C2="-Xmixed -Xbatch -XX:-TieredCompilation -XX:CompileThreshold=1000"

# start_java NAME FLAGS CLASS [WORD...]: an emulated compiler is slow, so it gets only that class.
start_java() {
	export _JAVA_OPTIONS="-XX:+UseSerialGC $2 -XX:CompileCommand=quiet"
	_JAVA_OPTIONS="$_JAVA_OPTIONS -XX:CompileCommand=compileonly,$3*::*"
	name=$1
	class=$3
	shift 3
	start "$name" "java/$class" "$@" 2>>java.stderr
}

is_ticking() {
	pid=$(pidof waitwho) || return 1
	# shellcheck disable=SC2010
	ls -l "/proc/${pid##* }/fd" | grep -q perf_event
}

# Busy workloads would double the time that waitwho takes to start.
open_gates_later() {
	until is_ticking; do
		sleep 0.5
	done
	# shellcheck disable=SC2086
	kill -WINCH $started
}

start_java frames "$C2" Frames
start_java deadlock -Xint Stuck mixed
start_java healthy -Xint Stuck mixed healthy
start_java inlined "$C1" Inlined
watch_seconds=10
profile locks --long-wait 2s --pid "$(started_pids)"

export WORKLOAD_GATED=1
start_java checks "$C2" Pollution alone
start_java fixed-checks "$C2" Pollution alone fixed
start_java pauses -Xint Garbage explicit small
open_gates_later &
watch_seconds=6
profile busy
