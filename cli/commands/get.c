#include <stdlib.h>
#include <string.h>

#include "cli/capacity.h"
#include "cli/command.h"
#include "cli/kinds.h"
#include "cli/live_table.h"
#include "cli/lookup.h"
#include "cli/targets.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"

static const struct option_entry options[] = {
    {"output", 'o', OPTION_CHOICE, "json|yaml|wide|name", "The form of the output"},
    {"all-namespaces", 'A', OPTION_SWITCH, NULL, "List across namespaces"},
    {"watch", 'w', OPTION_SWITCH, NULL, "Keep showing changes, until interrupted"},
    {"show-labels", 0, OPTION_SWITCH, NULL, "Add a column of labels"},
    {"no-headers", 0, OPTION_SWITCH, NULL, "Leave out the row of titles"},
    {0},
};

/* One collection, or one name in it. */
struct source {
    struct query *query;
    const struct kind *kind;
    char *path;
    char *version; /* from which a watch resumes; NULL to start with all that exists */
    struct kube_call *call;
    struct timer *retry;
    bool is_implied; /* by "jobs", and so left out if it is forbidden */
};

struct query {
    struct client client;
    const struct arguments *arguments;
    struct listing_form form;
    struct listing listing;
    struct live_table *live; /* takes the place of `listing`, if not NULL */
    struct source *sources;
    size_t source_count;
    size_t name_count;
    bool is_cut_off;
    struct error *error;
};

static void query_release(struct query *query)
{
    for (size_t i = 0; i < query->source_count; i++) {
        kube_call_cancel(query->sources[i].call);
        timer_destroy(query->sources[i].retry);
        free(query->sources[i].path);
        free(query->sources[i].version);
    }
    free(query->sources);
    live_table_destroy(query->live);
    listing_release(&query->listing);
    client_close(&query->client);
}

static void add_source(struct query *query, const struct kind *kind, const char *name)
{
    struct buffer path = {0};
    SCOPED_FREE char *by_name = name ? text_format("metadata.name=%s", name) : NULL;
    kind_append_path(&path, kind, query->form.shows_namespace ? NULL : query->client.namespace,
                     NULL);
    if (query->form.shows_bars && capacity_applies(kind->name))
        kube_path_query(&path, "includeObject", "Object");
    kube_path_query(&path, "fieldSelector", by_name);
    kube_path_query(&path, "labelSelector", arguments_text(query->arguments, "selector"));
    query->sources = memory_resize(query->sources, query->source_count + 1, sizeof *query->sources);
    query->sources[query->source_count++] =
        (struct source){.query = query, .kind = kind, .path = buffer_take(&path)};
    query->form.mixes_kinds |= kind != query->sources[0].kind;
}

static int add_kinds(struct query *query, const char *words, struct error *error)
{
    const struct client *client = &query->client;
    SCOPED_FREE char *copy = text_copy(words);
    char *rest = copy;
    for (const char *word; (word = strsep(&rest, ","));) {
        const struct kind *only = NULL;
        if (!text_equal(word, "jobs") && !(only = kinds_require(client, word, error)))
            return -1;
        for (size_t i = 0; i < client->kind_count; i++)
            if (only ? only == &client->kinds[i] : client->kinds[i].is_job) {
                add_source(query, &client->kinds[i], NULL);
                query->sources[query->source_count - 1].is_implied = !only;
            }
    }
    return 0;
}

static int add_names(struct query *query, struct error *error)
{
    struct arguments names = *query->arguments;
    if (query->form.shows_namespace)
        return command_misused(error, "--all-namespaces goes with a kind, not with names");
    if (text_equal(names.words[0], "jobs")) {
        names.words++;
        names.word_count--;
    }
    if (arguments_text(&names, "selector") && names.word_count == 1 &&
        names.words != query->arguments->words)
        return command_misused(error, "--selector goes with a kind, not with names");
    SCOPED(targets_release) struct target_list targets = {0};
    int result = targets_find(&targets, &query->client, &names, error);
    for (size_t i = 0; result == 0 && i < targets.count; i++)
        add_source(query, targets.items[i].kind, target_name(&targets.items[i]));
    query->name_count = targets.count;
    return result;
}

static int choose_sources(struct query *query, struct error *error)
{
    const struct arguments *arguments = query->arguments;
    const char *first = arguments->word_count > 0 ? arguments->words[0] : "jobs";
    bool lists = query->form.shows_namespace || arguments_text(arguments, "selector") ||
                 strchr(first, ',') || kinds_find(&query->client, first);
    if (arguments->word_count <= 1 && lists && !strchr(first, '/'))
        return add_kinds(query, first, error);
    return add_names(query, error);
}

static size_t group_of(const struct source *source)
{
    return (size_t)(source - source->query->sources);
}

static void on_page(void *context, json_t *page)
{
    struct source *source = context;
    struct query *query = source->query;
    text_replace(&source->version, tree_string(page, "metadata", "resourceVersion"));
    if (query->live)
        live_table_put(query->live, group_of(source), source->kind, page);
    else
        listing_add(&query->listing, source->kind, page);
}

/* A user of an attached cluster may have rights to only some kinds of job. */
static int list_sources(struct query *query, struct error *error)
{
    for (size_t i = 0; i < query->source_count;) {
        struct source *source = &query->sources[i];
        if (client_list_pages(&query->client, source->path, listing_accept(&query->form), on_page,
                              source, error) == 0) {
            i++;
            continue;
        }
        if (error->kind != ERROR_FORBIDDEN || !source->is_implied)
            return -1;
        if (query->source_count == 1)
            return query->form.shows_namespace
                       ? error_set(error, ERROR_FORBIDDEN,
                                   "you may not list jobs across namespaces; name one with -n")
                       : -1;
        free(source->path);
        free(source->version);
        memmove(source, source + 1, (--query->source_count - i) * sizeof *source);
    }
    return 0;
}

