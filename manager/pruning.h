/* Keeps the records of changes and of usage short. */
#pragma once

#include "manager/store/store.h"

struct pruning;

/* A `keep_usage` of 0 is for ever. The store must outlive it. */
struct pruning *pruning_start(struct event_base *loop, struct store *store, int64_t keep_audit,
                              int64_t keep_usage);
/* Accepts NULL. */
void pruning_stop(struct pruning *pruning);
