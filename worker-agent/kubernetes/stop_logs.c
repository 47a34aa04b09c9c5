#include "worker-agent/kubernetes/stop_logs.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/log_tail.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "schema/protocol.h"

enum {
    /* A log that is followed includes what its program says as it is told to end. When too many
     * are, the others are read as they stand. */
    FOLLOWERS_AT_ONCE = 128,
    SNAPSHOTS_AT_ONCE = 32
};
#define SNAPSHOT_TIMEOUT (5 * CLOCK_SECOND)

struct tail {
    struct stop_logs *logs;
    struct report_tail read;
    struct kube_call *call;
    bool live, follows, opened, waiting;
    TAILQ_ENTRY(tail) link;
};

struct stop_logs {
    struct stop_log_reader *reader;
    char *namespace;
    void *context;
    void (*progress)(void *context);
    json_t *chosen;    /* for the UID of each pod seen, whether its log was asked for */
    struct map *tails; /* by the pod's UID */
    size_t unopened, unread;
};

struct stop_log_reader {
    struct kube_client *client;
    size_t followers, snapshots;
    TAILQ_HEAD(, tail) waiting;
};

static void start_waiting(struct stop_log_reader *reader);

static void count_down(const struct stop_logs *logs, size_t *count)
{
    if (--*count == 0)
        logs->progress(logs->context);
}

static void on_opened(void *context)
{
    struct tail *tail = context;
    tail->opened = true;
    if (tail->follows)
        count_down(tail->logs, &tail->logs->unopened);
}

static size_t bytes_each(const struct stop_logs *logs)
{
    return MIN(LOG_TAIL_BYTES, PROTOCOL_TAILS_BYTES / MAX(1, map_size(logs->tails)));
}

static bool on_bytes(void *context, const char *bytes, size_t length)
{
    struct tail *tail = context;
    log_tail_append(&tail->read.text, bytes_each(tail->logs), bytes, length);
    return true;
}

static void give_back_connection(struct tail *tail)
{
    struct stop_log_reader *reader = tail->logs->reader;
    *(tail->follows ? &reader->followers : &reader->snapshots) -= 1;
    tail->call = NULL;
}

static void on_done(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    struct tail *tail = context;
    struct stop_logs *logs = tail->logs;
    if (failure && !tail->opened)
        log_info("the log of pod %s/%s is not kept: %s", logs->namespace, tail->read.pod,
                 failure->message);
    give_back_connection(tail);
    if (!tail->follows || !tail->opened)
        count_down(logs, &logs->unopened);
    count_down(logs, &logs->unread);
    start_waiting(logs->reader);
}

static void start(struct tail *tail)
{
    struct stop_log_reader *reader = tail->logs->reader;
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, "v1", "pods", tail->logs->namespace, tail->read.pod);
    kube_path_segment(&path, "log");
    kube_path_query(&path, "container", tail->read.container);
    buffer_format(&path, "&timestamps=true&tailLines=%d&follow=%s", LOG_TAIL_LINES,
                  tail->follows ? "true" : "false");
    const struct kube_request request = {.path = path.bytes,
                                         .accept = "application/json, */*",
                                         .timeout = tail->follows ? 0 : SNAPSHOT_TIMEOUT,
                                         .context = tail,
                                         .opened = on_opened,
                                         .bytes = on_bytes,
                                         .done = on_done};
    tail->call = kube_call_start(reader->client, &request);
    *(tail->follows ? &reader->followers : &reader->snapshots) += 1;
}

static void start_waiting(struct stop_log_reader *reader)
{
    for (struct tail *tail; (tail = TAILQ_FIRST(&reader->waiting));) {
        tail->follows = tail->live && reader->followers < FOLLOWERS_AT_ONCE;
        if (!tail->follows && reader->snapshots == SNAPSHOTS_AT_ONCE)
            return;
        TAILQ_REMOVE(&reader->waiting, tail, link);
        tail->waiting = false;
        start(tail);
    }
}

/* The main container, or the init container that the pod has got to. NULL if none has started. */
static const char *choose_container(const struct pod_status *pod)
{
    const char *init = pod_status_init_container(pod);
    if (init || pod->phase == POD_PENDING || !pod->node || pod->container_count == 0)
        return init;
    return pod->containers[0].name;
}

