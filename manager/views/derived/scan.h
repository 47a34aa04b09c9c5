/* Finds Pods and Workloads by way of their jobs. */
#pragma once

#include "common/base/error.h"
#include "manager/resources/resource.h"

struct reader;
struct store;

/* A NULL member does not narrow the scan. It may still give objects that `labels` rules out. */
struct derived_query {
    const struct resource *resource; /* required */
    const char *namespace;
    const char *name;
    const json_t *labels;        /* that the objects must have */
    const char *after_namespace; /* resume after this row; set both or neither */
    const char *after_key;
};

/* Valid during the visit only. */
struct derived_row {
    const char *namespace;
    const char *key; /* orders rows by job, and then by name */
    json_t *object;  /* NULL for a job that has none, so that the visitor can stop there too */
};

/* Returns false to stop the scan. */
typedef bool derived_visitor(void *context, const struct derived_row *row);

/* Visits in order of namespace and key. The objects get `revision` as their resourceVersion. */
int scan_jobs(struct store *store, struct reader *reader, int64_t revision,
              const struct derived_query *query, derived_visitor *visit, void *context,
              struct error *error);
