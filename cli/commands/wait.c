#include <string.h>
#include <strings.h>

#include "cli/command.h"
#include "cli/documents.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "cli/watcher.h"
#include "common/base/text.h"
#include "common/model/job_state.h"

#define CONDITION_PREFIX "condition="
#define IN(state) (1U << (state))
#define FINISHED (IN(JOB_SUCCEEDED) | IN(JOB_FAILED))

/* A short job may pass through a state between two looks, so a later one counts too. */
static const struct {
    const char *name;
    unsigned states;
} goals[] = {
    {"succeeded", IN(JOB_SUCCEEDED)},
    {"failed", IN(JOB_FAILED)},
    {"finished", FINISHED},
    {"running", IN(JOB_RUNNING) | IN(JOB_SUCCEEDED)},
    {"placed", IN(JOB_PLACED) | IN(JOB_RUNNING) | IN(JOB_SUCCEEDED)},
    {"pending", IN(JOB_PENDING)},
    {"held", IN(JOB_HELD)},
    {"deleted", 0},
    {"delete", 0},
};

static const struct option_entry options[] = {
    {"for", 0, OPTION_TEXT, "succeeded|failed|finished|running|placed|pending|held|deleted",
     "The goal (default succeeded); or condition=TYPE"},
    {"timeout", 0, OPTION_DURATION, "DURATION", "Give up after this long (default: never)"},
    {0},
};

/* With neither states nor a condition, the goal is deletion. */
struct waiting {
    unsigned states;
    const char *condition; /* TYPE or TYPE=STATUS */
    struct loop *loop;
    struct target_list *targets;
    bool *is_settled;
    size_t remaining;
    bool has_failed;
};

static int parse_goal(struct waiting *waiting, const char *goal, struct error *error)
{
    if (text_starts_with(goal, CONDITION_PREFIX) && goal[strlen(CONDITION_PREFIX)]) {
        waiting->condition = goal + strlen(CONDITION_PREFIX);
        return 0;
    }
    for (size_t i = 0; i < COUNT_OF(goals); i++) {
        waiting->states = goals[i].states;
        if (strcasecmp(goal, goals[i].name) == 0)
            return 0;
    }
    return command_misused(error,
                           "--for takes succeeded, failed, finished, running, placed, pending, "
                           "held, deleted or condition=TYPE, not \"%s\"",
                           goal);
}

static bool has_condition(const json_t *object, const char *wanted)
{
    size_t length = strcspn(wanted, "=");
    SCOPED_FREE char *type = text_copy_part(wanted, length);
    TREE_EACH_ITEM (condition, tree_get(object, "status", "conditions"))
        if (strcasecmp(tree_string(condition, "type"), type) == 0)
            return strcasecmp(tree_string(condition, "status"),
                              wanted[length] ? wanted + length + 1 : "True") == 0;
    return false;
}

/* True once the target has reached the goal, or never can. */
static bool judge(struct waiting *waiting, const struct target *target)
{
    if (!waiting->states && !waiting->condition) {
        if (target->is_gone)
            terminal_print("%s deleted", target->reference);
        return target->is_gone;
    }
    enum job_state state = job_state_of(target->object);
    SCOPED_FREE char *words = report_state(target->object);
    if (waiting->condition ? has_condition(target->object, waiting->condition)
                           : (waiting->states & IN(state)) != 0) {
        terminal_print("%s %s", target->reference, waiting->condition ? "condition met" : words);
        return true;
    }
    bool is_finished = target->kind->is_job && job_state_is_finished(state);
    if (!is_finished && !target->is_gone)
        return false;
    terminal_note("%s %s", target->reference, is_finished ? words : "was deleted");
    waiting->has_failed = true;
    return true;
}

static void on_changed(void *context, struct target *target)
{
    struct waiting *waiting = context;
    bool *is_settled = &waiting->is_settled[target - waiting->targets->items];
    if (*is_settled || !judge(waiting, target))
        return;
    *is_settled = true;
    fflush(stdout);
    if (--waiting->remaining == 0)
        loop_stop(waiting->loop);
}

static int conclude(const struct waiting *waiting)
{
    for (size_t i = 0; i < waiting->targets->count; i++) {
        const struct target *target = &waiting->targets->items[i];
        SCOPED_FREE char *state = target->kind->is_job ? report_state(target->object) : NULL;
        if (!waiting->is_settled[i])
            terminal_note("timed out waiting for %s%s%s", target->reference,
                          state ? ", which is " : "", state ? state : "");
    }
    if (waiting->has_failed)
        return COMMAND_FAILED;
    return waiting->remaining > 0 ? COMMAND_TIMED_OUT : COMMAND_SUCCEEDED;
}

static int run(const struct arguments *arguments, struct error *error)
{
    const char *goal = arguments_text(arguments, "for");
    struct waiting waiting = {0};
    if (parse_goal(&waiting, goal ? goal : "succeeded", error) != 0)
        return COMMAND_MISUSED;
    SCOPED(client_close) struct client client = {0};
    SCOPED(targets_release)
    struct target_list targets = {.needs_jobs = waiting.states != 0,
                                  .skips_missing = !waiting.states && !waiting.condition};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    int result = targets_find(&targets, &client, arguments, error);
    if (result != 0 || targets.count == 0)
        return result;

    SCOPED_FREE bool *is_settled = memory_allocate_array(targets.count, sizeof *is_settled);
    waiting.loop = client.loop;
    waiting.targets = &targets;
    waiting.is_settled = is_settled;
    waiting.remaining = targets.count;
    for (size_t i = 0; i < targets.count; i++)
        on_changed(&waiting, &targets.items[i]);
    SCOPED(watcher_release)
    struct watcher *watcher = watcher_create(&client, &targets, on_changed, &waiting);
    if (arguments_text(arguments, "timeout"))
        loop_run_for(client.loop, arguments_duration(arguments, "timeout", 0));
    else
        loop_run(client.loop);
    if (!watcher_failure(watcher))
        return conclude(&waiting);
    *error = *watcher_failure(watcher);
    return -1;
}

const struct command wait_command = {
    .name = "wait",
    .usage = "JOB... [--for GOAL] [--timeout DURATION]",
    .summary = "Wait until jobs succeed, or reach another state",
    .details =
        "GOAL is succeeded, failed, finished, running, placed, pending or held; or, for an\n"
        "object of any kind, deleted or condition=TYPE[=STATUS]. The exit code is 1 if the goal\n"
        "can no longer be reached, and 3 on a time-out. It outlasts a restart of the manager.\n",
    .examples = "  ferry wait train --timeout 2h\n"
                "  ferry wait -l sweep=lr --for finished\n"
                "  ferry wait workercluster/onprem --for condition=Ready\n",
    .options =
        COMMAND_OPTIONS(options, targets_selector_options, documents_options, client_options),
    .most_words = COMMAND_ANY_WORDS,
    .words = COMMAND_WORDS_OBJECTS,
    .run = run,
};
