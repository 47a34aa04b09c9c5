#include "common/base/text.h"
#include "common/model/members.h"
#include "common/model/pod_status.h"

static const char *const phase_names[] = {[POD_PENDING] = "Pending",
                                          [POD_RUNNING] = "Running",
                                          [POD_SUCCEEDED] = "Succeeded",
                                          [POD_FAILED] = "Failed",
                                          [POD_UNKNOWN] = "Unknown"};

const char *pod_phase_name(enum pod_phase phase)
{
    return phase_names[phase];
}

static enum pod_phase parse_phase(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(phase_names); index++)
        if (text_equal(name, phase_names[index]))
            return (enum pod_phase)index;
    return POD_UNKNOWN;
}

static json_t *integer_if(bool is_known, int64_t value)
{
    return is_known || value != 0 ? json_integer(value) : NULL;
}

static json_t *encode_run(const struct container_run *run)
{
    if (!run)
        return NULL;
    json_t *encoded = json_object();
    member_put_text(encoded, "waiting", run->waiting);
    member_put_filled_text(encoded, "id", run->id);
    member_put_nonzero(encoded, "startedAt", run->started_at);
    member_put_nonzero(encoded, "endedAt", run->ended_at);
    member_put(encoded, "exitCode", integer_if(run->has_exit_code, run->exit_code));
    member_put_filled_text(encoded, "reason", run->reason);
    member_put(encoded, "restarts", integer_if(run->counts_restarts, run->restarts));
    member_put(encoded, "previous", encode_run(run->previous));
    return encoded;
}

static struct container_run *decode_run(const json_t *encoded)
{
    if (!json_is_object(encoded))
        return NULL;
    const json_t *exit_code = json_object_get(encoded, "exitCode");
    const json_t *restarts = json_object_get(encoded, "restarts");
    struct container_run *run = memory_allocate(sizeof *run);
    *run = (struct container_run){.waiting = member_text(encoded, "waiting"),
                                  .id = member_filled_text(encoded, "id"),
                                  .started_at = tree_integer(encoded, 0, "startedAt"),
                                  .ended_at = tree_integer(encoded, 0, "endedAt"),
                                  .has_exit_code = exit_code != NULL,
                                  .exit_code = tree_as_integer(exit_code, 0),
                                  .reason = member_filled_text(encoded, "reason"),
                                  .counts_restarts = restarts != NULL,
                                  .restarts = tree_as_integer(restarts, 0),
                                  .previous = decode_run(json_object_get(encoded, "previous"))};
    return run;
}

static void encode_containers(const struct pod_status *pod, json_t *encoded)
{
    json_t *names = json_array(), *unready = NULL, *runs = NULL;
    for (size_t index = 0; index < pod->container_count; index++) {
        const struct container_status *container = &pod->containers[index];
        json_t *name = tree_new_string(container->name);
        json_array_append_new(names, name);
        if (container->unready)
            json_array_append(unready = unready ? unready : json_array(), name);
        if (container->run)
            member_put(runs = runs ? runs : json_object(), tree_as_string(name),
                       encode_run(container->run));
    }
    member_put(encoded, "containers", names);
    member_put_nonzero(encoded, "initContainers", (int64_t)pod->init_container_count);
    member_put(encoded, "unready", unready);
    member_put(encoded, "runs", runs);
}

static void decode_containers(const json_t *encoded, struct pod_status *pod)
{
    const json_t *names = json_object_get(encoded, "containers");
    const json_t *runs = json_object_get(encoded, "runs");
    const json_t *unready = json_object_get(encoded, "unready");
    size_t count = json_array_size(names);
    if (count == 0)
        return;
    int64_t init_count = tree_integer(encoded, 0, "initContainers");
    pod->containers = memory_allocate_array(count, sizeof *pod->containers);
    pod->container_count = count;
    pod->init_container_count = init_count < 0               ? 0
                                : (size_t)init_count > count ? count
                                                             : (size_t)init_count;
    /* The names of the unready are looked up, so that the cost stays linear. */
    json_auto_t *unready_names = unready ? json_object() : NULL;
    TREE_EACH_ITEM (name, unready)
        member_put_flag(unready_names, tree_as_string(name), true);
    for (size_t index = 0; index < count; index++) {
        const char *name = tree_as_string(json_array_get(names, index));
        pod->containers[index] =
            (struct container_status){.name = text_copy(name),
                                      .unready = json_object_get(unready_names, name) != NULL,
                                      .run = decode_run(json_object_get(runs, name))};
    }
}

