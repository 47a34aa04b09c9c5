#include "cli/commands/doctor.h"

#include "cli/command.h"
#include "cli/holdups.h"
#include "cli/kinds.h"
#include "cli/terminal.h"
#include "common/base/text.h"

#define CHECKUP_PATH "/apis/" FERRY_API_VERSION "/checkup"

static const struct option_entry options[] = {
    {"output", 'o', OPTION_CHOICE, "json|yaml", "Print the findings as data"},
    {0},
};

static const char *const topics[][2] = {
    {CHECKUP_CONNECTION, "Connection"},
    {CHECKUP_CERTIFICATES, "Certificates"},
    {CHECKUP_ATTACHMENT, "Attached cluster"},
    {CHECKUP_CLUSTERS, "Worker clusters"},
    {CHECKUP_QUEUES, "Queues"},
};

static int check_manager(struct client *client, json_t *findings, struct error *error)
{
    json_auto_t *checkup = client_get(client, CHECKUP_PATH, error);
    json_auto_t *clusters = checkup ? kinds_list(client, "workerclusters", error) : NULL;
    json_auto_t *tokens = clusters ? client_get(client, TOKENS_PATH, error) : NULL;
    if (!tokens)
        return -1;
    json_auto_t *holdups = holdups_fetch(client, &(struct holdups_filter){0}, error);
    if (!holdups && error->kind != ERROR_NOT_FOUND)
        return -1;
    if (tree_is_true(checkup, "agentsKeptOut"))
        checkup_fix(
            checkup_add(
                findings, CHECKUP_CLUSTERS, CHECKUP_WARNING,
                "the manager lets no agent in just now, so it cannot tell how the clusters are"),
            "Do nothing to them. Their jobs go on, and the agents come back once the manager is in "
            "step with an attached cluster.");
    else
        doctor_check_clusters(clusters, tree_get(tokens, "items"), findings);
    doctor_check_holdups(holdups, findings);
    json_array_extend(findings, tree_get(checkup, "findings"));
    if (tree_get(checkup, "attachment"))
        doctor_check_attachment(client, tree_get(checkup, "attachment"), clusters, findings);
    return 0;
}

static void report_unchecked(json_t *findings, const struct error *failure)
{
    if (failure->kind == ERROR_FORBIDDEN)
        checkup_fix(checkup_add(findings, CHECKUP_CONNECTION, CHECKUP_WARNING,
                                "nothing more was checked, since this is not an admin's token"),
                    "Ask an admin to run `ferry doctor`. For a job of yours, try `ferry why`.");
    else
        checkup_fix(checkup_add(findings, CHECKUP_CONNECTION, CHECKUP_FAULT,
                                "the manager cannot check itself: %s", failure->message),
                    "Read the manager's log, and see that its disk has room.");
}

static bool has_level(const json_t *finding, enum checkup_level level)
{
    return text_equal(tree_string(finding, "level"), checkup_level_name(level));
}

static void print_finding(const json_t *finding)
{
    enum style style = has_level(finding, CHECKUP_OK)        ? STYLE_GOOD
                       : has_level(finding, CHECKUP_WARNING) ? STYLE_WARNING
                                                             : STYLE_BAD;
    SCOPED_FREE char *label = text_format("  %-9s", tree_string(finding, "level"));
    terminal_print_labelled(style, label, "%s", tree_string(finding, "message"));
    if (*tree_string(finding, "fix"))
        terminal_print_labelled(STYLE_HEADING, "           Fix: ", "%s",
                                tree_string(finding, "fix"));
}

static size_t count_level(const json_t *findings, enum checkup_level level)
{
    size_t count = 0;
    TREE_EACH_ITEM (finding, findings)
        count += has_level(finding, level);
    return count;
}

static void print_report(const json_t *findings)
{
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        if (!tree_find(findings, "topic", topics[i][0]))
            continue;
        terminal_print_labelled(STYLE_HEADING, topics[i][1], ":");
        TREE_EACH_ITEM (finding, findings)
            if (text_equal(tree_string(finding, "topic"), topics[i][0]))
                print_finding(finding);
    }
    size_t faults = count_level(findings, CHECKUP_FAULT);
    size_t warnings = count_level(findings, CHECKUP_WARNING);
    if (faults + warnings == 0)
        puts("\nAll is well.");
    else
        printf("\n%zu fault%s and %zu warning%s.\n", faults, faults == 1 ? "" : "s", warnings,
               warnings == 1 ? "" : "s");
}

static int run(const struct arguments *arguments, struct error *error)
{
    json_auto_t *report = json_pack("{s[]}", "findings");
    json_t *findings = tree_get(report, "findings");
    SCOPED(client_close) struct client client = {0};
    if (doctor_check_connection(&client, arguments, findings) &&
        check_manager(&client, findings, error) < 0)
        report_unchecked(findings, error);
    if (arguments_text(arguments, "output"))
        terminal_print_tree(report, arguments_text(arguments, "output"));
    else
        print_report(findings);
    return count_level(findings, CHECKUP_FAULT) > 0 ? COMMAND_FAILED : COMMAND_SUCCEEDED;
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "[-o json|yaml]",
    .summary = "Check the set-up, and say how to mend each fault",
    .details =
        "It checks your connection, the certificates, an attached cluster and its webhook, each\n"
        "worker's agent, CRDs and namespaces, that no stop is held up, and that every queue can "
        "be\n"
        "served. All but the first need an admin's token. It changes nothing. The exit code is 1\n"
        "if there is a fault.\n",
    .examples = "  ferry doctor\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .run = run,
};
