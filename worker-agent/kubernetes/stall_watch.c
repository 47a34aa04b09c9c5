#include "worker-agent/kubernetes/stall_watch.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "worker-agent/kubernetes/live_pods.h"
#include "worker-agent/kubernetes/pod_report.h"

enum {
    READS_AT_ONCE = 8,
    ROUNDS_PER_TIMEOUT = 8,
    SHORTEST_PAUSE_MS = 100,
    READ_TIMEOUT_MS = 10000,
    /* Enough for the timestamp at the start of a line. */
    MARK_BYTES = 48
};

/* A source is one run of a container: {"key", "pod", "container"}. A round reads the speaker, and
 * if that has said nothing new, sweeps all of the sources. */
struct stall_watch {
    struct stall_watch_options options;
    struct timer *timer;
    json_t *marks;   /* by key, how each source's last line began; and "" for each ended pod */
    json_t *speaker; /* the source that last had output, or NULL */
    json_t *sweep;   /* the sources that are still to be read; NULL outside a sweep */
    int64_t sweep_began;
    size_t swept; /* how many sources the last sweep had, less those that a list has shown since */
    int64_t heard_at; /* all output that has been seen came before this */
    bool is_stalled;
    bool has_complained;

    struct kube_call *call;
    struct buffer mark;
    bool is_waiting;
    TAILQ_ENTRY(stall_watch) link;
};

struct stall_reader {
    struct kube_client *client;
    size_t reads;
    TAILQ_HEAD(, stall_watch) waiting;
};

static void start_waiting(struct stall_reader *reader);

static json_t *next_source(const struct stall_watch *watch)
{
    return watch->sweep ? json_array_get(watch->sweep, json_array_size(watch->sweep) - 1)
                        : watch->speaker;
}

static void queue_read(struct stall_watch *watch)
{
    watch->is_waiting = true;
    TAILQ_INSERT_TAIL(&watch->options.reader->waiting, watch, link);
    start_waiting(watch->options.reader);
}

static void end_round(struct stall_watch *watch, bool is_stalled)
{
    int64_t pause = watch->options.timeout / ROUNDS_PER_TIMEOUT;
    json_decref(TAKE(watch->sweep));
    timer_start(watch->timer, pause > SHORTEST_PAUSE_MS ? pause : SHORTEST_PAUSE_MS);
    if (is_stalled == watch->is_stalled)
        return;
    watch->is_stalled = is_stalled;
    watch->options.changed(watch->options.context);
}

/* Appends one for each running container. */
static void add_sources(json_t *sources, const char *uid, const struct pod_status *pod)
{
    for (size_t index = 0; index < pod->container_count; index++) {
        const struct container_status *container = &pod->containers[index];
        const struct container_run *run = container->run;
        if (!run || run->waiting || run->has_exit_code)
            continue;
        SCOPED_FREE char *key =
            text_format("%s/%s/%lld", uid, container->name, (long long)run->restarts);
        json_array_append_new(sources, json_pack("{ss ss ss}", "key", key, "pod", pod->name,
                                                 "container", container->name));
    }
}

/* A pod that has ended since the last sweep shows that the job has moved on. */
static void begin_sweep(struct stall_watch *watch)
{
    json_auto_t *earlier = watch->marks;
    watch->marks = json_object();
    watch->sweep = json_array();
    watch->sweep_began = clock_monotonic();
    bool is_readable = true;
    const struct member *member;
    TAILQ_FOREACH (member, watch->options.pods, link) {
        is_readable &= !pod_status_is_stranded(&member->report);
        if (pod_status_is_live(&member->report)) {
            add_sources(watch->sweep, member->uid, &member->report);
            continue;
        }
        if (!tree_get(earlier, member->uid))
            watch->heard_at = watch->sweep_began;
        tree_set_string(watch->marks, "", member->uid);
    }
    TREE_EACH_ITEM (source, watch->sweep) {
        const char *key = tree_string(source, "key");
        tree_set(watch->marks, json_incref(tree_get(earlier, key)), key);
    }
    watch->swept = json_array_size(watch->sweep);
    if (is_readable && watch->swept > 0)
        queue_read(watch);
    else
        end_round(watch, false);
}

/* True if the source has had output, or has not been read before. */
static bool take_mark(struct stall_watch *watch, json_t *source)
{
    const char *key = tree_string(source, "key");
    json_auto_t *mark = tree_new_string(buffer_text(&watch->mark));
    if (tree_equal(mark, tree_get(watch->marks, key)))
        return false;
    tree_set(watch->marks, json_incref(mark), key);
    watch->heard_at = clock_monotonic();
    if (watch->mark.length > 0 && source != watch->speaker) {
        json_decref(watch->speaker);
        watch->speaker = json_incref(source);
    }
    return true;
}

/* The pod watch may lag, and then the logs that were read are those of containers that have ended,
 * while others do the work. So a stall needs a list that shows just the sources of the sweep. */
static void list_pods(struct stall_watch *watch, const char *page);

