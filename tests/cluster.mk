# The image, the chart and the plugin, on a real cluster whose node is a guest.

.PHONY: test-cluster cluster
test-cluster: cluster
	BUILD=$(BUILD) tests/cluster/run.sh

cluster: all workloads portable
	@deploy/install-deps.sh cluster
	-apt-get update -qq
	BUILD=$(BUILD) tests/cluster/prepare.sh
