/* All that passes between the store and the attached cluster's objects during one term.
 *
 * It first catches up with what earlier leaders wrote there. Until then nothing is placed or
 * written back, and agents wait. */
#pragma once

#include "manager/attach/sources.h"
#include "manager/attach/term.h"
#include "manager/core/core.h"

struct exchange;

/* All must outlive the exchange. */
struct exchange_options {
    struct chores *chores;
    struct core *core;
    struct upstream *upstream;
    struct authors *authors;
    struct warnings *warnings;
    const struct term *term;

    void *context;
    /* An object has been taken in or deleted. */
    void (*took)(void *context, const struct resource *resource, const char *namespace,
                 const char *name);
    /* One of the next two answers may have changed. */
    void (*state_changed)(void *context);
};

/* Call it before the loop next runs after the core was made. It watches nothing until
 * sources_update() is called, and never runs the loop. */
struct exchange *exchange_create(const struct exchange_options *options);
/* Accepts NULL. */
void exchange_destroy(struct exchange *exchange);

/* True once it has caught up, and while the store is in step. */
bool exchange_is_ready(const struct exchange *exchange);
/* Why nothing may be placed, or NULL. */
const char *exchange_standstill(const struct exchange *exchange);

struct sources *exchange_sources(const struct exchange *exchange);

/* Call it whenever the term's is_held() may have changed. */
void exchange_follow_lease(struct exchange *exchange);
/* For a clean hand-over. Nothing more is placed. Calls back once, from the loop, when the decisions
 * that were made have reached the cluster, or after a fraction of a second. */
void exchange_wind_down(struct exchange *exchange, void (*done)(void *context), void *context);
