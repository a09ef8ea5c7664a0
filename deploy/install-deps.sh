#!/bin/sh
# Installs the Debian packages that are missing for the build and for each purpose named: deb, demo,
# tests, lint, vm or cluster. The default is tests and lint. With nothing missing it needs no root.
set -eu

build="make gcc libc6-dev linux-libc-dev pkg-config clang bpftool libbpf-dev libelf-dev libdw-dev
	zlib1g-dev libglib2.0-dev libjansson-dev libiberty-dev libzydis-dev libmicrohttpd-dev
	libcurl4-openssl-dev libprotobuf-c-dev protobuf-c-compiler libpfm4-dev esbuild node-d3-hierarchy
	node-d3-array node-d3-scale node-d3-shape"
deb="dpkg-dev binutils"
demo="ruby puma wrk"
tests="g++ binutils musl-tools libcmocka-dev python3 python3-pytest python3-yaml util-linux mount
	libbpf-tools prometheus golang-go systemd strace curl jq iproute2"
# redis-tools has the server's binary too, and no service.
tests="$tests ruby-railties ruby-activerecord ruby-sqlite3 ruby-sidekiq redis-tools"
# Jetty as a library, which has no service either.
tests="$tests default-jdk-headless libjetty9-java"
# The pools and servers whose frames waitwho knows.
tests="$tests ruby-connection-pool ruby-concurrent libhikaricp-java libh2-java libtomcat10-embed-java"
# A real project for javac to compile.
tests="$tests openjdk-17-source"
# What is installed is tried in each shell, and from a clone.
tests="$tests $deb git man-db bash-completion zsh fish procps"
tests="$tests chromium chromium-driver python3-selenium fonts-dejavu-core"
lint="clang-format clang-tidy shellcheck flake8 mypy eslint node-typescript"
vm="qemu-system-x86 qemu-system-arm busybox cpio gcc-aarch64-linux-gnu"
cluster="qemu-system-x86 busybox cpio buildah debootstrap kmod e2fsprogs openssl xz-utils"

[ $# -gt 0 ] || set -- tests lint
wanted=$build
for purpose; do
	case $purpose in
	build) ;;
	deb) wanted="$wanted $deb" ;;
	demo) wanted="$wanted $demo" ;;
	tests) wanted="$wanted $demo $tests" ;;
	lint) wanted="$wanted ruby $lint" ;;
	vm) wanted="$wanted $vm" ;;
	cluster) wanted="$wanted $cluster" ;;
	*)
		echo "Usage: $0 [build|deb|demo|tests|lint|vm|cluster]..." >&2
		exit 2
		;;
	esac
done

if ! command -v dpkg-query >/dev/null; then
	echo "This is not Debian. Install the equivalents of these packages, then run make:" >&2
	echo "$wanted" | xargs >&2
	exit 0
fi

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
missing=
for package in $wanted; do
	echo "$installed" | grep -qxF "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" != 0 ]; then
	echo "These packages are missing:$missing" >&2
	echo "Install them with: sudo $0 $*" >&2
	exit 1
fi

# Debian starts Prometheus on every interface as it installs it, and enables it. The tests start
# their own. A runtime mask keeps it from starting at all.
has_systemd() {
	[ -d /run/systemd/system ]
}

disable_prometheus() {
	if has_systemd; then
		systemctl --quiet unmask --runtime prometheus.service || true
	fi
	[ -x /etc/init.d/prometheus ] || return 0
	has_systemd || invoke-rc.d --quiet prometheus stop || true
	# This disables the systemd unit too.
	update-rc.d prometheus disable
	echo "Debian's Prometheus service is left stopped and disabled." >&2
}

case "$missing " in
*" prometheus "*)
	# A unit there is the user's own, for a Prometheus from elsewhere.
	if [ ! -f /etc/systemd/system/prometheus.service ]; then
		trap disable_prometheus EXIT
		trap 'exit 1' HUP INT TERM
		if has_systemd; then
			systemctl --quiet mask --runtime prometheus.service
		fi
	fi
	;;
esac

echo "Installing:$missing" >&2
export DEBIAN_FRONTEND=noninteractive
# One unreachable repository should not stop an install from the others.
apt-get update -qq || true
echo "$missing" | xargs apt-get install -y -qq --no-install-recommends
