#!/bin/bash
# Profiles two sick servers. In one, a method hogs the GVL. In the other, a request is stuck inside
# a transaction, and the rest time out on its row lock.
set -euo pipefail

readonly PROFILE_SECONDS=6
readonly WORKERS=2

fail() {
	echo "demo: $*" >&2
	exit 1
}

stop_all() {
	if ((${#started[@]})); then
		# Puma would wait for its stuck request, and PostgreSQL for its clients.
		kill -KILL "${stuck[@]}" 2>/dev/null || true
		kill "${started[@]}" 2>/dev/null || true
		wait "${started[@]}" 2>/dev/null || true
	fi
	started=() stuck=()
}

# start NAME COMMAND...: sets `pid`.
start() {
	"${@:2}" >"$folder/$1.log" 2>&1 &
	pid=$!
	started+=("$pid")
}

# await NAME PATTERN [COUNT]: until the latest program's log has it.
await() {
	for _ in $(seq 600); do
		if (($(grep -sc "$2" "$folder/$1.log") >= ${3:-1})); then
			return
		fi
		kill -0 "$pid" 2>/dev/null || break
		sleep 0.1
	done
	cat "$folder/$1.log" >&2
	fail "$1 did not start"
}

url_of() {
	grep -o -m 1 'http://127\.0\.0\.1:[0-9]*' "$folder/$1.log"
}

# load CONNECTIONS URL
load() {
	start wrk wrk --threads 1 --connections "$1" --duration 2m --timeout 2m "$2"
}

profile() {
	printf '\n$ waitwho profile --pid %s --duration %ss\n\n' "$1" "$PROFILE_SECONDS" >&2
	"$waitwho" profile --pid "$1" --duration "${PROFILE_SECONDS}s"
}

show_hog() {
	local master

	start shop puma --config "$apps/puma/puma.rb"
	await shop 'Worker .* booted' $WORKERS
	master=$pid
	echo "Puma is serving $(url_of shop) with $WORKERS workers; its master is pid $master." >&2
	echo "wrk places orders on 12 connections. One order in 60 builds a report." >&2
	load 12 "$(url_of shop)/order"
	sleep 0.5
	profile "$master"
}

start_database() {
	export PGHOST=127.0.0.1 PGUSER=nobody PGDATABASE=postgres PGPORT PGPASSWORD
	PGPORT=$(ruby -rsocket -e 'print TCPServer.new("127.0.0.1", 0).addr[1]')
	PGPASSWORD=$(ruby -rsecurerandom -e 'print SecureRandom.hex')
	mkdir "$folder/database"
	start postgres "$apps/bank/postgres.sh" "$folder/database"
	await postgres 'ready to accept connections'
	psql -Xqf "$apps/bank/schema.sql"
}

show_row_lock() {
	local server gateway

	start_database
	start gateway ruby "$apps/bank/silent_service.rb"
	await gateway '^[0-9]'
	gateway=$pid
	start bank env --chdir "$folder" UPSTREAM_PORT="$(head -n 1 "$folder/gateway.log")" \
		RAILS_ENV=production DATABASE_URL='postgresql:///postgres?pool=8' LOCK_TIMEOUT=1 \
		puma --bind tcp://127.0.0.1:0 --threads 8:8 "$apps/bank/config.ru"
	server=$pid
	stuck+=("$server")
	await bank 'Use Ctrl-C'
	echo "Rails is serving $(url_of bank) as pid $server, on PostgreSQL." >&2
	echo "A withdrawal calls a gateway that never answers. Since then, every deposit fails." >&2
	load 1 "$(url_of bank)/withdraw"
	pid=$gateway await gateway called
	load 4 "$(url_of bank)/deposit"
	sleep 1
	profile "$server"
}

if (($# != 1)); then
	echo "usage: $0 WAITWHO_BINARY" >&2
	exit 2
fi
waitwho=$1
for program in "$waitwho" puma wrk psql; do
	command -v "$program" >/dev/null || fail "cannot find $program; run \`make deps\` and \`make\`"
done

apps=$(cd "$(dirname "$0")/../tests/workloads" && pwd)
folder=$(mktemp -d)
# PostgreSQL runs as nobody.
chmod 711 "$folder"
started=() stuck=()
trap 'stop_all; rm -rf "$folder"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

show_hog
stop_all
echo >&2
show_row_lock
