#include "worker-agent/kubernetes/pod_groups.h"

#include <stdlib.h>

#include "adapters/lineage.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "worker-agent/kubernetes/node_health.h"
#include "worker-agent/kubernetes/pod_report.h"

struct stamped_group {
    struct pod_groups *groups;
    char *key;
    char *attempt;
    const struct report_origin *place; /* set while it is claimed */
    struct member_list members;
    struct member_list foreigners;     /* empty while it is not */
    struct pod_failure *first_failure; /* NULL until there is one */
    struct worker_warnings warnings;
};

struct pod_groups {
    struct pod_groups_listener listener;
    struct map *by_key; /* "namespace/attempt" */
    struct map *claims; /* the claimed groups, by attempt */
};

static void notify(const struct stamped_group *group)
{
    const struct pod_groups_listener *listener = &group->groups->listener;
    if (group->place)
        listener->group_changed(listener->context, group->attempt);
}

static struct stamped_group *ensure_group(struct pod_groups *groups, const char *namespace,
                                          const char *attempt)
{
    SCOPED_FREE char *key = text_format("%s/%s", namespace, attempt);
    struct stamped_group *group = map_get(groups->by_key, key);
    if (!group) {
        group = memory_allocate(sizeof *group);
        *group = (struct stamped_group){
            .groups = groups, .key = text_copy(key), .attempt = text_copy(attempt)};
        TAILQ_INIT(&group->members);
        TAILQ_INIT(&group->foreigners);
        map_put(groups->by_key, key, group);
    }
    return group;
}

static void free_member(struct member *member)
{
    lineage_destroy(member->lineage);
    free(member->uid);
    free(member->owner_kind);
    pod_status_release(&member->report);
    free(member);
}

static void free_group(void *value)
{
    struct stamped_group *group = value;
    TAILQ_CONCAT(&group->members, &group->foreigners, link);
    for (struct member *member = TAILQ_FIRST(&group->members), *next; member; member = next) {
        next = TAILQ_NEXT(member, link);
        free_member(member);
    }
    worker_warnings_release(&group->warnings);
    free(group->first_failure);
    free(group->key);
    free(group->attempt);
    free(group);
}

static void drop_group_if_unused(struct stamped_group *group)
{
    if (!group->place && TAILQ_EMPTY(&group->members))
        free_group(map_remove(group->groups->by_key, group->key));
}

static struct member_list *list_of(const struct member *member)
{
    return member->is_foreign ? &member->group->foreigners : &member->group->members;
}

static bool is_foreign(const struct lineage *lineage, const struct report_origin *place)
{
    json_auto_t *job = report_origin_encode(&(struct report_origin){
        .api_version = place->api_version, .kind = place->kind, .name = place->name});
    return lineage_is_foreign(lineage, job);
}

static void enlist(struct member *member)
{
    const struct report_origin *place = member->group->place;
    member->is_foreign = place && is_foreign(member->lineage, place);
    TAILQ_INSERT_TAIL(list_of(member), member, link);
}

struct member *pod_groups_join(struct pod_groups *groups, const json_t *metadata)
{
    const json_t *labels = tree_get(metadata, "labels");
    struct member *member = memory_allocate(sizeof *member);
    member->uid = text_copy(tree_string(metadata, "uid"));
    member->group = ensure_group(groups, tree_string(metadata, "namespace"),
                                 tree_string(labels, LABEL_ATTEMPT));
    member->lineage =
        lineage_read(json_array_get(tree_get(metadata, "ownerReferences"), 0), labels);
    enlist(member);
    return member;
}

void pod_groups_leave(struct member *member)
{
    if (!member)
        return;
    struct stamped_group *group = member->group;
    TAILQ_REMOVE(list_of(member), member, link);
    free_member(member);
    notify(group);
    drop_group_if_unused(group);
}

const char *pod_groups_stamp(const struct member *member)
{
    return member->group->attempt;
}

bool pod_groups_is_claimed(const struct member *member)
{
    return member->group->place && !member->is_foreign;
}

static void note_failure(struct stamped_group *group, const struct pod_status *report)
{
    struct pod_failure first = {0};
    if (group->first_failure)
        first = *group->first_failure;
    /* The news of a bad device may come after the failure that it explains. */
    if (report->device_problem && !first.infrastructure && text_equal(first.pod, report->name))
        first = (struct pod_failure){0};
    pod_failure_note(&first, report);
    if (!group->first_failure && first.kind != POD_FAILURE_NONE)
        group->first_failure = memory_allocate(sizeof first);
    if (group->first_failure)
        *group->first_failure = first;
}

static void note_change(const struct member *member)
{
    if (member->is_foreign)
        return;
    note_failure(member->group, &member->report);
    notify(member->group);
}

/* A dead node's pods keep the status that they last had, so the node's trouble is added. A pod that
 * has ended keeps its `deviceProblem`, whatever becomes of the device. */
static void take_node_news(struct member *member, struct node_news news)
{
    struct pod_status *report = &member->report;
    bool is_live = pod_status_is_live(report);
    member->node_is_retired = news.is_retired;
    member->is_given_up &= news.problem != NULL;
    text_replace(&report->node_problem, is_live ? news.problem : NULL);
    if (is_live ? !member->knows_its_devices : !report->device_problem)
        text_replace(&report->device_problem, news.device_problem);
}

