# The programs that the end-to-end tests and the benchmark profile.
# Included by the top Makefile; also works alone: make -f tests/workloads.mk workloads

BUILD ?= build
CLANG ?= clang
MUSL_CC ?= musl-gcc
JAVAC ?= javac

WORKLOAD_SRC := tests/workloads
WORKLOAD_OUT := $(BUILD)/workloads
WORKLOAD_FLAGS := -O2 -g -Wall -Wextra -Werror -pthread -D_GNU_SOURCE
WORKLOAD_CFLAGS := -std=gnu11 $(WORKLOAD_FLAGS)
WORKLOAD_COMMON := $(addprefix $(WORKLOAD_SRC)/,workload.c workload.h ledger.c ledger.h)
WORKLOAD_C_FILES = $(filter %.c,$^)

WORKLOAD_NAMES := pile_up convoy rwlock deadlock orphan long_wait hiccup idle followers starve with_pid \
		  idioms reply prefork pulse crowd turns sharing readers dead_ends starved_writer stuck
WORKLOAD_GLIBC := $(WORKLOAD_NAMES) convoy-static convoy-stripped followers-static \
		  std_mutex std_mutex-clang std_mutex-lto handoff sharing-unoptimised throng \
		  sleepers churn deadlock-static moved visitors blocked tail loop server crossing brief \
		  starved_writer-unoptimised $(addprefix initialisers,-static -clang -stripped) initialisers
WORKLOAD_MUSL := $(WORKLOAD_NAMES) convoy-static convoy-stripped followers-static

.PHONY: workloads
workloads: $(addprefix $(WORKLOAD_OUT)/glibc/,$(WORKLOAD_GLIBC)) \
	   $(addprefix $(WORKLOAD_OUT)/musl/,$(WORKLOAD_MUSL)) \
	   $(WORKLOAD_OUT)/glibc/extension.so $(WORKLOAD_OUT)/musl/extension.so \
	   $(WORKLOAD_OUT)/glibc/python_extension.so $(WORKLOAD_OUT)/musl/python_extension.so \
	   $(WORKLOAD_OUT)/java/Workload.class $(WORKLOAD_OUT)/jetty/Shop.class \
	   $(WORKLOAD_OUT)/java/libframes.so $(WORKLOAD_OUT)/pools/Ledger.class \
	   $(WORKLOAD_OUT)/gateway/Upstream.class $(WORKLOAD_OUT)/glibc/preempted.so \
	   $(WORKLOAD_OUT)/impostor/libruby.so $(WORKLOAD_OUT)/impostor/libjvm.so \
	   $(WORKLOAD_OUT)/impostor/libpython.so $(WORKLOAD_OUT)/impostor/postgres \
	   $(WORKLOAD_OUT)/go/scenes $(WORKLOAD_OUT)/go/scenes-cgo-pie rust-workloads

$(WORKLOAD_OUT)/glibc $(WORKLOAD_OUT)/musl:
	mkdir -p $@

# $(1) is the C library, $(2) its compiler.
define WORKLOAD_RULES
$(WORKLOAD_OUT)/$(1)/%: $(WORKLOAD_SRC)/%.c $(WORKLOAD_COMMON) | $(WORKLOAD_OUT)/$(1)
	$(2) $(WORKLOAD_CFLAGS) -o $$@ $$(WORKLOAD_C_FILES)

$(WORKLOAD_OUT)/$(1)/%-static: $(WORKLOAD_SRC)/%.c $(WORKLOAD_COMMON) | $(WORKLOAD_OUT)/$(1)
	$(2) $(WORKLOAD_CFLAGS) -static -o $$@ $$(WORKLOAD_C_FILES)

$(WORKLOAD_OUT)/$(1)/%-stripped: $(WORKLOAD_SRC)/%.c $(WORKLOAD_COMMON) | $(WORKLOAD_OUT)/$(1)
	$(2) $(WORKLOAD_CFLAGS) -s -o $$@ $$(WORKLOAD_C_FILES)

$(WORKLOAD_OUT)/$(1)/extension.so: $(WORKLOAD_SRC)/ruby/extension.c | $(WORKLOAD_OUT)/$(1)
	$(2) $(WORKLOAD_CFLAGS) -shared -fPIC -o $$@ $$<

$(WORKLOAD_OUT)/$(1)/python_extension.so: $(WORKLOAD_SRC)/python/extension.c | $(WORKLOAD_OUT)/$(1)
	$(2) $(WORKLOAD_CFLAGS) -shared -fPIC -o $$@ $$<
