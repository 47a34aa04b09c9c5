#include "manager/attach/warnings.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/attach/events.h"
#include "manager/objects/owner.h"

#define PAUSE (CLOCK_SECOND / 5)

enum {
    REMEMBERED_LIMIT = 16384
};

static const char *const reasons[] = {[WARNING_INVALID] = "Invalid",
                                      [WARNING_CONTESTED] = "Contested",
                                      [WARNING_NOT_DISPATCHED] = "NotDispatched",
                                      [WARNING_NOT_RECORDED] = "NotRecorded"};

struct warnings {
    struct kube_client *client;
    json_t *waiting[WARNING_REASON_COUNT]; /* arrays of Events */
    struct map *remembered;                /* the digests of the latest, oldest first */
    const struct term *term;
    struct kube_call *call;
    struct timer *pause;
};

static void posted(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    struct warnings *warnings = context;
    warnings->call = NULL;
    if (failure && failure->kind != ERROR_ALREADY_EXISTS)
        log_debug("sending an Event: %s", failure->message);
    timer_start(warnings->pause, PAUSE);
}

static void post_next(void *context)
{
    struct warnings *warnings = context;
    for (size_t reason = 0; reason < WARNING_REASON_COUNT && !warnings->call; reason++) {
        const json_t *event = json_array_get(warnings->waiting[reason], 0);
        if (!event)
            continue;
        if (!warnings->term || !term_is_held(warnings->term)) {
            timer_start(warnings->pause, PAUSE);
            return;
        }
        SCOPED(buffer_release) struct buffer path = {0};
        kube_path(&path, "v1", "events", object_namespace(event), NULL);
        warnings->call =
            kube_call_start(warnings->client, &(struct kube_request){.method = "POST",
                                                                     .path = path.bytes,
                                                                     .body = event,
                                                                     .context = warnings,
                                                                     .done = posted});
        json_array_remove(warnings->waiting[reason], 0);
    }
}

struct warnings *warnings_create(struct upstream *upstream)
{
    struct warnings *warnings = memory_allocate(sizeof *warnings);
    *warnings = (struct warnings){upstream_client(upstream), .remembered = map_create(),
                                  .pause = timer_new(upstream_loop(upstream), post_next, warnings)};
    for (size_t reason = 0; reason < WARNING_REASON_COUNT; reason++)
        warnings->waiting[reason] = json_array();
    return warnings;
}

void warnings_destroy(struct warnings *warnings)
{
    if (!warnings)
        return;
    kube_call_cancel(warnings->call);
    timer_destroy(warnings->pause);
    for (size_t reason = 0; reason < WARNING_REASON_COUNT; reason++)
        json_decref(warnings->waiting[reason]);
    map_destroy(warnings->remembered, NULL);
    free(warnings);
}

void warnings_set_term(struct warnings *warnings, const struct term *term)
{
    warnings->term = term;
}

/* False if it is remembered already. */
static bool remember(struct warnings *warnings, struct digest digest)
{
    if (map_get(warnings->remembered, digest.text))
        return false;
    struct map_cursor oldest = map_begin(warnings->remembered);
    if (map_size(warnings->remembered) == REMEMBERED_LIMIT && map_next(&oldest))
        map_remove(warnings->remembered, oldest.key);
    map_put(warnings->remembered, digest.text, warnings);
    return true;
}

bool warnings_add(struct warnings *warnings, const json_t *object, enum warning_reason reason,
                  const char *message)
{
    if (json_array_size(warnings->waiting[reason]) == WARNINGS_WAITING_LIMIT ||
        !remember(warnings, upstream_events_digest(object, reasons[reason], message)))
        return false;
    json_array_append_new(warnings->waiting[reason],
                          upstream_events_make(object, "Warning", reasons[reason], message));
    if (!timer_is_running(warnings->pause))
        post_next(warnings);
    return true;
}
