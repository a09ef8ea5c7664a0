# The Ruby, JVM, Python, Go, glibc and PostgreSQL tests on others than Debian's: conda-forge's newest
# build of each series. It has no Ruby 3.0.

RUBY_SERIES ?= 2.5 2.6 2.7 3.1 3.2 3.3 3.4 4.0
JDK_SERIES ?= 8 11 17 21 25
# With a t, the free-threaded build. 3.14.5 moved part of the interpreter's state.
PYTHON_SERIES ?= 3.9 3.10 3.12 3.13 3.14.4 3.14 3.13t 3.14t
# The first after Debian's, which changed the table of functions, and the newest.
GO_SERIES ?= 1.20 1.26
# RHEL 7's, RHEL 8's, and Debian 13's 2.41.
GLIBCS ?= 2.17 2.28 trixie
# The oldest, the newest, and the first of each layout of a backend.
POSTGRES_SERIES ?= 13 14 17 18

RUNTIMES = $(RUBY_SERIES:%=ruby=%) $(JDK_SERIES:%=jdk=%) $(GLIBCS:%=glibc=%) \
	   $(PYTHON_SERIES:%=python=%) $(GO_SERIES:%=go=%) $(POSTGRES_SERIES:%=postgres=%)

.PHONY: test-runtimes runtimes
test-runtimes: all workloads runtimes
	$(RUN_TESTS) $(RUNTIMES)

runtimes:
	@set -e; for runtime in $(RUNTIMES); do \
		BUILD=$(BUILD) tests/runtimes/get.sh $${runtime%%=*} $${runtime#*=}; \
	done
