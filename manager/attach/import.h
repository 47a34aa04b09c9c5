/* Keeps the stored objects of one kind in step with what upstream lists and announces. It remembers
 * each object that it has taken, so that one which comes again unchanged costs no write.
 *
 * A failure of the store dooms the open transaction. */
#pragma once

#include "manager/attach/export.h"
#include "manager/attach/intake.h"

struct importer;

/* All must outlive the importer. */
struct importer_options {
    const struct resource *resource;
    struct chores *chores;
    struct store *store;
    struct intake intake;
    struct export_kind *export_kind;

    void *context;
    /* An object has been taken in or deleted. */
    void (*took)(void *context, const char *namespace, const char *name);
    /* importer_is_settled() has become true. */
    void (*settled)(void *context);
    /* A job shows that the cluster may have dropped its managedBy. */
    void (*lacks_managed_by)(void *context);
    /* A failed commit has undone some of its writes. It is not settled, and needs another list. */
    void (*needs_list)(void *context);
};

struct importer *importer_create(const struct importer_options *options);
void importer_destroy(struct importer *importer);

/* A list may be of another cluster at the same address. So from its start until importer_sweep(),
 * nothing is deleted or replaced on its word. */
void importer_begin_list(struct importer *importer);
/* An object was listed, added or changed. It may be kept, and is not edited. */
void importer_take(struct importer *importer, json_t *object);
void importer_take_deletion(struct importer *importer, const json_t *object);
/* The list is whole and trusted. Deletes, in steps, what it lacked, and then settles. */
void importer_sweep(struct importer *importer);
/* For a kind that cannot be listed. */
void importer_settle(struct importer *importer);
/* True once the store has been brought in step. */
bool importer_is_settled(const struct importer *importer);

/* An object's upstream resourceVersions. */
struct import_progress {
    bool is_known;    /* false if the object has not been taken; the rest is then 0 */
    int64_t imported; /* the latest that the store shows */
    int64_t latest;   /* counting write-backs that the watch has yet to bring */
};

struct import_progress importer_progress(const struct importer *importer, const char *namespace,
                                         const char *name);
