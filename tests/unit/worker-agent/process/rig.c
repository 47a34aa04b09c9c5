#include "tests/unit/worker-agent/process/rig.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"

bool rig_is_supervisor(int count, char **arguments)
{
    return count == 3 && text_equal(arguments[1], PROCESS_SUPERVISE_COMMAND);
}

int rig_set_up(void **state)
{
    struct rig *rig = memory_allocate(sizeof *rig);
    rig->loop = event_base_new();
    rig->folder = test_folder_create();
    rig->data_folder = text_format("%s/data", rig->folder);
    rig->options = (struct process_options){
        .data_folder = rig->data_folder, .resources = "nvidia.com/gpu=0", .pass_env = "SCRATCH"};
    rig->reports = json_object();
    rig->changed = json_object();
    setenv("SCRATCH", rig->folder, 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    struct error error;
    *state = rig;
    return log_configure("error", NULL, &error);
}

int rig_tear_down(void **state)
{
    struct rig *rig = *state;
    rig_close(rig);
    struct error error;
    int result = process_stop_all(rig->data_folder, &error);
    /* A background deletion may still be at work in the folder. */
    RIG_UNTIL(rig, file_remove_tree(rig->folder, &error) == 0 && !file_exists(rig->folder));
    event_base_free(rig->loop);
    json_decref(rig->reports);
    json_decref(rig->changed);
    free(rig->folder);
    free(rig->data_folder);
    free(rig);
    return result;
}

static void on_node(void *context, const char *name)
{
    struct rig *rig = context;
    json_decref(rig->node_name);
    rig->node_name = json_string(name);
    rig->node_changes++;
}

static void on_attempt(void *context, const char *id)
{
    struct rig *rig = context;
    json_object_set_new(rig->changed, id, json_true());
}

void rig_open(struct rig *rig)
{
    struct error error;
    rig->backend = process_backend_create(rig->loop, &rig->options, &error);
    assert_succeeds(rig->backend ? 0 : -1, &error);
    rig->backend->listener = (struct backend_listener){rig, NULL, on_node, on_attempt};
    rig->backend->operations->announce(rig->backend);
}

void rig_close(struct rig *rig)
{
    if (rig->backend)
        rig->backend->operations->destroy(TAKE(rig->backend));
    json_decref(TAKE(rig->node_name));
    json_object_clear(rig->reports);
    json_object_clear(rig->changed);
}

json_t *rig_container(const char *name, const char *script)
{
    return json_pack("{ss ss s[sss]}", "name", name, "image", "unused", "command", "sh", "-c",
                     script);
}

json_t *rig_job(json_t *container)
{
    json_t *job = test_json(
        "{'apiVersion': 'batch/v1', 'kind': 'Job', 'metadata': {'name': 'job', 'namespace': 'ml'},"
        " 'spec': {'backoffLimit': 0, 'template': {'metadata': {'labels': {'" LABEL_POD_SET
        "': 'main'}}, 'spec': {'restartPolicy': 'Never'}}}}");
    tree_set(rig_spec(job), json_pack("[o]", container), "containers");
    return job;
}

json_t *rig_spec(json_t *job)
{
    return tree_get(job, "spec", "template", "spec");
}

void rig_order(struct rig *rig, const char *type, const char *id, json_t *members)
{
    json_auto_t *order = test_json(
        "{'id': '%s', 'apiVersion': 'batch/v1', 'kind': 'Job', 'namespace': 'ml', 'name': 'job'}",
        id);
    json_object_update_new(order, members);
    wire_order(rig->backend, type, order);
}

void rig_run(struct rig *rig, const char *id, json_t *job)
{
    rig_order(rig, "run", id,
              json_pack("{sb so}", "created", !job, "mirror",
                        job ? job : rig_job(rig_container("main", "true"))));
}

void rig_stop(struct rig *rig, const char *id)
{
    rig_order(rig, "stop", id, json_object());
}

void rig_remove(struct rig *rig, const char *id)
{
    rig_order(rig, "remove", id, json_object());
}

int64_t rig_deadline(void)
{
    return clock_monotonic() + CLOCK_MINUTE;
}

void rig_turn(struct rig *rig, int64_t deadline, const char *waiting_for)
{
    if (clock_monotonic() > deadline)
        fail_msg("timed out on %s with %s", waiting_for, tree_dump(rig->reports));
    struct timeval slice = clock_timeval(5);
    event_base_loopexit(rig->loop, &slice);
    event_base_dispatch(rig->loop);
    for (const char *id = tree_first_key(rig->changed); id; id = tree_next_key(rig->changed, id))
        tree_set(rig->reports, wire_attempt(rig->backend, id, true), id);
    json_object_clear(rig->changed);
}

const json_t *rig_report(const struct rig *rig, const char *id)
{
    return json_object_get(rig->reports, id);
}

const json_t *rig_pod(const struct rig *rig, const char *id)
{
    return json_array_get(tree_get(rig->reports, id, "pods"), 0);
}

const json_t *rig_until_quiet(struct rig *rig, const char *id)
{
    RIG_UNTIL(rig, tree_is_true(rig->reports, id, "quiet"));
    return rig_report(rig, id);
}

void rig_write(const struct rig *rig, const char *name, const char *text)
{
    SCOPED_FREE char *path = text_format("%s/%s", rig->folder, name);
    struct error error;
    assert_succeeds(file_write(path, text, strlen(text), 0700, &error), &error);
}

static bool read_lines(const char *path, struct buffer *contents)
{
    struct error ignored;
    buffer_truncate(contents, 0);
    return file_read(path, 1 << 20, contents, &ignored) == 0 &&
           text_ends_with(buffer_text(contents), "\n");
}

char *rig_read(struct rig *rig, const char *name)
{
    SCOPED_FREE char *path = text_format("%s/%s", rig->folder, name);
    struct buffer contents = {0};
    RIG_UNTIL(rig, read_lines(path, &contents));
    return buffer_take(&contents);
}

pid_t rig_read_pid(struct rig *rig, const char *name)
{
    SCOPED_FREE char *text = rig_read(rig, name);
    pid_t pid = (pid_t)strtol(text, NULL, 10);
    assert_true(pid > 1);
    return pid;
}

bool rig_is_alive(pid_t pid)
{
    SCOPED_FREE char *path = text_format("/proc/%d/stat", pid);
    SCOPED(buffer_release) struct buffer line = {0};
    return read_lines(path, &line) && !strstr(line.bytes, ") Z ");
}

static bool on_log_bytes(void *context, const char *bytes, size_t length)
{
    struct rig_log *log = context;
    buffer_append(&log->text, bytes, length);
    log->writes++;
    return !log->pausing;
}

static void on_log_end(void *context, const struct error *failure)
{
    struct rig_log *log = context;
    assert_null(failure);
    log->ended = true;
}

void rig_log_open(struct rig *rig, const char *id, const char *options, struct rig_log *log)
{
    RIG_UNTIL(rig, rig_pod(rig, id));
    json_auto_t *order = test_json("{%s}", options);
    tree_set_string(order, id, "id");
    tree_set_string(order, tree_string(rig_pod(rig, id), "name"), "pod");
    SCOPED(wire_order_release) struct wire_order read = {0};
    wire_read_order("log", order, &read);
    struct error error;
    log->source = rig->backend->operations->open_log(
        rig->backend, &read.order, (struct backend_log_reader){log, on_log_bytes, on_log_end},
        &error);
    assert_succeeds(log->source ? 0 : -1, &error);
}

char *rig_log_finish(struct rig *rig, struct rig_log *log)
{
    RIG_UNTIL(rig, log->ended);
    rig->backend->operations->close_log(log->source);
    buffer_append_text(&log->text, "");
    return buffer_take(&log->text);
}

void rig_assert_log(struct rig *rig, const char *id, const char *options, const char *expected)
{
    struct rig_log log = {0};
    rig_log_open(rig, id, options, &log);
    SCOPED_FREE char *text = rig_log_finish(rig, &log);
    assert_string_equal(text, expected);
}
