#include "manager/dispatch/shapes.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/auxiliary.h"
#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/dispatch/clusters.h"
#include "manager/dispatch/needs.h"

#define VERDICT_LIFETIME CLOCK_SECOND

void shape_block(json_t *body, const char *why)
{
    tree_set_string(body, why, "blocked");
}

bool shape_depends_on(const json_t *object)
{
    return text_equal(tree_string(object, "kind"), "LimitRange") || auxiliary_kind_of(object);
}

static int add_related(struct dispatch *dispatch, const json_t *key, json_t *related,
                       struct error *error)
{
    const struct resource *resource =
        resource_by_kind(tree_string(key, "apiVersion"), tree_string(key, "kind"));
    if (!resource)
        return 0;
    if (!tree_get(key, "name")) {
        json_auto_t *all =
            objects_list(dispatch->objects, resource, tree_string(key, "namespace"), error);
        return all ? json_array_extend(related, all) : -1;
    }
    SCOPED(object_release) struct object object = {0};
    int found = objects_find(dispatch->objects, resource, tree_string(key, "namespace"),
                             tree_string(key, "name"), &object, error);
    return found > 0 ? json_array_append(related, object.body) : found;
}

json_t *shape_related_objects(struct dispatch *dispatch, const json_t *job, struct error *error)
{
    json_auto_t *keys = adapter_related_keys(adapter_of(job), job);
    json_auto_t *related = json_array();
    TREE_EACH_ITEM (key, keys)
        if (add_related(dispatch, key, related, error) < 0)
            return NULL;
    return TAKE(related);
}

static void wait_for_cluster(struct dispatch *dispatch, const json_t *job, json_t *body)
{
    const char *name = tree_string(job, "metadata", "annotations", ANNOTATION_AWAITED_CLUSTER);
    const struct cluster *cluster = map_get(dispatch->clusters, name);
    if (!*name || (cluster && cluster->heard))
        return;
    SCOPED_FREE char *why = text_format(
        "it was placed on cluster %s before the manager lost its data, and may still be "
        "running there; connect that cluster, or if it is gone, suspend and resume the job",
        name);
    shape_block(body, why);
    tree_set_string(body, name, "awaits");
}

static void copy_if_set(json_t *body, const char *member, const char *text)
{
    if (*text)
        tree_set_string(body, text, member);
}

json_t *shape_describe(struct dispatch *dispatch, const json_t *job, struct error *fault)
{
    json_auto_t *related = shape_related_objects(dispatch, job, fault);
    if (!related)
        return NULL;
    json_t *body = adapter_demand(adapter_of(job), job, related, fault);
    if (body && needs_describe(dispatch, job, related, body, fault) < 0) {
        json_decref(body);
        return NULL;
    }
    if (body) {
        fault->message[0] = '\0';
    } else {
        body = json_pack("{s[]}", "podSets");
        shape_block(body, fault->message);
    }
    const json_t *labels = tree_get(job, "metadata", "labels");
    tree_set(body, json_sprintf("%s/%s", tree_string(job, "apiVersion"), tree_string(job, "kind")),
             "kind");
    tree_set_string(body, object_namespace(job), "namespace");
    tree_set_string(body, DEFAULT_QUEUE, "queue");
    copy_if_set(body, "queue", tree_string(labels, LABEL_QUEUE));
    copy_if_set(body, "workloadPriorityClass", tree_string(labels, LABEL_PRIORITY_CLASS));
    copy_if_set(body, "clusterSelector",
                tree_string(job, "metadata", "annotations", ANNOTATION_CLUSTER_SELECTOR));
    wait_for_cluster(dispatch, job, body);
    return body;
}

/* Returns the text that the digest is of. */
static char *digest_shape(const json_t *body, char digest[SHAPE_DIGEST_SIZE])
{
    char *text = tree_dump_canonical(body);
    char whole[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(text, strlen(text), whole);
    text_store(digest, SHAPE_DIGEST_SIZE, whole);
    return text;
}

static struct shape *add_shape(struct dispatch *dispatch, const char *digest, json_t *body)
{
    struct shape *shape = memory_allocate(sizeof *shape);
    text_store(shape->digest, sizeof shape->digest, digest);
    shape->body = json_incref(body);
    shape->handle = scheduler_shape_create(dispatch->scheduler, body);
    map_put(dispatch->shapes, digest, shape);
    return shape;
}

/* Like jobs come in bursts, and comparing a shape with the last is quicker than digesting it. */
static struct shape *find_shape(struct dispatch *dispatch, const json_t *body)
{
    struct shape *last = map_get(dispatch->shapes, dispatch->last_shape);
    if (last && json_equal(last->body, body))
        return last;
    free(digest_shape(body, dispatch->last_shape));
    return map_get(dispatch->shapes, dispatch->last_shape);
}

struct shape *shape_use(struct dispatch *dispatch, json_t *body, struct error *error)
{
    struct shape *shape = find_shape(dispatch, body);
    if (!shape) {
        char digest[SHAPE_DIGEST_SIZE];
        SCOPED_FREE char *text = digest_shape(body, digest);
        if (shape_table_insert(dispatch->store, digest, text, error) < 0)
            return NULL;
        shape = add_shape(dispatch, digest, body);
    }
    shape->users++;
    return shape;
}

struct shape *shape_use_stored(struct dispatch *dispatch, const char *digest, struct error *error)
{
    struct shape *shape = map_get(dispatch->shapes, digest);
    if (!shape) {
        json_auto_t *body = shape_table_get(dispatch->store, digest, error);
        if (!body)
            return NULL;
        shape = add_shape(dispatch, digest, body);
    }
    shape->users++;
    return shape;
}

int shape_drop(struct dispatch *dispatch, const char *digest, struct error *error)
{
    struct shape *shape = map_get(dispatch->shapes, digest);
    if (--shape->users > 0)
        return 0;
    map_remove(dispatch->shapes, digest);
    scheduler_shape_release(dispatch->scheduler, shape->handle);
    shape_free(shape);
    return shape_table_delete(dispatch->store, digest, error);
}

void shape_warn_if_hopeless(struct dispatch *dispatch, const json_t *body,
                            struct findings *findings)
{
    struct shape *shape = find_shape(dispatch, body);
    if (shape && clock_monotonic() < shape->hopeful_until)
        return;
    json_auto_t *why = scheduler_explain_shape(dispatch->scheduler, body, clock_steady());
    if (text_equal(tree_string(why, "verdict"), "Never"))
        findings_warn(findings, "the job will wait: %s", tree_string(why, "summary"));
    else if (shape)
        shape->hopeful_until = clock_monotonic() + VERDICT_LIFETIME;
}

void shape_free(void *argument)
{
    struct shape *shape = argument;
    json_decref(shape->body);
    free(shape);
}
