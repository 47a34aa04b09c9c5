#include "tests/simulation/cluster/api_server.h"

#include <string.h>

#include "common/base/text.h"
#include "tests/simulation/cluster/logs.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/cluster/watches.h"
#include "tests/simulation/cluster/writes.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/disk.h"
#include "tests/simulation/world/network.h"
#include "tests/unit/support.h"

#define DEFAULT_REQUEST_TIMEOUT CLOCK_MINUTE
#define SLOWEST_WRITE (45 * CLOCK_SECOND)

struct api_server {
    struct network_host host;
    const char *kubeconfig;
    struct storage *storage;
    struct watches *watches;
    struct kubelets *kubelets;
    json_t *kinds; /* by API version and plural */
    int write_trouble;
    const char *next_slow_write;
    int64_t next_write_takes;
    int create_trouble;
    int64_t next_create_hangs;
    bool refuses_next_create;
    bool loses_next_reply;
};

static void serve_definition(void *context, const struct storage_change *change)
{
    struct api_server *server = context;
    const json_t *spec = tree_get(change->after, "spec");
    if (!text_equal(change->plural, "customresourcedefinitions"))
        return;
    TREE_EACH_ITEM (version, tree_get(spec, "versions"))
        tree_set_string(
            server->kinds, tree_string(spec, "names", "kind"),
            world_format("%s/%s", tree_string(spec, "group"), tree_string(version, "name")),
            tree_string(spec, "names", "plural"));
}

static void reply_text(struct http_request *request, int code, const char *text)
{
    http_reply(request, code, "text/plain", text, strlen(text));
}

static void serve_discovery(struct http_request *request, const json_t *kinds)
{
    json_auto_t *list = json_pack("{ss s[]}", "kind", "APIResourceList", "resources");
    TREE_EACH_MEMBER (plural, kind, kinds)
        json_array_append_new(tree_get(list, "resources"),
                              json_pack("{ss sO}", "name", plural, "kind", kind));
    http_reply_json(request, 200, list);
}

/* Creations that go wrong */

static void create_late(void *target)
{
    account_count("creates that landed late");
    writes_create(target);
}

static void refuse(const struct target *target)
{
    writes_refuse(target, 403, "Forbidden", "exceeded quota");
}

static void give_up(void *target)
{
    writes_refuse(target, 504, "Timeout", "request did not complete within the allotted timeout");
}

/* The server works on a write until the request's time is up, whether or not its client waits. */
static void finish_late(struct target *target, int64_t delay, void (*finish)(void *target))
{
    const char *given = http_query(target->request, "timeout");
    int64_t timeout = DEFAULT_REQUEST_TIMEOUT;
    assert_true(!given || clock_parse_duration(given, &timeout));
    world_after(NULL, delay < timeout ? delay : timeout, delay < timeout ? finish : give_up,
                target);
}

static int64_t choose_delay(void)
{
    return world_between(100, world_chance(70) ? 14 * CLOCK_SECOND : SLOWEST_WRITE);
}

static void create_badly(struct target *target)
{
    switch (world_between(0, 5)) {
    case 0:
        account_count("creates whose reply was lost");
        network_drop_client(target->request);
        writes_create(target);
        break;
    case 1:
        account_count("creates that never arrived");
        network_drop_client(target->request);
        break;
    case 2:
        refuse(target);
        break;
    default:
        if (world_chance(70))
            network_drop_client(target->request);
        finish_late(target, choose_delay(), create_late);
    }
}

static void create_job(struct api_server *server, struct target *target)
{
    if (server->refuses_next_create) {
        server->refuses_next_create = false;
        refuse(target);
    } else if (server->next_create_hangs) {
        network_drop_client(target->request);
        finish_late(target, server->next_create_hangs, create_late);
        server->next_create_hangs = 0;
    } else if (server->loses_next_reply) {
        server->loses_next_reply = false;
        network_drop_client(target->request);
        writes_create(target);
    } else if (world_chance(server->create_trouble)) {
        create_badly(target);
    } else {
        writes_create(target);
    }
}

/* Any writes that go wrong */

static void write_now(struct target *target)
{
    if (!target->name)
        writes_create(target);
    else if (text_equal(http_method(target->request), "DELETE"))
        writes_delete(target);
    else
        writes_update(target);
}

