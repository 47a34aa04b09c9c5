#include "worker-agent/process/process.h"

#include <event2/event.h>
#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "worker-agent/backend/description.h"
#include "worker-agent/process/account.h"
#include "worker-agent/process/census.h"
#include "worker-agent/process/local_attempt.h"
#include "worker-agent/process/log_stream.h"
#include "worker-agent/process/state_file.h"

#define NOTICE "This worker runs commands directly on its machine; the image is not used."

struct process_backend {
    struct backend backend;
    struct local_attempt_host host;
    struct map *attempts; /* by ID */
};

static struct process_backend *self_of(struct backend *backend)
{
    return (struct process_backend *)backend;
}

static void notify(void *context, const char *id)
{
    const struct backend_listener *listener = &self_of(context)->backend.listener;
    if (listener->attempt_changed)
        listener->attempt_changed(listener->context, id);
}

static void log_offer(const struct process_backend *self)
{
    json_auto_t *allocatable = requests_encode(&self->host.machine.node.allocatable);
    SCOPED_FREE char *offer = amounts_describe(allocatable);
    log_info("the process worker in %s offers %s", self->host.folder.path, offer);
}

static void on_machine_changed(void *context)
{
    const struct process_backend *self = context;
    log_offer(self);
    MAP_EACH (struct local_attempt, attempt, self->attempts)
        if (!local_attempt_is_quiet(attempt))
            notify(context, attempt_cursor.key); /* one of its GPUs may have gone, or come back */
    self->backend.listener.node_changed(self->backend.listener.context,
                                        self->host.machine.node.name);
}

static const char *identity(struct backend *backend)
{
    return self_of(backend)->host.folder.identity;
}

static void announce(struct backend *backend)
{
    const struct process_backend *self = self_of(backend);
    backend->listener.node_changed(backend->listener.context, self->host.machine.node.name);
    MAP_EACH (struct local_attempt, attempt, self->attempts)
        notify(backend, attempt_cursor.key);
}

static struct cluster_report describe(struct backend *backend)
{
    (void)backend;
    struct cluster_report description = description_create("process", adapter_runs_locally, NOTICE);
    /* Its one node is never lost while the agent is heard from, so no pod needs abandoning. */
    description.resizes = description.watches_stalls = description.abandons_pods = true;
    description.objects = json_object();
    /* A service account means nothing to a process, so jobs that name one are not kept away. */
    const char *const lacking[] = {"ConfigMap", "Secret", "PersistentVolumeClaim"};
    for (size_t index = 0; index < COUNT_OF(lacking); index++)
        tree_ensure(description.objects, lacking[index], "*");
    return description;
}

static bool report_node(struct backend *backend, const char *name, struct node_report *report)
{
    const struct machine *machine = &self_of(backend)->host.machine;
    if (!text_equal(name, machine->node.name))
        return false;
    *report = machine_report(machine);
    return true;
}

static bool report_attempt(struct backend *backend, const char *id, bool with_origin,
                           struct attempt_report *report)
{
    const struct local_attempt *attempt = map_get(self_of(backend)->attempts, id);
    if (attempt)
        *report = local_attempt_report(attempt, with_origin);
    return attempt != NULL;
}

static bool holds_run_order(struct backend *backend, const char *id)
{
    return map_get(self_of(backend)->attempts, id) != NULL;
}

static struct local_attempt *find_or_add(struct backend *backend, const struct order *order,
                                         bool create)
{
    struct process_backend *self = self_of(backend);
    const char *id = order->subject.id;
    if (!map_get(self->attempts, id))
        map_put(self->attempts, id, local_attempt_create(&self->host, order, create));
    notify(backend, id);
    return map_get(self->attempts, id);
}

static void run_attempt(struct backend *backend, const struct order *order)
{
    find_or_add(backend, order, !order->run.created);
}

static void stop_attempt(struct backend *backend, const struct order *order)
{
    struct local_attempt *attempt = find_or_add(backend, order, false);
    local_attempt_limit_grace(attempt, order);
    local_attempt_stop(attempt, order->type == ORDER_TYPE_REMOVE ? LOCAL_ATTEMPT_REMOVE
                                : order->stop.unless_succeeded ? LOCAL_ATTEMPT_STOP_UNLESS_SUCCEEDED
                                                               : LOCAL_ATTEMPT_STOP);
}

