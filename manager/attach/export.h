/* Gives the write-backs (see write_back.h) their turns: urgent ones first, a few requests at a
 * time, and none before the term has caught up or while its Lease has lapsed. */
#pragma once

#include "common/base/chores.h"
#include "manager/attach/probe.h"
#include "manager/attach/succession.h"
#include "manager/attach/warnings.h"

struct exporter;
struct export_kind;

/* All must outlive the exporter. */
struct exporter_options {
    struct chores *chores;
    struct jobs *jobs;
    struct upstream *upstream;
    struct warnings *warnings;
    struct succession *succession;
};

struct exporter *exporter_create(const struct exporter_options *options);
/* Its kinds must have been destroyed. Accepts NULL. */
void exporter_destroy(struct exporter *exporter);
/* Call it when succession_may_write() may have become true. */
void exporter_wake(struct exporter *exporter);

/* Nothing of a kind is written while its verdict is PROBE_PENDING, as it is at first for jobs. */
struct export_kind *export_kind_create(struct exporter *exporter, const struct resource *resource);
/* Its write-backs must have been destroyed. */
void export_kind_destroy(struct export_kind *kind);
void export_kind_set_verdict(struct export_kind *kind, enum probe_verdict verdict);
