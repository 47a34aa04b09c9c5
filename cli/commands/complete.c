#include "cli/commands/complete.h"

#include <string.h>

#include "cli/command.h"
#include "cli/kinds.h"
#include "cli/lookup.h"
#include "cli/node_search.h"
#include "cli/report.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define PATIENCE (2 * CLOCK_SECOND)
/* A shell puts a candidate on the command line as it is. */
#define SAFE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.=/,"

struct completion {
    const struct command *command; /* NULL while the line names none */
    struct arguments arguments;
    const char *word;
    size_t settled; /* the length of the word's start that candidates follow, such as "--output=" */
    json_t *offered;
    struct client client;
    bool is_connected;
};

static void completion_release(struct completion *completion)
{
    client_close(&completion->client);
    arguments_release(&completion->arguments);
    json_decref(completion->offered);
}

/* `description` is the program's own text, or NULL. */
static void offer(struct completion *completion, const char *candidate, const char *description)
{
    SCOPED_FREE char *word =
        text_format("%.*s%s", (int)completion->settled, completion->word, candidate);
    if (!text_starts_with(word, completion->word) || word[strspn(word, SAFE_CHARACTERS)] ||
        tree_get(completion->offered, word))
        return;
    tree_set(completion->offered, json_true(), word);
    printf("%s%s%s\n", word, description ? "\t" : "", description ? description : "");
}

static void offer_choices(struct completion *completion, const char *choices)
{
    SCOPED_FREE char *copy = text_copy(choices);
    char *rest = copy;
    for (const char *choice; (choice = strsep(&rest, "|"));)
        offer(completion, choice, NULL);
}

/* NULL if there is no manager to ask. A command such as "agent" has flags of the same names, which
 * are about another server. */
static struct client *connect_once(struct completion *completion)
{
    struct error ignored;
    const struct command *command = completion->command;
    if (command && options_find(command->options, client_options->name, 0) != client_options)
        return NULL;
    if (!completion->client.timeout) {
        completion->client.timeout = PATIENCE;
        completion->is_connected =
            client_open(&completion->client, &completion->arguments, &ignored) == 0;
    }
    return completion->is_connected ? &completion->client : NULL;
}

/* A NULL word stands for every kind of job. */
static void offer_names(struct completion *completion, const char *kind_word)
{
    struct client *client = connect_once(completion);
    const struct kind *kind = client && kind_word ? kinds_find(client, kind_word) : NULL;
    if (!client || (kind_word && !kind))
        return;
    json_auto_t *names = lookup_names(client, kind, client->namespace);
    TREE_EACH_ITEM (name, names)
        offer(completion, tree_as_string(name), NULL);
}

static void offer_kinds(struct completion *completion)
{
    const struct client *client = connect_once(completion);
    for (size_t i = 0; client && i < client->kind_count; i++)
        offer(completion, client->kinds[i].plural, NULL);
}

static void offer_objects(struct completion *completion, bool takes_any_kind)
{
    const struct client *client = connect_once(completion);
    const char *first = completion->arguments.words[0];
    const char *mark = strrchr(completion->word, '/');
    if (mark) {
        SCOPED_FREE char *kind =
            text_copy_part(completion->word, (size_t)(mark - completion->word));
        completion->settled = strlen(kind) + 1;
        offer_names(completion, kind);
    } else if ((mark = strrchr(completion->word, ','))) {
        completion->settled = (size_t)(mark - completion->word) + 1;
        offer_kinds(completion);
    } else if (client && first && !text_equal(first, "jobs") && kinds_find(client, first)) {
        offer_names(completion, first);
    } else {
        offer_names(completion, NULL);
        if (takes_any_kind && !first)
            offer_kinds(completion);
    }
}

static void offer_members(struct completion *completion, const json_t *items, const char *member)
{
    TREE_EACH_ITEM (item, items)
        offer(completion, tree_string(item, member), NULL);
}

static void offer_tokens(struct completion *completion)
{
    struct client *client = connect_once(completion);
    struct error ignored;
    json_auto_t *list = client ? client_get(client, TOKENS_PATH, &ignored) : NULL;
    offer_members(completion, tree_get(list, "items"), "id");
}

static void offer_nodes(struct completion *completion)
{
    const char *cluster = completion->arguments.words[0];
    if (!cluster) {
        offer_names(completion, "workerclusters");
        return;
    }
    struct client *client = connect_once(completion);
    struct error ignored;
    const struct node_search search = {cluster, .part_of_name = completion->word};
    json_auto_t *nodes = client ? node_search_run(client, &search, &ignored) : NULL;
    offer_members(completion, nodes, "name");
}

static void offer_pods(struct completion *completion)
{
    struct client *client = connect_once(completion);
    SCOPED(targets_release) struct target_list jobs = {0};
    struct error ignored;
    if (!client || targets_find_job(&jobs, client, &completion->arguments, &ignored) != 0)
        return;
    json_auto_t *details = target_details(client, &jobs.items[0], &ignored);
    int64_t number = arguments_count(&completion->arguments, "attempt", 0);
    offer_members(completion, tree_get(report_find_attempt(details, number), "pods"), "name");
}

