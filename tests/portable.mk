# The static file where it has nothing else, and builds on other releases.

.PHONY: test-portable test-builds userlands

test-portable: userlands
	$(RUN_TESTS) portable

test-builds: workloads
	@deploy/install-deps.sh tests cluster
	-apt-get update -qq
	$(PYTEST) tests/portable/slow_builds.py

userlands: guests portable
	@deploy/install-deps.sh cluster
	$(PYTHON) -B tests/portable/userlands.py $(BUILD)/userlands
