#include "manager/attach/setup.h"

#include <string.h>
#include <unistd.h>

#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/document/yaml_reader.h"
#include "manager/jobs/jobs.h"
#include "manager/objects/owner.h"
#include "schema/files.h"

#define SETTING_CLUSTER "attached cluster"
#define SETTING_WEBHOOK "webhook secret"
#define DEFINITIONS "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

enum {
    ESTABLISH_POLLS = 600,
    ESTABLISH_POLL_MICROSECONDS = 100000,
    SECRET_SIZE = 33
};

struct setup {
    struct kube_client *client;
    struct store *store;
    struct objects *objects;
    struct upstream_facts *facts;
};

/* GETs, or with a body POSTs. New reference. */
static json_t *ask(struct setup *setup, const char *path, const json_t *body, struct error *error)
{
    SCOPED(kube_reply_release) struct kube_reply reply = {0};
    struct kube_request request = {.method = body ? "POST" : "GET", .path = path, .body = body};
    int result = kube_client_wait(setup->client, &request, &reply, error);
    if (result == KUBE_INTERRUPTED)
        error_set(error, ERROR_UNAVAILABLE, "interrupted");
    else if (result == 0 && !reply.object)
        error_set(error, ERROR_UNAVAILABLE, "%s: the answer is not JSON", path);
    return result == 0 ? json_incref(reply.object) : NULL;
}

int setup_check_untied(struct store *store, struct error *error)
{
    SCOPED_FREE char *identity = NULL;
    if (store_get_setting(store, SETTING_CLUSTER, &identity, error) < 0)
        return -1;
    return identity
               ? error_set(error, ERROR_INVALID,
                           "this data belongs to a Kubernetes cluster (identity %s); start the "
                           "manager with --attach, or use another --data-dir",
                           identity)
               : 0;
}

static bool note_found(void *found, const struct objects_row *row)
{
    (void)row;
    *(bool *)found = true;
    return false;
}

/* Objects that the cluster does not have would count as deleted. */
static int check_unused(struct setup *setup, struct error *error)
{
    for (size_t index = 0; index < resource_count(); index++) {
        struct objects_query query = {.resource = resource_at(index)};
        bool found = false;
        if (*query.resource->group &&
            objects_scan(setup->objects, &query, note_found, &found, error) < 0)
            return -1;
        if (found)
            return error_set(error, ERROR_INVALID,
                             "this data holds %s of a manager that was not attached; attach with "
                             "an empty --data-dir",
                             query.resource->key);
    }
    return 0;
}

static int adopt_cluster(struct setup *setup, struct error *error)
{
    char secret[SECRET_SIZE];
    crypto_random_hex(secret, sizeof secret);
    /* Naming the manager after the cluster lets one that has lost its data recognise its mirrors.
     */
    if (check_unused(setup, error) < 0 ||
        store_set_setting(setup->store, SETTING_CLUSTER, setup->facts->identity, error) < 0 ||
        store_set_setting(setup->store, JOBS_SETTING_MANAGER, setup->facts->identity, error) < 0 ||
        store_set_setting(setup->store, SETTING_WEBHOOK, secret, error) < 0)
        return -1;
    return store_commit(setup->store, error);
}

static int pin_cluster(struct setup *setup, struct error *error)
{
    const char *server = kube_client_config(setup->client)->server;
    json_auto_t *system = ask(setup, UPSTREAM_IDENTITY_PATH, NULL, error);
    if (!system)
        return error_wrap(error, "attaching to %s", server);
    setup->facts->identity = text_copy(tree_string(system, "metadata", "uid"));
    SCOPED_FREE char *pinned = NULL;
    if (store_get_setting(setup->store, SETTING_CLUSTER, &pinned, error) < 0)
        return -1;
    if (pinned && !text_equal(pinned, setup->facts->identity))
        return error_set(error, ERROR_INVALID,
                         "%s is a different cluster (identity %s) from the one that this data "
                         "belongs to (%s); check --attach, or use another --data-dir",
                         server, setup->facts->identity, pinned);
    return pinned ? 0 : adopt_cluster(setup, error);
}

char *setup_webhook_secret(struct store *store, struct error *error)
{
    char *secret = NULL;
    if (store_get_setting(store, SETTING_WEBHOOK, &secret, error) == 0 && !secret)
        error_set(error, ERROR_INTERNAL, "the database is damaged: it lacks the webhook's secret");
    return secret;
}

static int learn_user(struct setup *setup, struct error *error)
{
    json_auto_t *question =
        json_pack("{ss ss}", "apiVersion", "authentication.k8s.io/v1", "kind", "SelfSubjectReview");
    json_auto_t *answer =
        ask(setup, "/apis/authentication.k8s.io/v1/selfsubjectreviews", question, error);
    if (!answer)
        return error_wrap(error, "asking the cluster who we are (needs Kubernetes 1.28 or later)");
    setup->facts->user = text_copy(tree_string(answer, "status", "userInfo", "username"));
    return 0;
}

static int choose_version(struct setup *setup, const json_t *definition, struct error *error)
{
    const char *name = object_name(definition);
    const struct resource *resource = resource_by_key(name);
    for (const char *const *version = resource ? resource->versions : NULL; version && *version;
         version++)
        if (tree_is_true(tree_find(tree_get(definition, "spec", "versions"), "name", *version),
                         "served")) {
            map_put(setup->facts->versions, name, text_copy(*version));
            return 0;
        }
    return error_set(error, ERROR_INVALID, "it serves no version that Ferry knows");
}

static bool is_established(const json_t *definition)
{
    const json_t *found =
        tree_find(tree_get(definition, "status", "conditions"), "type", "Established");
    return text_equal(tree_string(found, "status"), "True");
}

static int ensure_definition(struct setup *setup, const json_t *ours, struct error *error)
{
    SCOPED_FREE char *path = text_format(DEFINITIONS "/%s", object_name(ours));
    for (int poll = 0; poll < ESTABLISH_POLLS; poll++) {
        json_auto_t *found = ask(setup, path, NULL, error);
        if (is_established(found))
            return choose_version(setup, found, error);
        if (found) {
            usleep(ESTABLISH_POLL_MICROSECONDS);
            continue;
        }
        if (error->kind != ERROR_NOT_FOUND)
            return -1;
        log_info("installing the CRD %s", object_name(ours));
        found = ask(setup, DEFINITIONS, ours, error);
        if (!found && error->kind != ERROR_ALREADY_EXISTS)
            return -1;
    }
    return error_set(error, ERROR_TIMEOUT, "the cluster did not establish it");
}

static int install_definition(void *setup, const struct yaml_value *document, struct error *error)
{
    if (ensure_definition(setup, document->tree, error) < 0)
        return error_wrap(error, "the CRD %s", object_name(document->tree));
    return 0;
}

int setup_cluster(struct kube_client *client, struct store *store, struct objects *objects,
                  struct upstream_facts *facts, struct error *error)
{
    *facts = (struct upstream_facts){.versions = map_create()};
    struct setup *setup = &(struct setup){client, store, objects, facts};
    if (pin_cluster(setup, error) < 0 || learn_user(setup, error) < 0)
        return -1;
    for (const struct schema_file *file = schema_files; file->path; file++)
        if (text_starts_with(file->path, "crds/") &&
            yaml_read_each(file->text, strlen(file->text), file->path, install_definition, setup,
                           NULL, error) < 0)
            return -1;
    return 0;
}
