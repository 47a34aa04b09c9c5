#include "cli/job_flags.h"

#include <string.h>

#include "adapters/shipped_files.h"
#include "adapters/submit.h"
#include "cli/command.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

const struct option_entry job_flags_options[] = {
    {"name", 0, OPTION_TEXT, "NAME", "The job's name"},
    {"queue", 0, OPTION_TEXT, "NAME", "Its LocalQueue"},
    {"priority", 0, OPTION_TEXT, "NAME", "Its WorkloadPriorityClass"},
    {"expect", 0, OPTION_DURATION, "DURATION",
     "How long it should run; it is not stopped for running longer"},
    {"time", 0, OPTION_DURATION, "DURATION", "Its time limit, at which it fails"},
    {"image", 0, OPTION_TEXT, "IMAGE", "The image of its main containers"},
    {"nodes", 0, OPTION_COUNT, "N", "How many pods it runs on"},
    {"gpus", 0, OPTION_COUNT, "N", "GPUs for each pod"},
    {"cpu", 0, OPTION_TEXT, "QUANTITY", "CPUs for each pod"},
    {"memory", 0, OPTION_TEXT, "QUANTITY", "Memory for each pod"},
    {"env", 0, OPTION_TEXT, "NAME=VALUE", "An environment variable; repeatable"},
    {"file", 0, OPTION_TEXT, "PATH", "A small text file to put in its working folder; repeatable"},
    {0},
};

bool job_flags_are_given(const struct arguments *arguments)
{
    for (const struct option_entry *option = job_flags_options; option->name; option++)
        if (arguments_text(arguments, option->name))
            return true;
    return arguments->literal_count > 0;
}

int job_flags_add_blank_job(struct manifest_list *manifests, struct error *error)
{
    json_auto_t *job = submit_new_job();
    SCOPED_FREE char *text = tree_dump(job);
    return manifest_parse(manifests, text, strlen(text), "command line", error);
}

static int read_environment(const struct arguments *arguments, json_t *environment,
                            struct error *error)
{
    SCOPED_FREE const char **pairs = arguments_list(arguments, "env");
    for (const char **pair = pairs; *pair; pair++) {
        size_t length = strcspn(*pair, "=");
        SCOPED_FREE char *name = text_copy_part(*pair, length);
        if (length == 0 || !(*pair)[length] ||
            json_object_set_new(environment, name, json_string(*pair + length + 1)) < 0)
            return error_set(error, ERROR_BAD_REQUEST, "--env takes NAME=VALUE, not \"%s\"", *pair);
    }
    return 0;
}

/* A path below the current folder is kept; any other file goes by its own name. */
static const char *name_in_pod(const char *path)
{
    while (text_starts_with(path, "./"))
        path += 2;
    return *path == '/' || strstr(path, "../") ? strrchr(path, '/') + 1 : path;
}

static int read_files(const struct arguments *arguments, json_t *files, struct error *error)
{
    SCOPED_FREE const char **paths = arguments_list(arguments, "file");
    for (const char **path = paths; *path; path++) {
        SCOPED(buffer_release) struct buffer text = {0};
        const char *name = name_in_pod(*path);
        if (file_read(*path, SHIPPED_FILES_SIZE_LIMIT, &text, error) < 0)
            return -1;
        if (tree_get(files, name))
            return error_set(error, ERROR_INVALID, "two files are called %s", name);
        if (strlen(buffer_text(&text)) != text.length ||
            json_object_set_new(files, name, json_string(buffer_text(&text))) < 0)
            return error_set(error, ERROR_INVALID, "%s is not UTF-8 text", *path);
    }
    return 0;
}

int job_flags_apply(struct manifest_list *manifests, const struct arguments *arguments,
                    struct error *error)
{
    json_auto_t *environment = json_object();
    json_auto_t *files = json_object();
    json_auto_t *command = json_array();
    if (arguments_count(arguments, "nodes", 1) == 0)
        return command_misused(error, "--nodes must be at least 1");
    for (const char *const *flag = TREE_PATH("expect", "time"); *flag; flag++)
        if (arguments_duration(arguments, *flag, CLOCK_SECOND) < CLOCK_SECOND)
            return command_misused(error, "--%s must be at least 1s", *flag);
    int64_t limit = arguments_duration(arguments, "time", 0);
    if (read_environment(arguments, environment, error) < 0)
        return COMMAND_MISUSED;
    if (read_files(arguments, files, error) < 0)
        return error_wrap(error, "--file");
    for (size_t i = arguments->word_count - arguments->literal_count; i < arguments->word_count;
         i++)
        if (json_array_append_new(command, json_string(arguments->words[i])) < 0)
            return command_misused(error, "the command is not UTF-8 text");
    const struct submit_flags flags = {
        .name = arguments_text(arguments, "name"),
        .queue = arguments_text(arguments, "queue"),
        .priority = arguments_text(arguments, "priority"),
        .expected_time = arguments_text(arguments, "expect"),
        .time_limit = limit / CLOCK_SECOND + (limit % CLOCK_SECOND > 0),
        .image = arguments_text(arguments, "image"),
        .nodes = arguments_count(arguments, "nodes", 0),
        .gpus = arguments_text(arguments, "gpus"),
        .cpu = arguments_text(arguments, "cpu"),
        .memory = arguments_text(arguments, "memory"),
        .environment = json_object_size(environment) > 0 ? environment : NULL,
        .command = json_array_size(command) > 0 ? command : NULL,
        .files = json_object_size(files) > 0 ? files : NULL,
    };
    for (size_t i = 0; i < manifests->count; i++) {
        const struct manifest *manifest = &manifests->items[i];
        const struct adapter *adapter = adapter_of(manifest->object);
        if (adapter && submit_apply_flags(adapter, manifest->object, &flags, error) < 0)
            return text_starts_with(error->message, "--") ? -1 : manifest_blame(manifest, error);
    }
    return 0;
}
