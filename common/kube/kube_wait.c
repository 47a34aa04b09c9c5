/* The blocking form of a call. Declared in kube_client.h. */
#include "common/kube/kube_client.h"

#include <event2/event.h>

struct waiter {
    struct event_base *loop;
    const struct kube_request *request;
    struct kube_reply *reply;
    struct error *error;
    bool done;
    int result;
};

/* What arrived together with the part that made the caller break off is not passed on. */
static bool is_interrupted(const struct waiter *waiter)
{
    return event_base_got_break(waiter->loop);
}

static void pass_opened(void *context)
{
    const struct waiter *waiter = context;
    waiter->request->opened(waiter->request->context);
}

static bool pass_bytes(void *context, const char *bytes, size_t length)
{
    const struct waiter *waiter = context;
    if (!is_interrupted(waiter))
        waiter->request->bytes(waiter->request->context, bytes, length);
    return true;
}

static void pass_record(void *context, json_t *record)
{
    const struct waiter *waiter = context;
    if (!is_interrupted(waiter))
        waiter->request->record(waiter->request->context, record);
}

static void keep_outcome(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct waiter *waiter = context;
    waiter->done = true;
    if (waiter->reply) {
        kube_reply_release(waiter->reply);
        *waiter->reply = (struct kube_reply){.code = reply->code,
                                             .object = json_incref(reply->object),
                                             .warnings = json_incref(reply->warnings),
                                             .outcome_unknown = reply->outcome_unknown,
                                             .is_doubly_unknown = reply->is_doubly_unknown};
        buffer_append(&waiter->reply->body, buffer_text(&reply->body), reply->body.length);
    }
    if (failure) {
        *waiter->error = *failure;
        waiter->result = -1;
    }
}

int kube_client_wait(struct kube_client *client, const struct kube_request *request,
                     struct kube_reply *reply, struct error *error)
{
    struct waiter waiter = {
        .loop = kube_client_loop(client), .request = request, .reply = reply, .error = error};
    struct kube_request relayed = *request;
    relayed.context = &waiter;
    relayed.opened = request->opened ? pass_opened : NULL;
    relayed.bytes = request->bytes ? pass_bytes : NULL;
    relayed.record = request->record ? pass_record : NULL;
    relayed.done = keep_outcome;
    struct kube_call *call = kube_call_start(client, &relayed);
    int turn;
    do
        turn = event_base_loop(waiter.loop, EVLOOP_ONCE);
    while (turn == 0 && !waiter.done && !is_interrupted(&waiter));
    if (!waiter.done)
        kube_call_cancel(call);
    if (is_interrupted(&waiter))
        return KUBE_INTERRUPTED;
    return waiter.done ? waiter.result : error_set(error, ERROR_INTERNAL, "the event loop failed");
}
