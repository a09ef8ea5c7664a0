#!/bin/sh
# What each guest's first process begins with. That runs waitwho on groups of workloads. At its end,
# what everything printed goes to the host's console as an archive. The host does the judging.
set -eu

export PATH=/bin:/usr/bin WAITWHO_DEBUG=1
WATCH_SECONDS=4
# For what begins only once the binaries have been read, which under emulation takes seconds.
LONG_WATCH_SECONDS=12
watch_seconds=$WATCH_SECONDS
# Far longer than the guest lives.
WORKLOAD_SECONDS=3600
RESULTS=/results
started=

prepare() {
	/bin/busybox --install -s /bin
	mkdir -p /proc /sys /dev /tmp "$RESULTS"
	mount -t proc proc /proc
	mount -t sysfs sysfs /sys
	mount -t devtmpfs devtmpfs /dev
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	ip link set lo up
	cd "$RESULTS"
	uname -r >release
}

uptime_seconds() {
	cut -d' ' -f1 /proc/uptime
}

# start NAME PROGRAM [WORD...]
start() {
	name=$1
	program=/workloads/$2
	shift 2
	case $program in
	*/ruby/*) set -- ruby --disable-gems "$program.rb" "$@" ;;
	*/python/*) set -- python3 -S "$program.py" "$@" ;;
	*/java/*) set -- /java/bin/java -Xint -Xmx32m -cp "${program%/*}" "${program##*/}" "$@" ;;
	*) set -- "$program" "$@" ;;
	esac
	"$@" "$WORKLOAD_SECONDS" >"$name.workload" &
	started="$started $!"
	until grep -qs '^ready' "$name.workload"; do
		kill -0 $!
		sleep 0.2
	done
}

started_pids() {
	echo "${started# }" | tr ' ' ,
}

stop_all() {
	for pid in $started; do
		kill -KILL "$pid"
		wait "$pid" 2>/dev/null || true
	done
	started=
}

# record NAME ARGUMENT...
record() {
	name=$1
	shift
	status=0
	began=$(uptime_seconds)
	waitwho "$@" >"$name.stdout" 2>"$name.stderr" || status=$?
	echo "$status $began $(uptime_seconds)" | tee "$name.run" | sed "s/^/$name: /"
}

# profile NAME [TARGET-OPTION...]: by default, of all that was started since the last one.
profile() {
	name=$1
	shift
	[ $# -gt 0 ] || set -- --pid "$(started_pids)"
	record "$name" profile --format json --duration "${watch_seconds}s" "$@"
	stop_all
}

profile_for_long() {
	watch_seconds=$LONG_WATCH_SECONDS
	profile "$@"
	watch_seconds=$WATCH_SECONDS
}

# fetch NAME PATH
fetch() {
	wget -q -O "$1" "http://127.0.0.1:19788$2" 2>/dev/null
}

# await COMMAND...: for a minute at most. The host notices what never came.
await() {
	tries=0
	until "$@" || [ $((tries += 1)) -gt 120 ]; do
		sleep 0.5
	done
}

# With no target, which only a guest may run.
# shellcheck disable=SC2120 # The options are optional.
start_daemon() {
	waitwho daemon "$@" >daemon.stdout 2>daemon.stderr &
	daemon=$!
	await fetch daemon.ready /readyz
}

# await_finding KIND NAME PROGRAM [WORD...]
# For busy workloads, one at a time: with no idle CPU, an emulated waitwho takes minutes to start.
await_finding() {
	kind=$1
	shift
	start "$@"
	await grep -q "\"$kind\".*\"pid\":$!," daemon.stdout
	stop_all
}

stop_daemon() {
	kill -TERM "$daemon"
	status=0
	wait "$daemon" || status=$?
	echo "$status 0 0" >daemon.run
	echo "$daemon" >daemon.pid
}

finish() {
	# No kernel message may break into it, and arm64's machine has no second port.
	dmesg -n 1
	echo "results:"
	tar -cz -C "$RESULTS" . | base64
	echo ":results"
	# Waits for the console to drain.
	stty sane
	# QEMU ends at a reboot, which unlike a power-off needs no ACPI.
	reboot -f
}

prepare
trap finish EXIT
