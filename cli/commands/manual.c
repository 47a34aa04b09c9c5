/* Writes the man page, in roff, from the table of commands. */
#include <ctype.h>

#include "cli/client.h"
#include "cli/command.h"

static const char *const environment[][2] = {
    {"FERRY_KUBECONFIG", "The manager's kubeconfig, unless --kubeconfig is given."},
    {"KUBECONFIG", "The same, unless FERRY_KUBECONFIG is set. It may list several files. With "
                   "neither, admin.kubeconfig in the default data folder is used."},
    {"XDG_DATA_HOME",
     "The default data folder is ferry in this one, or else ~/.local/share/ferry."},
    {"NO_COLOR", "Turns colour off, unless it is empty."},
};

static const char *const exit_codes[][2] = {
    {"0", "Success."},
    {"1", "The command failed, or the job that it waited for did."},
    {"2", "Wrong usage."},
    {"3", "The time ran out."},
    {"130", "Following or watching was interrupted."},
};

static void print_text(const char *text)
{
    for (const char *byte = text; *byte; byte++) {
        if (*byte == '.' && (byte == text || byte[-1] == '\n'))
            fputs("\\&", stdout);
        const char *escape = *byte == '\\'   ? "\\e"
                             : *byte == '-'  ? "\\-"
                             : *byte == '\'' ? "\\(aq"
                             : *byte == '~'  ? "\\(ti"
                                             : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*byte);
    }
}

/* `before` and `after` are roff. */
static void print_between(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_text(text);
    fputs(after, stdout);
}

static void print_flags(const struct option_entry *table)
{
    for (const struct option_entry *option = table; option->name; option++) {
        puts(".TP");
        if (option->letter)
            printf("\\fB\\-%c\\fR, ", option->letter);
        print_between("\\fB\\-\\-", option->name, "\\fR");
        if (option->value)
            print_between(" \\fI", option->value, "\\fR");
        print_between("\n", option->help, ".\n");
    }
}

static void print_command(const struct command *command)
{
    print_between(".SS ferry ", command->name, "\n");
    print_between("\\fBferry ", command->name, *command->usage ? "\\fR " : "\\fR");
    print_text(command->usage);
    print_between("\n.PP\n", command->summary, ".\n");
    print_text(command->details);
    for (const struct option_entry *const *table = command->options; *table; table++)
        if (*table != client_options && *table != help_options)
            print_flags(*table);
    print_between(".PP\n.EX\n", command->examples, ".EE\n");
}

static void print_terms(const char *title, const char *const terms[][2], size_t count)
{
    printf(".SH %s\n", title);
    for (size_t i = 0; i < count; i++) {
        print_between(".TP\n.B ", terms[i][0], "\n");
        print_between("", terms[i][1], "\n");
    }
}

static int run(const struct arguments *arguments, struct error *error)
{
    (void)arguments;
    (void)error;
    puts(".TH FERRY 1 \"\" \"Ferry " FERRY_VERSION "\"\n"
         ".nh\n.ad l\n"
         ".SH NAME\n"
         "ferry \\- one job queue in front of many clusters\n"
         ".SH SYNOPSIS\n"
         ".B ferry\n.I COMMAND\n.RI [ FLAGS ]\n"
         ".SH DESCRIPTION\n"
         "Ferry admits training and batch jobs against team quota, and runs each on a cluster\n"
         "where it fits. This one program is the manager, the worker agent and their client.\n"
         ".PP\n"
         "Flags may stand anywhere on the line. A duration looks like 90s, 1h30m or 2d.\n"
         "The commands that talk to a manager take these flags besides their own:");
    print_flags(client_options);
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        const char *heading = command_heading_at(i);
        if (heading) {
            fputs(".SH ", stdout);
            for (const char *letter = heading; *letter; letter++)
                putchar(toupper((unsigned char)*letter));
            putchar('\n');
        }
        print_command(command);
    }
    print_terms("ENVIRONMENT", environment, COUNT_OF(environment));
    print_terms("EXIT STATUS", exit_codes, COUNT_OF(exit_codes));
    puts(".SH SEE ALSO\nThe full manual, in share/doc/ferry under the prefix that Ferry is "
         "installed in.");
    return 0;
}

const struct command manual_command = {
    .name = "manual",
    .usage = "",
    .summary = "Print the man page",
    .details = "It is in roff. Installing Ferry puts it where \"man ferry\" finds it.\n",
    .examples = "  ferry manual | man -l -\n",
    .options = (const struct option_entry *const[]){help_options, NULL},
    .run = run,
};
