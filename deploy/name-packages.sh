#!/bin/sh
# name-packages.sh DEBIAN_PACKAGES
# Says how to install what the build needs on a distribution that has no dpkg. It installs nothing.
set -eu

family() {
	# shellcheck disable=SC1091 # The machine's own.
	[ ! -r /etc/os-release ] || . /etc/os-release
	for name in ${ID:-} ${ID_LIKE:-}; do
		case $name in
		fedora | rhel | alpine | arch | suse | opensuse)
			echo "$name"
			return
			;;
		esac
	done
}

red_hat="make gcc glibc-devel kernel-headers pkgconf-pkg-config clang bpftool libbpf-devel
	elfutils-libelf-devel elfutils-devel zlib-devel glib2-devel jansson-devel binutils-devel
	zydis-devel libmicrohttpd-devel openssl-devel protobuf-c-devel protobuf-c-compiler libpfm-devel
	npm"
caveat=
case $(family) in
fedora)
	install="dnf install $red_hat"
	;;
rhel)
	install="dnf install $red_hat"
	caveat="First enable the CRB and EPEL repositories."
	;;
alpine)
	cat <<EOF
The source needs glibc, so on Alpine build the static file in a container:

  sudo apk add buildah
  sudo buildah build -f deploy/Containerfile --output build/image .

It is then build/image/usr/bin/waitwho.
EOF
	exit
	;;
arch)
	install="pacman -S --needed make gcc pkgconf clang bpf libbpf libelf zlib glib2 jansson binutils
		zydis libmicrohttpd openssl protobuf-c libpfm npm"
	;;
suse | opensuse)
	install="zypper install make gcc glibc-devel linux-glibc-devel pkg-config clang bpftool
		libbpf-devel libelf-devel libdw-devel zlib-devel glib2-devel libjansson-devel
		binutils-devel zydis-devel libmicrohttpd-devel libopenssl-devel libprotobuf-c-devel
		protobuf-c libpfm-devel npm"
	;;
*)
	echo "This distribution is unknown. Install its equivalents of these Debian packages:"
	echo "$1" | xargs
	exit
	;;
esac

cat <<EOF
Install what the build needs, and then build.${caveat:+ $caveat}

  sudo $(echo "$install" | xargs)
  npm install --prefix build/npm esbuild d3-array@3 d3-hierarchy@1 d3-scale@2 d3-shape@1
  make NODE_MODULES=build/npm/node_modules

If your release has no Zydis 4, build that from its source.
EOF
