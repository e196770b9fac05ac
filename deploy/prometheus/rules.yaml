# Example rules. Every task-store replica reports the same gauges, hence `max`; counters add up.
groups:
  - name: taskyard
    rules:
      - record: taskyard:slots_wanted
        expr: |
          sum by (workspace) (max by (workspace, provider) (taskyard_queue_depth))
          + sum by (workspace) (max by (workspace, provider) (taskyard_active_tasks))

      - alert: TaskyardSchedulerDown
        expr: absent(taskyard_runtime_streams)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler answers. Tools are frozen until one does.

      - alert: TaskyardStoreDown
        expr: absent(taskyard_dispatch_delay_seconds_count)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No task-store answers. Tools are frozen until one does.

      - alert: TaskyardCallsFailing
        expr: |
          sum(rate(taskyard_rpcs_total{code=~"INTERNAL|UNAVAILABLE|DATA_LOSS"}[5m]))
          / sum(rate(taskyard_rpcs_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail. Check the database, then the logs."

      - alert: TaskyardCommitsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(taskyard_rpc_seconds_bucket{method="Tick"}[5m]))) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits take over 2 s, which delays heartbeats. Check the database's load.

      - alert: TaskyardNoRuntime
        expr: |
          max by (workspace) (taskyard_queue_depth) > 0
          unless max by (workspace) (taskyard_runtimes{status="online"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Tasks wait in {{ $labels.workspace }}, which has no runtime online.

      - alert: TaskyardQueueStuck
        expr: max by (workspace, provider) (taskyard_queue_oldest_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            A queued {{ $labels.provider }} task in {{ $labels.workspace }} is {{ $value | humanizeDuration }} old.
            `taskyard task list --status queued` says why.

      - alert: TaskyardRuntimesLosingWork
        expr: sum(increase(taskyard_attempts_total{reason=~"runtime_offline|runtime_recovery"}[30m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Runtimes keep dying under their tasks. Look for evictions and memory limits.

      - alert: TaskyardAgentsFailing
        expr: |
          sum(increase(taskyard_attempts_total{reason="agent_error"}[30m])) > 5
          and sum(increase(taskyard_attempts_total{reason="agent_error"}[30m]))
            > sum(increase(taskyard_attempts_total[30m])) / 2
        labels: {severity: warning}
        annotations:
          summary: Most attempts fail in the tool. `taskyard inbox list` has the causes, often a login or a quota.

      - alert: TaskyardNotificationsFailing
        expr: sum(increase(taskyard_notifications_total{outcome="failed"}[15m])) > 1
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: A notifier keeps failing, so its messages wait. `taskyard doctor` has the cause.