static void write_late(void *context)
{
    struct target *target = context;
    account_note("a late %s %s arrives", http_method(target->request), http_path(target->request));
    account_count("writes that came late");
    write_now(target);
}

static void write_badly(struct target *target)
{
    int64_t lot = world_between(0, 5);
    account_note("FAULT: trouble %d with %s %s", (int)lot, http_method(target->request),
                 http_path(target->request));
    if (lot < 3)
        network_drop_client(target->request);
    if (lot == 0) {
        account_count("writes that were lost");
    } else if (lot == 1) {
        account_count("writes whose reply was lost");
        write_now(target);
    } else if (lot == 3) {
        writes_refuse(target, 500, "InternalError", "etcdserver: leader changed");
    } else {
        finish_late(target, world_chance(50) ? world_between(10, 2 * CLOCK_SECOND) : choose_delay(),
                    write_late);
    }
}

static void serve_write(struct api_server *server, struct target *target)
{
    bool is_by_process = network_client_of(target->request);
    if (is_by_process && target->name && text_equal(target->name, server->next_slow_write)) {
        server->next_slow_write = NULL;
        finish_late(target, server->next_write_takes, write_late);
    } else if (is_by_process && world_chance(server->write_trouble)) {
        write_badly(target);
    } else {
        write_now(target);
    }
}

/* Routing */

static void serve_creation(struct api_server *server, struct target *target)
{
    if (text_ends_with(target->plural, "reviews")) {
        json_auto_t *answer =
            test_json("{'status': {'allowed': true, 'userInfo': {'username': 'ferry'}}}");
        http_reply_json(target->request, 201, answer);
    } else if (!validation_is_job(target->plural)) {
        serve_write(server, target);
    } else {
        create_job(server, target);
    }
}

static void serve_object(struct api_server *server, struct target *target, const char *subresource)
{
    const char *method = http_method(target->request);
    target->is_status = text_equal(subresource, "status");
    if (!text_equal(method, "GET")) {
        serve_write(server, target);
    } else {
        const json_t *object = writes_find(target);
        if (object && text_equal(subresource, "log"))
            logs_serve(server->kubelets, target->request, object);
        else if (object)
            http_reply_json(target->request, 200, object);
    }
}

static void handle(void *context, struct http_request *request)
{
    struct api_server *server = context;
    bool is_core = text_equal(http_segment(request, 0), "api");
    size_t next = is_core ? 2 : 3;
    const char *version =
        is_core ? "v1" : world_format("%s/%s", http_segment(request, 1), http_segment(request, 2));
    struct target *target = world_allocate(sizeof *target);
    *target = (struct target){.storage = server->storage, .request = request};
    if (text_equal(http_segment(request, next), "namespaces") && http_segment(request, next + 2)) {
        target->namespace = http_segment(request, next + 1);
        next += 2;
    }
    target->plural = http_segment(request, next);
    target->name = http_segment(request, next + 1);
    const json_t *kinds = tree_get(server->kinds, version);
    if (!kinds || (target->plural && !tree_get(kinds, target->plural)))
        reply_text(request, 404, "404 page not found\n");
    else if (!target->plural)
        serve_discovery(request, kinds);
    else if (target->name)
        serve_object(server, target, http_segment(request, next + 2));
    else if (text_equal(http_method(request), "POST"))
        serve_creation(server, target);
    else
        watches_serve(server->watches, request, version, tree_string(kinds, target->plural),
                      target->plural);
}

static json_t *built_in_kinds(void)
{
    return test_json(
        "{'v1': {'pods': 'Pod', 'nodes': 'Node', 'namespaces': 'Namespace', 'events': 'Event',"
        "        'configmaps': 'ConfigMap', 'secrets': 'Secret',"
        "        'persistentvolumeclaims': 'PersistentVolumeClaim',"
        "        'serviceaccounts': 'ServiceAccount'},"
        " 'batch/v1': {'jobs': 'Job'},"
        " 'scheduling.k8s.io/v1': {'priorityclasses': 'PriorityClass'},"
        " 'node.k8s.io/v1': {'runtimeclasses': 'RuntimeClass'},"
        " 'coordination.k8s.io/v1': {'leases': 'Lease'},"
        " 'apiextensions.k8s.io/v1': {'customresourcedefinitions': 'CustomResourceDefinition'},"
        " 'admissionregistration.k8s.io/v1':"
        "     {'mutatingwebhookconfigurations': 'MutatingWebhookConfiguration'},"
        " 'authentication.k8s.io/v1': {'selfsubjectreviews': 'SelfSubjectReview'},"
        " 'authorization.k8s.io/v1': {'selfsubjectaccessreviews': 'SelfSubjectAccessReview'}}");
}

