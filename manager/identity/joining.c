#include "manager/identity/joining.h"

#include <event2/event.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/identity/ledger.h"

#define REGISTRATION_PATH                                                                          \
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/ferry"
#define LOOK_INTERVAL CLOCK_SECOND
#define REMINDER_INTERVAL CLOCK_MINUTE

enum outcome {
    FAILED = -1,
    JOINED,
    LOOK_AGAIN, /* another replica may have been first */
    MUST_WAIT,  /* the error says for what */
};

struct joining {
    const struct identity_options *options;
    const struct secret_address *address;
    bool is_empty; /* the folder has never been a manager's */
};

int joining_decode(const struct secret_address *address, const json_t *secret, struct keys *keys,
                   struct error *error)
{
    struct error cause;
    if (keys_decode(secret, keys, &cause) == 0)
        return 0;
    return error_set(error, ERROR_INVALID,
                     "%s is damaged: %s; correct it, or delete it, and a manager that has the keys "
                     "in its folder will put it back",
                     address->title, cause.message);
}

/* Gives a new reference. */
static json_t *ask(const struct joining *joining, struct kube_request request, struct error *error)
{
    SCOPED(kube_reply_release) struct kube_reply reply = {0};
    int result = kube_client_wait(joining->options->client, &request, &reply, error);
    if (result == KUBE_INTERRUPTED)
        error_set(error, ERROR_UNAVAILABLE, "interrupted");
    else if (result == 0 && !reply.object)
        error_set(error, ERROR_UNAVAILABLE, "the answer is not JSON");
    return result == 0 ? json_incref(reply.object) : NULL;
}

static enum outcome adopt(const struct joining *joining, const json_t *secret, struct keys *keys,
                          struct error *error)
{
    const char *title = joining->address->title;
    if (joining_decode(joining->address, secret, keys, error) < 0)
        return FAILED;
    struct error cause;
    if (keys_adopt(joining->options->data_folder, keys, &cause) == 0)
        return JOINED;
    if (cause.kind != ERROR_CONFLICT) {
        *error = cause;
        return FAILED;
    }
    return error_set(error, ERROR_CONFLICT,
                     "%s holds another manager's keys: %s. To join that manager, use an empty "
                     "--data-dir. To keep this folder's keys and tokens, stop every replica, and "
                     "delete that Secret and " LEDGER_SECRET,
                     title, cause.message);
}

static enum outcome follow(const struct joining *joining, const json_t *secret, struct keys *keys,
                           struct error *error)
{
    if (!joining->is_empty ||
        !tree_get(secret, "metadata", "annotations", ANNOTATION_AWAITS_LEDGER))
        return adopt(joining, secret, keys, error);
    error_record(error, ERROR_UNAVAILABLE,
                 "the manager that published %s has yet to publish its tokens. Let it start; or if "
                 "its data is lost, remove the annotation " ANNOTATION_AWAITS_LEDGER
                 " from that Secret",
                 joining->address->title);
    return MUST_WAIT;
}

/* `ferry move` leaves a registration with no webhooks, for a manager that has keys of its own. And
 * a manager that knows no Lease would go on placing jobs beside this one. */
static enum outcome check_for_other_manager(const struct joining *joining, struct error *error)
{
    json_auto_t *registration =
        ask(joining, (struct kube_request){.path = REGISTRATION_PATH}, error);
    if (!registration)
        return error->kind == ERROR_NOT_FOUND ? JOINED
                                              : error_wrap(error, "looking for Ferry's webhook");
    if (!tree_get(registration, "webhooks")) {
        error_record(
            error, ERROR_UNAVAILABLE,
            "`ferry move` has reserved this cluster for a manager that has yet to publish "
            "%s. Start that one, with its data folder and the same --replica-namespace; or "
            "if its data is lost, run `kubectl delete mutatingwebhookconfiguration ferry`",
            joining->address->title);
        return MUST_WAIT;
    }
    if (!joining->options->has_peers)
        return JOINED;
    error_record(error, ERROR_UNAVAILABLE,
                 "Ferry's webhook is registered, but %s does not exist, so a manager that knows "
                 "nothing of replicas may be running. Upgrade that one first, with its data folder "
                 "and the same --replica-namespace; or if its data is lost, run `kubectl delete "
                 "mutatingwebhookconfiguration ferry`",
                 joining->address->title);
    return MUST_WAIT;
}

/* Nothing reaches the folder until the cluster has it, so the loser of a race has no keys of its
 * own to be rid of. */
static enum outcome publish(const struct joining *joining, struct keys *keys, struct error *error)
{
    const char *folder = joining->options->data_folder;
    if (joining->is_empty) {
        enum outcome outcome = check_for_other_manager(joining, error);
        if (outcome != JOINED)
            return outcome;
    }
    if (keys_load(folder, keys, error) < 0 || keys_complete(folder, keys, error) < 0)
        return FAILED;
    json_auto_t *secret = secret_create(joining->address);
    keys_encode(keys, secret);
    if (!joining->is_empty)
        tree_set_string(secret, "true", "metadata", "annotations", ANNOTATION_AWAITS_LEDGER);
    json_auto_t *created = ask(joining, secret_write_request(joining->address, secret), error);
    if (!created && (error->kind == ERROR_ALREADY_EXISTS || error->kind == ERROR_TIMEOUT))
        return LOOK_AGAIN;
    if (!created)
        return error_wrap(error, "creating %s", joining->address->title);
    log_info("published this manager's keys in %s", joining->address->title);
    return adopt(joining, created, keys, error);
}

static enum outcome try_to_join(const struct joining *joining, struct keys *keys,
                                struct error *error)
{
    json_auto_t *secret = ask(joining, secret_read_request(joining->address), error);
    if (secret)
        return follow(joining, secret, keys, error);
    return error->kind == ERROR_NOT_FOUND
               ? publish(joining, keys, error)
               : error_wrap(error, "reading %s", joining->address->title);
}

static void note_end(void *has_ended)
{
    *(bool *)has_ended = true;
}

static int rest(struct event_base *loop, struct error *error)
{
    bool has_ended = false;
    struct timer *timer = timer_new(loop, note_end, &has_ended);
    timer_start(timer, LOOK_INTERVAL);
    int turn;
    do
        turn = event_base_loop(loop, EVLOOP_ONCE);
    while (turn == 0 && !has_ended && !event_base_got_break(loop));
    timer_destroy(timer);
    return turn == 0 && !event_base_got_break(loop)
               ? 0
               : error_set(error, ERROR_UNAVAILABLE, "interrupted");
}

int joining_run(const struct identity_options *options, const struct secret_address *address,
                struct keys *keys, struct error *error)
{
    if (keys_load(options->data_folder, keys, error) < 0)
        return -1;
    const struct joining joining = {options, address,
                                    !keys->values[KEY_AUTHORITY] && !keys->values[KEY_ADMIN]};
    for (int64_t remind_at = INT64_MIN;;) {
        enum outcome outcome = try_to_join(&joining, keys, error);
        if (outcome == JOINED || outcome == FAILED)
            return outcome;
        if (outcome == LOOK_AGAIN)
            continue;
        if (clock_monotonic() >= remind_at) {
            log_warning("waiting: %s", error->message);
            remind_at = clock_monotonic() + REMINDER_INTERVAL;
        }
        if (rest(kube_client_loop(options->client), error) < 0)
            return -1;
    }
}
