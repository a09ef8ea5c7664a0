# The tests on other kernels and on arm64, under QEMU.

ARM64_BUILD := $(BUILD)/arm64
ARM64_TOOLS := aarch64-linux-gnu-
ARM64_SYSROOT := $(abspath $(ARM64_BUILD)/sysroot)
MUSL_SPECS := $(ARM64_BUILD)/musl.specs
# Signed return addresses, as newer distributions build everything.
ARM64_WORKLOAD_CC := $(ARM64_TOOLS)gcc --sysroot=$(ARM64_SYSROOT) -mbranch-protection=standard
# gcc's own atomics need a function that only glibc exports.
ARM64_MUSL_CC := $(ARM64_WORKLOAD_CC) -specs $(MUSL_SPECS) -mno-outline-atomics
ARM64_WORKLOADS := $(addprefix $(ARM64_BUILD)/workloads/, \
	$(foreach name,convoy deadlock idle followers odd_frames,glibc/$(name) musl/$(name)) \
	glibc/extension.so glibc/python_extension.so \
	glibc/deadlock-static java/libframes.so glibc/long_wait musl/followers-static)

.PHONY: test-kernels test-vm guests arm64 arm64-workloads arm64-compiled

test-kernels: guests
	$(RUN_TESTS) kernel=6.1 kernel=6.12 guests

# The tests download Debian's current kernels, so they need current package lists.
guests:
	@deploy/install-deps.sh tests vm
	-apt-get update -qq
	@$(SUBMAKE) -s arm64 arm64-workloads arm64-compiled all workloads

test-vm: test-kernels

arm64: $(ARM64_BUILD)/sysroot.done
	$(MAKE) BUILD=$(ARM64_BUILD) CC=$(ARM64_TOOLS)gcc SYSROOT=$(ARM64_SYSROOT) CFLAGS=-O2 all

arm64-workloads: $(MUSL_SPECS) $(ARM64_BUILD)/workloads/arm32/asleep
	$(MAKE) -f tests/workloads.mk BUILD=$(ARM64_BUILD) CC='$(ARM64_WORKLOAD_CC)' \
		MUSL_CC='$(ARM64_MUSL_CC)' $(ARM64_WORKLOADS)

# Apart from the others, which every arm64 guest gets.
ARM64_COMPILED := $(ARM64_BUILD)/compiled
MAKE_ARM64_COMPILED = $(MAKE) -f tests/workloads.mk BUILD=$(ARM64_BUILD) GOARCH=arm64 \
	WORKLOAD_OUT=$(ARM64_COMPILED) RUST_OUT=$(ARM64_BUILD)/rust \
	CC='$(ARM64_WORKLOAD_CC)' CXX='$(subst -gcc,-g++,$(ARM64_WORKLOAD_CC))' \
	RUST_TARGET=aarch64-unknown-linux-gnu \
	RUST_TARGET_FLAGS='--sysroot $(ARM64_SYSROOT)/usr -C linker=$(ARM64_TOOLS)gcc \
		-C default-linker-libraries'
NEWEST_GO := $(BUILD)/gos/$(lastword $(GO_SERIES))/conda/bin/go

arm64-compiled: $(ARM64_BUILD)/sysroot.done | $(NEWEST_GO)
	+$(MAKE_ARM64_COMPILED) $(ARM64_BUILD)/rust/release/locks $(addprefix $(ARM64_COMPILED)/, \
		go/scenes glibc/initialisers glibc/initialisers-stripped glibc/starved_writer)
	+$(MAKE_ARM64_COMPILED) GO=$(abspath $(NEWEST_GO)) $(ARM64_COMPILED)/go/scenes-cgo-pie

$(NEWEST_GO):
	BUILD=$(BUILD) tests/runtimes/get.sh go $(lastword $(GO_SERIES))

$(ARM64_BUILD)/sysroot.done: tests/vm/sysroot.py deploy/install-deps.sh
	$(PYTHON) -B $< $(ARM64_SYSROOT) $(BUILD)/apt
	touch $@

$(MUSL_SPECS): $(ARM64_BUILD)/sysroot.done
	sed -E 's|-L/usr(/\S+)|-L$(ARM64_SYSROOT)\1 &|; s|/usr/|$(ARM64_SYSROOT)&|g' \
		$(ARM64_SYSROOT)/usr/lib/*-musl/musl-gcc.specs >$@

$(ARM64_BUILD)/workloads/arm32/asleep: tests/workloads/asleep_arm32.s
	@mkdir -p $(@D)
	$(CLANG) --target=armv7-linux-gnueabi -c $< -o $@.o
	$(ARM64_TOOLS)ld -m armelf_linux_eabi $@.o -o $@
