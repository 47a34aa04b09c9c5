#include "adapters/finished_work.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "adapters/kinds/batch/batch_job.h"
#include "adapters/kinds/batch/index_set.h"
#include "adapters/kinds/job_set/job_set.h"
#include "adapters/kinds/trainer/train_job.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/model/marks.h"

/* One batch Job of a mirror. */
struct part {
    const json_t *stage; /* its replicated job; NULL if it is the mirror itself */
    bool indexed;
    int64_t completions;
    struct index_set indexes;
    int64_t succeeded; /* if it is not indexed */
};

struct parts {
    json_t *job_set;     /* the spec that holds the stages, or NULL */
    struct map *by_name; /* in the order of the stages */
};

static void free_part(void *value)
{
    struct part *part = value;
    index_set_release(&part->indexes);
    free(part);
}

static void parts_release(struct parts *parts)
{
    map_destroy(parts->by_name, free_part);
    json_decref(parts->job_set);
}

/* A work queue is left out: one success ends it, whatever its other pods were still doing. */
static void add_part(struct parts *parts, const char *name, const json_t *stage, const json_t *spec)
{
    bool indexed = stage ? job_set_child_is_indexed(spec) : batch_job_is_indexed(spec);
    int64_t completions = batch_job_completions(spec, indexed);
    if (completions <= 0 || map_get(parts->by_name, name))
        return;
    struct part *part = memory_allocate(sizeof *part);
    *part = (struct part){.stage = stage, .indexed = indexed, .completions = completions};
    map_put(parts->by_name, name, part);
}

static struct parts list_parts(const struct adapter *adapter, const json_t *mirror)
{
    struct parts parts = {.by_name = map_create()};
    const char *name = tree_string(mirror, "metadata", "name");
    if (adapter == &batch_job_adapter)
        add_part(&parts, name, NULL, tree_get(mirror, "spec"));
    if (adapter->operations->read_job_set)
        parts.job_set = adapter->operations->read_job_set(mirror);
    TREE_EACH_ITEM (stage, tree_get(parts.job_set, "replicatedJobs")) {
        for (int64_t copy = 0; copy < pod_sets_read_count(stage, "replicas", 1); copy++) {
            SCOPED_FREE char *child = job_set_name_child(name, stage, copy);
            add_part(&parts, child, stage, tree_get(stage, "template", "spec"));
        }
    }
    return parts;
}

static int64_t count_done(const struct part *part)
{
    return part->indexed ? index_set_size(&part->indexes) : part->succeeded;
}

static bool is_done(const struct part *part)
{
    return count_done(part) >= part->completions;
}

static void take_status(struct part *part, const json_t *status)
{
    int64_t succeeded =
        pod_sets_read_count(status, "succeeded", 0) +
        (int64_t)json_array_size(tree_get(status, "uncountedTerminatedPods", "succeeded"));
    if (part->indexed)
        index_set_add_text(&part->indexes, tree_string(status, "completedIndexes"),
                           part->completions);
    else
        part->succeeded = MIN(part->completions, MAX(part->succeeded, succeeded));
}

/* With another number of completions, an index stands for another share of the work. */
static void take_work(const struct parts *parts, const json_t *work)
{
    MAP_EACH (struct part, part, parts->by_name) {
        const json_t *status = tree_get(work, part_cursor.key);
        if (tree_integer(status, 0, "completions") == part->completions)
            take_status(part, status);
    }
}

static void forget_work(struct part *part)
{
    index_set_release(&part->indexes);
    part->succeeded = 0;
}

static void take_mirror_status(const struct adapter *adapter, const struct parts *parts,
                               const json_t *status)
{
    /* A status that may have been worked out from the pods knows less than they do. */
    if (adapter->operations->status_from_pods)
        return;
    MAP_EACH (struct part, part, parts->by_name) {
        if (!part->stage) {
            take_status(part, status);
        } else if (job_set_count_succeeded(adapter, status, tree_string(part->stage, "name")) >=
                   pod_sets_read_count(part->stage, "replicas", 1)) {
            index_set_add(&part->indexes, 0, part->completions - 1);
            part->succeeded = part->completions;
        }
    }
}

