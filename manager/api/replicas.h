/* The leader, its standbys, and the decisions that it has yet to write to its cluster: as the
 * metrics show them, and as "ferry doctor" does. Their route is in handlers.h. */
#pragma once

#include "manager/api/call.h"
#include "manager/replication/standbys.h"

enum standby_state {
    STANDBY_IN_STEP,
    STANDBY_COPYING,
    STANDBY_BEHIND,
    STANDBY_FAILING,     /* it cannot keep its copy */
    STANDBY_UNREACHABLE, /* it follows the leader, but its URL does not lead to it */
    STANDBY_GONE,
};

enum standby_state replicas_judge_standby(const struct standby_facts *standby);
size_t replicas_count_connected(const struct standbys *standbys);

void replicas_write_metrics(struct buffer *out, const struct api *api);
/* These append findings; see common/model/checkup.h. */
void replicas_check_standby(struct standby_facts standby, json_t *findings);
void replicas_check_up(const struct api *api, json_t *findings);
