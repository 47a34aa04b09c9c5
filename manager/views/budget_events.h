/* The Events that tell of a queue's budget. Private to this folder. */
#pragma once

#include "manager/objects/owner.h"

/* Adds one if `status`, which is to replace the object's, puts its budget at another level. */
int budget_events_write(struct objects *objects, const json_t *object, const json_t *status,
                        struct error *error);
