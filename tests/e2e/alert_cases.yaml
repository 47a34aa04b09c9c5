# For `promtool test rules`. Each case has series that must fire, and near misses that must not.
rule_files: [../../deploy/prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="ferry"}', values: 1x9 0x9 stale}
    alert_rule_test:
      - {alertname: FerryManagerDown, eval_time: 13m, exp_alerts: []}
      - alertname: FerryManagerDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: ferry}
            exp_annotations:
              summary: The manager cannot be scraped. Check that it runs, and that the token is valid.
      - alertname: FerryManagerDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, job: ferry}
            exp_annotations:
              summary: The manager cannot be scraped. Check that it runs, and that the token is valid.

  - interval: 1m
    input_series:
      - {series: 'ferry_ready', values: 0x5 1x5 0x20}
    alert_rule_test:
      - {alertname: FerryManagerNotReady, eval_time: 15m, exp_alerts: []}
      - alertname: FerryManagerNotReady
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The manager has not finished reading its attached cluster, and places nothing.

  - interval: 1m
    input_series:
      - {series: 'ferry_commit_failures_total', values: 0x5 1x30}
    alert_rule_test:
      - {alertname: FerryCommitsFailing, eval_time: 5m, exp_alerts: []}
      - alertname: FerryCommitsFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The manager cannot store changes. Check its disk and its log.
      - {alertname: FerryCommitsFailing, eval_time: 30m, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'ferry_commit_seconds_bucket{le="0.5"}', values: 0+100x30 3090+90x30}
      - {series: 'ferry_commit_seconds_bucket{le="1"}', values: 0+100x61}
      - {series: 'ferry_commit_seconds_bucket{le="+Inf"}', values: 0+100x61}
    alert_rule_test:
      - {alertname: FerryCommitsSlow, eval_time: 30m, exp_alerts: []}
      - alertname: FerryCommitsSlow
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Commits take over 0.5 s, and every request waits for them. Check the disk.

  - interval: 1m
    input_series:
      - {series: 'ferry_request_seconds_count{method="GET", code="404"}', values: 0+100x61}
      - {series: 'ferry_request_seconds_count{method="POST", code="503"}', values: 0+1x30 40+10x30}
    alert_rule_test:
      - {alertname: FerryRequestsFailing, eval_time: 30m, exp_alerts: []}
      - alertname: FerryRequestsFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 5% of requests fail in the manager. Check its log.

  - interval: 1m
    input_series:
      - {series: 'ferry_cluster_ready{cluster="lost"}', values: 0x10}
      - {series: 'ferry_cluster_ready{cluster="retired"}', values: 0x10}
      - {series: 'ferry_cluster_ready{cluster="fine"}', values: 1x10}
      - {series: 'ferry_cluster_cordoned{cluster="lost"}', values: 1x10}
      - {series: 'ferry_cluster_cordoned{cluster="retired"}', values: 1x10}
      - {series: 'ferry_cluster_cordoned{cluster="fine"}', values: 0x10}
      - {series: 'ferry_cluster_jobs{cluster="lost"}', values: 3x10}
      - {series: 'ferry_cluster_jobs{cluster="retired"}', values: 0x10}
      - {series: 'ferry_cluster_jobs{cluster="fine"}', values: 3x10}
    alert_rule_test:
      - {alertname: FerryClusterLost, eval_time: 4m, exp_alerts: []}
      - alertname: FerryClusterLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: lost}
            exp_annotations:
              summary: Cluster lost is out of touch. Check its agent.

  - interval: 1m
    input_series:
      - {series: 'ferry_cluster_nodes{cluster="sick"}', values: 10x40}
      - {series: 'ferry_cluster_nodes{cluster="fine"}', values: 10x40}
      - {series: 'ferry_cluster_ready_nodes{cluster="sick"}', values: 7x40}
      - {series: 'ferry_cluster_ready_nodes{cluster="fine"}', values: 8x40}
      - {series: 'ferry_cluster_ready{cluster="sick"}', values: 1x40}
      - {series: 'ferry_cluster_ready{cluster="fine"}', values: 1x40}
      - {series: 'ferry_cluster_cordoned{cluster="sick"}', values: 0x40}
      - {series: 'ferry_cluster_cordoned{cluster="fine"}', values: 0x40}
    alert_rule_test:
      - alertname: FerryClusterNodesDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: sick}
            exp_annotations:
              summary: Over 20% of the nodes of cluster sick take no pods.

  - interval: 1m
    input_series:
      - {series: 'ferry_cluster_stopped_attempts_total{cluster="a", reason="Refused"}', values: 0x30 3x30}
      - {series: 'ferry_cluster_stopped_attempts_total{cluster="a", reason="StartTimeout"}', values: 0x30 3x30}
      - {series: 'ferry_cluster_stopped_attempts_total{cluster="b", reason="Preempted"}', values: 0+1x60}
    alert_rule_test:
      - alertname: FerryClusterRejectingJobs
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a}
            exp_annotations:
              summary: Jobs keep coming back from cluster a. See `ferry describe JOB`.

  - interval: 1m
    input_series:
      - {series: 'ferry_cluster_suspect_nodes{cluster="a"}', values: 2x20}
      - {series: 'ferry_cluster_spared_nodes{cluster="a"}', values: 0x20}
      - {series: 'ferry_cluster_suspect_nodes{cluster="tiny"}', values: 0x20}
      - {series: 'ferry_cluster_spared_nodes{cluster="tiny"}', values: 1x20}
      - {series: 'ferry_cluster_suspect_nodes{cluster="cleared"}', values: 1x5 0x15}
      - {series: 'ferry_cluster_spared_nodes{cluster="cleared"}', values: 0x20}
    alert_rule_test:
      - {alertname: FerrySuspectNodes, eval_time: 8m, exp_alerts: []}
      - alertname: FerrySuspectNodes
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a}
            exp_annotations:
              summary: Jobs keep failing on nodes of cluster a. See `ferry node list --troubled`.
          - exp_labels: {severity: warning, cluster: tiny}
            exp_annotations:
              summary: Jobs keep failing on nodes of cluster tiny. See `ferry node list --troubled`.

  - interval: 1m
    input_series:
      - {series: 'ferry_cluster_held_up_stop_seconds{cluster="a", reason="LostNode", namespace="ml", pod="train-3", node="gpu-7"}', values: 0+60x20}
      - {series: 'ferry_cluster_held_up_stop_seconds{cluster="a", reason="LostNode", namespace="ml", pod="brief-0", node="gpu-8"}', values: 0+60x3 stale}
    alert_rule_test:
      - {alertname: FerryStopHeldUp, eval_time: 4m, exp_alerts: []}
      - alertname: FerryStopHeldUp
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a, reason: LostNode, namespace: ml, pod: train-3, node: gpu-7}
            exp_annotations:
              summary: Pod ml/train-3 on node gpu-7 of cluster a holds up a stop, and so its quota. See `ferry holdups -o wide`.

  - interval: 1m
    input_series:
      - {series: 'ferry_cluster_recoveries_total{cluster="a", reason="BrokenGang"}', values: 0x30 3x30}
      - {series: 'ferry_cluster_recoveries_total{cluster="a", reason="NodeFailure"}', values: 0x30 3x30}
      - {series: 'ferry_cluster_recoveries_total{cluster="b", reason="NodeFailure"}', values: 0x30 4x30}
    alert_rule_test:
      - alertname: FerryJobsRecoveringOften
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a}
            exp_annotations:
              summary: Jobs keep losing nodes on cluster a. See `ferry node list`.

  - interval: 1m
    input_series:
      - {series: 'ferry_cluster_orphans{cluster="a"}', values: 1x70}
      - {series: 'ferry_cluster_orphans{cluster="b"}', values: 0x70}
    alert_rule_test:
      - {alertname: FerryOrphans, eval_time: 50m, exp_alerts: []}
      - alertname: FerryOrphans
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a}
            exp_annotations:
              summary: Cluster a has unaccounted jobs. See `ferry cluster orphans`.

  - interval: 1m
    input_series:
      - {series: 'ferry_queue_waiting_jobs{queue="stuck"}', values: 4x70}
      - {series: 'ferry_queue_waiting_jobs{queue="full"}', values: 4x70}
      - {series: 'ferry_queue_waiting_jobs{queue="brisk"}', values: 4x70}
      - {series: 'ferry_queue_running_jobs{queue="stuck"}', values: 0x70}
      - {series: 'ferry_queue_running_jobs{queue="full"}', values: 2x70}
      - {series: 'ferry_queue_running_jobs{queue="brisk"}', values: 0x70}
      - {series: 'ferry_queue_wait_seconds_count{queue="stuck"}', values: 9x70}
      - {series: 'ferry_queue_wait_seconds_count{queue="full"}', values: 9x70}
      - {series: 'ferry_queue_wait_seconds_count{queue="brisk"}', values: 0+5x70}
    alert_rule_test:
      - alertname: FerryQueueStuck
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, queue: stuck}
            exp_annotations:
              summary: Jobs wait in queue stuck, and none runs. See `ferry why JOB`.

  - interval: 1m
    input_series:
      - {series: 'ferry_queue_preemptions_total{queue="a"}', values: 0+1x60}
      - {series: 'ferry_queue_preemptions_total{queue="b"}', values: 0x30 10x30}
    alert_rule_test:
      - alertname: FerryQueuePreemptedOften
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: info, queue: a}
            exp_annotations:
              summary: Queue a lost over 20 attempts to preemption in an hour.

  - interval: 1m
    input_series:
      - {series: 'ferry_budget_gpu_seconds{kind="ClusterQueue",name="a"}', values: 100x2}
      - {series: 'ferry_budget_used_gpu_seconds{kind="ClusterQueue",name="a"}', values: 79 80 100}
      - {series: 'ferry_budget_gpu_seconds{kind="LocalQueue",name="ml/closed"}', values: 0x2}
      - {series: 'ferry_budget_used_gpu_seconds{kind="LocalQueue",name="ml/closed"}', values: 0 5 5}
    alert_rule_test:
      - {alertname: FerryBudgetLow, eval_time: 0m, exp_alerts: []}
      - alertname: FerryBudgetLow
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: info, kind: ClusterQueue, name: a}
            exp_annotations:
              summary: ClusterQueue a has used over 80% of its GPU-hours.
      - {alertname: FerryBudgetSpent, eval_time: 1m, exp_alerts: []}
      - {alertname: FerryBudgetLow, eval_time: 2m, exp_alerts: []}
      - alertname: FerryBudgetSpent
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, kind: ClusterQueue, name: a}
            exp_annotations:
              summary: ClusterQueue a has spent its GPU-hours, so its jobs wait.

  - interval: 1m
    input_series:
      - {series: 'ferry_leader_lapsed', values: 0 1 0 0 1x5}
    alert_rule_test:
      - {alertname: FerryLeaseLapsed, eval_time: 1m, exp_alerts: []}
      - {alertname: FerryLeaseLapsed, eval_time: 3m, exp_alerts: []}
      - alertname: FerryLeaseLapsed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The leader cannot renew its Lease, and places nothing. Check the API server.

  - interval: 1m
    input_series:
      - {series: 'ferry_unrecorded_seconds', values: 2x9 60+60x9}
    alert_rule_test:
      - {alertname: FerryDecisionsUnrecorded, eval_time: 9m, exp_alerts: []}
      - {alertname: FerryDecisionsUnrecorded, eval_time: 11m, exp_alerts: []}
      - alertname: FerryDecisionsUnrecorded
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Jobs wait for decisions that the attached cluster does not take. See `ferry doctor`.

  - interval: 1m
    input_series:
      - {series: 'ferry_leader_solo', values: 1x30 0x70 1x70}
    alert_rule_test:
      - {alertname: FerryManagerSolo, eval_time: 30m, exp_alerts: []}
      - {alertname: FerryManagerSolo, eval_time: 100m, exp_alerts: []}
      - alertname: FerryManagerSolo
        eval_time: 170m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The manager may not use its Lease and Secrets. Give it the chart's Role.

  - interval: 1m
    input_series:
      - {series: 'ferry_leader_epoch', values: 100 200 300 400x90 500+100x9}
    alert_rule_test:
      - {alertname: FerryLeaderChangingOften, eval_time: 30m, exp_alerts: []}
      - alertname: FerryLeaderChangingOften
        eval_time: 102m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A new leader has begun over 5 times in an hour. Read the replicas' logs.

  - interval: 1m
    input_series:
      - {series: 'ferry_standbys', values: 1 0x4 1x19 0x20}
    alert_rule_test:
      - {alertname: FerryNoStandby, eval_time: 5m, exp_alerts: []}
      - {alertname: FerryNoStandby, eval_time: 25m, exp_alerts: []}
      - alertname: FerryNoStandby
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The leader has no standby, so nothing would take over or keep its history.

  - interval: 1m
    input_series:
      - {series: 'ferry_standby_connected{standby="lost"}', values: 1 0x9}
      - {series: 'ferry_standby_connected{standby="restarted"}', values: 1 0 0 1x7}
    alert_rule_test:
      - {alertname: FerryStandbyGone, eval_time: 2m, exp_alerts: []}
      - alertname: FerryStandbyGone
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, standby: lost}
            exp_annotations:
              summary: Standby lost is out of touch with the leader.

  - interval: 1m
    input_series:
      - {series: 'ferry_standby_lag_seconds{standby="slow"}', values: 0+20x20}
      - {series: 'ferry_standby_connected{standby="slow"}', values: 1x20}
      - {series: 'ferry_standby_lag_seconds{standby="lost"}', values: 0+60x20}
      - {series: 'ferry_standby_connected{standby="lost"}', values: 0x20}
      - {series: 'ferry_standby_lag_seconds{standby="well"}', values: 0.4x20}
      - {series: 'ferry_standby_connected{standby="well"}', values: 1x20}
    alert_rule_test:
      - {alertname: FerryStandbyBehind, eval_time: 10m, exp_alerts: []}
      - alertname: FerryStandbyBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, standby: slow}
            exp_annotations:
              summary: Standby slow is over 30 s behind. See `ferry doctor`.

  - interval: 1m
    input_series:
      - {series: 'ferry_build_info{version="0.3.0"}', values: 1x40}
      - {series: 'ferry_standby_info{standby="old",version="0.2.0"}', values: 1x40}
      - {series: 'ferry_standby_info{standby="new",version="0.3.0"}', values: 1x40}
    alert_rule_test:
      - {alertname: FerryReplicaVersionsDiffer, eval_time: 20m, exp_alerts: []}
      - alertname: FerryReplicaVersionsDiffer
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, standby: old, version: 0.2.0}
            exp_annotations:
              summary: Standby old has another version than the leader. Finish the upgrade.
