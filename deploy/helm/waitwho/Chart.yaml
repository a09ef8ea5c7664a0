apiVersion: v2
name: waitwho
description: An eBPF contention profiler on every node. It says who made a thread wait.
type: application
version: 0.2.0
appVersion: "0.2.0"
# The suffix admits the versions of managed clusters, such as 1.31.4-gke.1.
kubeVersion: ">=1.25.0-0"
