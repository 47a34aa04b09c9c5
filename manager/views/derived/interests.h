/* Which kinds and namespaces are being listed or watched. An interest lasts until its last holder
 * drops it, and a few seconds more: long enough for a watch to follow a list. */
#pragma once

#include "manager/views/derived/change_log.h"

struct interests;
struct interest;

/* `on_none` is called when the last interest has lapsed. */
struct interests *interests_create(struct event_base *loop, struct change_log *log,
                                   void (*on_none)(void *context), void *context);
void interests_destroy(struct interests *interests);

/* A NULL `namespace` stands for all of them. */
struct interest *interests_hold(struct interests *interests, const struct derived_kind *kind,
                                const char *namespace);
void interest_drop(struct interest *interest);
/* The log has all of its changes after this revision. */
int64_t interest_since(const struct interest *interest);

/* A NULL `kind` stands for either. */
bool interests_cover(const struct interests *interests, const struct derived_kind *kind,
                     const char *namespace);
