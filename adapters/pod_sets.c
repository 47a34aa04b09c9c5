#include "adapters/pod_sets.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "common/base/text.h"
#include "common/model/members.h"

struct pod_set *pod_sets_add(struct pod_sets *sets, const char *name, json_t *template,
                             int64_t count, const char *path_format, ...)
{
    if (sets->count < COUNT_OF(sets->items))
        sets->count++;
    struct pod_set *set = &sets->items[sets->count - 1];
    *set = (struct pod_set){.template = template, .count = count, .minimum_count = count};
    text_store(set->name, sizeof set->name, name);
    for (char *letter = set->name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    va_list arguments;
    va_start(arguments, path_format);
    SCOPED_FREE char *path = text_format_list(path_format, arguments);
    va_end(arguments);
    text_store(set->path, sizeof set->path, path);
    return set;
}

int pod_sets_check(const struct pod_sets *sets, struct error *error)
{
    if (sets->count == 0)
        return error_field(error, "spec", "has no pod template");
    if (sets->count > POD_SET_LIMIT)
        return error_field(error, "spec", "has more than %d pod templates", POD_SET_LIMIT);
    int64_t total = 0;
    POD_SETS_EACH (set, sets) {
        const char *fault = *set->name ? name_fault(NAME_LABEL_VALUE, set->name) : "is empty";
        if (fault)
            return error_field(error, set->path, "its name \"%s\" %s", set->name, fault);
        for (const struct pod_set *earlier = sets->items; earlier < set; earlier++)
            if (text_equal(earlier->name, set->name))
                return error_field(error, set->path, "the name \"%s\" is taken by %s", set->name,
                                   earlier->path);
        total += set->count;
        if (total > POD_LIMIT)
            return error_field(error, set->path,
                               "%" PRId64 " replicas take the job past the limit of %d pods",
                               set->count, POD_LIMIT);
    }
    return 0;
}

void pod_sets_bound_growth(struct pod_sets *sets)
{
    int64_t growing = 0;
    POD_SETS_EACH (set, sets)
        growing += set->growth_limit > set->count;
    int64_t share = (POD_LIMIT - pod_sets_total(sets)) / MAX(1, growing);
    POD_SETS_EACH (set, sets)
        set->growth_limit = MIN(set->growth_limit, set->count + share);
}

int64_t pod_sets_total(const struct pod_sets *sets)
{
    int64_t total = 0;
    POD_SETS_EACH (set, sets)
        total += set->count;
    return total;
}

int64_t pod_sets_read_count(const json_t *holder, const char *key, int64_t fallback)
{
    return member_as_count(json_object_get(holder, key), fallback);
}

int64_t pod_set_fewest(const struct pod_set *set)
{
    return MAX(set->minimum_count, set->shrink_limit);
}

json_t *pod_set_main_container(const struct pod_set *set)
{
    const json_t *containers = tree_get(set->template, "spec", "containers");
    json_t *named = set->main_container ? tree_find(containers, "name", set->main_container) : NULL;
    return named ? named : json_array_get(containers, 0);
}
