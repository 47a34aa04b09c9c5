/* Asks the cluster about the origins of this manager's mirrors that the store has no job for. Such
 * a job may have been deleted while its attempt was known only to a leader that has been lost. Its
 * mirror is removed, but only once the cluster itself has said that the origin is gone. */
#pragma once

#include "manager/attach/upstream.h"
#include "manager/recovery/orphans.h"

struct strays;

/* Both must outlive it. */
struct strays *strays_create(struct upstream *upstream, struct orphans *orphans);
/* Accepts NULL. */
void strays_destroy(struct strays *strays);

/* True once each that has been reported is charged, or is known to be no stray. */
bool strays_are_settled(const struct strays *strays);
