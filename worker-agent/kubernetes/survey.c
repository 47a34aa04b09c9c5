#include "worker-agent/kubernetes/survey.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/kube_informer.h"
#include "common/model/marks.h"
#include "worker-agent/backend/description.h"
#include "worker-agent/kubernetes/abilities.h"
#include "worker-agent/kubernetes/event_watch.h"
#include "worker-agent/kubernetes/holdings.h"

enum {
    /* Watches outlive a revoked credential and are silent about a hung server. A round is not. */
    ROUND_INTERVAL_MS = 5000,
    FAILED_ROUND_INTERVAL_MS = 1000,
    ROUND_REQUEST_TIMEOUT_MS = 15000,
    /* After this, one kind that cannot be listed no longer keeps the whole cluster out of use. */
    FIRST_LIST_PATIENCE_MS = 60000,
};

struct mirror_watch {
    struct survey *survey;
    struct mirror_scope scope;
    struct kube_informer *informer;
    LIST_ENTRY(mirror_watch) link;
};

/* A round reads the identity, and then the discovery document of each API version in turn. */
struct survey {
    struct survey_options options;
    struct kube_informer *nodes, *pods;
    struct holdings *holdings;
    struct abilities *abilities;
    struct event_watch *events; /* NULL until the attempts that they are about have been found */
    LIST_HEAD(, mirror_watch) watches;
    struct timer *round_timer;
    struct kube_call *call;
    size_t next_kind;
    char *version; /* whose document is being read */
    bool round_is_whole, discovered, complete;
    bool knows_kinds; /* the manager has named those that are not compiled in */
    int64_t reached_at;
    char *identity;
    char *round_problem;
    char *problem;
};

static bool is_served(const void *context, const struct adapter *adapter)
{
    const struct survey *survey = context;
    const struct mirror_watch *watch;
    LIST_FOREACH (watch, &survey->watches, link)
        if (watch->scope.adapter == adapter)
            return true;
    return false;
}

static bool is_current(const struct kube_informer *informer)
{
    return kube_informer_state(informer) == KUBE_INFORMER_CURRENT;
}

static bool is_watched(void *context, struct mirror_scope place)
{
    const struct mirror_watch *watch;
    LIST_FOREACH (watch, &((struct survey *)context)->watches, link)
        if (watch->scope.adapter == place.adapter &&
            (!watch->scope.namespace || text_equal(watch->scope.namespace, place.namespace)))
            return is_current(watch->informer);
    return false;
}

/* A kind that the agent may not list holds nothing up. */
static bool mirrors_are_listed(const struct survey *survey)
{
    const struct mirror_watch *watch;
    LIST_FOREACH (watch, &survey->watches, link) {
        const struct error *failure = kube_informer_failure(watch->informer);
        if (!is_current(watch->informer) && !(failure && failure->kind == ERROR_FORBIDDEN))
            return false;
    }
    return survey->discovered;
}

static bool has_seen_everything(const struct survey *survey)
{
    if (!survey->identity || !is_current(survey->nodes) || !is_current(survey->pods))
        return false;
    if (clock_monotonic() - survey->reached_at > FIRST_LIST_PATIENCE_MS)
        return true;
    return mirrors_are_listed(survey) && holdings_are_listed(survey->holdings) &&
           abilities_are_known(survey->abilities);
}

/* A copy may be in use by a mirror that has not been seen yet. */
static bool knows_every_mirror(const struct survey *survey)
{
    return survey->knows_kinds && survey->complete && mirrors_are_listed(survey);
}

static char *find_problem(const struct survey *survey)
{
    const struct error *nodes = kube_informer_failure(survey->nodes);
    const struct error *pods = kube_informer_failure(survey->pods);
    if (survey->round_problem || (!nodes && !pods))
        return text_copy(survey->round_problem);
    return text_format("cannot watch %s: %s", nodes ? "nodes" : "pods",
                       (nodes ? nodes : pods)->message);
}

static void review(void *context)
{
    struct survey *survey = context;
    SCOPED_FREE char *problem = find_problem(survey);
    bool changed = !text_equal(problem, survey->problem);
    if (problem && changed)
        log_warning("%s", problem);
    else if (changed)
        log_info("the cluster can be seen again");
    text_replace(&survey->problem, problem);
    attempts_set_paused(survey->options.attempts, survey->round_problem != NULL);
    if (!survey->complete && has_seen_everything(survey))
        survey->complete = changed = true;
    if (survey->complete && !survey->events)
        survey->events = event_watch_create(survey->options.client, survey->options.inventory,
                                            survey->options.namespaces);
    if (changed)
        survey->options.changed(survey->options.context);
}

