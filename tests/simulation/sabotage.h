/* Breaks one of the manager's rules on purpose, to show that the referee would notice. */
#pragma once

enum sabotage {
    SABOTAGE_NONE,
    SABOTAGE_ORDER_BEFORE_COMMIT,
    SABOTAGE_REPLY_BEFORE_COMMIT,
    SABOTAGE_IGNORE_CREATED,
    SABOTAGE_FREE_BEFORE_QUIET,
    SABOTAGE_STOP_ON_RECONNECTION,
    SABOTAGE_KEEP_DELETED_CHARGED,
};

void sabotage_set(enum sabotage chosen);
