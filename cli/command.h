/* The commands of `ferry`. Each has a file in commands/, and a row in commands/command.c. */
#pragma once

#include "cli/options.h"

enum command_exit {
    COMMAND_SUCCEEDED = 0,
    COMMAND_FAILED = 1, /* the command, or the job that it waited for */
    COMMAND_MISUSED = 2,
    COMMAND_TIMED_OUT = 3,
    COMMAND_INTERRUPTED = 130,
};

enum {
    COMMAND_ANY_WORDS = 1000000
};

/* What a command's words name, for completion. */
enum command_words {
    COMMAND_WORDS_OTHER,
    COMMAND_WORDS_JOBS,
    COMMAND_WORDS_OBJECTS, /* jobs, or a kind and its objects */
    COMMAND_WORDS_CLUSTERS,
    COMMAND_WORDS_NODES, /* a cluster, and then its nodes */
    COMMAND_WORDS_TOKENS,
    COMMAND_WORDS_FOLDERS,
    COMMAND_WORDS_CHOICES, /* one of the alternatives in `usage`, which are separated by | */
};

#define COMMAND_OPTIONS(...) ((const struct option_entry *const[]){__VA_ARGS__, help_options, NULL})

struct command {
    const char *name;  /* one word, or a group and a word */
    const char *usage; /* what follows the name */
    const char *summary;
    const char *details;
    const char *examples;
    const struct option_entry *const *options; /* from COMMAND_OPTIONS() */
    size_t least_words;
    size_t most_words;
    enum command_words words;
    /* Returns -1 with an error, the result of command_misused(), or any other exit code once it has
     * said what there is to say. */
    int (*run)(const struct arguments *arguments, struct error *error);
};

#define command_misused(error, ...)                                                                \
    (error_record(error, ERROR_BAD_REQUEST, __VA_ARGS__), COMMAND_MISUSED)

/* Runs a command line, which leaves out the program and ends with NULL. Returns the exit code. */
int command_run_line(char *const *line);

/* Every command in the order of the manual, and then NULL. */
const struct command *command_at(size_t index);
/* The title of the section that starts with that command, or NULL. */
const char *command_heading_at(size_t index);

/* Finds the command that a line names, or NULL, and gives `arguments` the flags and the words after
 * the name. It does so even when it fails, as arguments_parse() does. */
int command_parse(char *const *line, const struct command **command, struct arguments *arguments,
                  struct error *error);

extern const struct option_entry help_options[];
extern const struct option_entry top_level_options[]; /* of `ferry` with no command */

extern const struct command up_command, manager_command, agent_command, backup_command,
    restore_command, move_command;
extern const struct command cluster_add_command, cluster_cordon_command, cluster_uncordon_command,
    cluster_drain_command, cluster_forget_command, cluster_orphans_command;
extern const struct command node_list_command, node_exclude_command, node_include_command,
    node_forget_command;
extern const struct command token_create_command, token_list_command, token_revoke_command,
    audit_command;
extern const struct command apply_command, submit_command, inspect_command, usage_command;
extern const struct command get_command, describe_command, why_command, logs_command, wait_command,
    holdups_command;
extern const struct command suspend_command, resume_command, delete_command, version_command;
extern const struct command top_command, doctor_command, completion_command, manual_command;
extern const struct command dashboard_command, simulate_command;
