/* Deleting one object, or all that a selector matches. */
#include <inttypes.h>

#include "common/base/text.h"
#include "manager/api/filter.h"
#include "manager/api/handlers.h"
#include "manager/api/submit.h"
#include "manager/api/task.h"
#include "manager/metrics/metrics.h"

enum {
    /* Each batch is chosen and deleted in one step, so that nothing changes in between. */
    BATCH_DELETIONS = 4
};

struct sweep {
    struct filter filter;
    json_t *options;
    int64_t deleted;
};

/* The DeleteOptions. New reference. */
static json_t *read_options(const struct call *call, struct error *error)
{
    /* A script's empty variable must not turn one deletion into that of a whole collection. */
    if (!call->name && text_ends_with(http_path(call->request), "/")) {
        error_record(error, ERROR_BAD_REQUEST, "the name of the object to delete is empty");
        return NULL;
    }
    size_t length = 0;
    http_body(call->request, &length);
    return length ? call_read_object(call, error) : json_object();
}

static json_t *success(const struct call *call)
{
    return json_pack("{ss ss s{} ss s{ss ss}}", "kind", "Status", "apiVersion", "v1", "metadata",
                     "status", "Success", "details", "group", call->group, "kind", call->plural);
}

int delete_object(const struct call *call, struct error *error)
{
    json_auto_t *options = read_options(call, error);
    if (!options)
        return -1;
    if (submit_is_remote(call))
        return submit_remotely(call, "application/json", options, error);
    json_auto_t *object = submit_write(call, WRITE_DELETE, call->name, options, error);
    if (!object)
        return -1;
    json_auto_t *status = success(call);
    tree_set_string(status, call->name, "details", "name");
    tree_set_string(status, tree_string(object, "metadata", "uid"), "details", "uid");
    call_reply(call, 200, status);
    return 0;
}

static void collect_name(void *names, const struct objects_row *row, json_t *object)
{
    (void)object;
    json_array_append_new(names, tree_new_string(row->name));
}

static int delete_batch(struct sweep *sweep, const struct call *call, struct error *error)
{
    json_auto_t *names = json_array();
    if (filter_walk(&sweep->filter, call->api, BATCH_DELETIONS, collect_name, names, error) < 0)
        return -1;
    TREE_EACH_ITEM (name, names) {
        json_auto_t *object =
            submit_write(call, WRITE_DELETE, tree_as_string(name), sweep->options, error);
        if (!object)
            return error_wrap(error, "stopped at \"%s\" after deleting %" PRId64 " others",
                              tree_as_string(name), sweep->deleted);
        sweep->deleted++;
    }
    return 0;
}

static enum task_progress sweep_step(void *state, const struct call *call, struct task_step *step,
                                     struct error *error)
{
    struct sweep *sweep = state;
    double deadline = metrics_clock() + TASK_STEP_SECONDS;
    do {
        if (delete_batch(sweep, call, error) < 0)
            return TASK_FAILED;
    } while (!sweep->filter.exhausted && metrics_clock() < deadline);
    if (!sweep->filter.exhausted)
        return TASK_MORE;
    json_auto_t *status = success(call);
    tree_append(&step->output, status);
    return TASK_DONE;
}

static void destroy_sweep(void *state)
{
    struct sweep *sweep = state;
    filter_release(&sweep->filter);
    json_decref(sweep->options);
    free(sweep);
}

int delete_collection(const struct call *call, struct error *error)
{
    static const struct task_kind kind = {.step = sweep_step, .destroy = destroy_sweep};
    if (text_equal(call->resource->key, "namespaces"))
        return error_set(error, ERROR_NOT_ALLOWED, "namespaces are deleted one at a time");
    if (submit_is_remote(call))
        return error_set(error, ERROR_NOT_ALLOWED,
                         "an attached manager deletes objects one at a time");
    /* Ignoring these would delete more than was asked for. */
    int64_t limit = 0;
    if (call_query_count(call, "limit", &limit, error) < 0)
        return -1;
    if (limit || !text_is_empty(http_query(call->request, "continue")))
        return error_set(error, ERROR_BAD_REQUEST,
                         "limit and continue do not apply to a deletion; use a selector");
    struct sweep *sweep = memory_allocate(sizeof *sweep);
    sweep->options = read_options(call, error);
    if (!sweep->options || filter_read(&sweep->filter, call, error) < 0) {
        destroy_sweep(sweep);
        return -1;
    }
    return task_start(call, &kind, sweep, error);
}
