/* The Role allows no watch of a Secret, so each replica looks at it every few seconds. The ledger
 * says which admin token is good. This Secret only carries it to the other replicas, so one that is
 * put back with an old token revives nothing. */
#include "manager/identity/identity.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/checkup.h"
#include "manager/auth/admin.h"
#include "manager/identity/joining.h"
#include "manager/identity/leading.h"

#define LOOK_INTERVAL (5 * CLOCK_SECOND)

struct identity {
    char *folder;
    struct keys keys;
    char *folder_token; /* the admin's at the start, which is the newer one after a time solo */
    char *url;          /* with the next, for admin.kubeconfig; NULL until they are given */
    char *authority;
    bool is_file_outdated;

    struct kube_client *client; /* NULL if it is solo */
    struct secret_address address;
    struct timer *timer;
    struct kube_call *call;
    char *problem;

    /* While it leads. */
    struct store *store;
    const struct term *term;
    bool needs_token; /* none that it knows was good when the term began */
    void (*settled)(void *context);
    void *context;
};

static void note_problem(struct identity *identity, const struct error *error)
{
    if (error && !text_equal(identity->problem, error->message))
        log_warning("%s", error->message);
    text_replace(&identity->problem, error ? error->message : NULL);
}

static int update_file(struct identity *identity, struct error *error)
{
    const char *token = identity->keys.values[KEY_ADMIN];
    if (!identity->is_file_outdated || !identity->url || !token)
        return 0;
    if (admin_write_token(identity->folder, identity->url, identity->authority, token, error) < 0)
        return -1;
    identity->is_file_outdated = false;
    return 0;
}

static void take_token(struct identity *identity, const char *token)
{
    if (text_equal(identity->keys.values[KEY_ADMIN], token))
        return;
    text_replace(&identity->keys.values[KEY_ADMIN], token);
    identity->is_file_outdated = true;
}

/* Takes the first token that the tables accept, and returns 1, or 0 if there is none. */
static int choose_token(struct identity *identity, const char *published, struct error *error)
{
    const char *const candidates[] = {published, identity->keys.values[KEY_ADMIN],
                                      identity->folder_token};
    for (size_t index = 0; index < COUNT_OF(candidates); index++) {
        int is_good = admin_check_token(identity->store, candidates[index], error);
        if (is_good > 0) {
            take_token(identity, candidates[index]);
            identity->needs_token = false;
        }
        if (is_good != 0)
            return is_good;
    }
    return 0;
}

static int replace_token(struct identity *identity, struct error *error)
{
    SCOPED_FREE char *token = admin_replace_token(identity->store, error);
    if (!token)
        return -1;
    take_token(identity, token);
    identity->needs_token = false;
    return 0;
}

static void end_look(struct identity *identity, const struct error *failure)
{
    note_problem(identity, failure);
    if (identity->timer)
        timer_start_within(identity->timer, LOOK_INTERVAL);
    void (*settled)(void *context) = identity->settled;
    identity->settled = NULL;
    if (settled)
        settled(identity->context);
}

static void take_written(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    struct identity *identity = context;
    identity->call = NULL;
    struct error error;
    bool was_beaten =
        failure && (failure->kind == ERROR_CONFLICT || failure->kind == ERROR_ALREADY_EXISTS);
    if (was_beaten)
        timer_start(identity->timer, CLOCK_SECOND);
    if (failure)
        error_record(&error, failure->kind, "cannot write %s: %s", identity->address.title,
                     failure->message);
    end_look(identity, failure && !was_beaten ? &error : NULL);
}

static void write_secret(struct identity *identity, json_t *secret)
{
    keys_encode(&identity->keys, secret);
    tree_remove(secret, "metadata", "annotations", ANNOTATION_AWAITS_LEDGER);
    struct kube_request request = secret_write_request(&identity->address, secret);
    request.context = identity;
    request.done = take_written;
    identity->call = kube_call_start(identity->client, &request);
}

/* A token that has just been revoked may yet come back, if the ledger cannot be written. So the one
 * that replaces it is made by identity_write_admin(), and not here. */
static int settle_token(struct identity *identity, const char *published, struct error *error)
{
    if (!identity->store) {
        if (published)
            take_token(identity, published);
        return update_file(identity, error);
    }
    int found = choose_token(identity, published, error);
    if (found < 0 || (!found && identity->needs_token && replace_token(identity, error) < 0))
        return -1;
    return update_file(identity, error);
}

static int put_back(struct identity *identity, struct error *error)
{
    log_warning("%s has been deleted; putting it back", identity->address.title);
    if (settle_token(identity, NULL, error) < 0)
        return -1;
    json_auto_t *secret = secret_create(&identity->address);
    write_secret(identity, secret);
    return 0;
}

