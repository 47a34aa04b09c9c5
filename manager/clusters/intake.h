/* Applies one report from an agent (see schema/agent-protocol.md), a part at a time. */
#pragma once

#include "manager/clusters/clusters.h"

struct intake;
struct orders;

/* It keeps a reference to the report. `orders` are those of the session, and may be NULL. */
struct intake *intake_create(struct clusters *clusters, const char *cluster, struct orders *orders,
                             json_t *report);
/* Accepts NULL. */
void intake_destroy(struct intake *intake);

/* Returns 1 while there is more to apply. A failure has doomed the open transaction. */
int intake_step(struct intake *intake, struct error *error);
/* What to tell the agent once all is applied and durable. New reference. */
json_t *intake_reply(const struct intake *intake);

/* The cluster's session has ended, so what it says next begins afresh. */
void intake_note_disconnection(struct clusters *clusters, struct cluster *cluster);
