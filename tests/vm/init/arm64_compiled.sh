#!/bin/sh
# The first process of the arm64 guest for Go, Rust and C++. The host lists them in /commands.
# shellcheck source=tests/vm/init/common.sh
. /init/common.sh

# A server that never answers.
export UPSTREAM_PORT=7001
sleep "$WORKLOAD_SECONDS" | nc -l -p "$UPSTREAM_PORT" >/dev/null &

while read -r workload command; do
	# shellcheck disable=SC2086 # It has several words.
	start "$workload" $command
done </commands
watch_seconds=6
profile all