static void resize_attempt(struct backend *backend, const struct order *order)
{
    struct local_attempt *attempt = map_get(self_of(backend)->attempts, order->subject.id);
    if (attempt)
        local_attempt_resize(attempt, order);
}

static void forget_attempt(struct backend *backend, const char *id)
{
    struct local_attempt *attempt = map_remove(self_of(backend)->attempts, id);
    if (attempt)
        local_attempt_close(attempt);
}

static struct backend_log *open_log(struct backend *backend, const struct order *order,
                                    struct backend_log_reader reader, struct error *error)
{
    const struct process_backend *self = self_of(backend);
    return log_stream_open(self->host.loop, self->attempts, order, reader, error);
}

static void destroy(struct backend *backend)
{
    struct process_backend *self = self_of(backend);
    map_destroy(self->attempts, local_attempt_close);
    machine_release(&self->host.machine);
    data_folder_close(&self->host.folder);
    free(self);
}

static const struct backend_operations operations = {
    .identity = identity,
    .announce = announce,
    .describe = describe,
    .node = report_node,
    .attempt = report_attempt,
    .holds_run_order = holds_run_order,
    .run = run_attempt,
    .stop = stop_attempt,
    .remove = stop_attempt,
    .resize = resize_attempt,
    .forget = forget_attempt,
    .open_log = open_log,
    .resume_log = log_stream_resume,
    .close_log = log_stream_close,
    .destroy = destroy,
};

/* An attempt that cannot be read stops the agent from starting. To go on would be to report it
 * absent while its pods may be running. */
static int load_attempts(struct process_backend *self, struct error *error)
{
    json_auto_t *names = state_file_list(self->host.folder.attempts, error);
    TREE_EACH_ITEM (name, names) {
        const char *id = tree_as_string(name);
        struct local_attempt *attempt;
        if (local_attempt_load(&self->host, id, &attempt, error) < 0)
            return error_wrap(error, "cannot pick up a job; if it has ended, delete %s/%s",
                              self->host.folder.attempts, id);
        if (attempt)
            map_put(self->attempts, id, attempt);
    }
    return names ? 0 : -1;
}

static int separate_jobs(const struct local_attempt_host *host, const char *credential,
                         struct error *error)
{
    if (!host->machine.account)
        return 0;
    return account_prepare_data(host->machine.account, host->folder.path, host->folder.attempts,
                                credential, error);
}

static struct process_backend *
open_backend(struct event_base *loop, const struct process_options *options, struct error *error)
{
    struct process_backend *self = memory_allocate(sizeof *self);
    *self = (struct process_backend){.backend.operations = &operations,
                                     .host = {.loop = loop, .context = self, .changed = notify},
                                     .attempts = map_create()};
    self->host.machine = (struct machine){.context = self, .changed = on_machine_changed};
    if (data_folder_open(&self->host.folder, options->data_folder, error) < 0 ||
        census_gather(&self->host.folder, error) < 0 ||
        machine_detect(&self->host.machine, loop, options, error) < 0 ||
        separate_jobs(&self->host, options->credential, error) < 0 ||
        load_attempts(self, error) < 0) {
        destroy(&self->backend);
        return NULL;
    }
    return self;
}

struct backend *process_backend_create(struct event_base *loop,
                                       const struct process_options *options, struct error *error)
{
    struct process_backend *self = open_backend(loop, options, error);
    if (!self)
        return NULL;
    log_offer(self);
    return &self->backend;
}

int process_stop_all(const char *data_folder, struct error *error)
{
    struct event_base *loop = memory_require(event_base_new());
    struct process_options options = {.data_folder = data_folder, .resources = GPU_RESOURCE "=0"};
    struct process_backend *self = open_backend(loop, &options, error);
    int result = self ? 0 : -1;
    if (self) {
        MAP_EACH (struct local_attempt, attempt, self->attempts)
            local_attempt_stop(attempt, LOCAL_ATTEMPT_STOP);
        MAP_EACH (struct local_attempt, attempt, self->attempts)
            while (!local_attempt_is_quiet(attempt))
                event_base_loop(loop, EVLOOP_ONCE);
        destroy(&self->backend);
    }
    event_base_free(loop);
    return result;
}
