#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/csv.h"
#include "cli/documents.h"
#include "cli/terminal.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/what_if/playback.h"
#include "manager/what_if/trace_reader.h"
#include "worker-agent/backend/node_options.h"

static const struct option_entry options[] = {
    {"trace", 0, OPTION_TEXT, "FILE", "The jobs, as CSV"},
    {"cluster", 0, OPTION_TEXT, "NAME:NODES:RESOURCES", "A cluster; repeatable"},
    {"fair-sharing", 0, OPTION_SWITCH, NULL, "As the manager's flag"},
    {"output", 'o', OPTION_CHOICE, "csv", "The form of the output"},
    {0},
};

static int add_cluster(struct setup *setup, const char *flag, struct error *error)
{
    SCOPED_FREE char *copy = text_copy(flag);
    char *rest = copy;
    const char *name = strsep(&rest, ":");
    const char *nodes = strsep(&rest, ":");
    int64_t count = 0;
    json_auto_t *node = json_object();
    if (!rest || !text_to_integer(nodes, &count))
        return error_set(error, ERROR_BAD_REQUEST, "--cluster must be NAME:NODES:RESOURCES");
    if (node_options_resources(rest, tree_ensure(node, "allocatable"), error) < 0)
        return -1;
    SCOPED(node_report_release) struct node_report like = node_report_decode(node);
    free(TAKE(like.name));
    return setup_add_nodes(setup, name, &like, count, error);
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(setup_release) struct setup setup = setup_create();
    SCOPED(manifest_list_release) struct manifest_list manifests = {0};
    const char *path = arguments_text(arguments, "trace");
    if (!path)
        return command_misused(error, "--trace FILE is required");
    int result = documents_read(&manifests, arguments, error);
    if (result != 0)
        return result;
    for (size_t index = 0; index < manifests.count; index++)
        if (setup_add_object(&setup, manifests.items[index].object, NULL, error) < 0)
            return documents_blame(&manifests.items[index], error);
    SCOPED_FREE const char **clusters = arguments_list(arguments, "cluster");
    for (const char **flag = clusters; *flag; flag++)
        if (add_cluster(&setup, *flag, error) < 0)
            return -1;
    setup.fair_sharing = arguments_switch(arguments, "fair-sharing");
    setup.start_date = clock_now();
    SCOPED(buffer_release) struct buffer text = {0};
    SCOPED(trace_release) struct trace trace = {0};
    if (file_read(path, TRACE_FILE_LIMIT, &text, error) < 0 ||
        trace_read(&trace, &(struct trace_source){path, buffer_text(&text), text.length, 0}, &setup,
                   NULL, error) < 0)
        return -1;
    SCOPED(playback_release) struct playback playback = {0};
    playback_run(&playback, &trace, &setup, &(struct playback_options){0});
    SCOPED(buffer_release) struct buffer out = {0};
    buffer_append_text(&out, "name,start_s,end_s,cluster\n");
    for (size_t index = 0; index < trace.job_count; index++) {
        const struct playback_job *job = &playback.jobs[index];
        if (job->obstacle)
            return error_set(error, ERROR_INVALID, "%s: %s", trace.jobs[index].name, job->obstacle);
        csv_append_text(&out, trace.jobs[index].name);
        buffer_append_text(&out, ",");
        csv_append_seconds(&out, job->started_at);
        buffer_append_text(&out, ",");
        csv_append_seconds(&out, job->ended_at);
        buffer_format(&out, ",%s\n", job->cluster);
    }
    fputs(buffer_text(&out), stdout);
    return 0;
}

const struct command simulate_command = {
    .name = "simulate",
    .usage = "--trace FILE -f FILE --cluster NAME:NODES:RESOURCES...",
    .summary = "Play jobs through the scheduler in virtual time",
    .details = "It needs no manager, and runs nothing.\n",
    .examples =
        "  ferry simulate --trace jobs.csv -f queues.yaml --cluster a:16:nvidia.com/gpu=8\n",
    .options = COMMAND_OPTIONS(options, documents_options),
    .run = run,
};
