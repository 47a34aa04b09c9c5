#include <string.h>

#include "adapters/auxiliary.h"
#include "adapters/submit.h"
#include "cli/command.h"
#include "cli/documents.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "manager/resources/resource.h"

static const struct option_entry options[] = {
    {"output", 'o', OPTION_CHOICE, "json|yaml", "One line of JSON, or one YAML document, per job"},
    {"namespace", 'n', OPTION_TEXT, "NAME", "The namespace of objects that name none"},
    {0},
};

struct inspection {
    const struct arguments *arguments;
    json_t *others; /* the objects that are not jobs */
    struct table table;
};

static const char *namespace_of(const struct inspection *inspection, const json_t *object)
{
    const char *own = tree_string(object, "metadata", "namespace");
    const char *given = arguments_text(inspection->arguments, "namespace");
    return *own ? own : given ? given : "default";
}

/* An object with no namespace may be of a cluster-wide kind, so it bears on every job. */
static json_t *find_related(const struct inspection *inspection, const json_t *job)
{
    json_t *related = json_array();
    TREE_EACH_ITEM (other, inspection->others)
        if (!*tree_string(other, "metadata", "namespace") ||
            text_equal(namespace_of(inspection, other), namespace_of(inspection, job)))
            json_array_append(related, other);
    return related;
}

static int validate(const struct inspection *inspection, const struct manifest *manifest,
                    json_t *object, struct error *error)
{
    const char *level = arguments_text(inspection->arguments, "validate");
    SCOPED(findings_release) struct findings findings = {0};
    const struct auxiliary_kind *auxiliary = auxiliary_kind_of(object);
    int result = auxiliary ? auxiliary->validate(object, NULL, &findings, error)
                           : adapter_validate(adapter_of(object), object, &findings, error);
    if (result == 0 && !auxiliary)
        result = adapter_check_runnable(adapter_of(object), object, error);
    documents_warn(manifest, findings.warnings);
    if (text_equal(level, "warn"))
        documents_warn(manifest, findings.unknown_fields);
    if (!findings.unknown_fields || text_equal(level, "warn") || text_equal(level, "ignore"))
        return result;
    /* A misspelt field is the likely cause of any other fault, so those come first. */
    size_t count = json_array_size(findings.unknown_fields);
    TREE_EACH_ITEM (sentence, findings.unknown_fields) {
        struct error unknown;
        error_set(&unknown, ERROR_INVALID, "%s", tree_as_string(sentence));
        if (result == 0 && sentence_index + 1 == count) {
            *error = unknown;
        } else {
            documents_blame(manifest, &unknown);
            terminal_error(&unknown);
        }
    }
    return -1;
}

/* So that the output does not depend on the order in which a manifest lists its resources. */
static json_t *sorted_copy(const json_t *object)
{
    SCOPED_FREE char *text = tree_dump_canonical(object);
    return tree_parse_stored(text, strlen(text));
}

static json_t *summarize(const char *kind, const char *name, const struct demand *demand)
{
    json_t *sets = json_array();
    for (size_t index = 0; index < demand->pod_set_count; index++) {
        const struct pod_set_demand *set = &demand->pod_sets[index];
        json_auto_t *requests = requests_encode(&set->requests);
        json_array_append_new(sets, json_pack("{sssIsIso}", "name", set->name, "count",
                                              (json_int_t)set->count, "minCount",
                                              (json_int_t)set->minimum_count, "requests",
                                              sorted_copy(requests)));
    }
    return json_pack("{ssssso}", "kind", kind, "name", name, "podSets", sets);
}

static void add_rows(struct table *table, const json_t *summary)
{
    if (table->cells.length == 0)
        table_titles(table, "KIND", "NAME", "SUBGROUP", "PODS", "MINIMUM", "REQUESTS PER POD");
    TREE_EACH_ITEM (set, tree_get(summary, "podSets")) {
        SCOPED_FREE char *requests = amounts_describe(tree_get(set, "requests"));
        table_value(table, tree_get(summary, "kind"));
        table_value(table, tree_get(summary, "name"));
        table_value(table, tree_get(set, "name"));
        table_value(table, tree_get(set, "count"));
        table_value(table, tree_get(set, "minCount"));
        table_row(table, *requests ? requests : "-");
    }
}

