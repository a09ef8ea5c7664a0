#!/bin/bash
# images.sh DIRECTORY KUBELET
# Builds there the images, and the node's root file system, all on one Debian base. It needs
# Debian's mirror, but no registry. Run it in namespaces of its own.
set -euo pipefail
cd "$(dirname "$0")/../.."

out=$(realpath -m "$1") kubelet=$2
export BUILDAH_ISOLATION=chroot TMPDIR=$out/tmp

buildah() {
	command buildah --root "$out/storage" --runroot "$out/run" --storage-driver overlay "$@"
}

make_base() {
	local mirror container

	# shellcheck disable=SC2016 # apt expands it.
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	rm -rf "$TMPDIR/base"
	mmdebstrap --quiet --variant=minbase bookworm "$TMPDIR/base" "$mirror"
	# As Debian's own image has them; these also spare each package a wait for the disk.
	echo force-unsafe-io >"$TMPDIR/base/etc/dpkg/dpkg.cfg.d/unsafe-io"
	container=$(buildah from scratch)
	buildah add --quiet "$container" "$TMPDIR/base" / >/dev/null
	buildah commit --quiet --rm "$container" localhost/base >/dev/null
	rm -rf "$TMPDIR/base"
}

# build NAME CONTAINERFILE [OPTION...]
build() {
	local name=$1 file=$2

	shift 2
	buildah build --pull-never --build-arg BASE=localhost/base --file "$file" \
		--tag "localhost/$name:test" "$@" >"$out/$name.log" 2>&1 || {
		tail -n 40 "$out/$name.log" >&2
		return 1
	}
}

# Uncompressed, since the node is emulated.
export_image() {
	rm -f "$out/images/$1.tar"
	buildah push --quiet "localhost/$1:test" "docker-archive:$out/images/$1.tar:localhost/$1:test"
}

build_test_images() {
	local stage context=$TMPDIR/context

	rm -rf "$context"
	mkdir -p "$context"
	cp -r tests/workloads/ruby "${BUILD:-build}/workloads/glibc/starve" tests/cluster/node "$context"
	cp -r tests/workloads/bank "${BUILD:-build}/workloads/gateway" "$context"
	cp "$kubelet" "${kubelet%/*}/kube-proxy" "$context"
	cc -static -O2 -o "$context/pause" tests/cluster/pause.c
	for stage in node shop pause; do
		build $stage tests/cluster/Containerfile --layers --target $stage "$context"
	done
}

mkdir -p "$TMPDIR" "$out/images"
# buildah keeps a cache there, whatever its --root.
mkdir -p /var/lib/containers
mount -t tmpfs tmpfs /var/lib/containers
buildah images --quiet localhost/base >/dev/null 2>&1 || make_base
build waitwho deploy/Containerfile --build-context build="${BUILD:-build}/portable/amd64" .
build waitwho-arm64 deploy/Containerfile --build-context build="${BUILD:-build}/portable/arm64" \
	--platform linux/arm64 .
build_test_images
for image in waitwho waitwho-arm64 shop pause; do
	export_image $image
done
# The node loads all of images/.
mv "$out/images/waitwho-arm64.tar" "$out"
node=$(buildah from --pull-never localhost/node:test)
rm -rf "$out/node"
cp -a "$(buildah mount "$node")" "$out/node"
buildah rm "$node" >/dev/null
