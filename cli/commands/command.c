#include "cli/command.h"

#include <string.h>

#include "cli/client.h"
#include "cli/terminal.h"
#include "common/base/suggest.h"
#include "common/base/text.h"

static const struct {
    const char *heading; /* starts a section of the overview */
    const struct command *command;
} rows[] = {
    {"Jobs", &submit_command},
    {NULL, &inspect_command},
    {NULL, &why_command},
    {NULL, &holdups_command},
    {NULL, &logs_command},
    {NULL, &wait_command},
    {NULL, &suspend_command},
    {NULL, &resume_command},
    {NULL, &usage_command},
    {"Jobs, queues and other objects", &apply_command},
    {NULL, &get_command},
    {NULL, &describe_command},
    {NULL, &delete_command},
    {NULL, &top_command},
    {NULL, &dashboard_command},
    {NULL, &simulate_command},
    {"Worker clusters", &cluster_add_command},
    {NULL, &cluster_cordon_command},
    {NULL, &cluster_uncordon_command},
    {NULL, &cluster_drain_command},
    {NULL, &cluster_forget_command},
    {NULL, &cluster_orphans_command},
    {"Nodes", &node_list_command},
    {NULL, &node_exclude_command},
    {NULL, &node_include_command},
    {NULL, &node_forget_command},
    {"Access", &token_create_command},
    {NULL, &token_list_command},
    {NULL, &token_revoke_command},
    {NULL, &audit_command},
    {"Running Ferry", &up_command},
    {NULL, &manager_command},
    {NULL, &agent_command},
    {NULL, &doctor_command},
    {NULL, &backup_command},
    {NULL, &restore_command},
    {NULL, &move_command},
    {"About Ferry", &version_command},
    {NULL, &completion_command},
    {NULL, &manual_command},
};

const struct option_entry help_options[] = {
    {"help", 'h', OPTION_SWITCH, NULL, "Show this help"},
    {0},
};

const struct option_entry top_level_options[] = {
    {"version", 0, OPTION_SWITCH, NULL, "Print the version"},
    {0},
};

const struct command *command_at(size_t index)
{
    return index < COUNT_OF(rows) ? rows[index].command : NULL;
}

const char *command_heading_at(size_t index)
{
    return rows[index].heading;
}

static bool is_in_group(const struct command *command, const char *group)
{
    return text_starts_with(command->name, group) && command->name[strlen(group)] == ' ';
}

static bool is_group(const char *word)
{
    for (size_t i = 0; word && i < COUNT_OF(rows); i++)
        if (is_in_group(rows[i].command, word))
            return true;
    return false;
}

/* Lists the commands of a group, or with NULL all of them. */
static void print_overview(FILE *stream, const char *group)
{
    fputs("Ferry is one job queue in front of many clusters.\n\nUsage: ferry COMMAND [FLAGS]\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (group && !is_in_group(rows[i].command, group))
            continue;
        if (rows[i].heading)
            fprintf(stream, "\n%s:\n", rows[i].heading);
        fprintf(stream, "  %-18s%s\n", rows[i].command->name, rows[i].command->summary);
    }
    fputs("\nRun \"ferry COMMAND --help\" for its flags and examples.\n"
          "Exit codes: 0 success, 1 the command or the job failed, 2 wrong usage, 3 timed out,\n"
          "130 interrupted.\n",
          stream);
}

static void print_help(const struct command *command)
{
    SCOPED(buffer_release) struct buffer flags = {0};
    options_describe(&flags, command->options);
    printf("%s.\n\nUsage: ferry %s %s\n\n%s\nFlags:\n%s\nExamples:\n%s", command->summary,
           command->name, command->usage, command->details, buffer_text(&flags), command->examples);
}

static int report_misuse(const char *name, const struct error *error)
{
    terminal_error(error);
    terminal_note("Run \"ferry %s%s--help\" for usage.", name, *name ? " " : "");
    return COMMAND_MISUSED;
}

/* How many of the leading words spell the command's name; 0 if they do not. */
static size_t match_name(const struct command *command, const char *const *words)
{
    if (!words[0])
        return 0;
    if (is_in_group(command, words[0]))
        return text_equal(command->name + strlen(words[0]) + 1, words[1]) ? 2 : 0;
    return text_equal(command->name, words[0]);
}