static int compare(struct identity *identity, json_t *secret, struct error *error)
{
    SCOPED(keys_release) struct keys published = {0};
    if (joining_decode(&identity->address, secret, &published, error) < 0)
        return -1;
    const char *entry = keys_difference(&identity->keys, &published);
    if (entry)
        return error_set(error, ERROR_CONFLICT,
                         "%s now has another %s; restart every replica to use it, or delete the "
                         "Secret to have the old one put back",
                         identity->address.title, entry);
    if (settle_token(identity, published.values[KEY_ADMIN], error) < 0)
        return -1;
    bool is_outdated = !text_equal(published.values[KEY_ADMIN], identity->keys.values[KEY_ADMIN]) ||
                       tree_get(secret, "metadata", "annotations", ANNOTATION_AWAITS_LEDGER);
    if (is_outdated && identity->store && term_is_held(identity->term))
        write_secret(identity, secret);
    return 0;
}

static void take_read(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct identity *identity = context;
    identity->call = NULL;
    struct error error;
    int result = !failure ? compare(identity, reply->object, &error)
                 : failure->kind == ERROR_NOT_FOUND
                     ? put_back(identity, &error)
                     : error_set(&error, failure->kind, "cannot read %s: %s",
                                 identity->address.title, failure->message);
    if (!identity->call)
        end_look(identity, result < 0 ? &error : NULL);
}

static void look(void *context)
{
    struct identity *identity = context;
    kube_call_cancel(identity->call);
    struct kube_request request = secret_read_request(&identity->address);
    request.context = identity;
    request.done = take_read;
    identity->call = kube_call_start(identity->client, &request);
}

static void look_now(struct identity *identity)
{
    if (!identity->client)
        return;
    timer_stop(identity->timer);
    look(identity);
}

void identity_lead(struct identity *identity, struct store *store, const struct term *term,
                   void (*settled)(void *context), void *context)
{
    identity->store = store;
    identity->term = term;
    identity->needs_token = true;
    identity->settled = settled;
    identity->context = context;
    struct error error;
    /* The last leader may have replaced the token since this replica looked. */
    int result = identity->client ? choose_token(identity, NULL, &error)
                                  : settle_token(identity, NULL, &error);
    if (result >= 0)
        result = update_file(identity, &error);
    look_now(identity);
    if (result < 0 || !identity->needs_token)
        end_look(identity, result < 0 ? &error : NULL);
}

void identity_follow(struct identity *identity)
{
    identity->store = NULL;
    identity->term = NULL;
    identity->settled = NULL;
}

int identity_write_admin(struct identity *identity, const char *url, const char *authority,
                         struct error *error)
{
    text_replace(&identity->url, url);
    text_replace(&identity->authority, authority);
    identity->is_file_outdated = true;
    int found = identity->store ? choose_token(identity, NULL, error) : 1;
    if (found < 0 || (!found && replace_token(identity, error) < 0))
        return -1;
    if (!found)
        look_now(identity);
    return update_file(identity, error);
}

static int come_by_keys(struct identity *identity, const struct identity_options *options,
                        struct error *error)
{
    if (!options->client)
        return keys_prepare_solo(identity->folder, &identity->keys, error);
    struct error ignored;
    identity->folder_token = admin_read_token(identity->folder, &ignored);
    identity->address = secret_address_of(options->namespace, IDENTITY_SECRET);
    if (joining_run(options, &identity->address, &identity->keys, error) < 0)
        return -1;
    identity->timer = timer_new(kube_client_loop(options->client), look, identity);
    timer_start(identity->timer, LOOK_INTERVAL);
    return 0;
}

struct identity *identity_establish(const struct identity_options *options, struct error *error)
{
    struct identity *identity = memory_allocate(sizeof *identity);
    *identity =
        (struct identity){.folder = text_copy(options->data_folder), .client = options->client};
    if (come_by_keys(identity, options, error) == 0)
        return identity;
    identity_destroy(identity);
    return NULL;
}

void identity_destroy(struct identity *identity)
{
    if (!identity)
        return;
    kube_call_cancel(identity->call);
    timer_destroy(identity->timer);
    secret_address_release(&identity->address);
    keys_release(&identity->keys);
    free(identity->folder);
    free(identity->folder_token);
    free(identity->url);
    free(identity->authority);
    free(identity->problem);
    free(identity);
}

const char *identity_webhook_secret(const struct identity *identity)
{
    return identity->keys.values[KEY_WEBHOOK];
}

const char *identity_replica_secret(const struct identity *identity)
{
    return identity->keys.values[KEY_REPLICA];
}

const char *identity_admin_token(const struct identity *identity)
{
    return identity->keys.values[KEY_ADMIN];
}

void identity_check_up(const struct identity *identity, json_t *findings)
{
    if (identity->problem)
        checkup_fix(
            checkup_add(findings, CHECKUP_CERTIFICATES, CHECKUP_WARNING, "%s", identity->problem),
            "A replica that starts needs that Secret. Those that are running go on without it.");
}