static void on_listed(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct stall_watch *watch = context;
    watch->call = NULL;
    watch->options.reader->reads--;
    json_auto_t *sources = json_array();
    TREE_EACH_ITEM (item, tree_get(reply->object, "items")) {
        SCOPED(pod_status_release) struct pod_status pod = pod_report(item, false);
        if (live_pods_counts(watch->options.groups, item))
            add_sources(sources, tree_string(item, "metadata", "uid"), &pod);
    }
    bool agrees = !live_pods_problem(reply, failure) && json_array_size(sources) <= watch->swept;
    TREE_EACH_ITEM (source, sources)
        agrees &= tree_get(watch->marks, tree_string(source, "key")) != NULL;
    watch->swept -= agrees ? json_array_size(sources) : 0;
    const char *next_page = tree_string(reply->object, "metadata", "continue");
    if (agrees && *next_page)
        list_pods(watch, next_page);
    else
        end_round(watch, agrees && watch->swept == 0);
    start_waiting(watch->options.reader);
}

static void list_pods(struct stall_watch *watch, const char *page)
{
    SCOPED(buffer_release) struct buffer path = {0};
    live_pods_path(&path, watch->options.namespace, watch->options.attempt, page);
    const struct kube_request request = {.path = path.bytes, .context = watch, .done = on_listed};
    watch->call = kube_call_start(watch->options.reader->client, &request);
    watch->options.reader->reads++;
}

static void go_on_sweeping(struct stall_watch *watch, const struct error *failure)
{
    json_t *source = next_source(watch);
    if (failure) {
        if (!watch->has_complained)
            log_warning("cannot tell whether pod %s/%s has stalled: %s", watch->options.namespace,
                        tree_string(source, "pod"), failure->message);
        watch->has_complained = true;
        end_round(watch, false);
        return;
    }
    take_mark(watch, source);
    json_array_remove(watch->sweep, json_array_size(watch->sweep) - 1);
    if (json_array_size(watch->sweep) > 0)
        queue_read(watch);
    else if (watch->sweep_began - watch->heard_at >= watch->options.timeout)
        list_pods(watch, NULL);
    else
        end_round(watch, false);
}

static bool on_bytes(void *context, const char *bytes, size_t length)
{
    struct stall_watch *watch = context;
    size_t room = MARK_BYTES - watch->mark.length;
    buffer_append(&watch->mark, bytes, length < room ? length : room);
    return true;
}

static void on_done(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    struct stall_watch *watch = context;
    watch->call = NULL;
    watch->options.reader->reads--;
    if (watch->sweep) {
        go_on_sweeping(watch, failure);
    } else if (!failure && take_mark(watch, watch->speaker)) {
        end_round(watch, false);
    } else {
        json_decref(TAKE(watch->speaker));
        begin_sweep(watch);
    }
    start_waiting(watch->options.reader);
}

static void start_read(struct stall_watch *watch)
{
    const json_t *source = next_source(watch);
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, "v1", "pods", watch->options.namespace, tree_string(source, "pod"));
    kube_path_segment(&path, "log");
    kube_path_query(&path, "container", tree_string(source, "container"));
    buffer_format(&path, "&timestamps=true&tailLines=1&limitBytes=%d", MARK_BYTES);
    const struct kube_request request = {.path = path.bytes,
                                         .accept = "application/json, */*",
                                         .timeout = READ_TIMEOUT_MS,
                                         .context = watch,
                                         .bytes = on_bytes,
                                         .done = on_done};
    buffer_truncate(&watch->mark, 0);
    watch->call = kube_call_start(watch->options.reader->client, &request);
    watch->options.reader->reads++;
}

static void start_waiting(struct stall_reader *reader)
{
    for (struct stall_watch *watch;
         reader->reads < READS_AT_ONCE && (watch = TAILQ_FIRST(&reader->waiting));) {
        TAILQ_REMOVE(&reader->waiting, watch, link);
        watch->is_waiting = false;
        start_read(watch);
    }
}

static void begin_round(void *context)
{
    struct stall_watch *watch = context;
    if (watch->speaker)
        queue_read(watch);
    else
        begin_sweep(watch);
}

struct stall_watch *stall_watch_create(const struct stall_watch_options *options)
{
    struct stall_watch *watch = memory_allocate(sizeof *watch);
    watch->options = *options;
    watch->heard_at = clock_monotonic();
    watch->timer = timer_new(kube_client_loop(options->reader->client), begin_round, watch);
    end_round(watch, false);
    return watch;
}

void stall_watch_destroy(struct stall_watch *watch)
{
    if (!watch)
        return;
    struct stall_reader *reader = watch->options.reader;
    if (watch->is_waiting)
        TAILQ_REMOVE(&reader->waiting, watch, link);
    if (watch->call) {
        kube_call_cancel(watch->call);
        reader->reads--;
        start_waiting(reader);
    }
    timer_destroy(watch->timer);
    json_decref(watch->marks);
    json_decref(watch->speaker);
    json_decref(watch->sweep);
    buffer_release(&watch->mark);
    free(watch);
}

bool stall_watch_is_stalled(const struct stall_watch *watch)
{
    return watch && watch->is_stalled;
}

struct stall_reader *stall_reader_create(struct kube_client *client)
{
    struct stall_reader *reader = memory_allocate(sizeof *reader);
    reader->client = client;
    TAILQ_INIT(&reader->waiting);
    return reader;
}

void stall_reader_destroy(struct stall_reader *reader)
{
    free(reader);
}
