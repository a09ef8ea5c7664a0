VERSION := 0.2.0
BUILD := build
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PYTHON := /usr/bin/python3
PYTEST = BUILD=$(BUILD) tests/own_pids.sh $(PYTHON) -B -m pytest -p no:cacheprovider
RUN_TESTS = BUILD=$(BUILD) tests/own_pids.sh tests/run.py

# For a cross build, set CC, and SYSROOT to a folder with the target's libraries.
PROCESSOR := $(subst aarch64,arm64,$(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null))))
MULTIARCH = $(shell $(CC) -print-multiarch)
IN_SYSROOT = $(SYSROOT:%=--sysroot=%)
PKG_CONFIG = $(if $(SYSROOT),PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(MULTIARCH)/pkgconfig) pkg-config

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 $(if $(CI),-Werror)
LIBRARIES := libbpf libelf libdw zlib glib-2.0 jansson libmicrohttpd openssl libprotobuf-c
# Expanded on use: `make deps` must work before pkg-config and the libraries are there.
LIBRARY_FLAGS = $(IN_SYSROOT) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(LIBRARIES) 2>/dev/null))
USER_FLAGS = -std=gnu11 -D_GNU_SOURCE -DWAITWHO_VERSION='"$(VERSION)"' $(WARNINGS) \
	-DPROCESSOR_$(PROCESSOR) -fsigned-char -Iinclude -Iuser -isystem $(BUILD) $(LIBRARY_FLAGS)
HARDENING := -D_FORTIFY_SOURCE=2 -fstack-protector-strong
SANITIZERS := -Og -g -fno-var-tracking -fsanitize=address,undefined -fno-sanitize-recover=all
LDLIBS = $(IN_SYSROOT) $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) $(LDLIBS_$(PROCESSOR)) -liberty -lm
LDLIBS_x86_64 := -lZydis -lpfm
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g $(WARNINGS) -DPROCESSOR_$(PROCESSOR) -Iinclude \
	-Ibpf $(IN_SYSROOT) -isystem $(SYSROOT)/usr/include/$(MULTIARCH)

# The files that each processor has to itself.
ALL_SOURCES := $(sort $(shell find user -name '*.c'))
ONLY_arm64 := $(filter %_arm64.c,$(ALL_SOURCES))
ONLY_x86_64 := $(filter %_x86_64.c,$(ALL_SOURCES))

