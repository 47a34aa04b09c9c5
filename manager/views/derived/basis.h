/* What all of a job's Pods and its Workload are built from: the job as it was at one moment,
 * without its pods. It never changes, so whoever wants it later keeps a reference. */
#pragma once

#include "manager/resources/resource.h"

struct job_address {
    const struct resource *resource;
    const char *namespace;
    const char *name;
};

/* Text that tells one job from every other. The caller frees it. */
char *job_address_text(struct job_address address);

struct basis {
    const struct resource *resource; /* the job's */
    json_t *job;
    json_t *related;
    json_t *attempt;   /* the last, or NULL */
    json_t *templates; /* see basis_templates() */
    size_t bytes;      /* about how much memory it takes */
    size_t references;
};

/* `form` is a job as dispatch_read_job() gives it. */
struct basis *basis_create(const struct resource *resource, const json_t *form);
/* Both accept NULL. */
struct basis *basis_hold(struct basis *basis);
void basis_drop(struct basis *basis);

/* As served_pods_templates(), worked out on first use. */
const json_t *basis_templates(struct basis *basis);

/* About how much memory a tree takes. Accepts NULL. */
size_t basis_weigh(const json_t *tree);
