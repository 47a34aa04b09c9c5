#include "tests/unit/manager/scheduler/scenario_setup.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "tests/unit/manager/scheduler/scenario.h"

const char *scenario_word(char **rest)
{
    const char *found = strsep(rest, " ");
    return found ? found : "";
}

int scenario_number(char **rest)
{
    int64_t value = 0;
    assert_true(text_to_integer(scenario_word(rest), &value));
    return (int)value;
}

json_t *scenario_members(const char *rest)
{
    return test_json("{%s}", rest ? rest : "");
}

/* Takes over `object`. */
static void set_object(const struct scenario_setup *setup, const char *kind, const char *name,
                       json_t *object)
{
    tree_set_string(object, kind, "kind");
    tree_set_string(object, name, "metadata", "name");
    if (text_equal(kind, "LocalQueue"))
        tree_set_string(object, "ml", "metadata", "namespace");
    scheduler_set_object(setup->scheduler, object);
    json_decref(object);
}

static void set_node(const struct scenario_setup *setup, const char *cluster, const char *name,
                     const char *amounts, const char *extra)
{
    json_auto_t *node = test_json("{'name':'%s','ready':true}", name);
    json_auto_t *more = scenario_members(extra);
    tree_set_string(node, name, "labels", "kubernetes.io/hostname");
    tree_set(node, scenario_amounts(amounts), "allocatable");
    tree_set(node, scenario_amounts(amounts), "free");
    json_object_update(node, more);
    scenario_set_node(setup->scheduler, cluster, node);
}

static void step_cluster(const struct scenario_setup *setup, char *rest)
{
    const char *name = scenario_word(&rest);
    int nodes = scenario_number(&rest);
    const char *amounts = scenario_word(&rest);
    json_auto_t *description =
        test_json("{'backend':'simulated','kinds':['test/v1/Task'],'namespaces':['ml']}");
    set_object(setup, "WorkerCluster", name, json_pack("{s:o}", "spec", scenario_members(rest)));
    scenario_describe_cluster(setup->scheduler, name, description);
    for (int i = 0; i < nodes; i++) {
        SCOPED_FREE char *node = text_format("n%d", i);
        set_node(setup, name, node, amounts, NULL);
    }
    scheduler_set_online(setup->scheduler, name, true);
}

static void step_node(const struct scenario_setup *setup, char *rest)
{
    const char *cluster = scenario_word(&rest);
    const char *name = scenario_word(&rest);
    const char *amounts = scenario_word(&rest);
    set_node(setup, cluster, name, amounts, rest);
}

static void add_flavor(json_t *group, char *text)
{
    static const char *const fields[] = {"nominalQuota", "borrowingLimit", "lendingLimit"};
    json_t *flavor = test_json("{'name':'%s','resources':[]}", strsep(&text, ":"));
    json_auto_t *amounts = scenario_amounts(text);
    json_array_append_new(tree_get(group, "flavors"), flavor);
    tree_set(group, json_array(), "coveredResources");
    TREE_EACH_MEMBER (resource, value, amounts) {
        json_t *entry = json_pack("{s:s}", "name", resource);
        SCOPED_FREE char *copy = text_copy(json_string_value(value));
        char *rest = copy;
        for (size_t i = 0; rest && i < COUNT_OF(fields); i++) {
            const char *part = strsep(&rest, "/");
            tree_set_string(entry, *part ? part : NULL, fields[i]);
        }
        json_array_append_new(tree_get(flavor, "resources"), entry);
        json_array_append_new(tree_get(group, "coveredResources"), json_string(resource));
    }
}

static json_t *quota_object(char *rest)
{
    SCOPED_FREE char *quotas = text_copy(scenario_word(&rest));
    json_t *object = test_json("{'spec':{'namespaceSelector':{},'resourceGroups':[]}}");
    json_auto_t *more = scenario_members(rest);
    json_object_update(tree_get(object, "spec"), more);
    for (char *groups = text_equal(quotas, "-") ? NULL : quotas; groups;) {
        json_t *group = test_json("{'flavors':[]}");
        for (char *flavors = strsep(&groups, ";"); flavors;)
            add_flavor(group, strsep(&flavors, "|"));
        json_array_append_new(tree_get(object, "spec", "resourceGroups"), group);
    }
    return object;
}

static void step_queue(const struct scenario_setup *setup, char *rest)
{
    const char *name = scenario_word(&rest);
    json_t *object = quota_object(rest);
    json_object_set(setup->queues, name, object);
    set_object(setup, "ClusterQueue", name, object);
    set_object(setup, "LocalQueue", name, test_json("{'spec':{'clusterQueue':'%s'}}", name));
}

static void step_cohort(const struct scenario_setup *setup, char *rest)
{
    const char *name = scenario_word(&rest);
    set_object(setup, "Cohort", name, quota_object(rest));
}

static void step_annotate(const struct scenario_setup *setup, char *rest)
{
    json_t *queue = json_object_get(setup->queues, scenario_word(&rest));
    const char *key = scenario_word(&rest);
    tree_set_string(queue, rest, "metadata", "annotations", key);
    scheduler_set_object(setup->scheduler, queue);
}

static void step_set(const struct scenario_setup *setup, char *rest)
{
    const char *kind = scenario_word(&rest);
    const char *name = scenario_word(&rest);
    set_object(setup, kind, name, scenario_members(rest));
}

static void step_remove(const struct scenario_setup *setup, char *rest)
{
    const char *kind = scenario_word(&rest);
    json_auto_t *object =
        test_json("{'kind':'%s','metadata':{'namespace':'ml','name':'%s'}}", kind, rest);
    scheduler_remove_object(setup->scheduler, object);
}

static bool step_standing(const struct scenario_setup *setup, const char *verb, char *rest)
{
    static const char *const names[] = {[SCHEDULER_NODE_TRUSTED] = "trusted",
                                        [SCHEDULER_NODE_SUSPECT] = "suspect",
                                        [SCHEDULER_NODE_EXCLUDED] = "excluded"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (text_equal(verb, names[i])) {
            const char *cluster = scenario_word(&rest);
            scheduler_set_node_standing(setup->scheduler, cluster, rest, i);
            return true;
        }
    }
    return false;
}

bool scenario_setup_step(const struct scenario_setup *setup, const char *verb, char *rest)
{
    static const struct {
        const char *verb;
        void (*run)(const struct scenario_setup *setup, char *rest);
    } verbs[] = {
        {"cluster", step_cluster}, {"node", step_node},         {"queue", step_queue},
        {"cohort", step_cohort},   {"annotate", step_annotate}, {"set", step_set},
        {"remove", step_remove},
    };
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (text_equal(verb, verbs[i].verb)) {
            verbs[i].run(setup, rest);
            return true;
        }
    }
    if (text_equal(verb, "online") || text_equal(verb, "offline"))
        scheduler_set_online(setup->scheduler, rest, text_equal(verb, "online"));
    else if (text_equal(verb, "sweep"))
        scheduler_sweep_nodes(setup->scheduler, rest);
    else if (text_equal(verb, "fair"))
        scheduler_set_fair_sharing(setup->scheduler, true);
    else
        return step_standing(setup, verb, rest);
    return true;
}

void scenario_configure(struct scheduler *scheduler, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *step = text_format_list(format, arguments);
    va_end(arguments);
    char *rest = step;
    const char *verb = scenario_word(&rest);
    if (!scenario_setup_step(&(struct scenario_setup){scheduler, NULL}, verb, rest))
        fail_msg("unknown step: %s", verb);
}