endef

$(eval $(call WORKLOAD_RULES,glibc,$(CC)))
$(eval $(call WORKLOAD_RULES,musl,$(MUSL_CC)))

$(WORKLOAD_OUT)/glibc/handoff: tests/bench/handoff.c $(WORKLOAD_COMMON) | $(WORKLOAD_OUT)/glibc
	$(CC) $(WORKLOAD_CFLAGS) -o $@ $(WORKLOAD_C_FILES)

$(WORKLOAD_OUT)/glibc/preempted.so: $(WORKLOAD_SRC)/preempted.c | $(WORKLOAD_OUT)/glibc
	$(CC) $(WORKLOAD_CFLAGS) -shared -fPIC -o $@ $<

$(WORKLOAD_OUT)/glibc/%-unoptimised: $(WORKLOAD_SRC)/%.c $(WORKLOAD_COMMON) | $(WORKLOAD_OUT)/glibc
	$(CC) $(WORKLOAD_CFLAGS) -O0 -o $@ $(WORKLOAD_C_FILES)

$(WORKLOAD_OUT)/glibc/%.o: $(WORKLOAD_SRC)/%.c $(WORKLOAD_COMMON) | $(WORKLOAD_OUT)/glibc
	$(CC) $(WORKLOAD_CFLAGS) -c -o $@ $<

# $(1) ends the program's name, and $(2) is its compiler.
define WORKLOAD_CXX_RULE
$(WORKLOAD_OUT)/glibc/%$(1): $(WORKLOAD_SRC)/%.cpp $(WORKLOAD_OUT)/glibc/workload.o
	$(2) -std=gnu++17 $(WORKLOAD_FLAGS) -o $$@ $$^
endef

$(eval $(call WORKLOAD_CXX_RULE,,$(CXX)))
$(eval $(call WORKLOAD_CXX_RULE,-clang,$(CLANG) --driver-mode=g++))
$(eval $(call WORKLOAD_CXX_RULE,-lto,$(CXX) -flto))
$(eval $(call WORKLOAD_CXX_RULE,-static,$(CXX) -static))
$(eval $(call WORKLOAD_CXX_RULE,-stripped,$(CXX) -s -static-libstdc++))

# Debian's, though rustup's may come first in the path.
RUSTC ?= /usr/bin/rustc
CARGO ?= /usr/bin/cargo
# Apart from the others, which are copied whole into the guests of tests/vm.
RUST_OUT ?= $(BUILD)/rust
# A cross build sets RUST_TARGET, and RUST_TARGET_FLAGS for rustc.
RUST_OBJECTS := $(addprefix $(WORKLOAD_OUT)/glibc/,workload.o ledger.o)

.PHONY: rust-workloads
rust-workloads: $(RUST_OUT)/release/locks $(RUST_OUT)/debug/locks

# Cargo's two usual builds: one with no debug information, and one that also has the newer mangling.
# Each makes `tasks` too. Cargo writes beside its manifest, so it gets a copy.
$(RUST_OUT)/release/locks: CARGO_FLAGS = --release
$(RUST_OUT)/debug/locks: RUST_FLAGS = -C symbol-mangling-version=v0
$(RUST_OUT)/%/locks: $(wildcard $(WORKLOAD_SRC)/rust/*) $(RUST_OBJECTS)
	mkdir -p $(RUST_OUT)/$*-source $(@D)
	cp $(WORKLOAD_SRC)/rust/* $(RUST_OUT)/$*-source
	cd $(RUST_OUT)/$*-source && CARGO_HOME=$$PWD RUSTC=$(RUSTC) MAKEFLAGS= \
		RUSTFLAGS="$(RUST_FLAGS) $(RUST_TARGET_FLAGS) \
			$(patsubst %,-C link-arg=%,$(abspath $(RUST_OBJECTS)) -lc)" \
		$(CARGO) build --quiet --offline $(CARGO_FLAGS) $(RUST_TARGET:%=--target %) \
		--config 'source.crates-io.replace-with="debian"' \
		--config 'source.debian.directory="/usr/share/cargo/registry"'
	cp $(addprefix $(RUST_OUT)/$*-source/target/$(RUST_TARGET)/$*/,tasks locks) $(@D)

