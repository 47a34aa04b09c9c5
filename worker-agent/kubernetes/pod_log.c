#include "worker-agent/kubernetes/pod_log.h"

#include <stdlib.h>

#include "common/base/clock.h"

struct pod_log {
    struct backend_log_reader reader;
    struct kube_call *call;
};

static bool pass_bytes(void *context, const char *bytes, size_t length)
{
    struct pod_log *log = context;
    return log->reader.write(log->reader.context, bytes, length);
}

static void pass_end(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    struct pod_log *log = context;
    log->call = NULL;
    log->reader.end(log->reader.context, failure);
}

static void add_query(struct buffer *path, const struct member *pod, const json_t *order)
{
    json_auto_t *report = json_loads(pod->report, 0, NULL);
    const char *container = tree_string(order, "container");
    if (!*container)
        container = tree_as_string(json_array_get(tree_get(report, "containers"), 0));
    kube_path_query(path, "follow", tree_is_true(order, "follow") ? "true" : "false");
    kube_path_query(path, "container", container);
    kube_path_query(path, "timestamps", tree_is_true(order, "timestamps") ? "true" : NULL);
    kube_path_query(path, "previous", tree_is_true(order, "previous") ? "true" : NULL);
    if (tree_integer(order, 0, "sinceTime") > 0)
        kube_path_query(path, "sinceTime", clock_format(tree_integer(order, 0, "sinceTime")).text);
    if (tree_integer(order, -1, "tailLines") >= 0)
        buffer_format(path, "&tailLines=%lld", (long long)tree_integer(order, 0, "tailLines"));
    if (tree_integer(order, 0, "sinceSeconds") > 0)
        buffer_format(path, "&sinceSeconds=%lld",
                      (long long)tree_integer(order, 0, "sinceSeconds"));
}

struct backend_log *pod_log_open(struct kube_client *client, const struct attempts *attempts,
                                 const json_t *order, struct backend_log_reader reader,
                                 struct error *error)
{
    const char *namespace, *name = tree_string(order, "pod");
    const struct member *pod =
        attempts_find_pod(attempts, tree_string(order, "id"), name, &namespace);
    if (!pod) {
        error_record(error, ERROR_NOT_FOUND, "the job has no pod \"%s\" on the worker", name);
        return NULL;
    }
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, "v1", "pods", namespace, name);
    kube_path_segment(&path, "log");
    add_query(&path, pod, order);

    struct pod_log *log = memory_allocate(sizeof *log);
    struct kube_request request = {.path = path.bytes,
                                   .accept = "application/json, */*",
                                   .idle_timeout = tree_is_true(order, "follow") ? 0 : CLOCK_MINUTE,
                                   .context = log,
                                   .bytes = pass_bytes,
                                   .done = pass_end};
    log->reader = reader;
    log->call = kube_call_start(client, &request);
    return (struct backend_log *)log;
}

void pod_log_resume(struct backend_log *handle)
{
    struct pod_log *log = (struct pod_log *)handle;
    if (log->call)
        kube_call_resume(log->call);
}

void pod_log_close(struct backend_log *handle)
{
    kube_call_cancel(((struct pod_log *)handle)->call);
    free(handle);
}