static void define(struct storage *storage, const char *group, const char *version,
                   const char *plural, const char *kind)
{
    storage_put(storage, "customresourcedefinitions",
                test_json("{'metadata': {'name': '%s.%s'}, 'spec': {"
                          " 'group': '%s', 'preserveUnknownFields': true,"
                          " 'names': {'plural': '%s', 'kind': '%s'},"
                          " 'versions': [{'name': '%s', 'served': true}]}}",
                          plural, group, group, plural, kind, version));
}

static void furnish(struct storage *storage)
{
    for (const char *const *name = TREE_PATH("default", "kube-system"); *name; name++)
        storage_put(
            storage, "namespaces",
            test_json("{'apiVersion': 'v1', 'kind': 'Namespace', 'metadata': {'name': '%s'},"
                      " 'status': {'phase': 'Active'}}",
                      *name));
    define(storage, "kubeflow.org", "v1", "pytorchjobs", "PyTorchJob");
    define(storage, "jobset.x-k8s.io", "v1alpha2", "jobsets", "JobSet");
}

struct api_server *api_server_create(const char *name)
{
    struct api_server *server = world_allocate(sizeof *server);
    *server = (struct api_server){.host = {.name = name,
                                           .longest_delay = API_SERVER_LONGEST_DELAY,
                                           .handle = handle,
                                           .context = server},
                                  .kubeconfig = world_format("%s.kubeconfig", name),
                                  .storage = storage_create(),
                                  .kinds = built_in_kinds()};
    server->watches = watches_create(server->storage);
    storage_subscribe(server->storage, serve_definition, server);
    furnish(server->storage);
    network_add_host(&server->host);
    disk_write_kubeconfig(server->kubeconfig, network_url(name), "any");
    return server;
}

void api_server_destroy(struct api_server *server)
{
    watches_destroy(server->watches);
    storage_destroy(server->storage);
    json_decref(server->kinds);
}

struct storage *api_server_storage(struct api_server *server)
{
    return server->storage;
}

const char *api_server_kubeconfig(const struct api_server *server)
{
    return server->kubeconfig;
}

void api_server_set_kubelets(struct api_server *server, struct kubelets *kubelets)
{
    server->kubelets = kubelets;
}

void api_server_set_create_trouble(struct api_server *server, int percent)
{
    server->create_trouble = percent;
}

void api_server_set_write_trouble(struct api_server *server, int percent)
{
    server->write_trouble = percent;
}

void api_server_delay_next_write(struct api_server *server, const char *name, int64_t duration)
{
    server->next_slow_write = name;
    server->next_write_takes = duration;
}

void api_server_hang_next_create(struct api_server *server, int64_t duration)
{
    server->next_create_hangs = duration;
}

void api_server_refuse_next_create(struct api_server *server)
{
    server->refuses_next_create = true;
}

void api_server_lose_next_reply(struct api_server *server)
{
    server->loses_next_reply = true;
}

void api_server_break_watches(struct api_server *server, bool expire)
{
    if (expire)
        watches_compact(server->watches);
    network_close_streams(&server->host);
}

void api_server_lag_watches(struct api_server *server, const char *plural, int64_t duration)
{
    watches_lag(server->watches, plural, duration);
}

static void come_up(void *context)
{
    struct api_server *server = context;
    watches_compact(server->watches);
    server->host.handle = handle;
}

void api_server_go_down(struct api_server *server, int64_t duration)
{
    if (!server->host.handle)
        return;
    server->host.handle = NULL;
    network_close_streams(&server->host);
    world_after(NULL, duration, come_up, server);
}
