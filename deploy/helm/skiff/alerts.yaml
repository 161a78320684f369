# Prometheus alerts for skiff. docs/operating.md says how to load them, and has the runbook.
#
# Every selector names the job, because kube-controller-manager exports many of the same metrics.
groups:
  - name: skiff
    rules:
      # A process without an election has no such gauge, and counts as the leader, unless it is a dry run.
      - alert: SkiffNoLeader
        expr: |
          absent(
            leader_election_master_status{job="skiff"} == 1
            or
            (
              skiff_build_info{job="skiff"}
              unless on (instance) leader_election_master_status{job="skiff"}
              unless on (instance) skiff_dry_run{job="skiff"} == 1
            )
          )
        for: 2m
        labels:
          job: skiff
          severity: critical
        annotations:
          summary: No skiff leads.
          description: Endpoints are not updated, failed nodes keep their pods, and no garbage is collected.
          runbook_url: docs/operating.md#skiffnoleader

      - alert: SkiffSecondManager
        expr: increase(skiff_second_manager_writes_total{job="skiff"}[15m]) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A controller runs in both skiff and kube-controller-manager.
          description: "kube-controller-manager does the work of {{ $labels.controller }}, which {{ $labels.instance }} runs too."
          runbook_url: docs/operating.md#skiffsecondmanager

      - alert: SkiffReplicaDown
        expr: up{job="skiff"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A skiff cannot be scraped.
          description: "{{ $labels.instance }} gives no metrics, so there may be no standby."
          runbook_url: docs/operating.md#skiffreplicadown

      - alert: SkiffCacheNotSynced
        expr: skiff_informer_synced{job="skiff"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A cache of skiff has never been filled.
          description: "{{ $labels.instance }} cannot list {{ $labels.resource }}, and what needs them waits."
          runbook_url: docs/operating.md#skiffcachenotsynced

      # Even where nothing changes, the server ends each watch in time, and skiff allows it 5 s more.
      - alert: SkiffCacheStale
        expr: |
          skiff_informer_seconds_since_healthy{job="skiff"} > skiff_informer_longest_watch_seconds{job="skiff"} + 5
          and
          skiff_informer_synced{job="skiff"} == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A cache of skiff is no longer updated.
          description: "{{ $labels.instance }} has heard nothing of {{ $labels.resource }} for {{ $value | humanizeDuration }}."
          runbook_url: docs/operating.md#skiffcachestale

      # A backlog that shrinks, as after a start or a large deletion, is no trouble.
      - alert: SkiffQueueGrowing
        expr: workqueue_depth{job="skiff"} > 100 and delta(workqueue_depth{job="skiff"}[10m]) >= 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A controller of skiff does not keep up.
          description: "The queue {{ $labels.name }} of {{ $labels.instance }} holds {{ $value }} keys, and does not shrink."
          runbook_url: docs/operating.md#skiffqueuegrowing

      # 404 and 409 are how a write loses a race, which is routine.
      - alert: SkiffWritesFailing
        expr: |
          sum by (job, instance) (rate(rest_client_requests_total{job="skiff", method=~"POST|PUT|PATCH|DELETE", code!~"2..|404|409"}[5m]))
          /
          sum by (job, instance) (rate(rest_client_requests_total{job="skiff", method=~"POST|PUT|PATCH|DELETE"}[5m]))
          > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Writes of skiff fail.
          description: "{{ $value | humanizePercentage }} of the writes of {{ $labels.instance }} are refused or get no reply."
          runbook_url: docs/operating.md#skiffwritesfailing

      - alert: SkiffNamespaceStuck
        expr: skiff_namespace_terminating_seconds{job="skiff"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A namespace stays terminating.
          description: "The namespace {{ $labels.name }} has waited {{ $value | humanizeDuration }} for {{ $labels.holder }} ({{ $labels.cause }})."
          runbook_url: docs/operating.md#skiffnamespacestuck

      # 45 follows from the default --unhealthy-zone-threshold, 0.55. The label has a NUL byte in it.
      - alert: SkiffZoneDisrupted
        expr: |
          label_replace(
            node_collector_zone_health{job="skiff"} == 0
            or
            (node_collector_zone_health{job="skiff"} <= 45 and node_collector_unhealthy_nodes_in_zone{job="skiff"} >= 3),
            "zone", "$1/$2", "zone", "(.*):\\x00:(.*)"
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Most nodes of a zone are not ready.
          description: '{{ $value | humanize }}% of the nodes in zone "{{ $labels.zone }}" are ready. Evictions may be slowed or stopped.'
          runbook_url: docs/operating.md#skiffzonedisrupted