static void part_changed(void *context)
{
    struct survey *survey = context;
    review(survey);
    survey->options.changed(survey->options.context);
}

/* Mirrors */

static void mirror_list_begun(void *context)
{
    struct mirror_watch *watch = context;
    attempts_begin_list(watch->survey->options.attempts, watch->scope);
}

static void mirror_list_ended(void *context)
{
    struct mirror_watch *watch = context;
    attempts_end_list(watch->survey->options.attempts, watch->scope);
}

static void mirror_seen(void *context, json_t *object)
{
    attempts_mirror_seen(((struct mirror_watch *)context)->survey->options.attempts, object);
}

static void mirror_left(void *context, json_t *object)
{
    attempts_mirror_left(((struct mirror_watch *)context)->survey->options.attempts, object);
}

static void mirror_watch_changed(void *context)
{
    struct mirror_watch *watch = context;
    const struct error *failure = kube_informer_failure(watch->informer);
    if (failure && !watch->survey->problem)
        log_warning("cannot watch %s: %s", adapter_kind(watch->scope.adapter)->plural,
                    failure->message);
    review(watch->survey);
}

static void add_watch(struct survey *survey, struct mirror_scope scope)
{
    const struct adapter_kind *kind = adapter_kind(scope.adapter);
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, kind->api_version, kind->plural, scope.namespace, NULL);
    kube_path_query(&path, "labelSelector", LABEL_ATTEMPT);
    struct mirror_watch *watch = memory_allocate(sizeof *watch);
    struct kube_informer_options options = {.path = path.bytes,
                                            .context = watch,
                                            .list_begin = mirror_list_begun,
                                            .item = mirror_seen,
                                            .list_end = mirror_list_ended,
                                            .deleted = mirror_left,
                                            .state_changed = mirror_watch_changed};
    watch->survey = survey;
    watch->scope = scope;
    watch->informer = kube_informer_create(survey->options.client, &options);
    LIST_INSERT_HEAD(&survey->watches, watch, link);
}

/* With no adapter, drops them all. */
static void drop_watches(struct survey *survey, const struct adapter *adapter)
{
    for (struct mirror_watch *watch = LIST_FIRST(&survey->watches), *next; watch; watch = next) {
        next = LIST_NEXT(watch, link);
        if (adapter && watch->scope.adapter != adapter)
            continue;
        LIST_REMOVE(watch, link);
        kube_informer_destroy(watch->informer);
        free(watch);
    }
}

static void set_served(struct survey *survey, const struct adapter *adapter, bool served)
{
    if (served == is_served(survey, adapter))
        return;
    log_info("the cluster %s %s", served ? "serves" : "no longer serves",
             adapter_kind(adapter)->plural);
    abilities_outdate(survey->abilities);
    if (!served)
        drop_watches(survey, adapter);
    else if (tree_contains_string(survey->options.namespaces, "*"))
        add_watch(survey, (struct mirror_scope){adapter, NULL});
    else
        TREE_EACH_ITEM (namespace, survey->options.namespaces)
            add_watch(survey, (struct mirror_scope){adapter, tree_as_string(namespace)});
    survey->options.changed(survey->options.context);
}

/* Rounds */

static const char *version_at(size_t index)
{
    return adapter_kind(adapter_at(index))->api_version;
}

static bool is_first_of_its_version(size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++)
        if (text_equal(version_at(earlier), version_at(index)))
            return false;
    return true;
}

static void discover_next(struct survey *survey);

static void version_read(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct survey *survey = context;
    const json_t *resources = tree_get(reply->object, "resources");
    bool known = failure ? reply->code == 404 : resources != NULL;
    survey->round_is_whole &= known;
    for (size_t index = 0; known && index < adapter_count(); index++) {
        const struct adapter *adapter = adapter_at(index);
        if (text_equal(version_at(index), survey->version))
            set_served(survey, adapter,
                       tree_find(resources, "name", adapter_kind(adapter)->plural));
    }
    survey->next_kind++;
    discover_next(survey);
}

