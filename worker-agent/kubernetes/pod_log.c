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

static void add_query(struct buffer *path, const struct pod_status *pod,
                      const struct log_request *request)
{
    const char *container = request->container;
    if (!container && pod->container_count > 0)
        container = pod->containers[0].name;
    kube_path_query(path, "follow", request->follow ? "true" : "false");
    kube_path_query(path, "container", container);
    kube_path_query(path, "timestamps", request->timestamps ? "true" : NULL);
    kube_path_query(path, "previous", request->previous ? "true" : NULL);
    if (request->since_time > 0)
        kube_path_query(path, "sinceTime", clock_format(request->since_time).text);
    if (request->has_tail_lines)
        buffer_format(path, "&tailLines=%lld", (long long)request->tail_lines);
    if (request->since_seconds > 0)
        buffer_format(path, "&sinceSeconds=%lld", (long long)request->since_seconds);
}

struct backend_log *pod_log_open(struct kube_client *client, const struct attempts *attempts,
                                 const struct order *order, struct backend_log_reader reader,
                                 struct error *error)
{
    const char *namespace, *name = order->log.pod;
    const struct member *pod = attempts_find_pod(attempts, order->subject.id, name, &namespace);
    if (!pod) {
        error_record(error, ERROR_NOT_FOUND, "the job has no pod \"%s\" on the worker", name);
        return NULL;
    }
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, "v1", "pods", namespace, name);
    kube_path_segment(&path, "log");
    add_query(&path, &pod->report, &order->log);

    struct pod_log *log = memory_allocate(sizeof *log);
    struct kube_request request = {.path = path.bytes,
                                   .accept = "application/json, */*",
                                   .idle_timeout = order->log.follow ? 0 : CLOCK_MINUTE,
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
