#include "cli/commands/doctor.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"

enum {
    MOST_SHOWN = 10 /* of each sort */
};

/* The other holdups pass by themselves, or come of a silent cluster, which has its own finding. */
static const struct sort {
    const char *reason;
    enum checkup_level level;
    const char *summary;
} sorts[] = {
    {"LostNode", CHECKUP_FAULT, "waits on a lost node"},
    {"Overdue", CHECKUP_WARNING, "is slow to stop"},
    {"MissingPod", CHECKUP_WARNING, "lacks a pod"},
};

static void add_fix(json_t *finding, const json_t *item)
{
    const char *reason = tree_string(item, "reason");
    const char *node = *tree_string(item, "node") ? tree_string(item, "node") : "NODE";
    if (text_equal(reason, "LostNode"))
        checkup_fix(finding,
                    "Bring the node back, or delete it. If you are sure that it is off, run "
                    "`ferry node forget %s %s`.",
                    tree_string(item, "cluster"), node);
    else if (text_equal(reason, "Overdue"))
        checkup_fix(finding, "See what keeps the pod on that cluster, such as a finalizer or a "
                             "process that cannot be killed.");
    else
        checkup_fix(finding, "Nothing, unless it recurs. `ferry why -n %s %s` says more.",
                    tree_string(item, "namespace"), tree_string(item, "name"));
}

static void report(const struct sort *sort, const json_t *item, json_t *findings)
{
    SCOPED_FREE char *charged = amounts_describe(tree_get(item, "charged"));
    add_fix(checkup_add(findings, CHECKUP_CLUSTERS, sort->level,
                        "%s: %s%s %s/%s %s, and holds %s: %s", tree_string(item, "cluster"),
                        tree_is_true(item, "deleted") ? "the deleted " : "",
                        tree_string(item, "kind"), tree_string(item, "namespace"),
                        tree_string(item, "name"), sort->summary, *charged ? charged : "its place",
                        tree_string(item, "message")),
            item);
}

void doctor_check_holdups(const json_t *holdups, json_t *findings)
{
    for (const struct sort *sort = sorts; sort < sorts + COUNT_OF(sorts); sort++) {
        size_t count = 0;
        TREE_EACH_ITEM (item, holdups)
            if (text_equal(tree_string(item, "reason"), sort->reason) && count++ < MOST_SHOWN)
                report(sort, item, findings);
        if (count > MOST_SHOWN)
            checkup_fix(checkup_add(findings, CHECKUP_CLUSTERS, sort->level,
                                    "and %zu more with the holdup %s", count - MOST_SHOWN,
                                    sort->reason),
                        "List them with `ferry holdups`.");
    }
}
