# The image, the chart and the plugin, on a real cluster whose node is a guest.

.PHONY: test-cluster cluster-tools
test-cluster: cluster-tools
	BUILD=$(BUILD) tests/cluster/run.sh

cluster-tools: all workloads
	@deploy/install-deps.sh cluster
	-apt-get update -qq
