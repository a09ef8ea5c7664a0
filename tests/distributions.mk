# Targets in containers of other systems, and the trials with other people's programs.

DISTRIBUTIONS := $(BUILD)/distributions
TRIALS := $(BUILD)/trials
UNPACK = $(PYTHON) -B tests/distributions/unpack.py $(BUILD)/apt $@
DEBIAN_RUNTIMES := ruby python3 default-jre-headless
DEBIAN_SERVERS := puma ruby-sidekiq ruby-railties ruby-activerecord ruby-sqlite3 tzdata

.PHONY: test-distributions distributions compiled-for-bullseye compiled-for-musl test-trials

test-distributions: all workloads distributions
	$(RUN_TESTS) distributions

distributions: $(DISTRIBUTIONS)/trixie compiled-for-bullseye compiled-for-musl \
	$(addprefix $(DISTRIBUTIONS)/musl/,lib/ld-musl-x86_64.so.1 usr/bin/ruby usr/bin/python3)

$(DISTRIBUTIONS)/bullseye:
	$(UNPACK) bullseye $(DEBIAN_RUNTIMES) libc6-dev

$(DISTRIBUTIONS)/trixie:
	$(UNPACK) trixie $(DEBIAN_RUNTIMES)

# $(1) is the folder, $(2) the C library and $(3) its compiler.
COMPILE_FOR = $(MAKE) -s -f tests/workloads.mk BUILD=$(1) CC='$(3)' GO_CACHE=$(BUILD)/go-cache \
	$(1)/workloads/$(2)/deadlock $(1)/workloads/go/scenes-cgo-pie
BULLSEYE_CC = $(CC) --sysroot=$(abspath $<) \
	$(addprefix -B$(abspath $<),/usr/lib/x86_64-linux-gnu /lib/x86_64-linux-gnu)

compiled-for-bullseye: $(DISTRIBUTIONS)/bullseye
	+$(call COMPILE_FOR,$(DISTRIBUTIONS)/for-bullseye,glibc,$(BULLSEYE_CC))

compiled-for-musl:
	+$(call COMPILE_FOR,$(DISTRIBUTIONS)/for-musl,musl,$(MUSL_CC))

# As on Alpine, the loader is the library, and no link.
$(DISTRIBUTIONS)/musl/lib/ld-musl-x86_64.so.1: /lib/ld-musl-x86_64.so.1
	install -D $< $@
	echo /usr/lib | install -D -m644 /dev/stdin $(DISTRIBUTIONS)/musl/etc/ld-musl-x86_64.path

$(DISTRIBUTIONS)/ruby-source:
	$(UNPACK) bookworm source ruby3.1

# After the other, since apt locks its lists.
$(DISTRIBUTIONS)/python-source: | $(DISTRIBUTIONS)/ruby-source
	$(UNPACK) bookworm source python3.11

$(DISTRIBUTIONS)/musl/usr/bin/ruby: | $(DISTRIBUTIONS)/ruby-source
	MUSL_CC='$(MUSL_CC)' tests/distributions/musl.sh ruby $| $(DISTRIBUTIONS)/musl

$(DISTRIBUTIONS)/musl/usr/bin/python3: | $(DISTRIBUTIONS)/python-source
	MUSL_CC='$(MUSL_CC)' tests/distributions/musl.sh python $| $(DISTRIBUTIONS)/musl

# Debian's unstable changes daily, so .ci/run leaves these out.
test-trials: all workloads $(addprefix $(TRIALS)/,trixie sid grafana/package-lock.json)
	$(PYTEST) tests/trials

$(TRIALS)/trixie:
	$(UNPACK) trixie $(DEBIAN_SERVERS)

$(TRIALS)/sid:
	$(UNPACK) sid $(DEBIAN_SERVERS)

$(TRIALS)/grafana/package-lock.json:
	mkdir -p $(@D)
	npm install --silent --no-audit --ignore-scripts --prefix $(@D) @grafana/data@13 jsdom@24