static void offer_values(struct completion *completion, const struct option_entry *option)
{
    static const char *const flag_kinds[][2] = {{"namespace", "namespaces"},
                                                {"queue", "localqueues"},
                                                {"priority", "workloadpriorityclasses"},
                                                {"cluster", "workerclusters"}};
    static const char *const paths[] = {"FILE", "PATH", "DIR", "KUBECONFIG"};
    if (option->value && strchr(option->value, '|'))
        offer_choices(completion, option->value);
    if (text_equal(option->name, "pod"))
        offer_pods(completion);
    for (size_t i = 0; i < COUNT_OF(flag_kinds); i++)
        if (text_equal(option->name, flag_kinds[i][0]))
            offer_names(completion, flag_kinds[i][1]);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (text_equal(option->value, paths[i]))
            puts(COMPLETE_FILES);
}

static void offer_flags(struct completion *completion, const struct option_entry *const *tables)
{
    for (; *tables; tables++)
        for (const struct option_entry *option = *tables; option->name; option++) {
            SCOPED_FREE char *flag = text_format("--%s", option->name);
            offer(completion, flag, option->help);
        }
}

static void offer_commands(struct completion *completion)
{
    const char *group = completion->arguments.words[0];
    const struct command *command;
    for (size_t i = 0; completion->arguments.word_count < 2 && (command = command_at(i)); i++) {
        size_t length = strcspn(command->name, " ");
        SCOPED_FREE char *first = text_copy_part(command->name, length);
        bool is_grouped = command->name[length] != '\0';
        if (!group)
            offer(completion, first, is_grouped ? command_heading_at(i) : command->summary);
        else if (is_grouped && text_equal(group, first))
            offer(completion, command->name + length + 1, command->summary);
    }
}

static void offer_words(struct completion *completion)
{
    const struct command *command = completion->command;
    if (completion->arguments.word_count >= command->most_words)
        return;
    switch (command->words) {
    case COMMAND_WORDS_JOBS:
    case COMMAND_WORDS_OBJECTS:
        offer_objects(completion, command->words == COMMAND_WORDS_OBJECTS);
        break;
    case COMMAND_WORDS_CLUSTERS:
        offer_names(completion, "workerclusters");
        break;
    case COMMAND_WORDS_NODES:
        offer_nodes(completion);
        break;
    case COMMAND_WORDS_TOKENS:
        offer_tokens(completion);
        break;
    case COMMAND_WORDS_FOLDERS:
        puts(COMPLETE_FILES);
        break;
    case COMMAND_WORDS_CHOICES:
        offer_choices(completion, command->usage);
        break;
    case COMMAND_WORDS_OTHER:
        break;
    }
}

/* The flag that a word such as "--output", "--output=json" or "-Ao" ends with, or NULL. */
static const struct option_entry *find_flag(const struct option_entry *const *tables,
                                            const char *word)
{
    SCOPED_FREE char *flag = text_copy_part(word, strcspn(word, "="));
    if (text_starts_with(flag, "--"))
        return options_find(tables, flag + 2, 0);
    const struct option_entry *option = NULL;
    for (const char *letter = flag + 1; *flag == '-' && *letter; letter++) {
        if (option && option->type != OPTION_SWITCH)
            return NULL; /* the rest is its value */
        option = options_find(tables, NULL, *letter);
    }
    return option;
}

int complete_line(char **line)
{
    SCOPED(completion_release) struct completion completion = {.offered = json_object()};
    line += line[1] && text_equal(line[0], "help");
    size_t last = 0;
    bool takes_flags = true;
    for (; line[last + 1]; last++)
        takes_flags &= !text_equal(line[last], "--");
    const char *word = completion.word = TAKE(line[last]);
    struct error ignored;
    command_parse(line, &completion.command, &completion.arguments, &ignored);
    const struct option_entry *const *top_level =
        COMMAND_OPTIONS(top_level_options, client_options);
    const struct option_entry *const *tables =
        completion.command ? completion.command->options : top_level;

    const char *previous = last > 0 ? line[last - 1] : "";
    const struct option_entry *awaiting =
        strchr(previous, '=') ? NULL : find_flag(tables, previous);
    const struct option_entry *joined = strchr(word, '=') ? find_flag(tables, word) : NULL;
    if (!takes_flags) {
        puts(COMPLETE_FILES);
    } else if (awaiting && awaiting->type != OPTION_SWITCH) {
        offer_values(&completion, awaiting);
    } else if (joined) {
        completion.settled = strcspn(word, "=") + 1;
        offer_values(&completion, joined);
    } else if (*word == '-') {
        offer_flags(&completion, tables);
    } else if (completion.command) {
        offer_words(&completion);
    } else {
        offer_commands(&completion);
    }
    return COMMAND_SUCCEEDED;
}
