#include "common/kube/kube_informer.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"

/* A quiet watch cannot be told from a dead one, so the server is asked to end each in this time. */
#define WATCH_SECONDS "50"

#define METADATA_AS "application/json;g=meta.k8s.io;v=v1;as="

enum {
    /* A page is parsed whole, and a tree takes about ten times the memory of its text. */
    MOST_PAGE_ITEMS = 50,
    WATCH_SILENCE_MS = 65000,
    WATCH_OPENING_MS = 20000,
    HEALTHY_WATCH_MS = 1000,
    FIRST_BACKOFF_MS = 250,
    LONGEST_BACKOFF_MS = 8000,
};

struct kube_informer {
    struct kube_client *client;
    struct kube_informer_options options;
    char *path;
    struct kube_call *call;
    struct timer *timer; /* the next request; or, while a watch opens, the end of our patience */
    char *version;       /* where a watch resumes; NULL when a list is needed */
    char *next_page;
    json_t *page;  /* the one being passed on, or NULL */
    size_t passed; /* of its items */
    int page_items;
    int64_t backoff;
    int64_t watch_opened; /* monotonic, or 0 */
    enum kube_informer_state state;
    struct error failure;
    bool in_callback, destroyed;
};

static void free_informer(struct kube_informer *informer)
{
    free(informer->path);
    free(informer->version);
    free(informer->next_page);
    json_decref(informer->page);
    free(informer);
}

/* Each entry from the loop ends with this, so a user's callback can destroy the informer. */
static void leave(struct kube_informer *informer)
{
    informer->in_callback = false;
    if (informer->destroyed)
        free_informer(informer);
}

static void notify(struct kube_informer *informer, void (*callback)(void *context))
{
    informer->in_callback = true;
    if (callback && !informer->destroyed)
        callback(informer->options.context);
}

static void notify_state(struct kube_informer *informer)
{
    const struct kube_informer_options *options = &informer->options;
    informer->in_callback = true;
    if (options->state_changed && !informer->destroyed)
        options->state_changed(options->state_context ? options->state_context : options->context);
}

static void pass_object(struct kube_informer *informer, void (*callback)(void *, json_t *),
                        json_t *object)
{
    informer->in_callback = true;
    if (callback && !informer->destroyed)
        callback(informer->options.context, object);
}

static void set_state(struct kube_informer *informer, enum kube_informer_state state)
{
    if (informer->state == state)
        return;
    informer->state = state;
    notify_state(informer);
}

static void continue_after(struct kube_informer *informer, int64_t delay)
{
    if (informer->destroyed)
        return;
    kube_call_cancel(informer->call);
    informer->call = NULL;
    timer_start(informer->timer, delay);
}

/* The clock's last digits spread out informers that failed together. */
static void back_off(struct kube_informer *informer)
{
    int64_t delay = informer->backoff ? informer->backoff : FIRST_BACKOFF_MS;
    informer->backoff = delay * 2 < LONGEST_BACKOFF_MS ? delay * 2 : LONGEST_BACKOFF_MS;
    continue_after(informer, delay + clock_now() % (delay / 4));
}

static void fail(struct kube_informer *informer, const struct error *failure)
{
    back_off(informer);
    text_replace(&informer->next_page, NULL);
    if (failure->kind == ERROR_EXPIRED || failure->kind == ERROR_NOT_FOUND) {
        text_replace(&informer->version, NULL);
        set_state(informer,
                  failure->kind == ERROR_EXPIRED ? KUBE_INFORMER_LISTING : KUBE_INFORMER_ABSENT);
        return;
    }
    bool is_news =
        informer->state != KUBE_INFORMER_FAILING || informer->failure.kind != failure->kind;
    informer->state = KUBE_INFORMER_FAILING;
    if (is_news) {
        informer->failure = *failure;
        notify_state(informer);
    }
}

/* A callback may ask for another list, which drops the page. */
static void pass_items(struct kube_informer *informer)
{
    json_auto_t *page = json_incref(informer->page);
    const json_t *items = tree_get(page, "items");
    const char *list_kind = tree_string(page, "kind");
    size_t suffix = text_ends_with(list_kind, "List") ? strlen("List") : 0;
    SCOPED_FREE char *kind = text_copy_part(list_kind, strlen(list_kind) - suffix);
    for (int count = 0; informer->page && count < KUBE_RECORDS_PER_TURN &&
                        informer->passed < json_array_size(items);
         count++) {
        json_t *item = json_array_get(items, informer->passed++);
        if (!*tree_string(item, "kind")) {
            tree_set_string(item, kind, "kind");
            tree_set_string(item, tree_string(page, "apiVersion"), "apiVersion");
        }
        pass_object(informer, informer->options.item, item);
    }
    if (!informer->page)
        return;
    continue_after(informer, 0);
    if (informer->passed < json_array_size(items))
        return;
    json_decref(TAKE(informer->page));
    const char *next_page = tree_string(page, "metadata", "continue");
    text_replace(&informer->next_page, *next_page ? next_page : NULL);
    if (!*next_page) {
        text_replace(&informer->version, tree_string(page, "metadata", "resourceVersion"));
        notify(informer, informer->options.list_end);
    }
}

static void begin_page(struct kube_informer *informer, json_t *page)
{
    informer->page = json_incref(page);
    informer->passed = 0;
    if (!informer->next_page) {
        set_state(informer, KUBE_INFORMER_LISTING);
        notify(informer, informer->options.list_begin);
    }
    pass_items(informer);
}

