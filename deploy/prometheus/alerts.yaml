# Alerts on Ferry's manager, which must be scraped as the job "ferry".
groups:
  - name: ferry-manager
    rules:
      - alert: FerryManagerDown
        expr: up{job="ferry"} == 0 or absent(up{job="ferry"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The manager cannot be scraped. Check that it runs, and that the token is valid.
      - alert: FerryManagerNotReady
        expr: ferry_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The manager has not finished reading its attached cluster, and places nothing.
      - alert: FerryCommitsFailing
        expr: increase(ferry_commit_failures_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The manager cannot store changes. Check its disk and its log.
      - alert: FerryCommitsSlow
        expr: histogram_quantile(0.99, rate(ferry_commit_seconds_bucket[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Commits take over 0.5 s, and every request waits for them. Check the disk.
      - alert: FerryRequestsFailing
        expr: >-
          sum without (method, code) (rate(ferry_request_seconds_count{code=~"5.."}[10m]))
          / sum without (method, code) (rate(ferry_request_seconds_count[10m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests fail in the manager. Check its log.

  - name: ferry-replicas
    rules:
      - alert: FerryLeaseLapsed
        expr: ferry_leader_lapsed == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The leader cannot renew its Lease, and places nothing. Check the API server.
      - alert: FerryDecisionsUnrecorded
        expr: ferry_unrecorded_seconds > 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Jobs wait for decisions that the attached cluster does not take. See `ferry doctor`.
      - alert: FerryManagerSolo
        expr: ferry_leader_solo == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The manager may not use its Lease and Secrets. Give it the chart's Role.
      - alert: FerryLeaderChangingOften
        expr: changes(ferry_leader_epoch[1h]) > 5
        labels: {severity: warning}
        annotations:
          summary: A new leader has begun over 5 times in an hour. Read the replicas' logs.
      - alert: FerryNoStandby
        expr: ferry_standbys == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The leader has no standby, so nothing would take over or keep its history.
      - alert: FerryStandbyGone
        expr: ferry_standby_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Standby {{ $labels.standby }} is out of touch with the leader.
      - alert: FerryStandbyBehind
        expr: ferry_standby_lag_seconds > 30 and ferry_standby_connected == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Standby {{ $labels.standby }} is over 30 s behind. See `ferry doctor`.
      - alert: FerryReplicaVersionsDiffer
        expr: ferry_standby_info unless ignoring (standby) ferry_build_info
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Standby {{ $labels.standby }} has another version than the leader. Finish the upgrade.

  - name: ferry-clusters
    rules:
      - alert: FerryClusterLost
        # One that is cordoned and empty has been taken out of use.
        expr: >-
          ferry_cluster_ready == 0
          unless (ferry_cluster_cordoned == 1 and ferry_cluster_jobs == 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Cluster {{ $labels.cluster }} is out of touch. Check its agent.
      - alert: FerryClusterNodesDown
        expr: >-
          ferry_cluster_ready_nodes < 0.8 * ferry_cluster_nodes
          and ferry_cluster_ready == 1 and ferry_cluster_cordoned == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over 20% of the nodes of cluster {{ $labels.cluster }} take no pods.
      - alert: FerrySuspectNodes
        expr: ferry_cluster_suspect_nodes + ferry_cluster_spared_nodes > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs keep failing on nodes of cluster {{ $labels.cluster }}. See `ferry node list --troubled`.
      - alert: FerryClusterRejectingJobs
        expr: >-
          sum without (reason) (increase(ferry_cluster_stopped_attempts_total{
            reason=~"Refused|StartTimeout|Vanished|Disturbed"}[1h])) > 5
        labels: {severity: warning}
        annotations:
          summary: Jobs keep coming back from cluster {{ $labels.cluster }}. See `ferry describe JOB`.
      - alert: FerryStopHeldUp
        expr: ferry_cluster_held_up_stop_seconds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Pod {{ $labels.namespace }}/{{ $labels.pod }} on node {{ $labels.node }} of cluster
            {{ $labels.cluster }} holds up a stop, and so its quota. See `ferry holdups -o wide`.
      - alert: FerryJobsRecoveringOften
        expr: sum without (reason) (increase(ferry_cluster_recoveries_total[1h])) > 5
        labels: {severity: warning}
        annotations:
          summary: Jobs keep losing nodes on cluster {{ $labels.cluster }}. See `ferry node list`.
      - alert: FerryOrphans
        expr: ferry_cluster_orphans > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.cluster }} has unaccounted jobs. See `ferry cluster orphans`.

  - name: ferry-queues
    rules:
      - alert: FerryQueueStuck
        expr: >-
          ferry_queue_waiting_jobs > 0 and ferry_queue_running_jobs == 0
          unless increase(ferry_queue_wait_seconds_count[10m]) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Jobs wait in queue {{ $labels.queue }}, and none runs. See `ferry why JOB`.
      - alert: FerryBudgetLow
        expr: ferry_budget_used_gpu_seconds / ferry_budget_gpu_seconds >= 0.8 < 1
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.name }} has used over 80% of its GPU-hours.'
      - alert: FerryBudgetSpent
        expr: ferry_budget_used_gpu_seconds / (ferry_budget_gpu_seconds > 0) >= 1
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.name }} has spent its GPU-hours, so its jobs wait.'
      - alert: FerryQueuePreemptedOften
        expr: increase(ferry_queue_preemptions_total[1h]) > 20
        labels: {severity: info}
        annotations:
          summary: Queue {{ $labels.queue }} lost over 20 attempts to preemption in an hour.
