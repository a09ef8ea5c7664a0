image:
  # Where you pushed the image that deploy/Containerfile builds.
  repository: localhost/waitwho
  # The default is the chart's appVersion.
  tag: ""
  # Such as sha256:0123...; it takes the tag's place.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

fullnameOverride: ""
namespace:
  # The default is the release's.
  name: ""
  # Creates it, with the Pod Security label that the daemon needs. Helm cannot do that for the
  # namespace that holds the release itself.
  create: false

port: 19788
# As the daemon's options --long-wait, --ignore, --mutex-probe, --cache-lines and --heap-walk.
longWait: 1s
ignore: []
mutexProbe: auto
cacheLines: "on"
heapWalk: auto
extraArgs: []
# The node's directory in which the kubelet names the containers' logs. Only the names are read.
podLogs: /var/log/containers

history:
  # On each node, so that it outlives the pod. Empty keeps it only for the pod's life.
  hostPath: /var/lib/waitwho-history
  # As the daemon's options --keep and --keep-size.
  keep: 24h
  keepSize: 256M

# False drops CAP_SYS_ADMIN. Where kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu,
# that loses the GVL's holder, a running holder's stack, where a Ruby lock was taken, and cache
# lines. CRI-O's default seccomp profile then refuses BPF too, so there set seccompProfile.type to
# Unconfined, or the daemon cannot start.
sysAdmin: true
# The runtimes' default profile lets a container read only processes under that same profile.
appArmorProfile:
  type: Unconfined
seccompProfile:
  type: RuntimeDefault
# Where SELinux confines a pod that has the host's pids: {type: spc_t}, or super_t on Bottlerocket.
seLinuxOptions: {}

# There is no CPU limit: throttled in the middle of a read, the daemon could hold a target's memory
# lock. The memory includes the BPF maps. docs/reference/chart.md has the measurements.
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    memory: 1Gi

# The default is the chart's own class, which never evicts a workload to make room.
priorityClassName: ""
priority: 1000
tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
# Empty keeps it off Fargate and virtual nodes, where a DaemonSet's pod stays Pending for ever.
affinity: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%
podLabels: {}
podAnnotations: {}

# A bearer token that lets other pods, such as a pprof scraper, read stacks. With none, only
# `kubectl port-forward` and `kubectl waitwho` can.
token:
  value: ""
  # Or a Secret of your own, and the token's key in it.
  existingSecret: ""
  key: token

# These two need the Prometheus Operator. `labels` are for its selectors.
podMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Put before each alert's docs/runbook.md: where you publish waitwho's source.
  runbookBaseUrl: ""
  # Puts each finding's lock, holder and function in /metrics, and so in its alert. Whoever can
  # reach the port can then read those names.
  findingNames: true

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