BPF_SOURCES := $(wildcard bpf/*/*.bpf.c)
USER_SOURCES := $(sort $(filter-out $(ONLY_x86_64) $(ONLY_arm64),$(ALL_SOURCES)) $(ONLY_$(PROCESSOR)))
UNIT_SOURCES := $(wildcard tests/unit/*.c)
BPF_OBJECTS := $(BPF_SOURCES:%.c=$(BUILD)/%.o)
USER_OBJECTS := $(USER_SOURCES:%.c=$(BUILD)/%.o)
SKELETON := $(BUILD)/waitwho.skel.h
PROTOCOLS := $(BUILD)/pprof.pb-c $(BUILD)/recording.pb-c
PROTOCOL_OBJECTS := $(PROTOCOLS:=.o)

# These replace parts of waitwho, so each is linked by itself. One program has all the others.
UNIT_APART := jvm_pools_test code_arm64_test jvm_code_arm64_test sites_arm64_test
UNIT_TOGETHER := $(filter-out $(UNIT_APART:%=tests/unit/%.c) %_arm64_test.c, \
	$(filter %_test.c,$(UNIT_SOURCES)))
UNIT_TESTS := $(addprefix $(BUILD)/unit/,tests $(UNIT_APART))
UNIT_SUPPORT := $(filter-out %_test.c,$(UNIT_SOURCES)) $(filter-out user/cli/main.c,$(USER_SOURCES))
SANITIZED_OBJECTS := $(patsubst %.c,$(BUILD)/sanitized/%.o,$(UNIT_SOURCES) $(USER_SOURCES))
# arm64's unwinder is pure, so it is tested here, in place of this processor's.
ARM64_UNWINDER := $(addprefix user/symbols/,cfi.c code_arm64.c epilogue.c instruction_arm64.c \
	unwind_step.c)
ARM64_UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/sanitized-arm64/%.o,$(ARM64_UNWINDER) \
	user/runtime/go/machine_code_arm64.c tests/unit/code_arm64_test.c tests/unit/go_code_arm64_test.c)
FOR_ARM64 = $(subst -DPROCESSOR_$(PROCESSOR),-DPROCESSOR_arm64,$(1))

# The commands for a fresh machine install what is missing, then build in a make that can see it.
SUBMAKE = $(MAKE) --no-print-directory -j$(shell nproc)

.PHONY: all deps demo test unit-programs test-unit test-replay test-e2e test-slow test-sanitized \
	test-matrices test-guests bench lint format clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/waitwho

include user/web/web.mk
-include deploy/install.mk
-include deploy/manifest.mk
-include deploy/portable.mk
-include tests/workloads.mk
-include tests/runtimes.mk
-include tests/distributions.mk
-include tests/vm.mk
-include tests/cluster.mk
-include tests/portable.mk
-include tests/healthy.mk
-include tests/soak.mk
-include tests/fuzz.mk

deps:
	@deploy/install-deps.sh

demo:
	@deploy/install-deps.sh demo
	@$(SUBMAKE) -s all
	@deploy/demo.sh $(BUILD)/waitwho

# The unit tests are built with the CPU time that the other tests leave.
test: deps
	$(SUBMAKE) all workloads
	chrt --idle 0 $(SUBMAKE) -s unit-programs & $(RUN_TESTS) replay e2e; status=$$?; \
	wait $$! && $(MAKE) test-unit && exit $$status

unit-programs: $(UNIT_TESTS)

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do echo "$$test"; G_SLICE=always-malloc $$test; done

test-replay: all
	$(RUN_TESTS) replay

test-e2e: all workloads
	$(RUN_TESTS) e2e

test-slow: all workloads
	$(RUN_TESTS) slow

test-sanitized: $(BUILD)/sanitized/waitwho workloads
	$(RUN_TESTS) sanitized

# One run, so that each matrix fills the CPUs that another leaves.
test-matrices: $(BUILD)/sanitized/waitwho workloads runtimes distributions
	$(RUN_TESTS) slow sanitized firefox distributions $(RUNTIMES)

# Apart from the matrices, whose timed tests an emulator would disturb.
test-guests: guests cluster userlands
	$(RUN_TESTS) cluster kernel=6.1 guests portable

# offcputime cannot find a process in another pid namespace, so the handoff runs in this one.
bench: deps
	@$(SUBMAKE) -s all workloads
	@status=0; $(PYTHON) -B tests/bench/handoff.py $(BUILD)/waitwho || status=1; \
	for bench in daemon node overheads puma jetty django_server redis_server \
		postgres_server budget run_queue jvm_churn cache_lines heap_walk drawing pile_up \
		connections chains goroutines tail_latency recording history; do \
		BUILD=$(BUILD) tests/own_pids.sh $(PYTHON) -B tests/bench/$$bench.py $(BUILD)/waitwho || \
			status=1; \
	done; exit $$status

C_FILES = $(shell find bpf deploy include user tests -name '*.[ch]' -o -name '*.cc' -o -name '*.cpp')
JAVA_FILES = $(shell find tests -name '*.java')
# The analyser gives up on a function after this many steps, a tenth of its default. Without
# carets, clang prints no count of the warnings that it hid in system headers.
TIDY = xargs -P$(shell nproc) -I{} clang-tidy --quiet {} -- -fno-caret-diagnostics \
	-Wreserved-identifier \
	-Xclang -analyzer-config -Xclang max-nodes=22500

lint: deps
	@$(SUBMAKE) -s $(SKELETON) $(PROTOCOLS:=.h) $(WEB_ASSETS) lint-web
	clang-format --dry-run -Werror $(C_FILES) $(JAVA_FILES)
	flake8 tests tools
	! gofmt -l tests | grep .
	cd $(WORKLOAD_SRC)/go && $(GO_ENV) $(GO) vet
	mypy --strict --cache-dir=/dev/null tools
	shellcheck .ci/run deploy/kubectl-waitwho $(wildcard deploy/debian/p*) \
		deploy/completions/waitwho.bash $(shell find deploy tests -name '*.sh')
	find deploy tests -name '*.rb' -o -name '*.ru' | xargs -n1 ruby -wc >/dev/null
	find deploy user tests -name '*.c' ! -name '*_arm64*' | $(TIDY) $(USER_FLAGS)
	find user tests -name '*_arm64*.c' | $(TIDY) $(call FOR_ARM64,$(USER_FLAGS))
	find tests -name '*.cc' -o -name '*.cpp' | $(TIDY) -std=c++17
	find bpf -name '*.c' | $(TIDY) $(BPF_FLAGS)
	echo bpf/core/futex.bpf.c | $(TIDY) $(call FOR_ARM64,$(BPF_FLAGS))

format:
	clang-format -i $(C_FILES) $(JAVA_FILES)
	gofmt -w tests

clean:
	rm -rf $(BUILD)

$(BUILD)/bpf/%.o: bpf/%.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/waitwho.bpf.o: $(BPF_OBJECTS)
	$(BPFTOOL) gen object $@ $^

$(SKELETON): $(BUILD)/waitwho.bpf.o
	$(BPFTOOL) gen skeleton $< name waitwho_bpf > $@

vpath %.proto user/report user/recording

$(BUILD)/%.pb-c.c $(BUILD)/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/%.pb-c.o: $(BUILD)/%.pb-c.c
	$(CC) $(LIBRARY_FLAGS) $(CFLAGS) -c $< -o $@

# -MMD leaves out the generated headers, as system headers.
PROTOCOL_USERS := $(patsubst %.c,%.o,user/report/pprof.c $(wildcard user/recording/*.c))
$(foreach variant,/ /sanitized/ /fuzz/,$(PROTOCOL_USERS:%=$(BUILD)$(variant)%)): $(PROTOCOLS:=.h)
$(BUILD)/user/capture/capture.o $(BUILD)/sanitized/user/capture/capture.o: $(SKELETON)
$(BUILD)/user/symbols/demangle.o: private USER_FLAGS += -idirafter deploy/headers

# So that a build from before an upgrade does not keep the old version.
VERSION_USERS := $(patsubst %.c,%.o,$(shell grep -rl --include='*.c' WAITWHO_VERSION user))
$(foreach variant,/ /sanitized/,$(VERSION_USERS:%=$(BUILD)$(variant)%)): Makefile

# Parsing GLib's headers is a fifth of the work on most files, so it is done once.
$(BUILD)/user/libraries.h.gch: VARIANT_FLAGS = $(HARDENING) $(CFLAGS)
$(BUILD)/sanitized/libraries.h.gch: VARIANT_FLAGS = $(SANITIZERS)
$(BUILD)/user/libraries.h.gch $(BUILD)/sanitized/libraries.h.gch:
	@mkdir -p $(@D)
	printf '#include <%s.h>\n' glib math stdio string unistd >$(basename $@)
	$(CC) $(USER_FLAGS) $(VARIANT_FLAGS) -x c-header $(basename $@) -o $@

$(BUILD)/user/%.o: user/%.c | $(BUILD)/user/libraries.h.gch
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(HARDENING) $(CFLAGS) -include $(BUILD)/user/libraries.h -MMD -MP -c $< -o $@

$(BUILD)/sanitized/%.o: %.c | $(BUILD)/sanitized/libraries.h.gch
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(SANITIZERS) -include $(BUILD)/sanitized/libraries.h -MMD -MP -c $< -o $@

$(BUILD)/sanitized-arm64/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(call FOR_ARM64,$(USER_FLAGS)) $(SANITIZERS) -MMD -MP -c $< -o $@

$(BUILD)/waitwho: $(USER_OBJECTS) $(PROTOCOL_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/sanitized/waitwho: $(USER_SOURCES:%.c=$(BUILD)/sanitized/%.o) $(PROTOCOL_OBJECTS)
	$(CC) $(SANITIZERS) $^ $(LDLIBS) -o $@

$(BUILD)/unit/tests: $(UNIT_TOGETHER:%.c=$(BUILD)/sanitized/%.o)
$(BUILD)/unit/jvm_pools_test: $(BUILD)/sanitized/tests/unit/jvm_pools_test.o
$(BUILD)/unit/tests $(BUILD)/unit/jvm_pools_test: $(UNIT_SUPPORT:%.c=$(BUILD)/sanitized/%.o) \
		$(PROTOCOL_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(SANITIZERS) $^ $(FAKED:%=-Wl,--wrap=%) $(LDLIBS) -lcmocka -o $@

$(BUILD)/unit/jvm_pools_test: FAKED := jvm_is_a jvm_object_at jvm_string_text \
	jvm_references_in jvm_stack_references jvm_heap_epoch jvm_class_of

$(BUILD)/unit/code_arm64_test: $(ARM64_UNIT_OBJECTS) $(PROTOCOL_OBJECTS) $(patsubst %.c,$(BUILD)/sanitized/%.o, \
		$(filter-out $(ARM64_UNWINDER) %/code_x86_64.c %/machine_code_x86_64.c,$(UNIT_SUPPORT)))
	@mkdir -p $(@D)
	$(CC) $(SANITIZERS) $^ $(LDLIBS) -lcmocka -o $@

$(BUILD)/unit/jvm_code_arm64_test: $(patsubst %,$(BUILD)/sanitized-arm64/user/%_arm64.o, \
	runtime/jvm/code_graph runtime/jvm/frame_exits symbols/code) \
	$(BUILD)/sanitized-arm64/user/symbols/unwind_step.o $(BUILD)/sanitized-arm64/user/symbols/cfi.o
$(BUILD)/unit/sites_arm64_test: $(patsubst %,$(BUILD)/sanitized-arm64/user/cacheline/%.o,sites sites_arm64)
$(BUILD)/unit/jvm_code_arm64_test $(BUILD)/unit/sites_arm64_test: $(BUILD)/unit/%: \
		$(BUILD)/sanitized-arm64/tests/unit/%.o $(BUILD)/sanitized-arm64/user/symbols/instruction_arm64.o \
		$(patsubst %,$(BUILD)/sanitized/%.o,tests/unit/testing user/base/base user/process/process \
		user/process/status)
	@mkdir -p $(@D)
	$(CC) $(SANITIZERS) $^ $(LDLIBS) -lcmocka -o $@

-include $(wildcard $(addprefix $(BUILD)/sanitized-arm64/,user/cacheline/*.d user/runtime/jvm/*.d tests/unit/*.d))
-include $(patsubst %.o,%.d,$(BPF_OBJECTS) $(USER_OBJECTS) $(SANITIZED_OBJECTS) $(ARM64_UNIT_OBJECTS))
