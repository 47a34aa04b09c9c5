/* An attached manager: a process that is the leader or a standby, as the election decides. */
#pragma once

#include "manager/front.h"

struct replica;

/* As the functions of manager.h. The options must outlive it, but their texts are not read later.
 */
struct replica *replica_start(struct event_base *loop, const struct manager_options *options,
                              struct error *error);
void replica_leave(struct replica *replica);
void replica_stop(struct replica *replica);
const struct error *replica_failure(const struct replica *replica);

const struct front *replica_front(const struct replica *replica);
