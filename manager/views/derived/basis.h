/* What all of a job's Pods and its Workload are built from: the job as it was at one moment,
 * without its pods. It never changes, so whoever wants it later keeps a reference. */
#pragma once

#include "common/base/clock.h"
#include "manager/views/details.h"

struct job_address {
    const struct resource *resource;
    const char *namespace;
    const char *name;
};

/* Text that tells one job from every other. The caller frees it. */
char *job_address_text(struct job_address address);

struct basis {
    const struct resource *resource; /* the job's */
    json_t *job;                     /* once it is packed, its spec has no objects or arrays */
    bool has_attempt;
    /* The last, without its pods, warnings and the nodes of its placement. */
    struct attempt_row attempt;
    size_t bytes; /* about how much memory it takes, once it is packed */

    /* The rest is private. */
    json_t *related;
    json_t *templates;
    json_t *template_labels; /* by pod set */
    json_t *packed;          /* a string with the text of {"job", "related"}, or NULL */
    size_t pod_count;
    size_t references;
};

/* Takes over what the reading owns, and leaves it {0}. The pods go to `pods`. */
struct basis *basis_create(const struct resource *resource, struct job_reading *reading,
                           struct pod_list *pods);
/* Both accept NULL. */
struct basis *basis_hold(struct basis *basis);
void basis_drop(struct basis *basis);

/* Turns the bulk of it into text. That suits one that is to be kept: many trees that live for long
 * take several times the memory, and slow down every other allocation. `earlier` is a
 * packed basis of the same job, with which it may share that text, or NULL. */
void basis_pack(struct basis *basis, const struct basis *earlier);

/* An instant of the attempt's, as a date. */
struct clock_text basis_format_time(int64_t instant);

/* As served_pods_templates(). New reference. */
json_t *basis_templates(struct basis *basis);
/* The labels in a pod set's template, or NULL. */
json_t *basis_template_labels(struct basis *basis, const char *pod_set);
