#include "cli/batch.h"
#include "cli/command.h"
#include "cli/follow.h"
#include "cli/job_flags.h"
#include "cli/kinds.h"
#include "cli/lookup.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "common/base/text.h"

enum {
    EXPLAINED_JOB_LIMIT = 20
};

static const struct option_entry options[] = {
    {"follow", 0, OPTION_SWITCH, NULL, "Show the wait and the logs, and exit with the outcome"},
    {"dry-run", 0, OPTION_SWITCH, NULL, "Say where the job would go, and change nothing"},
    {"output", 'o', OPTION_CHOICE, "json|yaml|name", "Print the resulting objects"},
    {0},
};

static int forecast(struct client *client, const struct target *job, struct error *error)
{
    SCOPED_FREE char *collection = kind_path(job->kind, target_namespace(job), NULL);
    SCOPED_FREE char *path = text_format("%s?dryRun=All&forecast=true", collection);
    json_auto_t *body = json_deep_copy(job->object);
    tree_remove(body, "metadata", "resourceVersion");
    const struct kube_request request = {.method = "POST", .path = path, .body = body};
    json_auto_t *repeated_warnings = NULL;
    json_auto_t *explanation = client_call(client, &request, &repeated_warnings, error);
    if (!explanation && error->kind == ERROR_NOT_FOUND) {
        terminal_print("%s cannot be forecast until its namespace exists", job->reference);
        return 0;
    }
    if (!explanation)
        return error_wrap(error, "%s", job->reference);
    const json_t *placement = tree_get(explanation, "placement");
    if (placement)
        terminal_print("%s would start now on cluster %s", job->reference,
                       tree_string(placement, "cluster"));
    else
        terminal_print("%s would wait", job->reference);
    report_explanation(explanation, "  ");
    report_start(explanation, "  ");
    return 0;
}

/* The job is safely queued, so a failure here is not worth a word. */
static void explain_wait(struct client *client, const struct target *job)
{
    struct error ignored;
    json_auto_t *details = target_details(client, job, &ignored);
    const json_t *why = tree_get(details, "why");
    /* The manager has already warned of a job that can never start. */
    if (!text_equal(tree_string(why, "verdict"), "NotNow"))
        return;
    terminal_note("%s: waiting: %s", target_name(job), tree_string(why, "summary"));
    const char *start = tree_string(details, "estimatedStart", "summary");
    if (*start)
        terminal_note("%s: estimated start: %s", target_name(job), start);
}

static int check_for_jobs(const struct client *client, const struct manifest_list *manifests,
                          struct error *error)
{
    for (size_t i = 0; i < manifests->count; i++) {
        const struct kind *kind = kinds_of_object(client, manifests->items[i].object, error);
        if (!kind)
            return manifest_blame(&manifests->items[i], error);
        if (kind->is_job)
            return 0;
    }
    return error_set(error, ERROR_INVALID, "the files hold no job; use \"ferry apply\" for these");
}

static int gather(struct manifest_list *manifests, const struct arguments *arguments,
                  struct error *error)
{
    if (arguments->word_count > arguments->literal_count)
        return command_misused(
            error, "unexpected argument \"%s\"; give a manifest with -f, and a command after --",
            arguments->words[0]);
    if (!arguments_text(arguments, "filename") && job_flags_are_given(arguments))
        return job_flags_add_blank_job(manifests, error);
    return documents_read(manifests, arguments, error);
}

static int run(const struct arguments *arguments, struct error *error)
{
    bool follows = arguments_switch(arguments, "follow");
    const struct batch_options batch = {
        .creates_jobs = true,
        .is_dry_run = arguments_switch(arguments, "dry-run"),
        .validate = arguments_text(arguments, "validate"),
        .output = arguments_text(arguments, "output"),
        .progress = follows ? stderr : stdout,
    };
    if (follows && batch.is_dry_run)
        return command_misused(error, "--dry-run leaves nothing to --follow");
    SCOPED(manifest_list_release) struct manifest_list manifests = {0};
    SCOPED(client_close) struct client client = {0};
    SCOPED(targets_release) struct target_list written = {0};
    int result = gather(&manifests, arguments, error);
    if (result != 0)
        return result;
    if (client_open(&client, arguments, error) < 0 ||
        check_for_jobs(&client, &manifests, error) < 0)
        return -1;
    result = job_flags_apply(&manifests, arguments, error);
    if (result != 0)
        return result;
    lookup_check_flag(&client, arguments, "queue", "localqueues");
    lookup_check_flag(&client, arguments, "priority", "workloadpriorityclasses");
    if (follows)
        loop_catch_signals(client.loop);
    if (batch_write(&client, &manifests, &batch, &written) != 0)
        return client.loop->is_interrupted ? COMMAND_INTERRUPTED : COMMAND_FAILED;

    SCOPED(targets_release) struct target_list jobs = {0};
    for (size_t i = 0; i < written.count; i++)
        if (written.items[i].kind->is_job)
            targets_add(&jobs, written.items[i].kind, written.items[i].object);
    if (follows) {
        const struct follow_options all = {.logs = {.tail = -1, .has_prefix = true},
                                           .judges_outcome = true};
        return follow_jobs(&client, &jobs, &all, error);
    }
    for (size_t i = 0; i < jobs.count; i++) {
        if (!batch.is_dry_run && jobs.count <= EXPLAINED_JOB_LIMIT)
            explain_wait(&client, &jobs.items[i]);
        if (batch.is_dry_run && !batch.output && forecast(&client, &jobs.items[i], error) < 0)
            return -1;
    }
    return 0;
}

const struct command submit_command = {
    .name = "submit",
    .usage = "[-f FILE] [--follow] [-- COMMAND...]",
    .summary = "Queue the jobs in YAML or JSON files, or one made from flags",
    .details =
        "Each job must be new; with metadata.generateName it gets a fresh name every time.\n"
        "Other objects in the files are applied. With --follow the exit code is 0 only if\n"
        "every job succeeds, and Ctrl-C leaves the jobs running.\n\n"
        "Flags from --name on, and a command after --, override what the files say. Without -f\n"
        "they make a PyTorchJob.\n",
    .examples =
        "  ferry submit -f train.yaml --follow\n"
        "  ferry submit -f train.yaml --nodes 4 --dry-run\n"
        "  ferry submit -f train.yaml --expect 6h --time 8h\n"
        "  ferry submit --nodes 2 --gpus 8 --image IMAGE --file train.py -- torchrun train.py\n"
        "  job=$(ferry submit -f train.yaml -o name) && ferry wait \"$job\"\n",
    .options = COMMAND_OPTIONS(documents_options, options, documents_validate_options,
                               client_options, job_flags_options),
    .most_words = COMMAND_ANY_WORDS,
    .run = run,
};
