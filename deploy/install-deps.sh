#!/bin/sh
# Installs the Debian packages that are missing for the build and for each purpose named: deb, arm64,
# demo, tests, healthy, lint, fuzz, vm or cluster. The default is tests and lint on Debian 12, and only
# the build elsewhere. With nothing missing it needs no root.
set -eu

build="make gcc libc6-dev linux-libc-dev pkg-config clang bpftool libbpf-dev libelf-dev libdw-dev
	zlib1g-dev libglib2.0-dev libjansson-dev libiberty-dev libzydis-dev libmicrohttpd-dev
	libssl-dev libprotobuf-c-dev protobuf-c-compiler libpfm4-dev esbuild node-d3-hierarchy
	node-d3-array node-d3-scale node-d3-shape libbz2-dev"
deb="dpkg-dev binutils"
arm64="gcc-aarch64-linux-gnu python3"
demo="ruby puma wrk ruby-railties ruby-activerecord ruby-pg postgresql postgresql-common util-linux"
tests="g++ binutils musl-tools libcmocka-dev python3 python3-pytest python3-yaml util-linux mount
	libbpf-tools linux-perf prometheus golang-go systemd strace curl iproute2 nftables"
# redis-tools has the server's binary too, and no service.
tests="$tests ruby-sqlite3 ruby-sequel ruby-sidekiq redis-tools"
# Jetty as a library, which has no service either.
tests="$tests default-jdk-headless libjetty9-java"
# The pools and servers whose frames waitwho knows.
tests="$tests ruby-connection-pool ruby-concurrent libhikaricp-java libtomcat10-embed-java
	libjakarta-annotation-api-java libcommons-dbcp2-java libhttpclient-java libhttpclient5-java"
# MariaDB's binaries, with no service, and the databases' drivers.
tests="$tests mariadb-server-core mariadb-client ruby-mysql2 libpostgresql-jdbc-java libmariadb-java"
# Servers that are judged by their sockets alone.
tests="$tests unicorn gunicorn nodejs"
# Python's servers, pools and drivers. uwsgi-core has no service.
tests="$tests python3-django python3-fastapi uvicorn python3-uvloop python3-celery python3-redis
	uwsgi-core uwsgi-plugin-python3 python3-gevent python3-sqlalchemy python3-psycopg
	python3-psycopg-pool python3-psycopg2 python3-mysqldb python3-pymysql"
# Go's driver for PostgreSQL, and what conda and Nix do to a binary.
tests="$tests golang-github-lib-pq-dev patchelf"
# Rust, and the crates whose locks and schedulers waitwho knows.
tests="$tests rustc cargo librust-parking-lot-dev librust-rayon-core-dev librust-tokio-dev"
# A real project for javac to compile.
tests="$tests openjdk-17-source"
# What is installed is tried in each shell, and from a clone.
tests="$tests $deb git man-db bash-completion zsh fish procps"
tests="$tests chromium chromium-driver python3-selenium fonts-dejavu-core firefox-esr tmux"
# Sandboxes in which waitwho cannot run, and a certificate for a proxy.
tests="$tests runsc python3-seccomp openssl"
healthy="nginx memcached libmemcached-tools hey etcd-server"
# These have no service.
healthy="$healthy apache2-bin libnetty-java"
lint="clang-format clang-tidy shellcheck flake8 mypy eslint node-typescript"
fuzz="libclang-rt-dev llvm"
vm="qemu-system-x86 qemu-system-arm busybox cpio gcc-aarch64-linux-gnu g++-aarch64-linux-gnu"
cluster="qemu-system-x86 busybox cpio buildah mmdebstrap kmod e2fsprogs openssl xz-utils"

if [ $# = 0 ] && grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
	set -- tests lint
elif [ $# = 0 ]; then
	echo "The tests and the linters need Debian 12, so this is only about the build." >&2
	set -- build
fi
wanted=$build
for purpose; do
	case $purpose in
	build) ;;
	deb) wanted="$wanted $deb" ;;
	arm64) wanted="$wanted $arm64" ;;
	demo) wanted="$wanted $demo" ;;
	tests) wanted="$wanted $demo $tests" ;;
	healthy) wanted="$wanted $demo $tests $healthy" ;;
	lint) wanted="$wanted ruby $lint" ;;
	fuzz) wanted="$wanted $fuzz" ;;
	vm) wanted="$wanted $vm" ;;
	cluster) wanted="$wanted $cluster" ;;
	*)
		echo "Usage: $0 [build|deb|arm64|demo|tests|healthy|lint|fuzz|vm|cluster]..." >&2
		exit 2
		;;
	esac
done

if ! command -v dpkg-query >/dev/null; then
	exec "$(dirname "$0")/name-packages.sh" "$build" >&2
fi

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
missing=
for package in $wanted; do
	# On Ubuntu it is no package of its own, but part of each kernel's tools.
	if [ "$package" = bpftool ] && ! echo "$installed" | grep -qxF bpftool; then
		! PATH=$PATH:/usr/sbin bpftool version >/dev/null 2>&1 || continue
		! grep -qsx ID=ubuntu /etc/os-release || package=linux-tools-$(uname -r)
	fi
	echo "$installed" | grep -qxF "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" != 0 ]; then
	echo "These packages are missing:$missing" >&2
	echo "Install them with: sudo $0 $*" >&2
	exit 1
fi

# Debian starts these servers as it installs them, some on every interface, and enables them. The
# tests start their own. A runtime mask keeps a service from starting at all.
services=
no_cluster=/etc/postgresql-common/createcluster.d/waitwho-install-deps.conf

has_systemd() {
	[ -d /run/systemd/system ]
}

disable_service() {
	if has_systemd; then
		systemctl --quiet unmask --runtime "$1.service" || true
	fi
	[ -x "/etc/init.d/$1" ] || return 0
	has_systemd || invoke-rc.d --quiet "$1" stop || true
	# This disables the systemd unit too.
	update-rc.d "$1" disable || return
	echo "Debian's $1 service is left stopped and disabled." >&2
}

clean_up() {
	status=$?
	rm -f "$no_cluster"
	for service in $services; do
		disable_service "$service" || status=1
	done
	exit "$status"
}

trap clean_up EXIT
trap 'exit 1' HUP INT TERM
for package in $missing; do
	case $package in
	prometheus | nginx | memcached | unicorn | postgresql-common | etcd-server)
		service=${package%-*}
		# A unit there is the user's own, for a server from elsewhere.
		[ ! -f "/etc/systemd/system/$service.service" ] || continue
		services="$services $service"
		if has_systemd; then
			systemctl --quiet mask --runtime "$service.service"
		fi
		;;
	postgresql)
		mkdir -p "${no_cluster%/*}"
		echo "create_main_cluster = false" >"$no_cluster"
		;;
	esac
done

echo "Installing:$missing" >&2
export DEBIAN_FRONTEND=noninteractive
# One unreachable repository should not stop an install from the others.
apt-get update -qq || true
echo "$missing" | xargs apt-get install -y -qq --no-install-recommends