static void print_summary(struct inspection *inspection, const json_t *summary)
{
    const char *output = arguments_text(inspection->arguments, "output");
    if (!output) {
        add_rows(&inspection->table, summary);
    } else if (text_equal(output, "json")) {
        json_dumpf(summary, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
    } else {
        puts("---");
        terminal_print_tree(summary, output);
    }
}

static int inspect_job(struct inspection *inspection, const struct manifest *manifest,
                       struct error *error)
{
    json_auto_t *job = json_deep_copy(manifest->object);
    const char *name = tree_string(manifest->object, "metadata", "name");
    if (!*name)
        name = tree_string(manifest->object, "metadata", "generateName");
    if (!*name)
        return error_field(error, "metadata.name", "is missing");
    tree_set_string(job, namespace_of(inspection, job), "metadata", "namespace");
    json_auto_t *related = find_related(inspection, job);
    if (submit_apply_defaults(adapter_of(job), job, related, error) < 0 ||
        validate(inspection, manifest, job, error) < 0)
        return -1;
    SCOPED(demand_release) struct demand demand = {0};
    if (adapter_demand(adapter_of(job), job, related, &demand, error) < 0)
        return -1;
    json_auto_t *summary = summarize(tree_string(job, "kind"), name, &demand);
    print_summary(inspection, summary);
    return 0;
}

/* A slip in kind or apiVersion would otherwise make a job pass for some other object. */
static void warn_if_meant_as_job(const struct manifest *manifest)
{
    struct suggestion suggestion = {.word = tree_string(manifest->object, "kind")};
    for (size_t i = 0; i < adapter_count(); i++)
        suggest_consider(&suggestion, adapter_kind(adapter_at(i))->kind);
    for (size_t i = 0; i < adapter_count(); i++) {
        const struct adapter_kind *kind = adapter_kind(adapter_at(i));
        if (text_equal(kind->kind, suggestion.best))
            terminal_warning("%s:%d: %s %s is not a kind of job (did you mean %s %s?)",
                             manifest->file, manifest_line(manifest, "kind"),
                             tree_string(manifest->object, "apiVersion"), suggestion.word,
                             kind->api_version, kind->kind);
    }
}

/* Checks what jobs are made from, and learns the kinds of job that the files define. */
static int prepare(const struct inspection *inspection, const struct manifest_list *manifests,
                   struct error *error)
{
    for (size_t i = 0; i < manifests->count; i++) {
        const struct manifest *manifest = &manifests->items[i];
        const struct auxiliary_kind *auxiliary = auxiliary_kind_of(manifest->object);
        if (!auxiliary)
            continue;
        if (validate(inspection, manifest, manifest->object, error) < 0 ||
            (text_equal(auxiliary->kind.kind, "JobKind") &&
             !adapter_register(manifest->object, error)))
            return documents_blame(manifest, error);
    }
    return 0;
}

/* Files of queues and the like are fine, but a kind that is unknown may have been meant as a job.
 */
static int report_no_jobs(const struct manifest_list *manifests, struct error *error)
{
    for (size_t i = 0; i < manifests->count; i++) {
        const char *api_version = tree_string(manifests->items[i].object, "apiVersion");
        const char *kind = tree_string(manifests->items[i].object, "kind");
        if (resource_by_kind(api_version, kind))
            continue;
        error_field(error, "kind", "found no job, and Ferry does not know %s %s", api_version,
                    kind);
        return manifest_blame(&manifests->items[i], error);
    }
    terminal_note(
        "The files hold no job. To check what they do hold, use \"ferry apply --dry-run\".");
    return 0;
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(manifest_list_release) struct manifest_list manifests = {0};
    int result = documents_read(&manifests, arguments, error);
    if (result != 0)
        return result;
    json_auto_t *others = json_array();
    struct inspection inspection = {.arguments = arguments, .others = others};
    if (prepare(&inspection, &manifests, error) < 0)
        return -1;
    for (size_t i = 0; i < manifests.count; i++) {
        if (adapter_of(manifests.items[i].object))
            continue;
        if (!auxiliary_kind_of(manifests.items[i].object))
            warn_if_meant_as_job(&manifests.items[i]);
        json_array_append(others, manifests.items[i].object);
    }
    if (json_array_size(others) == manifests.count)
        return report_no_jobs(&manifests, error);

    for (size_t i = 0; i < manifests.count; i++) {
        const struct manifest *manifest = &manifests.items[i];
        if (!adapter_of(manifest->object) || inspect_job(&inspection, manifest, error) == 0)
            continue;
        documents_blame(manifest, error);
        terminal_error(error);
        result = COMMAND_FAILED;
    }
    table_flush(&inspection.table, stdout);
    table_release(&inspection.table);
    return result;
}

const struct command inspect_command = {
    .name = "inspect",
    .usage = "-f FILE [-o json]",
    .summary = "Check jobs and show what they ask for, without a manager",
    .details = "It lists each job's subgroups: how many pods, the fewest that it can start with,\n"
               "and what each pod is charged. Other objects in the files, such as a LimitRange,\n"
               "are taken into account. The exit code is 1 if any job is invalid.\n",
    .examples = "  ferry inspect -f train.yaml\n"
                "  ferry inspect -R -f jobs/ -o json\n",
    .options = COMMAND_OPTIONS(documents_options, options, documents_validate_options),
    .run = run,
};
