#include "worker-agent/kubernetes/attempt_calls.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"

enum {
    FIRST_BACKOFF_MS = 250
};

void attempt_wake(void *context)
{
    struct attempt *attempt = context;
    if (!attempt->queued)
        TAILQ_INSERT_TAIL(&attempt->set->queue, attempt, link);
    attempt->queued = true;
    timer_start_within(attempt->set->timer, 0);
}

bool attempt_has_come(struct attempt *attempt, int64_t time)
{
    int64_t delay = time - clock_monotonic();
    if (delay > 0)
        timer_start_within(attempt->timer, delay);
    return delay <= 0;
}

void attempt_start_call(struct attempt *attempt, struct kube_request request,
                        attempt_answer_handler *done)
{
    request.context = attempt;
    request.done = done;
    attempt->call_is_stale = false;
    attempt->call = kube_call_start(attempt->set->options.client, &request);
    attempt->set->calls++;
}

/* Background, because a foreground deletion never ends on a cluster whose collector is down. */
void attempt_start_delete(struct attempt *attempt, struct deletion deletion,
                          attempt_answer_handler *done)
{
    json_auto_t *options = json_pack(
        "{ss ss ss s{ss ss*}}", "apiVersion", "v1", "kind", "DeleteOptions", "propagationPolicy",
        "Background", "preconditions", "uid", deletion.uid, "resourceVersion", deletion.version);
    if (deletion.grace_seconds != ATTEMPT_OWN_GRACE)
        tree_set(options, json_integer(deletion.grace_seconds), "gracePeriodSeconds");
    attempt_start_call(
        attempt, (struct kube_request){.method = "DELETE", .path = deletion.path, .body = options},
        done);
}

bool attempt_is_gone_or_changed(const struct kube_reply *reply)
{
    return reply->code == 404 || reply->code == 409;
}

struct attempt *attempt_end_call(void *context)
{
    struct attempt *attempt = context;
    attempt->call = NULL;
    attempt->set->calls--;
    attempt_wake(attempt);
    return attempt;
}

void attempt_back_off(struct attempt *attempt)
{
    int64_t delay = attempt->backoff ? attempt->backoff : FIRST_BACKOFF_MS;
    attempt->backoff =
        delay * 2 < ATTEMPT_LONGEST_BACKOFF_MS ? delay * 2 : ATTEMPT_LONGEST_BACKOFF_MS;
    attempt->not_before = clock_monotonic() + delay;
}

void attempt_retry_later(struct attempt *attempt, const char *action, const char *cause)
{
    attempt_back_off(attempt);
    SCOPED_FREE char *trouble = text_format("%s: %s", action, cause);
    if (text_equal(trouble, attempt->trouble))
        return;
    log_warning("%s/%s: %s", attempt->origin.namespace, attempt->origin.name, trouble);
    text_replace(&attempt->trouble, trouble);
    attempt_notify(attempt);
}

void attempt_note_progress(struct attempt *attempt)
{
    attempt->backoff = 0;
    if (attempt->trouble)
        attempt_notify(attempt);
    text_replace(&attempt->trouble, NULL);
}

void attempt_mirror_path(struct buffer *path, const struct attempt *attempt, const char *name)
{
    const struct adapter_kind *kind = adapter_kind(attempt->adapter);
    kube_path(path, kind->api_version, kind->plural, attempt->origin.namespace, name);
}
