{{- $hasToken := or .Values.token.value .Values.token.existingSecret -}}
{{- $history := .Values.history | default dict -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "waitwho.metadata" (list . dict) | nindent 2 }}
  namespace: {{ include "waitwho.namespace" . }}
spec:
  selector:
    matchLabels:
      {{- include "waitwho.selector" . | nindent 6 }}
  {{- with .Values.updateStrategy }}
  updateStrategy:
    {{- toYaml (eq .type "OnDelete" | ternary (pick . "type") .) | nindent 4 }}
  {{- end }}
  template:
    metadata:
      labels:
        {{- include "waitwho.strings" (list (include "waitwho.podLabels" .) .Values.podLabels) | nindent 8 }}
      annotations:
        {{- include "waitwho.strings" (list (include "waitwho.podAnnotations" .) .Values.podAnnotations) | nindent 8 }}
    spec:
      # To see every process on the node.
      hostPID: true
      # It never calls the API server.
      automountServiceAccountToken: false
      # A Service named waitwho-... would set WAITWHO_ variables, which are options.
      enableServiceLinks: false
      priorityClassName: {{ .Values.priorityClassName | default (include "waitwho.name" .) | quote }}
      terminationGracePeriodSeconds: 10
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- include "waitwho.strings" (list "{}" .) | nindent 8 }}
      {{- end }}
      {{- if not .Values.affinity }}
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
      {{- end }}
      {{- range $key, $value := pick .Values "tolerations" "affinity" "imagePullSecrets" }}
      {{- with $value }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: waitwho
          image: {{ include "waitwho.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - daemon
            - --listen=:{{ .Values.port }}
            - --state-dir=/var/lib/waitwho/{{ include "waitwho.namespace" . }}_{{ include "waitwho.name" . }}
            {{- range $option, $value := dict "keep" $history.keep "keep-size" $history.keepSize "long-wait" .Values.longWait "mutex-probe" .Values.mutexProbe "cache-lines" .Values.cacheLines "heap-walk" .Values.heapWalk }}
            {{- if not (kindIs "invalid" $value) }}
            - {{ printf "--%s=%v" $option $value | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.ignore }}
            {{- /* The kubelet turns $$ into $, which Java's class names can have. */}}
            - {{ print "--ignore=" . | replace "$$" "$$$$" | quote }}
            {{- end }}
            {{- if and .Values.prometheusRule.enabled .Values.prometheusRule.findingNames }}
            - --finding-names=on
            {{- end }}
            {{- if $hasToken }}
            - --token-file=/etc/waitwho/token
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: WAITWHO_NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: http
              containerPort: {{ .Values.port }}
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
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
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
                {{- if .Values.sysAdmin }}
                # Arms the tick and the mutex probe where perf_event_paranoid is above 2.
                - SYS_ADMIN
                {{- end }}
            {{- range $key, $value := pick .Values "seccompProfile" "seLinuxOptions" "appArmorProfile" }}
            {{- if and $value (or (ne $key "appArmorProfile") (semverCompare ">=1.30.0-0" $.Capabilities.KubeVersion.Version)) }}
            {{ $key }}:
              {{- toYaml $value | nindent 14 }}
            {{- end }}
            {{- end }}
          volumeMounts:
            # The names of these links are the pods' names. Where they lead is not mounted.
            - {name: pod-logs, mountPath: /var/log/containers, readOnly: true}
            # To tell a CPU limit from a crowded node.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: history, mountPath: /var/lib/waitwho}
            {{- if $hasToken }}
            - {name: token, mountPath: /etc/waitwho, readOnly: true}
            {{- end }}
      volumes:
        - name: pod-logs
          hostPath: {path: {{ quote .Values.podLogs }}, type: Directory}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: history
          {{- if $history.hostPath }}
          hostPath: {path: {{ quote $history.hostPath }}, type: DirectoryOrCreate}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- if $hasToken }}
        - name: token
          secret:
            secretName: {{ .Values.token.existingSecret | default (include "waitwho.name" .) | quote }}
            defaultMode: 256
            items:
              - {key: {{ quote .Values.token.key }}, path: token}
        {{- end }}
