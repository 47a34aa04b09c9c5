/* The parts that run on an open store: for the whole life of a stand-alone manager, and for one
 * term of an attached one. */
#pragma once

#include "manager/api/api.h"
#include "manager/manager.h"

/* Only workings.c changes it. */
struct workings {
    struct event_base *loop;
    const struct manager_options *options;
    struct store *store;
    struct chores *chores;
    struct timekeeper *timekeeper; /* NULL if offline */
    int64_t frozen_at;             /* if offline, the last steady instant of the data; else 0 */
    struct objects *objects;

    /* From workings_start() on. */
    struct core *core;
    struct attach *attach; /* NULL unless attached */
    struct api *api;
    struct pruning *pruning;
};

/* Sets the clocks, and makes the objects. Both arguments are borrowed, but the options' texts are
 * only tested for NULL. */
struct workings *workings_open(struct event_base *loop, const struct manager_options *options,
                               struct store *store, struct error *error);
/* Reads the jobs, and makes the API. `attach` is NULL for a manager that has no cluster, and
 * otherwise lacks only its chores and its core. */
int workings_start(struct workings *workings, const struct attach_options *attach,
                   struct error *error);
/* Answers the requests that they hold, and leaves the store open. Accepts NULL. */
void workings_close(struct workings *workings);

/* Refuses a folder that has been used, and has lost its database. */
int workings_check_folder(const char *folder, struct error *error);