json_t *pod_status_encode(const struct pod_status *pod)
{
    json_t *encoded = json_object();
    member_put_name(encoded, "name", pod->name);
    member_put_name(encoded, "podSet", pod->pod_set);
    encode_containers(pod, encoded);
    member_put_filled_text(encoded, "node", pod->node);
    member_put_name(encoded, "phase", pod_phase_name(pod->phase));
    if (pod->requests.count > 0 || pod->phase == POD_PENDING || pod->phase == POD_RUNNING)
        member_put(encoded, "requests", requests_encode(&pod->requests));
    member_put(encoded, "restarts", integer_if(pod->counts_restarts, pod->restarts));
    member_put(encoded, "exitCode", integer_if(pod->has_exit_code, pod->exit_code));
    member_put_filled_text(encoded, "exitReason", pod->exit_reason);
    member_put_filled_text(encoded, "reason", pod->reason);
    member_put_filled_text(encoded, "message", pod->message);
    member_put_filled_text(encoded, "container", pod->container);
    member_put_flag(encoded, "waiting", pod->waiting);
    member_put_nonzero(encoded, "createdAt", pod->created_at);
    member_put_filled_text(encoded, "ip", pod->address);
    member_put_flag(encoded, "terminating", pod->terminating);
    member_put_flag(encoded, "disrupted", pod->disrupted);
    member_put_filled_text(encoded, "nodeProblem", pod->node_problem);
    member_put_filled_text(encoded, "deviceProblem", pod->device_problem);
    member_put_nonzero(encoded, "lostAt", pod->lost_at);
    member_put_flag(encoded, "forgotten", pod->forgotten);
    member_put_flag(encoded, "givenUp", pod->given_up);
    member_put_nonzero(encoded, "seenAt", pod->seen_at);
    member_put_flag(encoded, "gone", pod->gone);
    member_put_flag(encoded, "logKept", pod->log_kept);
    member_put_filled_text(encoded, "logContainer", pod->log_container);
    return encoded;
}

struct pod_status pod_status_decode(const json_t *encoded)
{
    const json_t *exit_code = json_object_get(encoded, "exitCode");
    const json_t *restarts = json_object_get(encoded, "restarts");
    struct pod_status pod = {.name = member_name(encoded, "name"),
                             .pod_set = member_name(encoded, "podSet"),
                             .node = member_filled_text(encoded, "node"),
                             .phase = parse_phase(tree_string(encoded, "phase")),
                             .requests = requests_decode(json_object_get(encoded, "requests")),
                             .counts_restarts = restarts != NULL,
                             .restarts = tree_as_integer(restarts, 0),
                             .has_exit_code = exit_code != NULL,
                             .exit_code = tree_as_integer(exit_code, 0),
                             .exit_reason = member_filled_text(encoded, "exitReason"),
                             .reason = member_filled_text(encoded, "reason"),
                             .message = member_filled_text(encoded, "message"),
                             .container = member_filled_text(encoded, "container"),
                             .waiting = tree_is_true(encoded, "waiting"),
                             .created_at = tree_integer(encoded, 0, "createdAt"),
                             .address = member_filled_text(encoded, "ip"),
                             .terminating = tree_is_true(encoded, "terminating"),
                             .disrupted = tree_is_true(encoded, "disrupted"),
                             .node_problem = member_filled_text(encoded, "nodeProblem"),
                             .device_problem = member_filled_text(encoded, "deviceProblem"),
                             .lost_at = tree_integer(encoded, 0, "lostAt"),
                             .forgotten = tree_is_true(encoded, "forgotten"),
                             .given_up = tree_is_true(encoded, "givenUp"),
                             .seen_at = tree_integer(encoded, 0, "seenAt"),
                             .gone = tree_is_true(encoded, "gone"),
                             .log_kept = tree_is_true(encoded, "logKept"),
                             .log_container = member_filled_text(encoded, "logContainer")};
    decode_containers(encoded, &pod);
    return pod;
}

json_t *pod_list_encode(const struct pod_list *list)
{
    json_t *encoded = json_array();
    for (size_t index = 0; index < list->count; index++)
        json_array_append_new(encoded, pod_status_encode(&list->items[index]));
    return encoded;
}

struct pod_list pod_list_decode(const json_t *encoded)
{
    struct pod_list list = {0};
    TREE_EACH_ITEM (pod, encoded)
        if (json_is_object(pod))
            pod_list_add(&list, pod_status_decode(pod));
    return list;
}