/* The indexed child Job of a pod called JOB-INDEX-SUFFIX, or NULL. A Job that is the mirror itself
 * needs no name, which is as well, since its pods' names may have only the start of it. */
static struct part *find_index(const struct parts *parts, const struct pod_status *pod,
                               int64_t *index)
{
    SCOPED_FREE char *name = text_copy(pod->name ? pod->name : "");
    char *dash = NULL;
    for (int cut = 0; cut < 2; cut++) {
        dash = strrchr(name, '-');
        if (!dash)
            return NULL;
        *dash = '\0';
    }
    struct map_cursor first = map_begin(parts->by_name);
    struct part *part = parts->job_set ? map_get(parts->by_name, name) : map_next(&first);
    bool found = part && part->indexed && text_to_integer(dash + 1, index) && *index >= 0 &&
                 *index < part->completions &&
                 (!part->stage || text_equal(tree_string(part->stage, "name"), pod->pod_set));
    return found ? part : NULL;
}

/* A pod that was told to end may exit with 0 long before its work is done. An agent that does not
 * report `runs` does not say which those are. */
static bool has_done_its_work(const struct pod_status *pod)
{
    if (pod->phase != POD_SUCCEEDED || pod->terminating)
        return false;
    for (size_t index = 0; index < pod->container_count; index++)
        if (pod->containers[index].run)
            return true;
    return false;
}

/* The part whose finished work this live pod is doing again, or NULL. */
static struct part *find_redone(const struct parts *parts, const struct pod_status *pod)
{
    int64_t index;
    struct part *part = find_index(parts, pod, &index);
    if (part)
        return index_set_contains(&part->indexes, index) ? part : NULL;
    const char *name = pod->name ? pod->name : "";
    const char *suffix = strrchr(name, '-');
    SCOPED_FREE char *job = text_copy_part(name, suffix ? (size_t)(suffix - name) : 0);
    part = map_get(parts->by_name, job);
    return part && !part->indexed && is_done(part) ? part : NULL;
}

/* What is being done again is not finished, and neither is what was built on it. */
static void forget_redone(const struct parts *parts, const struct pod_list *pods)
{
    json_auto_t *redone = json_object();
    for (size_t index = 0; index < pods->count; index++) {
        const struct pod_status *pod = &pods->items[index];
        bool is_working = pod_status_is_live(pod) && !pod->terminating;
        struct part *part = is_working ? find_redone(parts, pod) : NULL;
        if (!part)
            continue;
        forget_work(part);
        tree_set(redone, json_true(), tree_string(part->stage, "name"));
    }
    MAP_EACH (struct part, part, parts->by_name) {
        TREE_EACH_ITEM (dependency, tree_get(part->stage, "dependsOn")) {
            if (!tree_get(redone, tree_string(dependency, "name")))
                continue;
            forget_work(part);
            tree_set(redone, json_true(), tree_string(part->stage, "name"));
        }
    }
}

static json_t *write_work(const struct parts *parts)
{
    json_t *work = json_object();
    MAP_EACH (struct part, part, parts->by_name) {
        SCOPED_FREE char *indexes = part->indexed ? index_set_format(&part->indexes) : NULL;
        if (count_done(part) > 0)
            tree_set(work,
                     json_pack("{sI sI ss*}", "completions", (json_int_t)part->completions,
                               "succeeded", (json_int_t)count_done(part), "completedIndexes",
                               indexes),
                     part_cursor.key);
    }
    return work;
}

const struct adapter_kind *finished_work_kind(void)
{
    return &batch_job_adapter.kind;
}

bool finished_work_has_stages(const struct adapter *adapter)
{
    return adapter->operations->read_job_set != NULL;
}

