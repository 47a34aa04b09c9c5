/* A keeper holds a second copy, somewhere else, of the few rows that must outlast the disk: tokens,
 * cluster pins, excluded nodes, and which clusters are being forgotten. A reply that depends on one
 * of them waits until it is kept. With no keeper, what is durable is kept. */
#pragma once

#include "manager/store/store.h"

struct keeper_wait {
    void *context;
    /* Called exactly once, perhaps at once. */
    store_callback *done;
    /* May be NULL. Called just before `done` if the store has the change and the keeper has failed
     * to take it. Waits that fail together are undone newest first. */
    void (*undo)(void *context);
    /* If not NULL, only the pin of the cluster with this name is waited for. It is copied. */
    const char *pin;
};

/* As store_when_durable(), but it also waits for the keeper, for a few seconds at most. */
void keeper_await(struct store *store, const struct keeper_wait *wait);

struct keeper {
    void *context;
    /* The open transaction has changed a row that is kept. */
    void (*changed)(void *context);
    /* Takes on a wait whose changes are durable. */
    void (*await)(void *context, const struct keeper_wait *wait);
};

/* `keeper` is borrowed until this is called again, with NULL. */
void keeper_install(struct store *store, const struct keeper *keeper);

/* For the tables of this folder. */
void keeper_note_change(struct store *store);