static void page_done(void *context, const struct kube_reply *reply, const struct error *failure)
{
    static const struct error unreadable = {ERROR_INTERNAL, "", "the answer is not a list"};
    struct kube_informer *informer = context;
    informer->call = NULL;
    int items = informer->page_items;
    if (failure && reply->code == 200 && items > 1) {
        /* The page began and did not end. Its objects may be too large to come all at once. */
        informer->page_items = (items + 3) / 4;
        continue_after(informer, FIRST_BACKOFF_MS);
    } else if (failure || !*tree_string(reply->object, "metadata", "resourceVersion")) {
        fail(informer, failure ? failure : &unreadable);
    } else {
        informer->page_items = items * 2 < MOST_PAGE_ITEMS ? items * 2 : MOST_PAGE_ITEMS;
        begin_page(informer, reply->object);
    }
    leave(informer);
}

static void watch_opened(void *context)
{
    struct kube_informer *informer = context;
    timer_stop(informer->timer);
    informer->watch_opened = clock_monotonic();
    set_state(informer, KUBE_INFORMER_CURRENT);
    leave(informer);
}

static bool watch_was_healthy(struct kube_informer *informer)
{
    bool healthy =
        informer->watch_opened && clock_monotonic() - informer->watch_opened >= HEALTHY_WATCH_MS;
    if (healthy)
        informer->backoff = 0;
    return healthy;
}

static void watch_event(void *context, json_t *event)
{
    struct kube_informer *informer = context;
    const char *type = tree_string(event, "type");
    json_t *object = tree_get(event, "object");
    const char *version = tree_string(object, "metadata", "resourceVersion");
    if (text_equal(type, "ERROR")) {
        struct error failure;
        kube_status_error(object, &failure);
        watch_was_healthy(informer);
        text_replace(&informer->version, NULL);
        fail(informer, &failure);
    } else if (*version) {
        text_replace(&informer->version, version);
        if (text_equal(type, "ADDED") || text_equal(type, "MODIFIED"))
            pass_object(informer, informer->options.item, object);
        else if (text_equal(type, "DELETED"))
            pass_object(informer, informer->options.deleted, object);
    }
    leave(informer);
}

/* A watch that was open and got cut is resumed quietly: proxies do that to idle streams. */
static void watch_done(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct kube_informer *informer = context;
    informer->call = NULL;
    bool unreadable =
        failure && (failure->kind == ERROR_BAD_REQUEST || failure->kind == ERROR_TOO_LARGE);
    if (unreadable || reply->code == 504)
        text_replace(&informer->version, NULL); /* resuming would meet the same fault */
    if (failure && (unreadable || !informer->watch_opened))
        fail(informer, failure);
    else if (watch_was_healthy(informer))
        continue_after(informer, 0);
    else
        back_off(informer);
    leave(informer);
}

static void send_next(struct kube_informer *informer)
{
    SCOPED(buffer_release) struct buffer path = {0};
    buffer_append_text(&path, informer->path);
    struct kube_request request = {.context = informer, .done = page_done};
    if (informer->version) {
        kube_path_query(&path, "watch", "true");
        kube_path_query(&path, "resourceVersion", informer->version);
        kube_path_query(&path, "allowWatchBookmarks", "true");
        kube_path_query(&path, "timeoutSeconds", WATCH_SECONDS);
        request.idle_timeout = WATCH_SILENCE_MS;
        request.opened = watch_opened;
        request.record = watch_event;
        request.done = watch_done;
        informer->watch_opened = 0;
        timer_start(informer->timer, WATCH_OPENING_MS);
    } else {
        SCOPED_FREE char *limit = text_format("%d", informer->page_items);
        kube_path_query(&path, "limit", limit);
        kube_path_query(&path, "continue", informer->next_page);
    }
    if (informer->options.metadata_only)
        request.accept = informer->version ? METADATA_AS "PartialObjectMetadata"
                                           : METADATA_AS "PartialObjectMetadataList";
    request.path = path.bytes;
    informer->call = kube_call_start(informer->client, &request);
}

static void timer_fired(void *context)
{
    static const struct error silence = {ERROR_TIMEOUT, "", "the server does not answer"};
    struct kube_informer *informer = context;
    if (informer->page)
        pass_items(informer);
    else if (informer->call)
        fail(informer, &silence);
    else
        send_next(informer);
    leave(informer);
}

struct kube_informer *kube_informer_create(struct kube_client *client,
                                           const struct kube_informer_options *options)
{
    struct kube_informer *informer = memory_allocate(sizeof *informer);
    informer->client = client;
    informer->options = *options;
    informer->path = text_copy(options->path);
    informer->version = text_copy(options->resume_from);
    informer->page_items = MOST_PAGE_ITEMS;
    informer->timer = timer_new(kube_client_loop(client), timer_fired, informer);
    timer_start(informer->timer, 0);
    return informer;
}

void kube_informer_destroy(struct kube_informer *informer)
{
    if (!informer)
        return;
    kube_call_cancel(informer->call);
    timer_destroy(informer->timer);
    informer->destroyed = true;
    if (!informer->in_callback)
        free_informer(informer);
}

void kube_informer_relist(struct kube_informer *informer, int64_t delay)
{
    json_decref(TAKE(informer->page));
    text_replace(&informer->version, NULL);
    text_replace(&informer->next_page, NULL);
    informer->state = KUBE_INFORMER_LISTING;
    continue_after(informer, delay);
}

const char *kube_informer_position(const struct kube_informer *informer)
{
    return informer->version;
}

enum kube_informer_state kube_informer_state(const struct kube_informer *informer)
{
    return informer->state;
}

const struct error *kube_informer_failure(const struct kube_informer *informer)
{
    return informer->state == KUBE_INFORMER_FAILING ? &informer->failure : NULL;
}
