# For `promtool test rules`. A sample comes every 15 s, so `1x20` lasts 5 minutes.
# A check without exp_alerts expects silence.
rule_files:
  - ../../deploy/prometheus/alerts.yml
evaluation_interval: 15s

tests:
  - name: deadlock fires at the first scrape, and resolves at the first after the kill
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: '1x200'
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: 0x7 1x11 0x8
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: 0x7 1x20
    alert_rule_test:
      - {eval_time: 1m45s, alertname: WaitwhoDeadlock}
      - eval_time: 2m
        alertname: WaitwhoDeadlock
        exp_alerts: &deadlock
          - exp_labels:
              {severity: critical, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: deadlock}
            exp_annotations:
              summary: app on a:1 has deadlocked
              description: >-
                It will not recover: restart it. waitwho's log has the pid, the locks and each
                holder's stack.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhodeadlock
      - {eval_time: 4m45s, alertname: WaitwhoDeadlock, exp_alerts: *deadlock}
      - {eval_time: 5m, alertname: WaitwhoDeadlock}

  - name: deadlock that is killed between two scrapes fires for 45 s
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: '1x200'
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: '0x20'
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: 0x7 1x12
    alert_rule_test:
      - {eval_time: 1m45s, alertname: WaitwhoDeadlock}
      - {eval_time: 2m, alertname: WaitwhoDeadlock, exp_alerts: *deadlock}
      - {eval_time: 2m30s, alertname: WaitwhoDeadlock, exp_alerts: *deadlock}
      - {eval_time: 2m45s, alertname: WaitwhoDeadlock}

  - name: orphaned_lock fires at the first scrape, and resolves at the first after the kill
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: '1x200'
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="orphaned_lock"}'
        values: 0x7 1x11 0x8
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="orphaned_lock"}'
        values: 0x7 1x20
    alert_rule_test:
      - {eval_time: 1m45s, alertname: WaitwhoOrphanedLock}
      - eval_time: 2m
        alertname: WaitwhoOrphanedLock
        exp_alerts: &orphaned_lock
          - exp_labels:
              {severity: critical, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: orphaned_lock}
            exp_annotations:
              summary: app on a:1 is stuck on a lock that nobody will release
              description: >-
                The holder has exited or moved on: restart the process. waitwho's log has the pid,
                the lock and the holder.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhoorphanedlock
      - {eval_time: 4m45s, alertname: WaitwhoOrphanedLock, exp_alerts: *orphaned_lock}
      - {eval_time: 5m, alertname: WaitwhoOrphanedLock}

  - name: orphaned_lock that is killed between two scrapes fires for 45 s
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: '1x200'
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="orphaned_lock"}'
        values: '0x20'
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="orphaned_lock"}'
        values: 0x7 1x12
    alert_rule_test:
      - {eval_time: 1m45s, alertname: WaitwhoOrphanedLock}
      - {eval_time: 2m, alertname: WaitwhoOrphanedLock, exp_alerts: *orphaned_lock}
      - {eval_time: 2m30s, alertname: WaitwhoOrphanedLock, exp_alerts: *orphaned_lock}
      - {eval_time: 2m45s, alertname: WaitwhoOrphanedLock}

  - name: stalled_workers fires at the first scrape, and resolves at the first after it closes
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: '1x200'
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="stalled_workers"}'
        values: 0x7 1x11 0x8
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="stalled_workers"}'
        values: 0x7 1x20
    alert_rule_test:
      - {eval_time: 1m45s, alertname: WaitwhoStalledWorkers}
      - eval_time: 2m
        alertname: WaitwhoStalledWorkers
        exp_alerts: &stalled_workers
          - exp_labels:
              {severity: critical, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: stalled_workers}
            exp_annotations:
              summary: app on a:1 has every worker of a server or executor stuck
              description: >-
                New work can only queue. waitwho's log has the pid, the workers' stacks and what
                they wait for.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhostalledworkers
      - {eval_time: 4m45s, alertname: WaitwhoStalledWorkers, exp_alerts: *stalled_workers}
      - {eval_time: 5m, alertname: WaitwhoStalledWorkers}

  - name: stalled_workers that is killed between two scrapes fires for 45 s
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: '1x200'
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="stalled_workers"}'
        values: '0x20'
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="stalled_workers"}'
        values: 0x7 1x12
    alert_rule_test:
      - {eval_time: 1m45s, alertname: WaitwhoStalledWorkers}
      - {eval_time: 2m, alertname: WaitwhoStalledWorkers, exp_alerts: *stalled_workers}
      - {eval_time: 2m30s, alertname: WaitwhoStalledWorkers, exp_alerts: *stalled_workers}
      - {eval_time: 2m45s, alertname: WaitwhoStalledWorkers}

  - name: stalled_workers has no holder, so its culprit is the server alone
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="stalled_workers"}'
        values: '1x4'
      - series: 'waitwho_finding_info{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="stalled_workers",subject="Puma"}'
        values: '1x4'
    alert_rule_test:
      - eval_time: 0s
        alertname: WaitwhoStalledWorkers
        exp_alerts:
          - exp_labels:
              {severity: critical, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: stalled_workers}
            exp_annotations:
              summary: app on a:1 has every worker of a server or executor stuck
              description: >-
                New work can only queue. waitwho's log has the pid, the workers' stacks and what
                they wait for.
              culprit: Puma
              runbook_url: docs/runbook.md#waitwhostalledworkers

  - name: stuck_threads fires once it has been open for 5 minutes
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="stuck_threads"}'
        values: 0x3 1x30 0x20
    alert_rule_test:
      - {eval_time: 5m45s, alertname: WaitwhoStuckThreads}
      - eval_time: 6m
        alertname: WaitwhoStuckThreads
        exp_alerts:
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: stuck_threads}
            exp_annotations:
              summary: app on a:1 has stuck threads
              description: waitwho's log has their stacks, and what they wait for.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhostuckthreads
      - {eval_time: 11m, alertname: WaitwhoStuckThreads}

  - name: blocked_event_loop fires once it has been open for 5 minutes
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="blocked_event_loop"}'
        values: 0x3 1x30 0x20
    alert_rule_test:
      - {eval_time: 5m45s, alertname: WaitwhoBlockedEventLoop}
      - eval_time: 6m
        alertname: WaitwhoBlockedEventLoop
        exp_alerts:
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: blocked_event_loop}
            exp_annotations:
              summary: app on a:1 has a blocked event loop
              description: waitwho's log says for how long it stays away, and in what.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhoblockedeventloop
      - {eval_time: 11m, alertname: WaitwhoBlockedEventLoop}

  - name: a hang in a pod names the pod
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",namespace="shop",pod="web-1",container="puma",finding="deadlock"}'
        values: '1x4'
    alert_rule_test:
      - eval_time: 0s
        alertname: WaitwhoDeadlock
        exp_alerts: &deadlock_in_pod
          - exp_labels:
              {severity: critical, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               namespace: shop, pod: web-1, container: puma, finding: deadlock}
            exp_annotations:
              summary: app on a:1 (shop/web-1/puma) has deadlocked
              description: >-
                It will not recover: restart it. waitwho's log has the pid, the locks and each
                holder's stack.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhodeadlock

  - name: a new process hangs and is killed before its first scrape
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: '1x200'
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: _x8 0x12
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: _x8 1x12
    alert_rule_test:
      - {eval_time: 2m, alertname: WaitwhoDeadlock, exp_alerts: *deadlock}
      - {eval_time: 2m45s, alertname: WaitwhoDeadlock}

  - name: a hang is killed before a new daemon's first scrape
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: _x8 1x12
      - series: 'process_start_time_seconds{job="waitwho",instance="a:1"}'
        values: _x8 110x12
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: _x8 0x12
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: _x8 1x12
    alert_rule_test:
      - {eval_time: 2m, alertname: WaitwhoDeadlock, exp_alerts: *deadlock}
      - {eval_time: 2m45s, alertname: WaitwhoDeadlock}

  - name: an old hang does not page when Prometheus starts
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: _x40 1x12
      - series: 'process_start_time_seconds{job="waitwho",instance="a:1"}'
        values: _x40 0x12
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: _x40 0x12
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: _x40 2x12
    alert_rule_test:
      - {eval_time: 10m, alertname: WaitwhoDeadlock}
      - {eval_time: 10m30s, alertname: WaitwhoDeadlock}
      - {eval_time: 10m45s, alertname: WaitwhoDeadlock}

  - name: an old hang does not page after failed scrapes
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: 1x19 0x3 1x12
      - series: 'process_start_time_seconds{job="waitwho",instance="a:1"}'
        values: 0x19 stale _x3 0x12
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: 0x19 stale _x3 0x12
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: 2x19 stale _x3 2x12
    alert_rule_test:
      - {eval_time: 5m, alertname: WaitwhoDeadlock}
      - {eval_time: 6m, alertname: WaitwhoDeadlock}
      - {eval_time: 6m30s, alertname: WaitwhoDeadlock}
      - {eval_time: 6m45s, alertname: WaitwhoDeadlock}

  - name: the daemon's restart is no hang
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: '1x200'
      - series: 'process_start_time_seconds{job="waitwho",instance="a:1"}'
        values: 0x19 295x12
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: '0x32'
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: 2x19 0x12
    alert_rule_test:
      - {eval_time: 5m, alertname: WaitwhoDeadlock}
      - {eval_time: 5m30s, alertname: WaitwhoDeadlock}

  - name: a failed scrape does not resolve a hang
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: 1x7 0 1x4
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: 1x7 stale 1x4
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="deadlock"}'
        values: 1x7 stale 1x4
    alert_rule_test:
      - {eval_time: 2m, alertname: WaitwhoDeadlock, exp_alerts: *deadlock}
      - {eval_time: 2m15s, alertname: WaitwhoDeadlock, exp_alerts: *deadlock}

  - name: a warning is no hang
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: '1x200'
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="long_wait"}'
        values: 0x7 1x4
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="long_wait"}'
        values: 0x7 1x4
    alert_rule_test:
      - {eval_time: 2m, alertname: WaitwhoDeadlock}

  - name: one long wait that ends is left to the log
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="long_wait"}'
        values: 0x7 1 1 0x20
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="long_wait"}'
        values: 0x7 1x22
    alert_rule_test:
      - {eval_time: 2m15s, alertname: WaitwhoLongWait}
      - {eval_time: 3m, alertname: WaitwhoLongWait}
      - {eval_time: 5m, alertname: WaitwhoLongWait}

  - name: a long wait that goes on
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="long_wait"}'
        values: 0x7 1x11 0x4
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="long_wait"}'
        values: 0x7 1x16
    alert_rule_test:
      - {eval_time: 2m45s, alertname: WaitwhoLongWait}
      - eval_time: 3m
        alertname: WaitwhoLongWait
        exp_alerts: &long_wait
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: long_wait}
            exp_annotations:
              summary: app on a:1 has long waits for a lock
              description: >-
                One wait has gone on, or several have come in 15 minutes. waitwho's log says what
                the holder was doing.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwholongwait
      - {eval_time: 5m, alertname: WaitwhoLongWait}

  - name: long waits that keep coming, each between two scrapes
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="long_wait"}'
        values: '0x100'
      - series: 'waitwho_findings_total{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="long_wait"}'
        values: 0x7 1x11 2x11 3x70
    alert_rule_test:
      - {eval_time: 7m45s, alertname: WaitwhoLongWait}
      - {eval_time: 9m, alertname: WaitwhoLongWait, exp_alerts: *long_wait}
      - {eval_time: 18m, alertname: WaitwhoLongWait}

  - name: lock_contention fires once it has lasted, through a failed scrape
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="lock_contention"}'
        values: 1x7 stale 1x15 0x4
    alert_rule_test:
      - {eval_time: 4m45s, alertname: WaitwhoLockContention}
      - eval_time: 5m
        alertname: WaitwhoLockContention
        exp_alerts: &lock_contention
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: lock_contention}
            exp_annotations:
              summary: app on a:1 is losing time to a contended lock
              description: waitwho's log names the lock and the function that holds it longest.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwholockcontention
      - {eval_time: 6m15s, alertname: WaitwhoLockContention}

  - name: lock_contention that comes and goes
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="lock_contention"}'
        values: 1x16 0x3 1x16
    alert_rule_test:
      - {eval_time: 5m, alertname: WaitwhoLockContention}
      - {eval_time: 8m, alertname: WaitwhoLockContention}

  - name: gvl_contention fires once it has lasted, through a failed scrape
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="gvl_contention"}'
        values: 1x7 stale 1x15 0x4
    alert_rule_test:
      - {eval_time: 4m45s, alertname: WaitwhoGvlContention}
      - eval_time: 5m
        alertname: WaitwhoGvlContention
        exp_alerts: &gvl_contention
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: gvl_contention}
            exp_annotations:
              summary: app on a:1 is losing time to its GVL or GIL
              description: waitwho's log names the method that hogs it, if one does.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhogvlcontention
      - {eval_time: 6m15s, alertname: WaitwhoGvlContention}

  - name: gvl_contention that comes and goes
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="gvl_contention"}'
        values: 1x16 0x3 1x16
    alert_rule_test:
      - {eval_time: 5m, alertname: WaitwhoGvlContention}
      - {eval_time: 8m, alertname: WaitwhoGvlContention}

  - name: saturated_workers fires once it has lasted
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="saturated_workers"}'
        values: 1x23 0x4
    alert_rule_test:
      - {eval_time: 4m45s, alertname: WaitwhoSaturatedWorkers}
      - eval_time: 5m
        alertname: WaitwhoSaturatedWorkers
        exp_alerts:
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: saturated_workers}
            exp_annotations:
              summary: app on a:1 cannot keep up with its clients
              description: >-
                waitwho's log says how long they queue, and what the workers are busy with.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhosaturatedworkers
      - {eval_time: 6m15s, alertname: WaitwhoSaturatedWorkers}

  - name: pool_exhaustion fires once it has lasted, through a failed scrape
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="pool_exhaustion"}'
        values: 1x7 stale 1x15 0x4
    alert_rule_test:
      - {eval_time: 4m45s, alertname: WaitwhoPoolExhaustion}
      - eval_time: 5m
        alertname: WaitwhoPoolExhaustion
        exp_alerts: &pool_exhaustion
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: pool_exhaustion}
            exp_annotations:
              summary: app on a:1 is losing time to a connection pool
              description: >-
                waitwho's log names the pool, who has its connections, and what they do meanwhile.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhopoolexhaustion
      - {eval_time: 6m15s, alertname: WaitwhoPoolExhaustion}

  - name: pool_exhaustion that comes and goes
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="pool_exhaustion"}'
        values: 1x16 0x3 1x16
    alert_rule_test:
      - {eval_time: 5m, alertname: WaitwhoPoolExhaustion}
      - {eval_time: 8m, alertname: WaitwhoPoolExhaustion}

  - name: gc_pressure fires once it has lasted, through a failed scrape
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="jvm",finding="gc_pressure"}'
        values: 1x7 stale 1x15 0x4
    alert_rule_test:
      - {eval_time: 4m45s, alertname: WaitwhoGcPressure}
      - eval_time: 5m
        alertname: WaitwhoGcPressure
        exp_alerts: &gc_pressure
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: jvm,
               finding: gc_pressure}
            exp_annotations:
              summary: app on a:1 is losing time to garbage collection
              description: >-
                waitwho's log says what starts the collections, and which method allocates most.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhogcpressure
      - {eval_time: 6m15s, alertname: WaitwhoGcPressure}

  - name: gc_pressure that comes and goes
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="jvm",finding="gc_pressure"}'
        values: 1x16 0x3 1x16
    alert_rule_test:
      - {eval_time: 5m, alertname: WaitwhoGcPressure}
      - {eval_time: 8m, alertname: WaitwhoGcPressure}

  - name: memory_growth fires once it has lasted, through a failed scrape
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="memory_growth"}'
        values: 1x7 stale 1x15 0x4
    alert_rule_test:
      - {eval_time: 4m45s, alertname: WaitwhoMemoryGrowth}
      - eval_time: 5m
        alertname: WaitwhoMemoryGrowth
        exp_alerts:
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: memory_growth}
            exp_annotations:
              summary: app on a:1 keeps growing
              description: >-
                waitwho's log gives the rate, the time left under a memory limit, and what grows.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhomemorygrowth
      - {eval_time: 6m15s, alertname: WaitwhoMemoryGrowth}

  - name: cache_line_contention fires once it has lasted, through a failed scrape
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="native",finding="cache_line_contention"}'
        values: 1x7 stale 1x15 0x4
    alert_rule_test:
      - {eval_time: 4m45s, alertname: WaitwhoCacheLineContention}
      - eval_time: 5m
        alertname: WaitwhoCacheLineContention
        exp_alerts: &cache_line_contention
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: native,
               finding: cache_line_contention}
            exp_annotations:
              summary: app on a:1 is losing CPU time to a contended cache line
              description: >-
                waitwho's log names the variable and its writers, and says whether to pad or shard it.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhocachelinecontention
      - {eval_time: 6m15s, alertname: WaitwhoCacheLineContention}

  - name: cache_line_contention that comes and goes
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="native",finding="cache_line_contention"}'
        values: 1x16 0x3 1x16
    alert_rule_test:
      - {eval_time: 5m, alertname: WaitwhoCacheLineContention}
      - {eval_time: 8m, alertname: WaitwhoCacheLineContention}

  - name: secondary_super_cache fires once it has lasted, through a failed scrape
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="jvm",finding="secondary_super_cache"}'
        values: 1x7 stale 1x15 0x4
    alert_rule_test:
      - {eval_time: 4m45s, alertname: WaitwhoSecondarySuperCache}
      - eval_time: 5m
        alertname: WaitwhoSecondarySuperCache
        exp_alerts: &secondary_super_cache
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: jvm,
               finding: secondary_super_cache}
            exp_annotations:
              summary: app on a:1 is losing CPU time to type checks
              description: >-
                waitwho's log names the class, the interfaces that take turns, and the call sites.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhosecondarysupercache
      - {eval_time: 6m15s, alertname: WaitwhoSecondarySuperCache}

  - name: secondary_super_cache that comes and goes
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="jvm",finding="secondary_super_cache"}'
        values: 1x16 0x3 1x16
    alert_rule_test:
      - {eval_time: 5m, alertname: WaitwhoSecondarySuperCache}
      - {eval_time: 8m, alertname: WaitwhoSecondarySuperCache}

  - name: cpu_starvation fires once it has lasted, through a failed scrape
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="cpu_starvation"}'
        values: 1x7 stale 1x55 0x4
    alert_rule_test:
      - {eval_time: 14m45s, alertname: WaitwhoCpuStarvation}
      - eval_time: 15m
        alertname: WaitwhoCpuStarvation
        exp_alerts: &cpu_starvation
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               finding: cpu_starvation}
            exp_annotations:
              summary: app on a:1 is not getting the CPU that it needs
              description: >-
                waitwho's log says whether a CPU limit, its own threads or other processes are the
                cause.
              culprit: See waitwho's log.
              runbook_url: docs/runbook.md#waitwhocpustarvation
      - {eval_time: 16m15s, alertname: WaitwhoCpuStarvation}

  - name: cpu_starvation that comes and goes
    interval: 15s
    input_series:
      - series: 'waitwho_open_findings{job="waitwho",instance="a:1",process="app",runtime="ruby",finding="cpu_starvation"}'
        values: 1x56 0x3 1x56
    alert_rule_test:
      - {eval_time: 15m, alertname: WaitwhoCpuStarvation}
      - {eval_time: 18m, alertname: WaitwhoCpuStarvation}

  - name: the daemon is down, after a short restart
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: 1 0 0 1 0x23 1x4
    alert_rule_test:
      - {eval_time: 5m, alertname: WaitwhoDown}
      - eval_time: 6m
        alertname: WaitwhoDown
        exp_alerts: &down
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1"}
            exp_annotations:
              summary: waitwho on a:1 cannot be scraped
              description: No hang on that machine will raise an alert.
              runbook_url: docs/runbook.md#waitwhodown
      - {eval_time: 7m, alertname: WaitwhoDown}

  - name: another job is down
    interval: 15s
    input_series:
      - series: 'up{job="node",instance="a:1"}'
        values: '0x40'
    alert_rule_test:
      - {eval_time: 10m, alertname: WaitwhoDown}

  - name: the target comes late
    interval: 15s
    input_series:
      - series: 'up{job="waitwho",instance="a:1"}'
        values: _x44 1x8
    alert_rule_test:
      - {eval_time: 9m, alertname: WaitwhoAbsent}
      - eval_time: 10m
        alertname: WaitwhoAbsent
        exp_alerts: &absent
          - exp_labels:
              {severity: warning, job: waitwho}
            exp_annotations:
              summary: Prometheus has no waitwho to scrape
              description: No target has the job name waitwho, so hangs may raise no alert.
              runbook_url: docs/runbook.md#waitwhoabsent
      - {eval_time: 12m, alertname: WaitwhoAbsent}

  - name: the third restart
    interval: 15s
    input_series:
      - series: 'process_start_time_seconds{job="waitwho",instance="a:1"}'
        values: 0x7 120x39 720x7 840x40
    alert_rule_test:
      - {eval_time: 13m, alertname: WaitwhoRestarting}
      - eval_time: 20m
        alertname: WaitwhoRestarting
        exp_alerts: &restarting
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1"}
            exp_annotations:
              summary: waitwho on a:1 keeps restarting
              description: Each start forgets the open findings. Its log says why it ended.
              runbook_url: docs/runbook.md#waitwhorestarting

  - name: the engine stalls, on a machine whose clock is wrong
    interval: 15s
    input_series:
      - series: 'waitwho_last_sweep_timestamp_seconds{job="waitwho",instance="a:1"}'
        values: 9000+15x20 9300x27 9900+15x8
    alert_rule_test:
      - {eval_time: 2m, alertname: WaitwhoEngineStalled}
      - {eval_time: 5m, alertname: WaitwhoEngineStalled}
      - eval_time: 11m
        alertname: WaitwhoEngineStalled
        exp_alerts: &engine_stalled
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1"}
            exp_annotations:
              summary: waitwho on a:1 has stopped watching
              description: It answers scrapes with old figures, and finds no new hang. Restart it.
              runbook_url: docs/runbook.md#waitwhoenginestalled
      - {eval_time: 13m, alertname: WaitwhoEngineStalled}

  - name: a daemon that is down has not stalled
    interval: 15s
    input_series:
      - series: 'waitwho_last_sweep_timestamp_seconds{job="waitwho",instance="a:1"}'
        values: 0+15x20 stale
    alert_rule_test:
      - {eval_time: 8m, alertname: WaitwhoEngineStalled}
      - {eval_time: 10m, alertname: WaitwhoEngineStalled}

  - name: a line is lost
    interval: 15s
    input_series:
      - series: 'waitwho_lost_log_lines_total{job="waitwho",instance="a:1"}'
        values: 0x7 1x80
    alert_rule_test:
      - {eval_time: 1m, alertname: WaitwhoLostLogLines}
      - eval_time: 2m
        alertname: WaitwhoLostLogLines
        exp_alerts: &lost_log_lines
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1"}
            exp_annotations:
              summary: waitwho on a:1 could not log some findings
              description: >-
                Its standard output is blocked or full. Save /findings, which still has the stacks.
              runbook_url: docs/runbook.md#waitwholostloglines
      - {eval_time: 18m, alertname: WaitwhoLostLogLines}

  - name: memory grows, the daemon's and another job's
    interval: 15s
    input_series:
      - series: 'process_resident_memory_bytes{job="waitwho",instance="a:1"}'
        values: 67108864x79 629145600x70
      - series: 'process_resident_memory_bytes{job="node",instance="a:1"}'
        values: '4000000000x150'
    alert_rule_test:
      - {eval_time: 19m, alertname: WaitwhoHighMemory}
      - {eval_time: 34m, alertname: WaitwhoHighMemory}
      - eval_time: 35m
        alertname: WaitwhoHighMemory
        exp_alerts: &high_memory
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1"}
            exp_annotations:
              summary: waitwho on a:1 uses 600MiB of memory
              description: The systemd unit and the Helm chart end and restart it at 1 GiB.
              runbook_url: docs/runbook.md#waitwhohighmemory

  - name: events are lost in one burst, and then steadily
    interval: 15s
    input_series:
      - series: 'waitwho_lost_events_total{job="waitwho",instance="a:1"}'
        values: 0 5000x78 5000+10x80
    alert_rule_test:
      - {eval_time: 3m, alertname: WaitwhoLostEvents}
      - {eval_time: 19m, alertname: WaitwhoLostEvents}
      - eval_time: 37m
        alertname: WaitwhoLostEvents
        exp_alerts: &lost_events
          - exp_labels:
              {severity: info, job: waitwho, instance: "a:1"}
            exp_annotations:
              summary: waitwho on a:1 keeps losing events
              description: Stacks are coarser than usual, and some processes may go unwatched.
              runbook_url: docs/runbook.md#waitwholostevents

  - name: every target has exited
    interval: 15s
    input_series:
      - series: 'waitwho_watched_processes{job="waitwho",instance="a:1"}'
        values: 2x3 0x8 2x3 0x24
    alert_rule_test:
      - {eval_time: 3m, alertname: WaitwhoWatchesNothing}
      - {eval_time: 9m, alertname: WaitwhoWatchesNothing}
      - eval_time: 10m
        alertname: WaitwhoWatchesNothing
        exp_alerts:
          - exp_labels:
              {severity: warning, job: waitwho, instance: "a:1"}
            exp_annotations:
              summary: waitwho on a:1 has no process to watch
              description: >-
                Its targets have exited, so its silence means nothing. Give it the new ones.
              runbook_url: docs/runbook.md#waitwhowatchesnothing

  - name: the tick is missing
    interval: 15s
    input_series:
      - series: 'waitwho_feature_available{job="waitwho",instance="a:1",feature="sched"}'
        values: '1x44'
      - series: 'waitwho_feature_available{job="waitwho",instance="a:1",feature="tick"}'
        values: '0x44'
    alert_rule_test:
      - {eval_time: 9m, alertname: WaitwhoFeatureMissing}
      - eval_time: 10m
        alertname: WaitwhoFeatureMissing
        exp_alerts: &feature_missing
          - exp_labels:
              {severity: info, job: waitwho, instance: "a:1", feature: tick}
            exp_annotations:
              summary: waitwho on a:1 lacks its tick probe
              description: >-
                Some findings will name no holder. `waitwho doctor` gives the cause and the fix.
              runbook_url: docs/runbook.md#waitwhofeaturemissing

  - name: analysis stays unreadable
    interval: 15s
    input_series:
      - series: 'waitwho_processes{job="waitwho",instance="a:1",process="app",runtime="ruby",analysis="unreadable"}'
        values: 1x63 0x4
      - series: 'waitwho_processes{job="waitwho",instance="a:1",process="app",runtime="ruby",analysis="full"}'
        values: '4x68'
    alert_rule_test:
      - {eval_time: 14m, alertname: WaitwhoProcessUnreadable}
      - eval_time: 15m
        alertname: WaitwhoProcessUnreadable
        exp_alerts: &process_unreadable
          - exp_labels:
              {severity: info, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               analysis: unreadable}
            exp_annotations:
              summary: app on a:1 cannot be read by waitwho
              description: >-
                It gets totals, but no stacks and no lock findings. `waitwho doctor --pid PID` says
                why.
              runbook_url: docs/runbook.md#waitwhoprocessunreadable
      - {eval_time: 17m, alertname: WaitwhoProcessUnreadable}

  - name: analysis stays native
    interval: 15s
    input_series:
      - series: 'waitwho_processes{job="waitwho",instance="a:1",process="app",runtime="ruby",analysis="native"}'
        values: 1x63 0x4
      - series: 'waitwho_processes{job="waitwho",instance="a:1",process="app",runtime="ruby",analysis="full"}'
        values: '4x68'
      - series: 'waitwho_processes{job="waitwho",instance="a:1",process="kubelet",runtime="native",analysis="native"}'
        values: '1x68'
    alert_rule_test:
      - {eval_time: 14m, alertname: WaitwhoNativeAnalysisOnly}
      - eval_time: 15m
        alertname: WaitwhoNativeAnalysisOnly
        exp_alerts: &native_analysis_only
          - exp_labels:
              {severity: info, job: waitwho, instance: "a:1", process: app, runtime: ruby,
               analysis: native}
            exp_annotations:
              summary: app on a:1 gets only native analysis
              description: >-
                Its runtime's own locks and stacks are unseen. `waitwho doctor --pid PID` says why.
              runbook_url: docs/runbook.md#waitwhonativeanalysisonly
      - {eval_time: 17m, alertname: WaitwhoNativeAnalysisOnly}
