#include "common/model/pod_counts.h"

#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/model/members.h"

static const char *set_name(const struct pod_status *pod)
{
    return pod->pod_set ? pod->pod_set : "";
}

void pod_set_count_add_pod(struct pod_set_count *set, const struct pod_status *pod)
{
    set->bound += pod->node != NULL;
    set->waiting += pod_status_is_waiting(pod);
    set->live += pod_status_is_live(pod);
    set->sound += pod_status_is_sound(pod);
    set->stranded += pod_status_is_stranded(pod);
}

/* The map leads to each pod set's place in `counts`, which has room for one a pod. */
static void count_in_set(struct pod_counts *counts, struct map *sets, const struct pod_status *pod)
{
    struct pod_set_count *set = map_get(sets, set_name(pod));
    if (!set) {
        set = &counts->sets[counts->set_count++];
        set->pod_set = text_copy(set_name(pod));
        map_put(sets, set->pod_set, set);
    }
    pod_set_count_add_pod(set, pod);
}

/* The same for pods of one pod set and size. The caller frees it. */
static char *name_sort(const char *pod_set, const struct requests *requests)
{
    struct buffer name = {0};
    buffer_append_text(&name, pod_set);
    for (size_t index = 0; index < requests->count; index++)
        buffer_format(&name, "\n%s=%lld", requests->items[index].resource,
                      (long long)requests->items[index].amount);
    return buffer_take(&name);
}

/* Pods that are alike mostly come in a row, so their sort is seldom named afresh. */
struct grouping {
    struct map *groups; /* by sort and node */
    const struct pod_status *last;
    struct buffer key;
    size_t sort_length; /* the key begins with the sort of `last` */
};

static void count_in_group(struct pod_counts *counts, struct grouping *grouping,
                           const struct pod_status *pod)
{
    if (!grouping->last || !text_equal(grouping->last->pod_set, pod->pod_set) ||
        !requests_equal(&grouping->last->requests, &pod->requests)) {
        SCOPED_FREE char *sort = name_sort(set_name(pod), &pod->requests);
        buffer_truncate(&grouping->key, 0);
        buffer_append_text(&grouping->key, sort);
        buffer_append_text(&grouping->key, "\n");
        grouping->sort_length = grouping->key.length;
    }
    grouping->last = pod;
    buffer_truncate(&grouping->key, grouping->sort_length);
    buffer_append_text(&grouping->key, pod->node);
    struct pod_group *group = map_get(grouping->groups, grouping->key.bytes);
    if (!group) {
        group = &counts->groups[counts->group_count++];
        *group = (struct pod_group){.pod_set = text_copy(set_name(pod)),
                                    .node = text_copy(pod->node),
                                    .requests = requests_copy(&pod->requests)};
        map_put(grouping->groups, grouping->key.bytes, group);
    }
    group->count++;
}

struct pod_counts pod_counts_of(const struct pod_list *pods)
{
    struct pod_counts counts = {.known = true, .total = (int64_t)pods->count};
    if (pods->count == 0)
        return counts;
    counts.sets = memory_allocate_array(pods->count, sizeof *counts.sets);
    counts.groups = memory_allocate_array(pods->count, sizeof *counts.groups);
    struct map *sets = map_create();
    struct grouping grouping = {.groups = map_create()};
    for (size_t index = 0; index < pods->count; index++) {
        const struct pod_status *pod = &pods->items[index];
        count_in_set(&counts, sets, pod);
        if (pod->node && pod_status_is_live(pod))
            count_in_group(&counts, &grouping, pod);
    }
    map_destroy(sets, NULL);
    map_destroy(grouping.groups, NULL);
    buffer_release(&grouping.key);
    return counts;
}

void pod_counts_drop_groups(struct pod_counts *counts)
{
    for (size_t index = 0; index < counts->group_count; index++) {
        free(counts->groups[index].pod_set);
        free(counts->groups[index].node);
        requests_release(&counts->groups[index].requests);
    }
    free(TAKE(counts->groups));
    counts->group_count = 0;
}

void pod_counts_release(struct pod_counts *counts)
{
    pod_counts_drop_groups(counts);
    for (size_t index = 0; index < counts->set_count; index++)
        free(counts->sets[index].pod_set);
    free(counts->sets);
    *counts = (struct pod_counts){0};
}

struct pod_counts pod_counts_copy(const struct pod_counts *counts)
{
    struct pod_counts copy = *counts;
    copy.sets = member_allocate_items(counts->set_count, sizeof *copy.sets);
    for (size_t index = 0; index < counts->set_count; index++) {
        copy.sets[index] = counts->sets[index];
        copy.sets[index].pod_set = text_copy(counts->sets[index].pod_set);
    }
    copy.groups = member_allocate_items(counts->group_count, sizeof *copy.groups);
    for (size_t index = 0; index < counts->group_count; index++) {
        const struct pod_group *group = &counts->groups[index];
        copy.groups[index] = (struct pod_group){text_copy(group->pod_set), text_copy(group->node),
                                                requests_copy(&group->requests), group->count};
    }
    return copy;
}

