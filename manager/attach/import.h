/* Keeps the stored objects of one kind in step with what upstream lists and announces. It remembers
 * each object that it has taken, so that one which comes again unchanged costs no write.
 *
 * For a job kind that memory is stored too, with the position that the watch has reached, so that
 * the next term can go on from there.
 *
 * A failure of the store dooms the open transaction. */
#pragma once

#include "manager/attach/intake.h"
#include "manager/attach/write_back.h"

struct importer;

/* All must outlive the importer. */
struct importer_options {
    const struct resource *resource;
    struct event_base *loop;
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
    /* The resourceVersion of the last that it was given, or 0 during a list. */
    int64_t (*position)(void *context);
};

struct importer *importer_create(const struct importer_options *options);
void importer_destroy(struct importer *importer);

/* Reads some of what earlier terms stored. Returns 1 until it has read all, which it must have
 * before it is given anything. It then gives the position from which a watch can go on, or 0. */
int importer_load(struct importer *importer, int64_t *position, struct error *error);
size_t importer_count(const struct importer *importer);
/* One of the objects, a different one for each `index`; or NULL. */
const struct write_back *importer_sample(const struct importer *importer, size_t index);
/* A watch goes on from the stored position. It settles when importer_settle() is called. */
void importer_resume(struct importer *importer);

/* A list may be of another cluster at the same address. So from its start until importer_sweep(),
 * nothing is deleted or replaced on its word. */
void importer_begin_list(struct importer *importer);
/* An object was listed, added or changed. It may be kept, and is not edited. */
void importer_take(struct importer *importer, json_t *object);
void importer_take_deletion(struct importer *importer, const json_t *object);
/* The list is whole and trusted. Deletes, in steps, what it lacked, and then settles. */
void importer_sweep(struct importer *importer);
/* For a kind that cannot be listed, or whose watch has reached the present. */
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
