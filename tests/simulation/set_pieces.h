/* Short stories with no storm, each of which reaches one situation whatever the seed. They are for
 * the `set_piece` of a scenario. */
#pragma once

/* One job is held and then deleted. A gang is preempted by a third job, and runs again. */
void set_piece_hold_and_preempt(void);
/* A job fits beside one of lower priority, and one of still lower priority waits for both. */
void set_piece_share_a_queue(void);
/* A cluster is cut off from the manager for longer than lostAfter. */
void set_piece_lose_a_cluster(void);
/* Someone deletes a mirror while its agent is down. */
void set_piece_delete_a_mirror(void);

/* A create hangs and a second one works. The job is then drained to the other cluster. */
void set_piece_hang_a_create(void);
/* The same, but the agent restarts before the drain, and the first create lands after it. */
void set_piece_inherit_a_create(void);
/* A create hangs and the agent restarts. The new agent's create is refused. */
void set_piece_refuse_an_inherited_create(void);

/* A gang's workers outlive its master. */
void set_piece_outlive_a_success(void);
/* The same, while the agent's watch of pods lags behind its watch of jobs. */
void set_piece_outlive_a_success_unseen(void);

/* The rest need SETUP_RESTORE. A job that runs in the backup has finished and been cleaned up. */
void set_piece_restore(void);
/* The same, and its cluster is drained before that has been heard from. */
void set_piece_restore_and_drain(void);
/* A new job's mirror is deleted, and the manager restarts, while a cluster is still awaited. */
void set_piece_restart_during_a_restore(void);
