/* Breaks one of Ferry's rules on purpose, to show that the referee would notice. */
#pragma once

enum sabotage {
    SABOTAGE_NONE,

    /* In the store. */
    SABOTAGE_ACT_BEFORE_COMMIT,
    SABOTAGE_SKIP_SYNCS,

    /* In the lifecycle. */
    SABOTAGE_FREE_BEFORE_QUIET,
    SABOTAGE_KEEP_DELETED_CHARGED,
    SABOTAGE_CALL_A_HOLD_A_DRAIN,
    SABOTAGE_REQUEUE_THE_DOUBTED,
    SABOTAGE_STOP_ON_A_PRETEXT,

    /* Between the manager and the agents. */
    SABOTAGE_IGNORE_CREATED,
    SABOTAGE_FORGE_STOPS,
    SABOTAGE_DROP_RUNS,
    SABOTAGE_DROP_REMOVALS,
    SABOTAGE_REPORT_FAILURE_AS_SUCCESS,
    SABOTAGE_ADOPT_NOTHING,

    /* Between Ferry and Kubernetes. */
    SABOTAGE_CREATE_WITHOUT_TIMEOUT,
    SABOTAGE_DROP_WRITE_BACK,

    /* In what the manager shows. */
    SABOTAGE_HIDE_STOPS,
    SABOTAGE_NAME_ANOTHER_PREEMPTOR,

    /* In how the manager reads its configuration. */
    SABOTAGE_INVERT_PRIORITIES,
    SABOTAGE_LOWER_QUOTA,
    SABOTAGE_RAISE_QUOTA,
    SABOTAGE_ALWAYS_REQUEUE,
    SABOTAGE_LOSE_CLUSTERS_EARLY,
    SABOTAGE_SHORTEN_FINISH_TIMEOUT,
};

/* Call it before anything else listens to the network. `pretext` is the reason that
 * SABOTAGE_STOP_ON_A_PRETEXT gives. */
void sabotage_begin(enum sabotage chosen, const char *pretext);