static void end_report(struct pod_status *report)
{
    report->phase = POD_FAILED;
    report->terminating = true;
    report->waiting = false;
    requests_release(&report->requests);
    free(TAKE(report->node_problem));
}

void pod_groups_update(struct member *member, const json_t *pod, struct node_news news)
{
    const json_t *metadata = tree_get(pod, "metadata");
    const json_t *owner = json_array_get(tree_get(metadata, "ownerReferences"), 0);
    text_replace(&member->owner_kind, tree_string(owner, "kind"));
    if (!member->deleting || pod_grace_seconds(pod) < member->grace_seconds)
        member->grace_seconds = pod_grace_seconds(pod);
    member->deleting |= tree_get(metadata, "deletionTimestamp") != NULL;
    /* Deleting a pod that has ended does not change how it ended. */
    bool terminating =
        pod_status_is_live(&member->report) ? pod_was_told_to_end(pod) : member->report.terminating;
    SCOPED(pod_status_release) struct pod_status before = member->report;
    struct pod_status *report = &member->report;
    *report = pod_report(pod, terminating);
    member->has_devices |= node_health_asks_for_devices(&report->requests);
    member->knows_its_devices = report->device_problem || pod_has_healthy_devices(pod);
    if (member->is_abandoned)
        end_report(report);
    if (!pod_status_is_live(report) && !report->device_problem)
        report->device_problem = text_copy(before.device_problem);
    take_node_news(member, news);
    if (!pod_status_equal(&before, report))
        note_change(member);
}

void pod_groups_update_node(struct member *member, struct node_news news)
{
    SCOPED(pod_status_release) struct pod_status before = pod_status_copy(&member->report);
    bool was_retired = member->node_is_retired;
    take_node_news(member, news);
    if (was_retired != news.is_retired || !pod_status_equal(&before, &member->report))
        note_change(member);
}

void pod_groups_abandon(struct member *member)
{
    member->is_abandoned = true;
    end_report(&member->report);
    note_change(member);
}

static void find_first_failure(struct stamped_group *group)
{
    free(TAKE(group->first_failure));
    const struct member *member;
    TAILQ_FOREACH (member, &group->members, link)
        note_failure(group, &member->report);
}

/* Sets apart the pods that are not of the job at `place`, which is NULL for no job. */
static void set_place(struct stamped_group *group, const struct report_origin *place)
{
    const struct pod_groups_listener *listener = &group->groups->listener;
    bool had_foreigners = !TAILQ_EMPTY(&group->foreigners);
    struct member_list all = TAILQ_HEAD_INITIALIZER(all);
    TAILQ_CONCAT(&all, &group->members, link);
    TAILQ_CONCAT(&all, &group->foreigners, link);
    group->place = place;
    struct member *member;
    while ((member = TAILQ_FIRST(&all))) {
        TAILQ_REMOVE(&all, member, link);
        enlist(member);
        listener->claim_changed(listener->context, member);
    }
    if (had_foreigners || !TAILQ_EMPTY(&group->foreigners))
        find_first_failure(group);
}

struct member_list *pod_groups_claim(struct pod_groups *groups, const char *attempt,
                                     const struct report_origin *place)
{
    struct stamped_group *group = ensure_group(groups, place->namespace, attempt);
    map_put(groups->claims, attempt, group);
    set_place(group, place);
    return &group->members;
}

void pod_groups_release(struct pod_groups *groups, const char *attempt)
{
    struct stamped_group *group = map_remove(groups->claims, attempt);
    set_place(group, NULL);
    drop_group_if_unused(group);
}

bool pod_groups_is_foreign(const struct pod_groups *groups, const json_t *owner,
                           const json_t *labels)
{
    const struct stamped_group *group = map_get(groups->claims, tree_string(labels, LABEL_ATTEMPT));
    if (!group)
        return false;
    struct lineage *lineage = lineage_read(owner, labels);
    bool result = is_foreign(lineage, group->place);
    lineage_destroy(lineage);
    return result;
}

struct worker_warnings *pod_groups_warnings(struct pod_groups *groups, const char *namespace,
                                            const char *attempt)
{
    SCOPED_FREE char *key = text_format("%s/%s", namespace, attempt);
    struct stamped_group *group = map_get(groups->by_key, key);
    return group && group->place ? &group->warnings : NULL;
}

void pod_groups_announce(const struct pod_groups *groups, const char *attempt)
{
    const struct stamped_group *group = map_get(groups->claims, attempt);
    if (group)
        notify(group);
}

void pod_groups_add_findings(const struct pod_groups *groups, struct attempt_report *report)
{
    const struct stamped_group *group = map_get(groups->claims, report->id);
    if (!group)
        return;
    if (group->first_failure)
        report->first_failure = *group->first_failure;
    report->warnings = worker_warnings_copy(&group->warnings);
    report->has_warnings = report->warnings.count > 0;
}

struct pod_groups *pod_groups_create(struct pod_groups_listener listener)
{
    struct pod_groups *groups = memory_allocate(sizeof *groups);
    *groups = (struct pod_groups){listener, map_create(), map_create()};
    return groups;
}

void pod_groups_destroy(struct pod_groups *groups)
{
    map_destroy(groups->claims, NULL);
    map_destroy(groups->by_key, free_group);
    free(groups);
}
