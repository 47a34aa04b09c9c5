/* A job seen as groups of like pods, whatever its kind. */
#pragma once

#include "common/document/tree.h"
#include "common/kube/names.h"
#include "common/model/demand.h"

enum {
    POD_SET_LIMIT = 32,
    POD_LIMIT = 100000, /* in one job */
};

enum pod_set_part {
    POD_SET_NODES,    /* its pods do the work */
    POD_SET_LAUNCHER, /* its command starts the work on the nodes */
    POD_SET_HELPER,   /* it prepares the work, or hands it in */
};

/* What the operator adds to a pod's main container, unless that has a port of this name. */
struct operator_port {
    const char *name; /* NULL for none */
    int number;
};

struct pod_set {
    char name[NAME_LABEL_LIMIT + 2]; /* a name that is too long stays too long when cut */
    char path[160];                  /* of the template, for messages */
    json_t *template;                /* borrowed from the workload, like `holder` */
    json_t *holder;                  /* what holds the count, for the kind's own use */
    const char *count_path;     /* where in the holder it is, for a kind that has no fixed place */
    const char *main_container; /* its conventional name, or NULL */
    struct operator_port port;
    int64_t count;
    int64_t minimum_count;
    /* These are as in struct pod_set_demand. */
    int64_t shrink_limit;
    int64_t growth_limit;
    bool starts_later;
    bool scales_itself;
    struct stage_span stages;

    int64_t completions; /* see adapter_add_placement_notes() */
    bool is_awaited;     /* a stage that must end before another starts */
    enum pod_set_part part;
};

struct pod_sets {
    struct pod_set items[POD_SET_LIMIT + 1]; /* the last takes whatever is past the limit */
    size_t count;
    bool elastic;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declarator */
#define POD_SETS_EACH(set, sets)                                                                   \
    for (__typeof__(&(sets)->items[0]) set = (sets)->items; set < (sets)->items + (sets)->count;   \
         set++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Adds a set that needs all its pods. The name is put in lower case. */
struct pod_set *pod_sets_add(struct pod_sets *sets, const char *name, json_t *template,
                             int64_t count, const char *path_format, ...) PRINTF_LIKE(5, 6)
    __attribute__((returns_nonnull));

/* Checks the limits above, and that the names differ and can be label values. */
int pod_sets_check(const struct pod_sets *sets, struct error *error);

/* Lowers the growth limits so that no set can grow the job past POD_LIMIT, even if all grow. */
void pod_sets_bound_growth(struct pod_sets *sets);

int64_t pod_sets_total(const struct pod_sets *sets);

/* The count that `holder` has under `key`, kept within 0 and INT32_MAX. */
int64_t pod_sets_read_count(const json_t *holder, const char *key, int64_t fallback);

/* The fewest pods that a set of an elastic job may be given. */
int64_t pod_set_fewest(const struct pod_set *set);

/* The container with the conventional name, or else the first. NULL if there are none. */
json_t *pod_set_main_container(const struct pod_set *set);
