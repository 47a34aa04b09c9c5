#include "manager/attach/setup.h"

#include <string.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/document/yaml_reader.h"
#include "manager/objects/owner.h"
#include "schema/files.h"

#define DEFINITIONS "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

enum {
    ESTABLISH_POLLS = 600,
    ESTABLISH_POLL_MICROSECONDS = 100000
};

struct setup {
    struct kube_client *client;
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

struct kube_client *setup_connect(struct event_base *loop, const char *kubeconfig,
                                  bool allow_insecure, struct error *error)
{
    struct kubeconfig_options wanted = {.path = kubeconfig, .allow_insecure = allow_insecure};
    SCOPED(kubeconfig_release)
    struct kubeconfig *config = text_equal(kubeconfig, ATTACH_IN_CLUSTER)
                                    ? kubeconfig_in_cluster(error)
                                    : kubeconfig_load(&wanted, error);
    struct kube_client *client = config ? kube_client_create(loop, config, error) : NULL;
    if (client)
        kube_client_drop_managed_fields(client);
    else
        error_wrap(error, "--attach");
    return client;
}

static int learn_cluster(struct setup *setup, struct error *error)
{
    json_auto_t *system = ask(setup, UPSTREAM_IDENTITY_PATH, NULL, error);
    if (!system)
        return error_wrap(error, "attaching to %s", kube_client_config(setup->client)->server);
    setup->facts->identity = text_copy(tree_string(system, "metadata", "uid"));
    return 0;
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
    if (ensure_definition(setup, document->tree, error) == 0)
        return 0;
    const char *name = object_name(document->tree);
    if (error->kind != ERROR_FORBIDDEN || !upstream_can_do_without(resource_by_key(name)))
        return error_wrap(error, "the CRD %s", name);
    log_warning("doing without the CRD %s: %s", name, error->message);
    return 0;
}

int setup_identify(struct kube_client *client, struct upstream_facts *facts, struct error *error)
{
    *facts = (struct upstream_facts){.versions = map_create()};
    struct setup *setup = &(struct setup){client, facts};
    return learn_cluster(setup, error) < 0 ? -1 : learn_user(setup, error);
}

int setup_install(struct kube_client *client, struct upstream_facts *facts, struct error *error)
{
    struct setup *setup = &(struct setup){client, facts};
    for (const struct schema_file *file = schema_files; file->path; file++)
        if (text_starts_with(file->path, "crds/") &&
            yaml_read_each(file->text, strlen(file->text), file->path, install_definition, setup,
                           NULL, error) < 0)
            return -1;
    return 0;
}
