/* Follows each kind that lives upstream, and hands what it sees to that kind's importer. Jobs are
 * read last, since the rest says what kinds of them there are, and what their mirrors are like. */
#pragma once

#include "common/kube/kube_informer.h"
#include "manager/attach/import.h"
#include "manager/attach/ticket.h"

struct sources;

/* All must outlive the sources. */
struct sources_options {
    struct chores *chores;
    struct store *store;
    struct upstream *upstream;
    const struct term *term;
    struct intake intake;
    struct exporter *exporter;

    void *context;
    /* An object has been taken in or deleted. */
    void (*took)(void *context, const struct resource *resource, const char *namespace,
                 const char *name);
    /* sources_are_ready() or upstream_is_foreign() may have changed. */
    void (*state_changed)(void *context);
};

struct sources *sources_create(const struct sources_options *options);
/* Accepts NULL. */
void sources_destroy(struct sources *sources);

/* Watches each kind in the resource table that is not watched yet, and no other. */
void sources_update(struct sources *sources);
/* True once every kind has been listed and probed, or cannot be. */
bool sources_are_ready(const struct sources *sources);

/* Each of these is NULL for a kind that is not watched. Only a job kind has a probe. */
const struct kube_informer *sources_informer(const struct sources *sources,
                                             const struct resource *resource);
const struct probe *sources_probe(const struct sources *sources, const struct resource *resource);

struct tickets *sources_tickets(const struct sources *sources);

struct import_progress sources_progress(const struct sources *sources,
                                        const struct resource *resource, const char *namespace,
                                        const char *name);
