/* Writes back what the store knows of each upstream object: its status, and for a job `suspend` and
 * some annotations, Events, and its deletion when its TTL ends. Only what is durable is written. */
#pragma once

#include "common/base/chores.h"
#include "manager/attach/probe.h"
#include "manager/attach/warnings.h"
#include "manager/objects/objects.h"

struct jobs;
struct exporter;
struct export_kind;
struct write_back;

/* All must outlive the exporter. */
struct exporter_options {
    struct chores *chores;
    struct store *store;
    struct objects *objects;
    struct jobs *jobs;
    struct upstream *upstream;
    struct warnings *warnings;
};

struct exporter *exporter_create(const struct exporter_options *options);
/* Its kinds must have been destroyed. Accepts NULL. */
void exporter_destroy(struct exporter *exporter);

/* Nothing of a kind is written while its verdict is PROBE_PENDING, as it is at first for jobs. */
struct export_kind *export_kind_create(struct exporter *exporter, const struct resource *resource);
/* Its write-backs must have been destroyed. */
void export_kind_destroy(struct export_kind *kind);
void export_kind_set_verdict(struct export_kind *kind, enum probe_verdict verdict);

/* For one upstream object, whose name has no other write-back. NULL if nothing of its kind is
 * written back. The functions below accept that. */
struct write_back *write_back_create(struct export_kind *kind, const json_t *object);
/* Drops what waits or is in flight. */
void write_back_destroy(struct write_back *write_back);
/* Takes note of what upstream shows of Ferry's fields, and writes them again if need be. */
void write_back_observe(struct write_back *write_back, const json_t *object);
/* The latest resourceVersion that has been seen upstream, also in the answer to a write; or 0. */
int64_t write_back_revision(const struct write_back *write_back);
