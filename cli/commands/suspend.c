/* "suspend", and "resume", which undoes it. */
#include "cli/command.h"
#include "cli/documents.h"
#include "cli/targets.h"
#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/model/job_state.h"
#include "common/model/marks.h"

static int set_hold(struct client *client, const struct target *job, bool holds,
                    struct error *error)
{
    enum job_state state = job_state_of(job->object);
    if (job_state_is_finished(state))
        return error_set(error, ERROR_CONFLICT, "%s has already finished (%s)", job->reference,
                         job_state_name(state));
    const char *mark = tree_string(job->object, "metadata", "annotations", ANNOTATION_HOLD);
    if (holds == text_equal(mark, "true")) {
        terminal_print("%s is %s suspended", job->reference, holds ? "already" : "not");
        return 0;
    }
    /* The UID keeps this from hitting another job that has just taken the name. */
    json_auto_t *patch = json_pack("{s{sss{ss?}}}", "metadata", "uid", target_uid(job),
                                   "annotations", ANNOTATION_HOLD, holds ? "true" : NULL);
    json_auto_t *patched = client_request(client, "PATCH", job->path, patch, error);
    if (!patched)
        return -1;
    terminal_print("%s %s", job->reference, holds ? "suspended" : "resumed");
    return 0;
}

static int hold_all(const struct arguments *arguments, bool holds, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    SCOPED(targets_release) struct target_list jobs = {.needs_jobs = true};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    int result = targets_find(&jobs, &client, arguments, error);
    if (result != 0)
        return result;
    for (size_t i = 0; i < jobs.count; i++) {
        if (arguments_text(arguments, "selector") &&
            job_state_is_finished(job_state_of(jobs.items[i].object)))
            continue;
        if (set_hold(&client, &jobs.items[i], holds, error) < 0) {
            terminal_error(error);
            result = COMMAND_FAILED;
        }
    }
    return result;
}

static int run_suspend(const struct arguments *arguments, struct error *error)
{
    return hold_all(arguments, true, error);
}

static int run_resume(const struct arguments *arguments, struct error *error)
{
    return hold_all(arguments, false, error);
}

const struct command suspend_command = {
    .name = "suspend",
    .usage = "JOB...",
    .summary = "Hold jobs back, stopping them if they run",
    .details =
        "A running job's pods are stopped, and its quota is freed once they are gone. After\n"
        "\"ferry resume\" it starts afresh, so only what it has checkpointed is kept.\n",
    .examples = "  ferry suspend train && ferry wait train --for held\n"
                "  ferry suspend -l sweep=lr\n",
    .options = COMMAND_OPTIONS(targets_selector_options, documents_options, client_options),
    .most_words = COMMAND_ANY_WORDS,
    .words = COMMAND_WORDS_JOBS,
    .run = run_suspend,
};

const struct command resume_command = {
    .name = "resume",
    .usage = "JOB...",
    .summary = "Put suspended jobs back in their queues",
    .details = "Each runs as a new attempt, on whichever cluster has room.\n",
    .examples = "  ferry resume train\n",
    .options = COMMAND_OPTIONS(targets_selector_options, documents_options, client_options),
    .most_words = COMMAND_ANY_WORDS,
    .words = COMMAND_WORDS_JOBS,
    .run = run_resume,
};
