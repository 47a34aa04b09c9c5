#include "cli/command.h"
#include "cli/documents.h"
#include "cli/targets.h"
#include "cli/terminal.h"

static const struct option_entry options[] = {
    {"ignore-not-found", 0, OPTION_SWITCH, NULL, "Pass over what does not exist"},
    {"dry-run", 0, OPTION_SWITCH, NULL, "Say what would be deleted, and change nothing"},
    {0},
};

static int delete_target(struct client *client, const struct target *target, bool is_dry_run,
                         struct error *error)
{
    /* The UID keeps this from hitting another object that has just taken the name. With no policy,
     * a real cluster would orphan what a Job owns, and keep the Job until it had. */
    json_auto_t *body =
        json_pack("{ss ss ss s{ss}}", "apiVersion", "v1", "kind", "DeleteOptions",
                  "propagationPolicy", "Background", "preconditions", "uid", target_uid(target));
    json_auto_t *reply =
        is_dry_run ? NULL : client_request(client, "DELETE", target->path, body, error);
    if (!is_dry_run && !reply && error->kind != ERROR_NOT_FOUND)
        return -1;
    terminal_print("%s deleted%s", target->reference, is_dry_run ? " (dry run)" : "");
    return 0;
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    SCOPED(targets_release)
    struct target_list targets = {.skips_missing = arguments_switch(arguments, "ignore-not-found")};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    int result = targets_find(&targets, &client, arguments, error);
    if (result != 0)
        return result;
    /* Files define a namespace or queue before what uses it, so they are undone from the end. */
    bool goes_backwards = arguments_text(arguments, "filename") != NULL;
    for (size_t i = 0; i < targets.count; i++) {
        const struct target *target = &targets.items[goes_backwards ? targets.count - 1 - i : i];
        if (delete_target(&client, target, arguments_switch(arguments, "dry-run"), error) < 0) {
            terminal_error(error);
            result = COMMAND_FAILED;
        }
    }
    return result;
}

const struct command delete_command = {
    .name = "delete",
    .usage = "JOB... | KIND NAME... | KIND/NAME...",
    .summary = "Delete jobs or other objects",
    .details = "A running job is stopped, and its logs go with it. Every name is looked up first:\n"
               "if one is missing or ambiguous, nothing is deleted.\n",
    .examples = "  ferry delete train\n"
                "  ferry delete localqueue/research\n"
                "  ferry delete -l sweep=lr --dry-run\n",
    .options =
        COMMAND_OPTIONS(options, targets_selector_options, documents_options, client_options),
    .most_words = COMMAND_ANY_WORDS,
    .words = COMMAND_WORDS_OBJECTS,
    .run = run,
};