bool pod_counts_equal(const struct pod_counts *left, const struct pod_counts *right)
{
    if (left->known != right->known || left->total != right->total ||
        left->set_count != right->set_count || left->group_count != right->group_count)
        return false;
    for (size_t index = 0; index < left->set_count; index++) {
        const struct pod_set_count *one = &left->sets[index], *other = &right->sets[index];
        if (one->bound != other->bound || one->waiting != other->waiting ||
            one->live != other->live || one->sound != other->sound ||
            one->stranded != other->stranded || !text_equal(one->pod_set, other->pod_set))
            return false;
    }
    for (size_t index = 0; index < left->group_count; index++) {
        const struct pod_group *one = &left->groups[index], *other = &right->groups[index];
        if (one->count != other->count || !text_equal(one->pod_set, other->pod_set) ||
            !text_equal(one->node, other->node) ||
            !requests_equal(&one->requests, &other->requests))
            return false;
    }
    return true;
}

int64_t pod_counts_bound(const struct pod_counts *counts, const char *pod_set)
{
    for (size_t index = 0; index < counts->set_count; index++)
        if (text_equal(counts->sets[index].pod_set, pod_set))
            return counts->sets[index].bound;
    return 0;
}

static json_t *encode_groups(const struct pod_counts *counts)
{
    json_t *room = json_array();
    struct map *nodes_by_sort = map_create();
    for (size_t index = 0; index < counts->group_count; index++) {
        const struct pod_group *group = &counts->groups[index];
        SCOPED_FREE char *sort = name_sort(group->pod_set, &group->requests);
        json_t *nodes = map_get(nodes_by_sort, sort);
        if (!nodes) {
            nodes = json_object();
            map_put(nodes_by_sort, sort, nodes);
            json_array_append_new(
                room, json_pack("{so so so}", "podSet", tree_new_string(group->pod_set), "requests",
                                requests_encode(&group->requests), "nodes", nodes));
        }
        tree_set(nodes, json_integer(group->count), group->node);
    }
    map_destroy(nodes_by_sort, NULL);
    return room;
}

json_t *pod_counts_encode(const struct pod_counts *counts)
{
    json_t *encoded = json_object();
    if (!counts->known)
        return encoded;
    member_put(encoded, "total", json_integer(counts->total));
    json_t *sets = tree_ensure(encoded, "sets");
    for (size_t index = 0; index < counts->set_count; index++) {
        json_t *set = tree_ensure(sets, counts->sets[index].pod_set);
        member_put_nonzero(set, "bound", counts->sets[index].bound);
        member_put_nonzero(set, "waiting", counts->sets[index].waiting);
        member_put_nonzero(set, "live", counts->sets[index].live);
        member_put_nonzero(set, "sound", counts->sets[index].sound);
        member_put_nonzero(set, "stranded", counts->sets[index].stranded);
    }
    if (counts->group_count > 0)
        member_put(encoded, "room", encode_groups(counts));
    return encoded;
}

struct pod_counts pod_counts_decode(const json_t *encoded)
{
    const json_t *sets = tree_get(encoded, "sets");
    struct pod_counts counts = {
        .known = json_object_size(encoded) > 0,
        .total = tree_integer(encoded, 0, "total"),
        .sets = member_allocate_items(json_object_size(sets), sizeof *counts.sets)};
    TREE_EACH_MEMBER (name, set, sets)
        counts.sets[counts.set_count++] =
            (struct pod_set_count){text_copy(name),
                                   tree_integer(set, 0, "bound"),
                                   tree_integer(set, 0, "waiting"),
                                   member_as_count(tree_get(set, "live"), 0),
                                   member_as_count(tree_get(set, "sound"), 0),
                                   member_as_count(tree_get(set, "stranded"), 0)};
    size_t capacity = 0;
    TREE_EACH_ITEM (sort, tree_get(encoded, "room")) {
        SCOPED(requests_release)
        struct requests requests = requests_decode(tree_get(sort, "requests"));
        TREE_EACH_MEMBER (node, count, tree_get(sort, "nodes")) {
            counts.groups = memory_reserve(counts.groups, &capacity, counts.group_count + 1,
                                           sizeof *counts.groups);
            counts.groups[counts.group_count++] =
                (struct pod_group){member_name(sort, "podSet"), text_copy(node),
                                   requests_copy(&requests), member_as_count(count, 1)};
        }
    }
    return counts;
}