/* One with no text yet. */
static struct report_tail name_tail(const char *pod, const char *pod_set, int64_t created_at,
                                    const char *container)
{
    return (struct report_tail){.pod = text_copy(pod),
                                .pod_set = text_copy(pod_set),
                                .created_at = created_at,
                                .container = text_copy(container)};
}

static void add_tail(struct stop_logs *logs, const struct member *member)
{
    const struct pod_status *pod = &member->report;
    const char *container = choose_container(pod);
    if (!container || map_size(logs->tails) == PROTOCOL_TAILS)
        return;
    struct tail *tail = memory_allocate(sizeof *tail);
    *tail = (struct tail){.logs = logs,
                          .read = name_tail(pod->name, pod->pod_set, pod->created_at, container),
                          .live = pod_status_is_live(pod),
                          .waiting = true};
    map_put(logs->tails, member->uid, tail);
    TAILQ_INSERT_TAIL(&logs->reader->waiting, tail, link);
    logs->unopened++;
    logs->unread++;
}

static bool is_chosen(const struct member *member, enum stop_logs_choice choice)
{
    return (member->report.terminating && member->deleting) || choice == STOP_LOGS_ALL ||
           (choice == STOP_LOGS_LIVE && pod_status_is_live(&member->report));
}

void stop_logs_open(struct stop_logs *logs, const struct member_list *pods,
                    enum stop_logs_choice choice)
{
    /* The live pods come first, in case there is no room for all. */
    for (int live = 1; live >= 0; live--) {
        const struct member *member;
        TAILQ_FOREACH (member, pods, link) {
            if (pod_status_is_live(&member->report) != live ||
                tree_is_true(logs->chosen, member->uid))
                continue;
            tree_set(logs->chosen, json_boolean(is_chosen(member, choice)), member->uid);
            if (is_chosen(member, choice))
                add_tail(logs, member);
        }
    }
    start_waiting(logs->reader);
}

bool stop_logs_see_newcomer(const struct stop_logs *logs, const struct member_list *pods)
{
    const struct member *member;
    TAILQ_FOREACH (member, pods, link)
        if (!tree_get(logs->chosen, member->uid))
            return true;
    return false;
}

struct stop_logs *stop_logs_create(struct stop_log_reader *reader, const char *namespace,
                                   void (*progress)(void *context), void *context)
{
    struct stop_logs *logs = memory_allocate(sizeof *logs);
    *logs = (struct stop_logs){.reader = reader,
                               .namespace = text_copy(namespace),
                               .context = context,
                               .progress = progress,
                               .chosen = json_object(),
                               .tails = map_create()};
    return logs;
}

static void free_tail(void *value)
{
    struct tail *tail = value;
    if (tail->waiting)
        TAILQ_REMOVE(&tail->logs->reader->waiting, tail, link);
    if (tail->call) {
        kube_call_cancel(tail->call);
        give_back_connection(tail);
    }
    report_tail_release(&tail->read);
    free(tail);
}

void stop_logs_destroy(struct stop_logs *logs)
{
    if (!logs)
        return;
    map_destroy(logs->tails, free_tail);
    start_waiting(logs->reader);
    json_decref(logs->chosen);
    free(logs->namespace);
    free(logs);
}

bool stop_logs_are_open(const struct stop_logs *logs)
{
    return logs->unopened == 0;
}

bool stop_logs_are_read(const struct stop_logs *logs)
{
    return logs->unread == 0;
}

void stop_logs_report(const struct stop_logs *logs, struct attempt_report *report)
{
    report->has_tails = true;
    report->tails = memory_allocate_array(map_size(logs->tails), sizeof *report->tails);
    MAP_EACH (struct tail, tail, logs->tails) {
        if (!tail->opened)
            continue;
        const struct report_tail *read = &tail->read;
        struct report_tail *share = &report->tails[report->tail_count++];
        *share = name_tail(read->pod, read->pod_set, read->created_at, read->container);
        /* Its share may have shrunk since it was read. */
        log_tail_append(&share->text, bytes_each(logs), buffer_text(&read->text),
                        read->text.length);
    }
}

struct stop_log_reader *stop_log_reader_create(struct kube_client *client)
{
    struct stop_log_reader *reader = memory_allocate(sizeof *reader);
    reader->client = client;
    TAILQ_INIT(&reader->waiting);
    return reader;
}

void stop_log_reader_destroy(struct stop_log_reader *reader)
{
    free(reader);
}
