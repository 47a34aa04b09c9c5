#include "common/model/pod_status.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

void container_run_destroy(struct container_run *run)
{
    if (!run)
        return;
    container_run_destroy(run->previous);
    free(run->waiting);
    free(run->id);
    free(run->reason);
    free(run);
}

static struct container_run *copy_run(const struct container_run *run)
{
    if (!run)
        return NULL;
    struct container_run *copy = memory_allocate(sizeof *copy);
    *copy = *run;
    copy->waiting = text_copy(run->waiting);
    copy->id = text_copy(run->id);
    copy->reason = text_copy(run->reason);
    copy->previous = copy_run(run->previous);
    return copy;
}

static bool runs_equal(const struct container_run *left, const struct container_run *right)
{
    if (!left || !right)
        return left == right;
    return left->started_at == right->started_at && left->ended_at == right->ended_at &&
           left->has_exit_code == right->has_exit_code && left->exit_code == right->exit_code &&
           left->restarts == right->restarts && text_equal(left->waiting, right->waiting) &&
           text_equal(left->id, right->id) && text_equal(left->reason, right->reason) &&
           runs_equal(left->previous, right->previous);
}

void pod_status_release(struct pod_status *pod)
{
    for (size_t index = 0; index < pod->container_count; index++) {
        free(pod->containers[index].name);
        container_run_destroy(pod->containers[index].run);
    }
    free(pod->containers);
    requests_release(&pod->requests);
    free(pod->name);
    free(pod->pod_set);
    free(pod->node);
    free(pod->exit_reason);
    free(pod->reason);
    free(pod->message);
    free(pod->container);
    free(pod->address);
    free(pod->node_problem);
    free(pod->device_problem);
    free(pod->log_container);
    *pod = (struct pod_status){0};
}

struct pod_status pod_status_copy(const struct pod_status *pod)
{
    struct pod_status copy = *pod;
    copy.containers = pod->container_count
                          ? memory_allocate_array(pod->container_count, sizeof *copy.containers)
                          : NULL;
    for (size_t index = 0; index < pod->container_count; index++) {
        const struct container_status *container = &pod->containers[index];
        copy.containers[index] = (struct container_status){
            text_copy(container->name), container->unready, copy_run(container->run)};
    }
    copy.requests = requests_copy(&pod->requests);
    copy.name = text_copy(pod->name);
    copy.pod_set = text_copy(pod->pod_set);
    copy.node = text_copy(pod->node);
    copy.exit_reason = text_copy(pod->exit_reason);
    copy.reason = text_copy(pod->reason);
    copy.message = text_copy(pod->message);
    copy.container = text_copy(pod->container);
    copy.address = text_copy(pod->address);
    copy.node_problem = text_copy(pod->node_problem);
    copy.device_problem = text_copy(pod->device_problem);
    copy.log_container = text_copy(pod->log_container);
    return copy;
}

static bool containers_equal(const struct pod_status *left, const struct pod_status *right)
{
    if (left->container_count != right->container_count ||
        left->init_container_count != right->init_container_count)
        return false;
    for (size_t index = 0; index < left->container_count; index++) {
        const struct container_status *one = &left->containers[index];
        const struct container_status *other = &right->containers[index];
        if (!text_equal(one->name, other->name) || one->unready != other->unready ||
            !runs_equal(one->run, other->run))
            return false;
    }
    return true;
}

bool pod_status_equal(const struct pod_status *left, const struct pod_status *right)
{
    return left->phase == right->phase && left->restarts == right->restarts &&
           left->has_exit_code == right->has_exit_code && left->exit_code == right->exit_code &&
           left->waiting == right->waiting && left->created_at == right->created_at &&
           left->terminating == right->terminating && left->disrupted == right->disrupted &&
           left->seen_at == right->seen_at && left->gone == right->gone &&
           left->log_kept == right->log_kept && text_equal(left->name, right->name) &&
           text_equal(left->pod_set, right->pod_set) && text_equal(left->node, right->node) &&
           text_equal(left->exit_reason, right->exit_reason) &&
           text_equal(left->reason, right->reason) && text_equal(left->message, right->message) &&
           text_equal(left->container, right->container) &&
           text_equal(left->address, right->address) &&
           text_equal(left->node_problem, right->node_problem) &&
           text_equal(left->device_problem, right->device_problem) &&
           left->lost_at == right->lost_at && left->forgotten == right->forgotten &&
           left->given_up == right->given_up &&
           text_equal(left->log_container, right->log_container) &&
           requests_equal(&left->requests, &right->requests) && containers_equal(left, right);
}

