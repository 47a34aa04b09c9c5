#include "worker-agent/simulated/node_faults.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"

#define SPACES " \t\r"
#define LONGEST_DELAY (365 * CLOCK_DAY)

enum {
    POLL_MS = 100,
    FILE_LIMIT = 8 * 1024 * 1024
};

static const char *const kind_names[] = {[NODE_FAULT_CRASH] = "crash",
                                         [NODE_FAULT_DEVICE] = "device",
                                         [NODE_FAULT_LOST] = "lost",
                                         [NODE_FAULT_DELETED] = "deleted"};

struct node_faults {
    char *path;
    int64_t node_count;
    struct node_faults_listener listener;
    struct timer *timer;
    struct map *nodes; /* of struct node_fault, by name */
    char *last_read;   /* NULL if the file could not be read */
    bool is_settled;   /* `last_read` has been acted on */
};

bool node_faults_names_node(const char *name, int64_t node_count)
{
    int64_t index;
    if (!text_starts_with(name, SIMULATED_NODE_PREFIX) ||
        !text_to_integer(name + strlen(SIMULATED_NODE_PREFIX), &index))
        return false;
    SCOPED_FREE char *own = text_format(SIMULATED_NODE_PREFIX "%" PRId64, index);
    return index >= 0 && index < node_count && text_equal(own, name);
}

static int parse_line(const struct node_faults *faults, char *line, struct map *nodes,
                      struct error *error)
{
    line[strcspn(line, "#")] = '\0';
    char *rest = NULL;
    const char *node = strtok_r(line, SPACES, &rest);
    if (!node)
        return 0;
    const char *kind = strtok_r(NULL, SPACES, &rest);
    const char *delay = kind ? strtok_r(NULL, SPACES, &rest) : NULL;
    struct node_fault fault = {.since = clock_monotonic()};
    for (size_t index = 1; index < COUNT_OF(kind_names); index++)
        if (text_equal(kind, kind_names[index]))
            fault.kind = (enum node_fault_kind)index;
    if (fault.kind == NODE_FAULT_NONE || (delay && strtok_r(NULL, SPACES, &rest)))
        return error_set(error, ERROR_INVALID,
                         "expected NODE FAULT [DELAY], where the fault is crash, device, lost or "
                         "deleted");
    if (!node_faults_names_node(node, faults->node_count))
        return error_set(error, ERROR_INVALID, "this cluster has no node \"%s\"", node);
    if (map_get(nodes, node))
        return error_set(error, ERROR_INVALID, "%s has a fault already", node);
    if (delay && fault.kind != NODE_FAULT_CRASH && fault.kind != NODE_FAULT_DEVICE)
        return error_set(error, ERROR_INVALID, "only crash and device take a delay");
    if (delay && (!clock_parse_duration(delay, &fault.delay) || fault.delay > LONGEST_DELAY))
        return error_set(error, ERROR_INVALID,
                         "\"%s\" is not a duration of at most a year, such as 500ms or 2m", delay);
    struct node_fault *kept = memory_allocate(sizeof *kept);
    *kept = fault;
    map_put(nodes, node, kept);
    return 0;
}

static struct map *parse(const struct node_faults *faults, struct error *error)
{
    struct map *nodes = map_create();
    SCOPED_FREE char *copy = text_copy(faults->last_read);
    int64_t number = 1;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")); number++)
        if (parse_line(faults, line, nodes, error) < 0) {
            error_wrap(error, "--node-faults %s, line %" PRId64, faults->path, number);
            map_destroy(nodes, free);
            return NULL;
        }
    return nodes;
}

static char *read_text(const char *path, struct error *error)
{
    SCOPED(buffer_release) struct buffer contents = {0};
    if (file_read(path, FILE_LIMIT, &contents, error) == 0)
        return text_copy(buffer_text(&contents));
    error_wrap(error, "--node-faults");
    return NULL;
}

static void take_edit(struct node_faults *faults, struct map *nodes)
{
    const struct node_faults_listener *listener = &faults->listener;
    struct map *earlier = faults->nodes;
    faults->nodes = nodes;
    MAP_EACH (struct node_fault, fault, nodes) {
        SCOPED_FREE struct node_fault *before = map_remove(earlier, fault_cursor.key);
        if (before && before->kind == fault->kind && before->delay == fault->delay)
            fault->since = before->since;
        else
            listener->node_changed(listener->context, fault_cursor.key);
    }
    MAP_EACH (struct node_fault, mended, earlier)
        listener->node_changed(listener->context, mended_cursor.key);
    map_destroy(earlier, free);
    listener->edited(listener->context);
}

/* A text counts once it has been read twice, so that a file that is half written mends no node. */
static void look(void *context)
{
    struct node_faults *faults = context;
    timer_start(faults->timer, POLL_MS);
    struct error error;
    SCOPED_FREE char *text = read_text(faults->path, &error);
    if (!text_equal(text, faults->last_read)) {
        text_replace(&faults->last_read, text);
        faults->is_settled = false;
        return;
    }
    if (faults->is_settled)
        return;
    faults->is_settled = true;
    struct map *nodes = text ? parse(faults, &error) : NULL;
    if (nodes)
        take_edit(faults, nodes);
    else
        log_warning("%s. The faults stay as they were", error.message);
}

struct node_faults *node_faults_watch(struct event_base *loop, const char *path, int64_t node_count,
                                      struct node_faults_listener listener, struct error *error)
{
    struct node_faults *faults = memory_allocate(sizeof *faults);
    *faults = (struct node_faults){.path = text_copy(path),
                                   .node_count = node_count,
                                   .listener = listener,
                                   .timer = timer_new(loop, look, faults),
                                   .last_read = read_text(path, error),
                                   .is_settled = true};
    faults->nodes = faults->last_read ? parse(faults, error) : NULL;
    if (!faults->nodes) {
        node_faults_destroy(faults);
        return NULL;
    }
    timer_start(faults->timer, POLL_MS);
    return faults;
}

void node_faults_destroy(struct node_faults *faults)
{
    if (!faults)
        return;
    timer_destroy(faults->timer);
    map_destroy(faults->nodes, free);
    free(faults->last_read);
    free(faults->path);
    free(faults);
}

struct node_fault node_faults_get(const struct node_faults *faults, const char *node)
{
    const struct node_fault *fault = faults ? map_get(faults->nodes, node) : NULL;
    return fault ? *fault : (struct node_fault){0};
}
