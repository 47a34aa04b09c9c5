#include "cli/capacity.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/amounts.h"

enum {
    LONG_BAR = 20,
    SHORT_BAR = 10
};

#define NEARLY_FULL 0.9

bool capacity_applies(const char *kind)
{
    return text_equal(kind, "WorkerCluster") || text_equal(kind, "ClusterSet") ||
           text_equal(kind, "ClusterQueue");
}

/* GPUs and other devices have a vendor's prefix, and are what people look for. */
static void add_figure(json_t *figures, const char *flavor, const char *resource, int64_t used,
                       int64_t total, int64_t promised)
{
    if (used <= 0 && total <= 0)
        return;
    size_t place = json_array_size(figures);
    while (strchr(resource, '/') && place > 0 &&
           !strchr(tree_string(json_array_get(figures, place - 1), "resource"), '/'))
        place--;
    json_array_insert_new(figures, place,
                          json_pack("{ss* ss sI sI sI}", "flavor", flavor, "resource", resource,
                                    "used", (json_int_t)(used > 0 ? used : 0), "total",
                                    (json_int_t)total, "promised", (json_int_t)promised));
}

static void measure_flavor(json_t *figures, const json_t *flavor, const json_t *usages)
{
    const char *name = tree_string(flavor, "name");
    const json_t *usage = tree_get(tree_find(usages, "name", name), "resources");
    TREE_EACH_ITEM (quota, tree_get(flavor, "resources")) {
        const char *resource = tree_string(quota, "name");
        add_figure(figures, name, resource,
                   quantity_amount(resource, tree_get(tree_find(usage, "name", resource), "total")),
                   quantity_amount(resource, tree_get(quota, "nominalQuota")), 0);
    }
}

json_t *capacity_measure(const json_t *object)
{
    json_t *figures = json_array();
    const json_t *status = tree_get(object, "status");
    TREE_EACH_ITEM (group, tree_get(object, "spec", "resourceGroups"))
        TREE_EACH_ITEM (flavor, tree_get(group, "flavors"))
            measure_flavor(figures, flavor, tree_get(status, "flavorsUsage"));
    TREE_EACH_MEMBER (resource, amount, tree_get(status, "allocatable")) {
        int64_t total = quantity_amount(resource, amount);
        int64_t used = total - amounts_get(tree_get(status, "free"), resource);
        /* Every node has these, and they seldom run out. */
        bool is_minor = text_equal(resource, "pods") || text_equal(resource, "ephemeral-storage") ||
                        text_starts_with(resource, "hugepages-");
        if (!is_minor || (double)used >= NEARLY_FULL * (double)total)
            add_figure(figures, NULL, resource, used, total,
                       amounts_get(tree_get(status, "promised"), resource));
    }
    return figures;
}

/* Above 1 for a queue that borrows, and 2 if it has no quota of its own. */
static double share_of(const json_t *figure)
{
    int64_t total = tree_integer(figure, 0, "total");
    return total > 0 ? (double)tree_integer(figure, 0, "used") / (double)total : 2;
}

static bool shows_unicode(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && *value)
            return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
    }
    return false;
}

/* Only nothing looks empty, and only everything looks full. */
static int scale(double share, int steps)
{
    if (share <= 0 || share >= 1)
        return share <= 0 ? 0 : steps;
    int rounded = (int)(share * steps + 0.5);
    return rounded < 1 ? 1 : rounded < steps ? rounded : steps - 1;
}

static void add_bar(struct table *table, double share, int length, const char *label)
{
    const char *full = shows_unicode() ? "\u2588" : "#";
    const char *empty = shows_unicode() ? "\u2591" : ".";
    SCOPED(buffer_release) struct buffer bar = {0};
    for (int i = 0; i < length; i++)
        buffer_append_text(&bar, i < scale(share, length) ? full : empty);
    buffer_format(&bar, " %s%3d%%%s%s", share > 1 ? ">" : " ", scale(share, 100), *label ? " " : "",
                  label);
    table_styled(table, share >= NEARLY_FULL ? STYLE_WARNING : STYLE_GOOD, bar.bytes);
}

/* A node's memory is seldom a whole number of any unit, so the exact form is hard to read. */
static struct quantity_text format_amount(const char *resource, int64_t amount)
{
    static const char *const units[] = {"Mi", "Gi", "Ti", "Pi", "Ei"};
    struct quantity_text text = quantity_format(resource, amount);
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && amount >> (30 + 10 * unit) > 0)
        unit++;
    double size = (double)amount / (double)(INT64_C(1) << (20 + 10 * unit));
    if (text_equal(resource, "cpu") && amount % 1000 != 0)
        snprintf(text.text, sizeof text.text, "%.*f", amount < 100 ? 3 : 1, (double)amount / 1000);
    else if (text_equal(resource, "memory") && size >= 1)
        snprintf(text.text, sizeof text.text, "%.4g%s", size, units[unit]);
    return text;
}

void capacity_add_figure(struct table *table, const json_t *figure)
{
    const char *resource = tree_string(figure, "resource");
    const char *flavor = tree_string(figure, "flavor");
    int64_t used = tree_integer(figure, 0, "used");
    int64_t total = tree_integer(figure, 0, "total");
    int64_t promised = tree_integer(figure, 0, "promised");
    table_cell(table, *flavor ? "%s (%s)" : "%s%s", resource, flavor);
    add_bar(table, share_of(figure), LONG_BAR, "");
    table_cell(table, "%s of %s", format_amount(resource, used).text,
               format_amount(resource, total).text);
    if (used > total)
        table_cell(table, "%s over its own quota", format_amount(resource, used - total).text);
    else if (promised > 0)
        table_cell(table, "%s more promised to waiting jobs",
                   format_amount(resource, promised).text);
    table_end_row(table);
}

void capacity_add_summary(struct table *table, const json_t *object)
{
    json_auto_t *figures = capacity_measure(object);
    const json_t *fullest = NULL;
    TREE_EACH_ITEM (figure, figures)
        if (!fullest || share_of(figure) > share_of(fullest))
            fullest = figure;
    const char *resource = tree_string(fullest, "resource");
    const char *slash = strchr(resource, '/');
    if (fullest)
        add_bar(table, share_of(fullest), SHORT_BAR, slash ? slash + 1 : resource);
    else
        table_cell(table, "-");
}