bool pod_status_is_live(const struct pod_status *pod)
{
    return pod->phase != POD_SUCCEEDED && pod->phase != POD_FAILED;
}

bool pod_status_is_waiting(const struct pod_status *pod)
{
    return !pod->node && pod->phase == POD_PENDING;
}

bool pod_status_is_stranded(const struct pod_status *pod)
{
    return pod_status_is_live(pod) && pod->node && pod->node_problem;
}

/* One that runs on in spite of a bad device may not be using it. */
bool pod_status_is_sound(const struct pod_status *pod)
{
    return pod_status_is_live(pod) && pod->node && !pod->terminating && !pod->node_problem &&
           !(pod->device_problem && pod->restarts > 0);
}

bool pod_status_is_under_way(const struct pod_status *pod)
{
    return pod_status_is_live(pod) && !pod_status_is_waiting(pod) && !pod->terminating;
}

struct container_status *pod_status_find_container(const struct pod_status *pod, const char *name)
{
    for (size_t index = 0; index < pod->container_count; index++)
        if (text_equal(pod->containers[index].name, name))
            return &pod->containers[index];
    return NULL;
}

struct container_status *pod_status_add_container(struct pod_status *pod, const char *name,
                                                  bool is_init)
{
    size_t after = is_init ? 0 : pod->init_container_count;
    pod->containers =
        memory_resize(pod->containers, pod->container_count + 1, sizeof *pod->containers);
    struct container_status *added = &pod->containers[pod->container_count - after];
    memmove(added + 1, added, after * sizeof *added);
    *added = (struct container_status){.name = text_copy(name)};
    pod->container_count++;
    pod->init_container_count += is_init;
    return added;
}

static size_t first_init(const struct pod_status *pod)
{
    return pod->container_count - pod->init_container_count;
}

static bool has_started(const struct container_status *container)
{
    return container->run && (container->run->started_at || container->run->previous);
}

static bool is_initialized(const struct pod_status *pod)
{
    for (size_t index = 0; index < first_init(pod); index++)
        if (has_started(&pod->containers[index]))
            return true;
    return false;
}

const char *pod_status_init_container(const struct pod_status *pod)
{
    const char *latest = NULL;
    for (size_t index = first_init(pod); index < pod->container_count; index++)
        if (has_started(&pod->containers[index]))
            latest = pod->containers[index].name;
    return is_initialized(pod) ? NULL : latest;
}

bool pod_status_is_past_init(const struct pod_status *pod, const struct container_status *container)
{
    return container >= pod->containers + first_init(pod) && is_initialized(pod);
}

void pod_list_release(struct pod_list *list)
{
    for (size_t index = 0; index < list->count; index++)
        pod_status_release(&list->items[index]);
    free(list->items);
    *list = (struct pod_list){0};
}

bool pod_list_equal(const struct pod_list *left, const struct pod_list *right)
{
    if (left->count != right->count)
        return false;
    for (size_t index = 0; index < left->count; index++)
        if (!pod_status_equal(&left->items[index], &right->items[index]))
            return false;
    return true;
}

struct pod_status *pod_list_add(struct pod_list *list, struct pod_status pod)
{
    /* Most lists have one pod, and there are very many of them. */
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : 1;
        list->items = memory_resize(list->items, list->capacity, sizeof pod);
    }
    list->items[list->count] = pod;
    return &list->items[list->count++];
}

const struct pod_status *pod_list_find(const struct pod_list *list, const char *name)
{
    for (size_t index = 0; index < list->count; index++)
        if (text_equal(list->items[index].name, name))
            return &list->items[index];
    return NULL;
}
