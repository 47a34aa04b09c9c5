#include "cli/batch.h"
#include "cli/command.h"

static const struct option_entry options[] = {
    {"dry-run", 0, OPTION_SWITCH, NULL, "Check with the manager, but change nothing"},
    {"output", 'o', OPTION_CHOICE, "json|yaml|name", "Print the resulting objects"},
    {0},
};

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(manifest_list_release) struct manifest_list manifests = {0};
    int result = documents_read(&manifests, arguments, error);
    if (result != 0)
        return result;
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    const struct batch_options batch = {
        .is_dry_run = arguments_switch(arguments, "dry-run"),
        .validate = arguments_text(arguments, "validate"),
        .output = arguments_text(arguments, "output"),
        .progress = stdout,
    };
    SCOPED(targets_release) struct target_list written = {0};
    return batch_write(&client, &manifests, &batch, &written);
}

const struct command apply_command = {
    .name = "apply",
    .usage = "-f FILE",
    .summary = "Create or update the objects in YAML or JSON files",
    .details = "Every object is checked before any is written, so a bad file changes nothing. A\n"
               "field that was applied before and is now left out is removed.\n",
    .examples = "  ferry apply -f queues.yaml\n"
                "  ferry apply -R -f config/ --dry-run\n",
    .options =
        COMMAND_OPTIONS(documents_options, documents_validate_options, options, client_options),
    .run = run,
};
