#include "worker-agent/process/attempt_progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/names.h"
#include "common/model/members.h"

struct attempt_progress attempt_progress_create(void)
{
    return (struct attempt_progress){
        .state = JOB_PLACED, .pods = map_create(), .leaving = map_create()};
}

void attempt_progress_release(struct attempt_progress *progress)
{
    json_decref(progress->status);
    free(progress->reason);
    free(progress->message);
    map_destroy(progress->pods, free);
    map_destroy(progress->leaving, NULL);
    placement_release(&progress->size.placement);
    *progress = (struct attempt_progress){0};
}

struct attempt_progress attempt_progress_copy(const struct attempt_progress *progress)
{
    struct attempt_progress copy = *progress;
    copy.status = json_deep_copy(progress->status);
    copy.reason = text_copy(progress->reason);
    copy.message = text_copy(progress->message);
    copy.pods = map_create();
    MAP_EACH (const char, name, progress->pods)
        map_put(copy.pods, name_cursor.key, text_copy(name));
    copy.size.placement = placement_copy(&progress->size.placement);
    copy.leaving = map_create();
    MAP_EACH (void, mark, progress->leaving)
        attempt_progress_mark_leaving(&copy, mark_cursor.key);
    return copy;
}

bool attempt_progress_equal(const struct attempt_progress *left,
                            const struct attempt_progress *right)
{
    json_auto_t *one = attempt_progress_encode(left);
    json_auto_t *other = attempt_progress_encode(right);
    return tree_equal(one, other);
}

static json_t *encode_resize(const struct attempt_progress *progress)
{
    const struct attempt_size *size = &progress->size;
    json_t *encoded =
        json_pack("{so s[]}", "placement", placement_encode(&size->placement), "leaving");
    if (size->ending.has_grace_limit)
        member_put(encoded, "maxGraceSeconds", json_integer(size->ending.grace_seconds));
    MAP_EACH (void, mark, progress->leaving)
        json_array_append_new(tree_get(encoded, "leaving"), tree_new_string(mark_cursor.key));
    return encoded;
}

static void decode_resize(const json_t *encoded, struct attempt_progress *progress)
{
    const json_t *limit = tree_get(encoded, "maxGraceSeconds");
    progress->size = (struct attempt_size){
        placement_decode(tree_get(encoded, "placement")),
        {.has_grace_limit = limit != NULL, .grace_seconds = member_as_count(limit, 0)}};
    TREE_EACH_ITEM (key, tree_get(encoded, "leaving"))
        attempt_progress_mark_leaving(progress, tree_as_string(key));
}

json_t *attempt_progress_encode(const struct attempt_progress *progress)
{
    json_t *encoded = json_object();
    member_put(encoded, "status", json_incref(progress->status));
    member_put_text(encoded, "state", job_state_name(progress->state));
    member_put_text(encoded, "reason", progress->reason);
    member_put_text(encoded, "message", progress->message);
    member_put_flag(encoded, "endPods", progress->end_pods);
    MAP_EACH (const char, name, progress->pods)
        tree_set_string(encoded, name, "pods", name_cursor.key);
    member_put_nonzero(encoded, "podsMade", progress->pods_made);
    if (progress->size.placement.generation > 0)
        member_put(encoded, "resize", encode_resize(progress));
    if (progress->start.is_noted)
        member_put(encoded, "began",
                   json_pack("{ss sI}", "boot", progress->start.boot, "sinceBoot",
                             (json_int_t)progress->start.since_boot));
    member_put_flag(encoded, "stopping", progress->stopping);
    member_put_flag(encoded, "removing", progress->removing);
    member_put_flag(encoded, "doubted", progress->doubted);
    member_put_flag(encoded, "lost", progress->lost);
    return encoded;
}

struct attempt_progress attempt_progress_decode(const json_t *encoded)
{
    const json_t *began = tree_get(encoded, "began");
    struct attempt_progress progress = {
        .status = member_document(encoded, "status", JSON_OBJECT),
        .state = JOB_PLACED,
        .reason = member_text(encoded, "reason"),
        .message = member_text(encoded, "message"),
        .end_pods = tree_is_true(encoded, "endPods"),
        .pods = map_create(),
        .leaving = map_create(),
        .pods_made = tree_integer(encoded, 0, "podsMade"),
        .start = {.is_noted = began != NULL,
                  .since_boot = tree_integer(began, CLOCK_NEVER, "sinceBoot")},
        .stopping = tree_is_true(encoded, "stopping"),
        .removing = tree_is_true(encoded, "removing"),
        .doubted = tree_is_true(encoded, "doubted"),
        .lost = tree_is_true(encoded, "lost")};
    job_state_parse(tree_string(encoded, "state"), &progress.state);
    text_store(progress.start.boot, sizeof progress.start.boot, tree_string(began, "boot"));
    TREE_EACH_MEMBER (key, name, tree_get(encoded, "pods"))
        map_put(progress.pods, key, text_copy(tree_as_string(name)));
    decode_resize(tree_get(encoded, "resize"), &progress);
    return progress;
}

static void list_pod(struct attempt_progress *progress, const char *key, const char *name)
{
    attempt_progress_remove_pod(progress, key);
    map_put(progress->pods, key, text_copy(name));
    if (attempt_progress_pod_number(key) > progress->pods_made)
        progress->pods_made = attempt_progress_pod_number(key);
}

char *attempt_progress_add_pod(struct attempt_progress *progress, const char *name)
{
    char *key = text_format("%.200s.%" PRId64, name_fault(NAME_DNS_SUBDOMAIN, name) ? "pod" : name,
                            progress->pods_made + 1);
    list_pod(progress, key, name);
    return key;
}

void attempt_progress_add_found_pod(struct attempt_progress *progress, const char *key,
                                    const char *name)
{
    MAP_EACH (const char, other, progress->pods) {
        if (!text_equal(other, name))
            continue;
        if (attempt_progress_pod_number(other_cursor.key) > attempt_progress_pod_number(key))
            return;
        attempt_progress_remove_pod(progress, other_cursor.key);
    }
    list_pod(progress, key, name);
    progress->doubted = true;
}

void attempt_progress_remove_pod(struct attempt_progress *progress, const char *key)
{
    map_remove(progress->leaving, key);
    free(map_remove(progress->pods, key));
}

void attempt_progress_mark_leaving(struct attempt_progress *progress, const char *key)
{
    map_put(progress->leaving, key, progress->leaving);
}

int64_t attempt_progress_pod_number(const char *key)
{
    const char *dot = strrchr(key, '.');
    int64_t number;
    return dot && text_to_integer(dot + 1, &number) ? number : 0;
}
