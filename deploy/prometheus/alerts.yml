# Only `critical` is meant to page. `warning` is for working hours, and `info` for a dashboard.
# Each runbook_url is relative to waitwho's source: prefix it with wherever you publish that.
# No rule aggregates, so an alert has every label of its workload.
groups:
  # last_over_time() keeps a failed scrape from resolving an alert or restarting its `for`.
  - name: waitwho-findings
    interval: 15s
    rules:
      # A hang that is killed between two scrapes moves only the counter, whose series may be new,
      # and increase() would miss that. 45 s outlasts Alertmanager's default group_wait of 30 s.
      # The last line keeps an old count from paging after a gap in the scrapes. A young daemon has
      # no old counts.
      - record: waitwho:findings_total:just_moved
        expr: |
          (
            waitwho_findings_total > 0
            unless waitwho_findings_total == waitwho_findings_total offset 45s
          )
          and on (job, instance) (up offset 45s == 1 or time() - process_start_time_seconds < 120)

      - alert: WaitwhoDeadlock
        expr: |
          last_over_time(waitwho_open_findings{finding="deadlock"}[2m]) > 0
          or waitwho:findings_total:just_moved{finding="deadlock"}
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            has deadlocked
          description: >-
            It will not recover: restart it. waitwho's log has the pid, the locks and each holder's
            stack.
          # The names come only from a daemon with --finding-names on.
          culprit: &culprit >-
            {{- with printf
            "waitwho_finding_info{instance=%q,namespace=%q,pod=%q,container=%q,process=%q,finding=%q}"
            $labels.instance $labels.namespace $labels.pod $labels.container $labels.process
            $labels.finding | query }}{{ with (first .).Labels }}{{ .subject }}
            {{- with .holder }}, because of thread "{{ . }}"{{ end }}
            {{- with .holder_pod }} of pod {{ . }}{{ end }}
            {{- with .function }} in {{ . }}{{ end }}{{ end }}{{ else }}See waitwho's log.{{ end }}
          runbook_url: docs/runbook.md#waitwhodeadlock

      - alert: WaitwhoOrphanedLock
        expr: |
          last_over_time(waitwho_open_findings{finding="orphaned_lock"}[2m]) > 0
          or waitwho:findings_total:just_moved{finding="orphaned_lock"}
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            is stuck on a lock that nobody will release
          description: >-
            The holder has exited or moved on: restart the process. waitwho's log has the pid, the
            lock and the holder.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhoorphanedlock

      - alert: WaitwhoStalledWorkers
        expr: |
          last_over_time(waitwho_open_findings{finding="stalled_workers"}[2m]) > 0
          or waitwho:findings_total:just_moved{finding="stalled_workers"}
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            has every worker of a server or executor stuck
          description: >-
            New work can only queue. waitwho's log has the pid, the workers' stacks and what they
            wait for.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhostalledworkers

      # One short wait keeps its finding open for about 25 s, and is left to the log. This is for a
      # wait that goes on, and for waits that keep coming, however briefly each is open.
      - alert: WaitwhoLongWait
        expr: |
          last_over_time(waitwho_open_findings{finding="long_wait"}[2m]) > 0
          or changes(waitwho_findings_total{finding="long_wait"}[15m]) >= 3
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            has long waits for a lock
          description: >-
            One wait has gone on, or several have come in 15 minutes. waitwho's log says what the
            holder was doing.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwholongwait

      - alert: WaitwhoStuckThreads
        expr: last_over_time(waitwho_open_findings{finding="stuck_threads"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            has stuck threads
          description: >-
            waitwho's log has their stacks, and what they wait for.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhostuckthreads

      - alert: WaitwhoBlockedEventLoop
        expr: last_over_time(waitwho_open_findings{finding="blocked_event_loop"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            has a blocked event loop
          description: >-
            waitwho's log says for how long it stays away, and in what.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhoblockedeventloop

      - alert: WaitwhoLockContention
        expr: last_over_time(waitwho_open_findings{finding="lock_contention"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            is losing time to a contended lock
          description: >-
            waitwho's log names the lock and the function that holds it longest.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwholockcontention

      - alert: WaitwhoGvlContention
        expr: last_over_time(waitwho_open_findings{finding="gvl_contention"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            is losing time to its GVL or GIL
          description: >-
            waitwho's log names the method that hogs it, if one does.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhogvlcontention

      - alert: WaitwhoPoolExhaustion
        expr: last_over_time(waitwho_open_findings{finding="pool_exhaustion"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            is losing time to a connection pool
          description: >-
            waitwho's log names the pool, who has its connections, and what they do meanwhile.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhopoolexhaustion

      - alert: WaitwhoSaturatedWorkers
        expr: last_over_time(waitwho_open_findings{finding="saturated_workers"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            cannot keep up with its clients
          description: >-
            waitwho's log says how long they queue, and what the workers are busy with.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhosaturatedworkers

      - alert: WaitwhoGcPressure
        expr: last_over_time(waitwho_open_findings{finding="gc_pressure"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            is losing time to garbage collection
          description: >-
            waitwho's log says what starts the collections, and which method allocates most.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhogcpressure

      - alert: WaitwhoMemoryGrowth
        expr: last_over_time(waitwho_open_findings{finding="memory_growth"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            keeps growing
          description: >-
            waitwho's log gives the rate, the time left under a memory limit, and what grows.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhomemorygrowth

      - alert: WaitwhoCacheLineContention
        expr: last_over_time(waitwho_open_findings{finding="cache_line_contention"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            is losing CPU time to a contended cache line
          description: >-
            waitwho's log names the variable and its writers, and says whether to pad or shard it.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhocachelinecontention

      - alert: WaitwhoSecondarySuperCache
        expr: last_over_time(waitwho_open_findings{finding="secondary_super_cache"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            is losing CPU time to type checks
          description: >-
            waitwho's log names the class, the interfaces that take turns, and the call sites.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhosecondarysupercache

      # Longer, since a deploy or a batch job crowds a machine for minutes.
      - alert: WaitwhoCpuStarvation
        expr: last_over_time(waitwho_open_findings{finding="cpu_starvation"}[2m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            is not getting the CPU that it needs
          description: >-
            waitwho's log says whether a CPU limit, its own threads or other processes are the
            cause.
          culprit: *culprit
          runbook_url: docs/runbook.md#waitwhocpustarvation

  - name: waitwho-health
    interval: 1m
    rules:
      - alert: WaitwhoDown
        expr: up{job="waitwho"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: waitwho on {{ $labels.instance }} cannot be scraped
          description: >-
            No hang on that machine will raise an alert.
          runbook_url: docs/runbook.md#waitwhodown

      - alert: WaitwhoAbsent
        expr: absent(up{job="waitwho"})
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no waitwho to scrape
          description: >-
            No target has the job name waitwho, so hangs may raise no alert.
          runbook_url: docs/runbook.md#waitwhoabsent

      # A quick restart fails too few scrapes for WaitwhoDown.
      - alert: WaitwhoRestarting
        expr: changes(process_start_time_seconds{job="waitwho"}[30m]) >= 3
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: waitwho on {{ $labels.instance }} keeps restarting
          description: >-
            Each start forgets the open findings. Its log says why it ended.
          runbook_url: docs/runbook.md#waitwhorestarting

      # Not by the timestamp's age, which a wrong clock would also raise.
      - alert: WaitwhoEngineStalled
        expr: |
          waitwho_last_sweep_timestamp_seconds
          and changes(waitwho_last_sweep_timestamp_seconds[3m]) == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: waitwho on {{ $labels.instance }} has stopped watching
          description: >-
            It answers scrapes with old figures, and finds no new hang. Restart it.
          runbook_url: docs/runbook.md#waitwhoenginestalled

      # Long enough for a service in a watched cgroup to restart.
      - alert: WaitwhoWatchesNothing
        expr: waitwho_watched_processes == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: waitwho on {{ $labels.instance }} has no process to watch
          description: >-
            Its targets have exited, so its silence means nothing. Give it the new ones.
          runbook_url: docs/runbook.md#waitwhowatchesnothing

      - alert: WaitwhoLostLogLines
        expr: increase(waitwho_lost_log_lines_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: waitwho on {{ $labels.instance }} could not log some findings
          description: >-
            Its standard output is blocked or full. Save /findings, which still has the stacks.
          runbook_url: docs/runbook.md#waitwholostloglines

      # Half of the unit's and the chart's limit.
      - alert: WaitwhoHighMemory
        expr: process_resident_memory_bytes{job="waitwho"} > 512 * 1024 * 1024
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: waitwho on {{ $labels.instance }} uses {{ $value | humanize1024 }}B of memory
          description: >-
            The systemd unit and the Helm chart end and restart it at 1 GiB.
          runbook_url: docs/runbook.md#waitwhohighmemory

      # A burst only makes stacks coarser.
      - alert: WaitwhoLostEvents
        expr: rate(waitwho_lost_events_total[5m]) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: waitwho on {{ $labels.instance }} keeps losing events
          description: >-
            Stacks are coarser than usual, and some processes may go unwatched.
          runbook_url: docs/runbook.md#waitwholostevents

      - alert: WaitwhoFeatureMissing
        expr: waitwho_feature_available == 0
        for: 10m
        labels:
          severity: info
        annotations:
          summary: waitwho on {{ $labels.instance }} lacks its {{ $labels.feature }} probe
          description: >-
            Some findings will name no holder. `waitwho doctor` gives the cause and the fix.
          runbook_url: docs/runbook.md#waitwhofeaturemissing

      - alert: WaitwhoProcessUnreadable
        expr: waitwho_processes{analysis="unreadable"} > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            cannot be read by waitwho
          description: >-
            It gets totals, but no stacks and no lock findings. `waitwho doctor --pid PID` says why.
          runbook_url: docs/runbook.md#waitwhoprocessunreadable

      - alert: WaitwhoNativeAnalysisOnly
        expr: waitwho_processes{analysis="native", runtime!="native"} > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }}
            {{- with $labels.pod }} ({{ $labels.namespace }}/{{ . }}/{{ $labels.container }}){{ end }}
            gets only native analysis
          description: >-
            Its runtime's own locks and stacks are unseen. `waitwho doctor --pid PID` says why.
          runbook_url: docs/runbook.md#waitwhonativeanalysisonly
