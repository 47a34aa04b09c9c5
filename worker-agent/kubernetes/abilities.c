#include "worker-agent/kubernetes/abilities.h"

#include <stdlib.h>

#include "adapters/resize.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "worker-agent/kubernetes/rights.h"

#define REFRESH_INTERVAL (5 * CLOCK_MINUTE)

enum ability {
    ABILITY_RESIZE,
    ABILITY_WATCH_STALLS,
    ABILITY_ABANDON,
    ABILITY_COUNT
};

static const char *const losses[] = {
    [ABILITY_RESIZE] = "elastic jobs will not be resized",
    [ABILITY_WATCH_STALLS] = "stalls will not be noticed",
    [ABILITY_ABANDON] = "pods on lost nodes will not be deleted",
};

/* A right does not matter where the agent can start no job anyway, as in a namespace that does not
 * exist yet. So after a "no" it asks about the `precondition`. */
struct question {
    enum ability ability;
    struct right right;
    struct right precondition;
};

struct abilities {
    struct abilities_options options;
    bool are_known;
    bool lacks[ABILITY_COUNT];
    int64_t due_at;

    /* The round that is under way. */
    struct question *questions;
    size_t count, capacity;
    bool asks_precondition;
    bool finds_lacking[ABILITY_COUNT];
    struct kube_call *call;
};

static void ask_next(struct abilities *abilities);

static void note_lack(struct abilities *abilities, const struct question *question)
{
    const struct right *right = &question->right;
    if (!abilities->lacks[question->ability])
        log_warning("%s, because the agent may not %s %s%s%s in %s", losses[question->ability],
                    right->verb, right->resource, *right->subresource ? "/" : "",
                    right->subresource, *right->namespace ? right->namespace : "all namespaces");
    abilities->finds_lacking[question->ability] = true;
}

static void on_answer(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct abilities *abilities = context;
    abilities->call = NULL;
    bool is_allowed;
    if (!rights_read_review(reply, failure, &is_allowed)) {
        abilities->due_at = 0;
        return;
    }
    if (abilities->asks_precondition && is_allowed)
        note_lack(abilities, &abilities->questions[abilities->count - 1]);
    abilities->asks_precondition = !abilities->asks_precondition && !is_allowed;
    abilities->count -= !abilities->asks_precondition;
    ask_next(abilities);
}

static void conclude(struct abilities *abilities)
{
    bool changed = !abilities->are_known;
    for (size_t ability = 0; ability < ABILITY_COUNT; ability++) {
        changed |= abilities->lacks[ability] != abilities->finds_lacking[ability];
        abilities->lacks[ability] = abilities->finds_lacking[ability];
    }
    abilities->are_known = true;
    if (changed)
        abilities->options.changed(abilities->options.context);
}

static void ask_next(struct abilities *abilities)
{
    while (abilities->count > 0 &&
           abilities->finds_lacking[abilities->questions[abilities->count - 1].ability])
        abilities->count--;
    if (abilities->count == 0) {
        conclude(abilities);
        return;
    }
    const struct question *question = &abilities->questions[abilities->count - 1];
    json_auto_t *review =
        rights_review(abilities->asks_precondition ? question->precondition : question->right);
    struct kube_request request = rights_request(review);
    request.context = abilities;
    request.done = on_answer;
    abilities->call = kube_call_start(abilities->options.client, &request);
}

static void add_question(struct abilities *abilities, struct question question)
{
    abilities->questions = memory_reserve(abilities->questions, &abilities->capacity,
                                          abilities->count + 1, sizeof question);
    abilities->questions[abilities->count++] = question;
}

static void add_questions(struct abilities *abilities, const char *namespace)
{
    const struct right delete_pods = {namespace, "delete", "", "pods", ""};
    const struct right read_logs = {namespace, "get", "", "pods", "log"};
    const struct right run = {namespace, "create", "batch", "jobs", ""};
    add_question(abilities, (struct question){ABILITY_WATCH_STALLS, read_logs, run});
    add_question(abilities, (struct question){ABILITY_ABANDON, delete_pods, run});
    for (size_t index = 0; index < adapter_count(); index++) {
        const struct adapter *adapter = adapter_at(index);
        const struct adapter_kind *kind = adapter_kind(adapter);
        if (adapter_resizes(adapter) &&
            abilities->options.is_served(abilities->options.context, adapter))
            add_question(abilities,
                         (struct question){ABILITY_RESIZE,
                                           {namespace, "patch", kind->group, kind->plural, ""},
                                           {namespace, "create", kind->group, kind->plural, ""}});
    }
}

void abilities_refresh(struct abilities *abilities)
{
    if (abilities->call || clock_monotonic() < abilities->due_at)
        return;
    abilities->due_at = clock_monotonic() + REFRESH_INTERVAL;
    abilities->count = 0;
    abilities->asks_precondition = false;
    for (size_t ability = 0; ability < ABILITY_COUNT; ability++)
        abilities->finds_lacking[ability] = false;
    TREE_EACH_ITEM (namespace, abilities->options.namespaces) {
        const char *name = tree_as_string(namespace);
        add_questions(abilities, text_equal(name, "*") ? "" : name);
    }
    ask_next(abilities);
}

void abilities_outdate(struct abilities *abilities)
{
    abilities->due_at = 0;
}

bool abilities_are_known(const struct abilities *abilities)
{
    return abilities->are_known;
}

void abilities_describe(const struct abilities *abilities, struct cluster_report *description)
{
    description->resizes = abilities->are_known && !abilities->lacks[ABILITY_RESIZE];
    description->watches_stalls = abilities->are_known && !abilities->lacks[ABILITY_WATCH_STALLS];
    description->abandons_pods = abilities->are_known && !abilities->lacks[ABILITY_ABANDON];
}

struct abilities *abilities_create(const struct abilities_options *options)
{
    struct abilities *abilities = memory_allocate(sizeof *abilities);
    abilities->options = *options;
    return abilities;
}

void abilities_destroy(struct abilities *abilities)
{
    kube_call_cancel(abilities->call);
    free(abilities->questions);
    free(abilities);
}
