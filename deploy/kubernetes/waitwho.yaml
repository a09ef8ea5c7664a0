# Rendered from deploy/helm/waitwho by `make manifest`, for Kubernetes 1.30 or later.
# Set the image to your own, then: kubectl apply -f waitwho.yaml
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: "waitwho"
  labels:
    app.kubernetes.io/instance: waitwho
    app.kubernetes.io/name: waitwho
    app.kubernetes.io/version: 0.2.0
value: 1000
preemptionPolicy: Never
description: Gets a node's free room before ordinary pods, but evicts none.
---
apiVersion: v1
kind: Namespace
metadata:
  name: "waitwho"
  labels:
    # No other level allows the host's pids, a hostPath or these capabilities.
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    # It may also hold the user's own Secrets and RoleBindings.
    helm.sh/resource-policy: keep
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "waitwho"
  labels:
    app.kubernetes.io/instance: waitwho
    app.kubernetes.io/name: waitwho
    app.kubernetes.io/version: 0.2.0
  namespace: "waitwho"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: waitwho
      app.kubernetes.io/instance: "waitwho"
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: waitwho
        app.kubernetes.io/name: waitwho
        app.kubernetes.io/version: 0.2.0
        istio.io/dataplane-mode: none
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: "false"
      annotations:
        consul.hashicorp.com/connect-inject: "false"
        linkerd.io/inject: disabled
        sidecar.istio.io/inject: "false"
    spec:
      # To see every process on the node.
      hostPID: true
      # It never calls the API server.
      automountServiceAccountToken: false
      # A Service named waitwho-... would set WAITWHO_ variables, which are options.
      enableServiceLinks: false
      priorityClassName: "waitwho"
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: eks.amazonaws.com/compute-type
                    operator: NotIn
                    values:
                      - fargate
                  - key: type
                    operator: NotIn
                    values:
                      - virtual-kubelet
      tolerations:
        - operator: Exists
      containers:
        - name: waitwho
          image: "localhost/waitwho:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - daemon
            - --listen=:19788
            - --state-dir=/var/lib/waitwho/"waitwho"_waitwho
            - "--cache-lines=on"
            - "--heap-walk=auto"
            - "--keep=24h"
            - "--keep-size=256M"
            - "--long-wait=1s"
            - "--mutex-probe=auto"
          env:
            - name: WAITWHO_NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: http
              containerPort: 19788
          # Loading the BPF programs takes seconds, and far longer on a crowded node.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          # Patient, since nothing is watched during a restart.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 192Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            capabilities:
              drop: [ALL]
              add:
                # Loads the BPF programs.
                - BPF
                # Attaches them to tracepoints, and opens the tick and watchpoints.
                - PERFMON
                # Reads stacks and locks from /proc/PID/mem, and binaries through /proc/PID/root.
                - SYS_PTRACE
                # Opens those files when they are another user's.
                - DAC_READ_SEARCH
                # Opens /proc/PID/map_files, for binaries that were deleted or replaced.
                - CHECKPOINT_RESTORE
                # Arms the tick and the mutex probe where perf_event_paranoid is above 2.
                - SYS_ADMIN
            appArmorProfile:
              type: Unconfined
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            # The names of these links are the pods' names. Where they lead is not mounted.
            - {name: pod-logs, mountPath: /var/log/containers, readOnly: true}
            # To tell a CPU limit from a crowded node.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: history, mountPath: /var/lib/waitwho}
      volumes:
        - name: pod-logs
          hostPath: {path: "/var/log/containers", type: Directory}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: history
          hostPath: {path: "/var/lib/waitwho-history", type: DirectoryOrCreate}
