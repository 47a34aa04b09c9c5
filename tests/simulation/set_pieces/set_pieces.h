/* Short stories with no storm, each of which reaches one situation whatever the seed. They are for
 * the `set_piece` of a scenario. */
#pragma once

/* One job is held and then deleted. A gang is preempted by a third job, and runs again. */
void set_piece_hold_and_preempt(void);
/* A job fits beside one of lower priority, and one of still lower priority waits for both. */
void set_piece_share_a_queue(void);
/* A cluster is cut off from the manager for longer than lostAfter. */
void set_piece_lose_a_cluster(void);
/* An agent is down for less than lostAfter. */
void set_piece_interrupt_briefly(void);
/* The manager loses its power just after it has accepted a job. */
void set_piece_cut_the_power(void);
/* Someone deletes a mirror while its agent is down. */
void set_piece_delete_a_mirror(void);

/* A create hangs and a second one works. The job is then drained to the other cluster. */
void set_piece_hang_a_create(void);
/* The same, but the agent restarts before the drain, and the first create lands after it. */
void set_piece_inherit_a_create(void);
/* One create is sent twice, and neither copy is answered. The job is drained before the second
 * lands. */
void set_piece_lose_both_copies_of_a_create(void);
/* A create hangs and the agent restarts. The new agent's create is refused. */
void set_piece_refuse_an_inherited_create(void);

/* A gang's workers outlive its master. */
void set_piece_outlive_a_success(void);
/* The same, while the agent's watch of pods lags behind its watch of jobs. */
void set_piece_outlive_a_success_unseen(void);

/* A gang's node is away for less than the recovery timeout, and again while the agent is down. */
void set_piece_flap(void);
/* A gang's node is cut off for good, and the gang ends on the other cluster with no human step. */
void set_piece_lose_a_node(void);
void set_piece_lose_a_node_of_an_old_agent(void);
/* Under onNodeLost: Wait, a gang loses two nodes, which an admin forgets one after the other. */
void set_piece_forget_nodes(void);
/* The same, but one is deleted and the other put out of service. */
void set_piece_remove_nodes(void);
/* A gang fails before its cluster has noticed that one of its nodes is dead. */
void set_piece_crash_before_a_node_is_missed(void);
/* A job that may recover once is evicted twice. */
void set_piece_evict_too_often(void);
/* A create hangs and a second one works. The job fails on a bad device before the first lands. */
void set_piece_fail_before_a_create_lands(void);
/* A job is drained, and then evicted and gone before its agent has the order. */
void set_piece_evict_a_job_that_is_stopping(void);
/* A gang's master has a bug. */
void set_piece_fail_anywhere(void);
/* An Indexed Job has a bug, and its other pod takes longer than the recovery timeout to end. */
void set_piece_fail_slowly(void);
/* A job's failure is told long after its pod's failure on a bad device. */
void set_piece_tell_of_a_failure_late(void);
/* A job's eviction is told, and its failure only once its cluster is back in touch. */
void set_piece_tell_of_a_failure_after_an_outage(void);
/* Three jobs fail again and again on a cluster whose devices are all unhealthy. */
void set_piece_spoil_every_node(void);
/* A job is placed while all nodes but one are excluded. */
void set_piece_exclude_nodes(void);
/* A gang hangs and has a stall timeout, a job hangs and has none, and half of a gang hangs. */
void set_piece_hang(void);
/* A gang's logs cannot be read for longer than its stall timeout. */
void set_piece_lose_sight_of_the_logs(void);
/* One index of a job follows another, unseen for longer than its stall timeout. */
void set_piece_miss_a_new_pod(void);
/* Of two jobs that take all of their long grace periods, one is held and one preempted. */
void set_piece_take_long_to_end(void);

/* An elastic job shrinks for an urgent one, and then grows again. */
void set_piece_resize_a_gang(void);
void set_piece_resize_an_indexed_job(void);
/* An elastic gang succeeds as it shrinks, while the agent's watch of pods lags. */
void set_piece_succeed_unseen_after_a_resize(void);
/* An elastic gang shrinks while its agent has yet to see the successor of an evicted pod. */
void set_piece_shrink_past_an_unseen_pod(void);
/* An elastic gang loses a node for good, and goes on with a new pod in place of the stranded one.
 */
void set_piece_replace_a_stranded_pod(void);
/* An Indexed Job makes way as its indexes finish, and is drained before the last. */
void set_piece_run_out_of_work(void);
/* A JobSet fits its queue only stage by stage, and is drained in the second. */
void set_piece_run_in_stages(void);

/* The rest need SETUP_RESTORE. A job that runs in the backup has finished and been cleaned up. */
void set_piece_restore(void);
/* The same, and its cluster is drained before that has been heard from. */
void set_piece_restore_and_drain(void);
/* A new job's mirror is deleted, and the manager restarts, while a cluster is still awaited. */
void set_piece_restart_during_a_restore(void);
/* An elastic gang has grown since the backup. */
void set_piece_restore_after_a_growth(void);
/* Of two jobs that wait in the backup, one has since finished and one still runs. It also goes with
 * SETUP_DATA_LOSS. */
void set_piece_adopt(void);
/* A gang that runs in the backup has since been withdrawn, and waits for a lost node. */
void set_piece_restore_with_a_stranded_pod(void);

/* With SETUP_ATTACHED. The commit of a job's resumption fails, and the manager soon crashes. */
void set_piece_fail_to_store_an_edit(void);

/* These need SETUP_DATA_LOSS, or SETUP_REPLICAS, where every replica loses its data. A gang has its
 * queue's quota on a cluster that stays silent. One job waits for it, and one need not. */
void set_piece_lose_data_and_a_cluster(void);
/* Three jobs wait that were submitted within a second, against the order of their names. The
 * oldest was edited last. */
void set_piece_lose_data_in_a_queue(void);
/* A job that may recover once is evicted before the loss, and again after it. */
void set_piece_lose_data_between_evictions(void);
/* A job has been drained, and has too little of its time limit left to finish. */
void set_piece_lose_data_with_time_used(void);
/* A drain has come and gone, and the agent has yet to get the order to stop. */
void set_piece_lose_data_during_a_stop(void);
/* The same, but the agent has the order, and the pods take long to end. */
void set_piece_lose_data_while_pods_end(void);
/* A job has been placed, and the write of its record never lands. Its cluster then goes silent. */
void set_piece_lose_data_before_a_record(void);

/* These need SETUP_REPLICAS. The leader is lost with its disk, and starts again on an empty one. */
void set_piece_lose_the_leader(void);
/* The next leader's copy has a gang that lacks a pod, and the record has it withdrawn. */
void set_piece_inherit_a_broken_gang(void);
/* Two leaders in turn are told to stop. */
void set_piece_hand_over(void);
/* A paused leader wakes to its successor's news that a job has finished, and then leads again. */
void set_piece_watch_a_successor(void);
/* A leader is paused until a job's time is up, and its agent then comes back to it. */
void set_piece_wake_deposed(void);
/* A leader's clock stops while it records a placement. Its successor places the job elsewhere, and
 * then the first write lands, and the first leader wakes with an agent that knows of no other. */
void set_piece_lead_twice(void);
/* A leader's clock stops before its order has reached the agent. It wakes when its successor has
 * seen the job through, and the agent comes back to it. */
void set_piece_order_late(void);