bool finished_work_may_show(const struct adapter *adapter, const json_t *status,
                            const struct pod_list *pods)
{
    if (adapter != &batch_job_adapter && !finished_work_has_stages(adapter))
        return false;
    for (size_t index = 0; index < pods->count; index++)
        if (has_done_its_work(&pods->items[index]))
            return true;
    return finished_work_has_stages(adapter) ? job_set_count_succeeded(adapter, status, NULL) > 0
                                             : tree_integer(status, 0, "succeeded") > 0;
}

bool finished_work_was_undone(const struct adapter *adapter, const json_t *status_before,
                              const json_t *status)
{
    int64_t restarts = tree_integer(status, 0, "restarts");
    /* An operator that gives up has counted the Jobs of its last restart. */
    return restarts > tree_integer(status_before, 0, "restarts") ||
           (restarts > 0 && finished_work_has_stages(adapter) &&
            job_set_observe(adapter, status).state != JOB_FAILED &&
            job_set_has_failed_job(adapter, status));
}

json_t *finished_work_gather(const struct adapter *adapter, const json_t *mirror,
                             const json_t *known, const json_t *status, const struct pod_list *pods)
{
    SCOPED(parts_release) struct parts parts = list_parts(adapter, mirror);
    take_work(&parts, known);
    if (parts.job_set)
        forget_redone(&parts, pods);
    take_mirror_status(adapter, &parts, status);
    /* The pods from before a restart linger, and cannot be told from the others. */
    size_t count = tree_integer(status, 0, "restarts") > 0 ? 0 : pods->count;
    for (size_t place = 0; place < count; place++) {
        const struct pod_status *pod = &pods->items[place];
        int64_t index;
        struct part *part = has_done_its_work(pod) ? find_index(&parts, pod, &index) : NULL;
        if (part)
            index_set_add(&part->indexes, index, index);
    }
    return write_work(&parts);
}

/* A worker is told what to skip while the mirror is suspended, and a JobSet makes no Job then that
 * waits for unfinished ones. Dependencies come earlier in the list, so one pass settles them. */
static void drop_unreachable(const struct parts *parts)
{
    json_auto_t *unfinished = json_object();
    TREE_EACH_ITEM (stage, tree_get(parts->job_set, "replicatedJobs"))
        tree_set(unfinished, json_integer(pod_sets_read_count(stage, "replicas", 1)),
                 tree_string(stage, "name"));
    MAP_EACH (struct part, part, parts->by_name) {
        TREE_EACH_ITEM (dependency, tree_get(part->stage, "dependsOn"))
            if (tree_integer(unfinished, 0, tree_string(dependency, "name")) > 0)
                forget_work(part);
        json_t *left = tree_get(unfinished, tree_string(part->stage, "name"));
        json_integer_set(left, json_integer_value(left) - is_done(part));
    }
}

int64_t finished_work_skip(const struct adapter *adapter, json_t *mirror, const json_t *work)
{
    SCOPED(parts_release) struct parts parts = list_parts(adapter, mirror);
    take_work(&parts, work);
    /* A TrainJob's ranks cannot run without one another. */
    MAP_EACH (struct part, part, parts.by_name)
        if (adapter == &train_job_adapter && !is_done(part))
            forget_work(part);
    drop_unreachable(&parts);
    json_auto_t *skipped = write_work(&parts);
    SCOPED_FREE char *text = json_object_size(skipped) > 0 ? tree_dump(skipped) : NULL;
    tree_set_string(mirror, text, "metadata", "annotations", ANNOTATION_FINISHED_WORK);
    int64_t completions = 0;
    MAP_EACH (struct part, part, parts.by_name)
        completions += count_done(part);
    return completions;
}

json_t *finished_work_of_mirror(const json_t *mirror)
{
    const char *text = tree_string(mirror, "metadata", "annotations", ANNOTATION_FINISHED_WORK);
    return *text ? tree_parse_stored(text, strlen(text)) : NULL;
}
