/* A manager with no cluster: one that is not attached, or one that was started with --offline. */
#pragma once

#include "manager/front.h"

struct stand_alone;

/* The options must outlive it, but of their texts only `data_folder` is read later. */
struct stand_alone *stand_alone_start(struct event_base *loop,
                                      const struct manager_options *options, struct error *error);
/* Accepts NULL. */
void stand_alone_stop(struct stand_alone *manager);

const struct front *stand_alone_front(const struct stand_alone *manager);