static void on_event(void *context, json_t *event)
{
    struct source *source = context;
    struct query *query = source->query;
    const char *type = tree_string(event, "type");
    json_t *object = tree_get(event, "object");
    if (text_equal(type, "ERROR")) {
        text_replace(&source->version, NULL);
        return;
    }
    text_replace(&source->version, tree_string(object, "metadata", "resourceVersion"));
    if (text_equal(type, "BOOKMARK"))
        return;
    if (!text_equal(type, "DELETED"))
        on_page(source, object);
    else if (query->live)
        live_table_remove(query->live, object);
    else
        listing_add_deleted(&query->listing, source->kind, object);
    listing_flush(&query->listing, false);
}

static void on_watch_opened(void *context)
{
    struct source *source = context;
    struct query *query = source->query;
    if (query->live && text_is_empty(source->version))
        live_table_clear(query->live, group_of(source));
    if (query->live)
        live_table_set_remark(query->live, NULL);
    else if (query->is_cut_off)
        terminal_note(CLIENT_OUTAGE_OVER);
    query->is_cut_off = false;
}

static void on_watch_ended(void *context, const struct kube_reply *reply,
                           const struct error *failure)
{
    struct source *source = context;
    struct query *query = source->query;
    source->call = NULL;
    timer_start(source->retry, CLOCK_SECOND);
    if (!failure)
        return;
    if (failure->kind == ERROR_EXPIRED || reply->code == error_http_code(ERROR_TIMEOUT)) {
        text_replace(&source->version, NULL);
    } else if (client_is_refusal(failure)) {
        *query->error = *failure;
        loop_stop(query->client.loop);
    } else if (!query->is_cut_off) {
        query->is_cut_off = true;
        SCOPED_FREE char *remark = text_format(CLIENT_OUTAGE, failure->message);
        if (query->live)
            live_table_set_remark(query->live, remark);
        else
            terminal_note("%s", remark);
    }
}

static void start_watch(void *context)
{
    struct source *source = context;
    SCOPED(buffer_release) struct buffer path = {0};
    buffer_append_text(&path, source->path);
    kube_path_query(&path, "watch", "true");
    kube_path_query(&path, "resourceVersion", source->version);
    const struct kube_request request = {
        .path = path.bytes,
        .accept = listing_accept(&source->query->form),
        .context = source,
        .opened = on_watch_opened,
        .record = on_event,
        .done = on_watch_ended,
    };
    source->call = kube_call_start(source->query->client.kube, &request);
}

static int watch(struct query *query)
{
    struct loop *loop = query->client.loop;
    for (size_t i = 0; i < query->source_count; i++) {
        query->sources[i].retry = timer_new(loop->base, start_watch, &query->sources[i]);
        start_watch(&query->sources[i]);
    }
    loop_run(loop);
    return loop->is_interrupted ? COMMAND_INTERRUPTED : -1;
}

/* Events are a history, which reads best as it comes. */
static bool has_events(const struct query *query)
{
    for (size_t i = 0; i < query->source_count; i++)
        if (text_equal(query->sources[i].kind->name, "Event"))
            return true;
    return false;
}

static void report_nothing(struct query *query)
{
    bool is_namespaced = false;
    for (size_t i = 0; i < query->source_count; i++)
        is_namespaced |= query->sources[i].kind->is_namespaced;
    if (!is_namespaced || query->form.shows_namespace) {
        terminal_note("Nothing found.");
        return;
    }
    SCOPED_FREE char *hint = lookup_namespace_hint(&query->client, query->client.namespace);
    terminal_note("Nothing found in namespace %s%s.", query->client.namespace, hint);
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(query_release) struct query query = {.arguments = arguments, .error = error};
    query.form = (struct listing_form){
        .output = arguments_text(arguments, "output"),
        .shows_namespace = arguments_switch(arguments, "all-namespaces"),
        .shows_labels = arguments_switch(arguments, "show-labels"),
        .omits_headers = arguments_switch(arguments, "no-headers"),
        .is_live = arguments_switch(arguments, "watch"),
    };
    query.listing.form = &query.form;
    bool is_for_eyes = listing_accept(&query.form) && style_is_screen(stdout);
    query.form.shows_bars = is_for_eyes;
    if (client_open(&query.client, arguments, error) < 0)
        return -1;
    int result = choose_sources(&query, error);
    if (result != 0)
        return result;
    if (query.form.is_live && is_for_eyes && !has_events(&query))
        query.live = live_table_create(query.client.loop->base, &query.form);
    if (list_sources(&query, error) < 0)
        return -1;
    if (query.form.is_live)
        loop_catch_signals(query.client.loop);
    listing_flush(&query.listing, query.name_count == 1);
    if (query.form.is_live)
        return watch(&query);
    if (query.listing.count == 0 && listing_accept(&query.form))
        report_nothing(&query);
    return 0;
}

const struct command get_command = {
    .name = "get",
    .usage = "[KIND[,KIND]... | KIND NAME... | KIND/NAME... | JOB...]",
    .summary = "List jobs, queues, clusters or any other kind",
    .details = "With no kind, or with \"jobs\", it lists the jobs of every kind. With -w, a table\n"
               "on a terminal changes in place; otherwise each change is printed.\n",
    .examples = "  ferry get\n"
                "  ferry get jobs -A -l team=vision -w\n"
                "  ferry get clusterqueues,workerclusters\n"
                "  ferry get train -o yaml\n",
    .options = COMMAND_OPTIONS(options, targets_selector_options, client_options),
    .most_words = COMMAND_ANY_WORDS,
    .words = COMMAND_WORDS_OBJECTS,
    .run = run,
};
