/* The four ways in which Kubernetes clients change an object.
 *
 * Each leaves its arguments alone and returns the result as a new reference that shares nothing
 * with them. A patch that cannot be read is ERROR_BAD_REQUEST, and one that does not fit the object
 * is ERROR_INVALID. The result may be any JSON value: the caller checks that it is still the object
 * that it was. */
#pragma once

#include "common/document/tree.h"

enum {
    PATCH_OPERATION_LIMIT = 10000,
    PATCH_COPY_LIMIT = 3 * 1024 * 1024 /* bytes that one JSON patch may copy or move */
};

/* application/merge-patch+json (RFC 7386). `object` may be NULL. It cannot fail. */
json_t *patch_merge(const json_t *object, const json_t *patch);

/* application/json-patch+json (RFC 6902). Past either limit above it is ERROR_TOO_LARGE. */
json_t *patch_json(const json_t *object, const json_t *operations, struct error *error);

/* application/strategic-merge-patch+json. Lists in metadata and in pod templates, wherever those
 * sit, merge by their keys; any other list is replaced. `object` may itself be a pod template. */
json_t *patch_strategic(const json_t *object, const json_t *patch, struct error *error);

/* Who is writing, for metadata.managedFields. */
struct patch_writer {
    const char *manager; /* the request's fieldManager, or else the name in its User-Agent */
    bool force;          /* patch_apply() only: take fields over instead of reporting conflicts */
    bool ignore_status;  /* `status` is not the writer's to set, so nobody owns it */
    int64_t now;
};

/* application/apply-patch+yaml: server-side apply. `live` is the present object in the API version
 * of `applied`, or NULL if there is none. Sets the fields of `applied`, removes those that this
 * manager alone applied before and now leaves out, and records the owners in the result. Changing a
 * field that another manager owns is ERROR_CONFLICT, in Kubernetes' wording, unless forced.
 * Applying the same thing again gives an equal object. */
json_t *patch_apply(const json_t *live, const json_t *applied, const struct patch_writer *writer,
                    struct error *error);

/* Call this on the outcome of every other update by a client (PUT, or one of the first three
 * patches) before storing it. It edits the managedFields of `updated` so that the writer owns what
 * it changed. It costs nothing, and adds nothing, for an object that was never applied. */
void patch_record_update(const json_t *live, json_t *updated, const struct patch_writer *writer);