static void discover_next(struct survey *survey)
{
    while (survey->next_kind < adapter_count() && !is_first_of_its_version(survey->next_kind))
        survey->next_kind++;
    if (survey->next_kind >= adapter_count()) {
        survey->call = NULL;
        survey->discovered |= survey->round_is_whole;
        abilities_refresh(survey->abilities);
        attempts_poll(survey->options.attempts, is_watched, survey);
        if (knows_every_mirror(survey))
            holdings_sweep(survey->holdings, survey->options.attempts);
        timer_start(survey->round_timer, ROUND_INTERVAL_MS);
        review(survey);
        return;
    }
    text_replace(&survey->version, version_at(survey->next_kind));
    SCOPED_FREE char *path =
        text_format("/%s/%s", strchr(survey->version, '/') ? "apis" : "api", survey->version);
    struct kube_request request = {
        .path = path, .timeout = ROUND_REQUEST_TIMEOUT_MS, .context = survey, .done = version_read};
    survey->call = kube_call_start(survey->options.client, &request);
}

static void identity_read(void *context, const struct kube_reply *reply,
                          const struct error *failure)
{
    struct survey *survey = context;
    const char *identity = tree_string(reply->object, "metadata", "uid");
    survey->call = NULL;
    free(TAKE(survey->round_problem));
    if (failure || !*identity) {
        survey->round_problem = text_format("cannot see the cluster: %s",
                                            failure ? failure->message : "it is not Kubernetes");
    } else if (!survey->identity) {
        survey->identity = text_copy(identity);
        survey->reached_at = clock_monotonic();
    } else if (!text_equal(identity, survey->identity)) {
        survey->round_problem = text_copy("another cluster now answers at the agent's address");
    }
    review(survey);
    if (survey->round_problem) {
        timer_start(survey->round_timer, FAILED_ROUND_INTERVAL_MS);
        return;
    }
    survey->next_kind = 0;
    survey->round_is_whole = true;
    discover_next(survey);
}

static void start_round(void *context)
{
    struct survey *survey = context;
    struct kube_request request = {.path = "/api/v1/namespaces/kube-system",
                                   .timeout = ROUND_REQUEST_TIMEOUT_MS,
                                   .context = survey,
                                   .done = identity_read};
    survey->call = kube_call_start(survey->options.client, &request);
}

void survey_follow_kinds(struct survey *survey, bool must_look_again)
{
    survey->knows_kinds = true;
    if (must_look_again) {
        survey->complete = survey->discovered = false;
        survey->reached_at = clock_monotonic();
    }
    kube_call_cancel(TAKE(survey->call));
    timer_start(survey->round_timer, 0);
}

struct survey *survey_create(const struct survey_options *options)
{
    struct survey *survey = memory_allocate(sizeof *survey);
    survey->options = *options;
    struct kube_informer_options nodes = {.path = "/api/v1/nodes",
                                          .context = options->inventory,
                                          .list_begin = inventory_begin_nodes,
                                          .item = inventory_put_node,
                                          .list_end = inventory_end_nodes,
                                          .deleted = inventory_delete_node,
                                          .state_context = survey,
                                          .state_changed = review};
    struct kube_informer_options pods = {.path = "/api/v1/pods",
                                         .context = options->inventory,
                                         .list_begin = inventory_begin_pods,
                                         .item = inventory_put_pod,
                                         .list_end = inventory_end_pods,
                                         .deleted = inventory_delete_pod,
                                         .state_context = survey,
                                         .state_changed = review};
    survey->nodes = kube_informer_create(options->client, &nodes);
    survey->pods = kube_informer_create(options->client, &pods);
    survey->holdings = holdings_create(
        &(struct holdings_options){options->client, options->namespaces, survey, part_changed});
    survey->abilities = abilities_create(&(struct abilities_options){
        options->client, options->namespaces, survey, is_served, part_changed});
    survey->round_timer = timer_new(kube_client_loop(options->client), start_round, survey);
    timer_start(survey->round_timer, 0);
    return survey;
}

void survey_destroy(struct survey *survey)
{
    kube_call_cancel(survey->call);
    timer_destroy(survey->round_timer);
    drop_watches(survey, NULL);
    event_watch_destroy(survey->events);
    abilities_destroy(survey->abilities);
    holdings_destroy(survey->holdings);
    kube_informer_destroy(survey->nodes);
    kube_informer_destroy(survey->pods);
    free(survey->version);
    free(survey->identity);
    free(survey->round_problem);
    free(survey->problem);
    free(survey);
}

const char *survey_identity(const struct survey *survey)
{
    return survey->complete ? survey->identity : NULL;
}

void survey_describe(const struct survey *survey, struct cluster_report *description)
{
    abilities_describe(survey->abilities, description);
    for (size_t index = 0; index < adapter_count(); index++)
        if (is_served(survey, adapter_at(index)))
            description_add_kind(description, adapter_at(index));
}

json_t *survey_objects(const struct survey *survey)
{
    return holdings_report(survey->holdings);
}

const char *survey_problem(const struct survey *survey)
{
    return survey->problem;
}
