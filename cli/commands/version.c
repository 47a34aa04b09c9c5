#include "cli/client.h"
#include "cli/command.h"

static int run(const struct arguments *arguments, struct error *error)
{
    (void)arguments;
    (void)error;
    printf("ferry %s\n", FERRY_VERSION);
    return 0;
}

const struct command version_command = {
    .name = "version",
    .usage = "",
    .summary = "Print the version of this program",
    .details = "It needs no manager.\n",
    .examples = "  ferry version\n",
    .options = COMMAND_OPTIONS(client_options),
    .run = run,
};