# One set of classes runs on every JDK. Newer javacs warn that release 8 is old.
WORKLOAD_RELEASE := 8
WORKLOAD_JAVAC = $(JAVAC) --release $(WORKLOAD_RELEASE) -g -encoding UTF-8 -Xlint:all,-options -Werror

$(WORKLOAD_OUT)/java/Workload.class: $(wildcard $(WORKLOAD_SRC)/java/*.java)
	mkdir -p $(@D)
	$(WORKLOAD_JAVAC) -d $(@D) $^

$(WORKLOAD_OUT)/java/libframes.so: $(WORKLOAD_SRC)/java/frames.c
	mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) -shared -fPIC -o $@ $<

$(WORKLOAD_OUT)/impostor/libjvm.so: WORKLOAD_CFLAGS += -DAS_JVM
$(WORKLOAD_OUT)/impostor/libpython.so: WORKLOAD_CFLAGS += -DAS_PYTHON
$(WORKLOAD_OUT)/impostor/%.so: $(WORKLOAD_SRC)/impostor.c
	mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) -shared -fPIC -o $@ $<

$(WORKLOAD_OUT)/impostor/postgres: $(addprefix $(WORKLOAD_SRC)/,crossing.c odd_postgres.c) \
		$(WORKLOAD_COMMON)
	mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) -o $@ $(WORKLOAD_C_FILES)

JETTY_JARS := $(addprefix /usr/share/java/,jetty9-server.jar jetty9-util.jar jetty9-http.jar \
	      jetty9-io.jar servlet-api.jar)
POOL_JARS := $(addprefix /usr/share/java/,HikariCP.jar slf4j-api.jar slf4j-nop.jar \
	     commons-pool2.jar commons-dbcp2.jar commons-logging.jar commons-codec.jar \
	     httpclient.jar httpcore.jar httpclient5.jar httpcore5.jar httpcore5-h2.jar)
TOMCAT_JARS := $(addprefix /usr/share/java/,tomcat10-embed-core.jar jakarta-annotation-api.jar)
JDBC_JARS := $(addprefix /usr/share/java/,HikariCP.jar slf4j-api.jar slf4j-nop.jar postgresql.jar \
	     mariadb-java-client.jar)

# Compiles against the jars $(1), and leaves the class path in a file beside the classes.
# Debian's jars name others that are optional, which is what -path silences.
define COMPILE_WITH_JARS
mkdir -p $(@D)
echo $(abspath $(@D)) $(1) | tr ' ' : >$(@D)/classpath
$(WORKLOAD_JAVAC) -Xlint:-path -cp "$$(cat $(@D)/classpath)" -d $(@D) $^
endef

$(WORKLOAD_OUT)/jetty/Shop.class: $(WORKLOAD_SRC)/jetty/Shop.java \
		$(addprefix $(WORKLOAD_SRC)/java/,Workload.java Pollution.java)
	$(call COMPILE_WITH_JARS,$(JETTY_JARS))

$(WORKLOAD_OUT)/pools/Ledger.class: $(wildcard $(WORKLOAD_SRC)/pools/*.java) \
		$(WORKLOAD_SRC)/java/Workload.java
	$(call COMPILE_WITH_JARS,$(POOL_JARS))

# Tomcat 10 needs Java 11.
$(WORKLOAD_OUT)/gateway/Upstream.class: WORKLOAD_RELEASE := 11
$(WORKLOAD_OUT)/gateway/Upstream.class: $(wildcard $(WORKLOAD_SRC)/gateway/*.java)
	$(call COMPILE_WITH_JARS,$(JETTY_JARS) $(TOMCAT_JARS) $(JDBC_JARS))

# In GOPATH mode, which is how Debian packages Go's libraries.
GO ?= go
GO_CACHE ?= $(BUILD)/go-cache
GO_ENV = GO111MODULE=off GOPATH=/usr/share/gocode GOFLAGS= GOCACHE=$(abspath $(GO_CACHE))
GO_OUT := $(WORKLOAD_OUT)/go

$(GO_OUT)/scenes: GO_BUILD = CGO_ENABLED=0 $(GO) build -ldflags='-s -w'
$(GO_OUT)/scenes-cgo-pie: GO_BUILD = CGO_ENABLED=1 CC='$(CC)' $(GO) build -buildmode=pie
$(GO_OUT)/%: $(wildcard $(WORKLOAD_SRC)/go/*.go)
	cd $(<D) && $(GO_ENV) $(GO_BUILD) -o $(abspath $@)
