# The daemon for an hour on workloads that churn. CI does not run it.

SOAK_SECONDS ?= 3600

.PHONY: soak

soak: deps
	@$(SUBMAKE) -s all workloads
	SOAK_SECONDS=$(SOAK_SECONDS) PYTHONPATH=tests/e2e $(PYTEST) --capture=no tests/soak