static int check_and_run(const struct command *command, const struct arguments *arguments,
                         struct error *error)
{
    if (arguments->word_count < command->least_words)
        return command_misused(error, "missing argument: ferry %s %s", command->name,
                               command->usage);
    if (arguments->word_count > command->most_words)
        return command_misused(error, "unexpected argument \"%s\"",
                               arguments->words[command->most_words]);
    return command->run(arguments, error);
}

static int conclude(const struct command *command, int result, struct error *error)
{
    if ((fflush(stdout) != 0 || ferror(stdout)) && result == 0)
        result = error_system(error, "cannot write the output");
    if (result == COMMAND_MISUSED)
        return report_misuse(command->name, error);
    if (result >= 0)
        return result;
    terminal_error(error);
    return COMMAND_FAILED;
}

/* What other tools call a command. */
static const char *find_synonym(const char *word, const char *pair)
{
    static const char *const synonyms[][2] = {
        {"list", "get"},      {"ls", "get"},       {"status", "top"},
        {"run", "submit"},    {"create", "apply"}, {"hold", "suspend"},
        {"cancel", "delete"}, {"kill", "delete"},  {"cluster list", "get clusters"},
    };
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (text_equal(synonyms[i][0], word) || text_equal(synonyms[i][0], pair))
            return synonyms[i][1];
    return NULL;
}

static int report_unknown(const char *const *words)
{
    const char *group = is_group(words[0]) ? words[0] : NULL;
    const char *typed = words[group ? 1 : 0];
    SCOPED_FREE char *pair = text_format("%s %s", words[0], words[1] ? words[1] : "");
    struct suggestion whole = {.word = pair};
    struct suggestion last = {.word = typed};
    const char *best = NULL;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *name = rows[i].command->name;
        const char *space = strchr(name, ' ');
        const char *before = last.best;
        if (space)
            suggest_consider(&whole, name);
        if (!group || space)
            suggest_consider(&last, space ? space + 1 : name);
        if (last.best != before)
            best = name;
    }
    const char *synonym = find_synonym(words[0], pair);
    if (synonym)
        best = synonym;
    else if (!best && !group)
        best = whole.best;
    struct error error;
    if (best)
        error_set(&error, ERROR_BAD_REQUEST, "unknown command \"%s\" (did you mean \"%s\"?)", typed,
                  best);
    else
        error_set(&error, ERROR_BAD_REQUEST, "unknown command \"%s\"", typed);
    return report_misuse(group ? group : "", &error);
}

/* `fault` is what was wrong with the flags, or NULL. */
static int run_without_command(const struct arguments *arguments, const struct error *fault,
                               bool wants_help)
{
    const char *group = is_group(arguments->words[0]) ? arguments->words[0] : NULL;
    if (arguments->word_count > (group ? 1 : 0))
        return report_unknown(arguments->words);
    if (fault)
        return report_misuse("", fault);
    struct error error;
    if (arguments_switch(arguments, "version"))
        return conclude(&version_command, version_command.run(arguments, &error), &error);
    print_overview(wants_help ? stdout : stderr, group);
    return wants_help ? COMMAND_SUCCEEDED : COMMAND_MISUSED;
}

/* Only a command's own table tells a flag's value from a word, so each command has a try. */
int command_parse(char *const *line, const struct command **command, struct arguments *arguments,
                  struct error *error)
{
    for (size_t i = 0; (*command = command_at(i)); i++) {
        int result = arguments_parse(arguments, (*command)->options, line, error);
        size_t name_length = match_name(*command, arguments->words);
        if (name_length > 0) {
            arguments_shift(arguments, name_length);
            return result;
        }
        arguments_release(arguments);
    }
    return arguments_parse(arguments, COMMAND_OPTIONS(top_level_options, client_options), line,
                           error);
}

int command_run_line(char *const *line)
{
    bool wants_help = text_equal(line[0], "help");
    line += wants_help;
    SCOPED(arguments_release) struct arguments arguments = {0};
    struct error error;
    const struct command *command = NULL;
    bool has_fault = command_parse(line, &command, &arguments, &error) < 0;
    wants_help = wants_help || arguments_switch(&arguments, "help");
    if (!command)
        return run_without_command(&arguments, has_fault ? &error : NULL, wants_help);
    if (wants_help) {
        print_help(command);
        return COMMAND_SUCCEEDED;
    }
    if (has_fault)
        return report_misuse(command->name, &error);
    return conclude(command, check_and_run(command, &arguments, &error), &error);
}
