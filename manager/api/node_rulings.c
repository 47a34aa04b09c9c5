/* An admin's word on nodes: to exclude or include some, or to forget one that is lost. */
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/fields.h"
#include "manager/api/handlers.h"
#include "manager/jobs/lost_nodes.h"
#include "manager/nodes/nodes.h"
#include "manager/store/audit_table.h"
#include "manager/store/keeper.h"

enum {
    MOST_NODES = 100,
    LONGEST_REASON = 256
};

/* A plain machine goes by its host name, which may have capitals. */
static int check_name(json_t *value, const char *path, struct findings *findings,
                      struct error *error)
{
    (void)findings;
    const char *name = tree_as_string(value);
    return *name && !name_fault(NAME_LABEL_VALUE, name)
               ? 0
               : name_check(NAME_DNS_SUBDOMAIN, name, path, error);
}

/* A misspelt member would otherwise be dropped in silence. New reference. */
static json_t *read_request(const struct call *call, const struct field *fields,
                            struct error *error)
{
    if (http_query(call->request, "dryRun")) {
        error_record(error, ERROR_BAD_REQUEST, "dryRun: this route has no dry run");
        return NULL;
    }
    json_auto_t *cluster = call_fetch(call, error);
    json_auto_t *request = cluster ? call_read_json(call, error) : NULL;
    if (request && !json_is_object(request)) {
        error_record(error, ERROR_BAD_REQUEST, "the request body must be an object");
        return NULL;
    }
    TREE_EACH_MEMBER (key, value, request) {
        const struct field *field = fields;
        while (field->name && !text_equal(field->name, key))
            field++;
        if (!field->name) {
            error_record_field(error, key, "there is no such field");
            return NULL;
        }
    }
    return request && fields_check(request, "", fields, NULL, error) == 0 ? TAKE(request) : NULL;
}

static int check_known(const struct call *call, const char *name, const char *advice,
                       struct error *error)
{
    const struct core *core = call->api->core;
    SCOPED(scheduler_node_release) struct scheduler_node node = {0};
    if (nodes_find(core->nodes, call->name, name) ||
        scheduler_find_node(jobs_scheduler(core->jobs), call->name, name, &node))
        return 0;
    return error_set(error, ERROR_NOT_FOUND, "cluster %s %s node \"%s\"%s", call->name,
                     jobs_cluster(core->jobs, call->name)->online
                         ? "has no"
                         : "is not connected, and is not known to have a",
                     name, advice);
}

static int audit(const struct call *call, const char *verb, const char *detail, struct error *error)
{
    SCOPED_FREE char *resource = text_format("%s/%s", WORKER_CLUSTER_KEY, call->subresource);
    const struct audit_row row = {.user = call->caller.subject,
                                  .token = call->caller.id,
                                  .verb = verb,
                                  .resource = resource,
                                  .name = call->name,
                                  .detail = detail};
    return audit_table_add(call->api->store, &row, error);
}

static int check_change(const struct call *call, const json_t *request, struct error *error)
{
    bool excludes = tree_is_true(request, "excluded");
    const char *reason = tree_string(request, "reason");
    if (json_array_size(tree_get(request, "nodes")) > MOST_NODES)
        return error_field(error, "nodes", "must name at most %d nodes", MOST_NODES);
    if (strlen(reason) > LONGEST_REASON)
        return error_field(error, "reason", "must be at most %d bytes", LONGEST_REASON);
    if (*reason && !excludes)
        return error_field(error, "reason", "is only for an exclusion");
    TREE_EACH_ITEM (node, tree_get(request, "nodes"))
        if (!tree_is_true(request, "force") &&
            check_known(call, tree_as_string(node),
                        excludes ? "; `--force` excludes it before it joins" : "", error) < 0)
            return -1;
    return 0;
}

static int change_one(const struct call *call, const json_t *request, const char *node,
                      struct error *error)
{
    struct nodes *nodes = call->api->core->nodes;
    bool excludes = tree_is_true(request, "excluded");
    if ((excludes ? nodes_exclude(nodes, call->name, node, call->caller.subject,
                                  tree_string(request, "reason"), error)
                  : nodes_include(nodes, call->name, node, error)) < 0)
        return -1;
    SCOPED_FREE char *detail = text_format("%s %s", excludes ? "excluded" : "included", node);
    return audit(call, "update", detail, error);
}

static int abandon(const struct call *call, const struct error *error)
{
    store_abandon(call->api->store, error);
    return -1;
}

/* One request's exclusions or inclusions, until they are kept. */
struct ruling {
    struct call call;
    json_t *request;
    struct standing_row before[MOST_NODES];
    size_t count;
};

static void undo_ruling(void *context)
{
    struct ruling *ruling = context;
    const struct call *call = &ruling->call;
    struct error error;
    json_auto_t *cluster = call_fetch(call, &error);
    for (size_t index = 0; cluster && index < ruling->count; index++) {
        if (audit(call, "undo", ruling->before[index].node, &error) < 0 ||
            nodes_put_back(call->api->core->nodes, &ruling->before[index], &error) < 0) {
            abandon(call, &error);
            return;
        }
    }
}

static void free_ruling(struct ruling *ruling)
{
    for (size_t index = 0; index < ruling->count; index++)
        standing_row_release(&ruling->before[index]);
    json_decref(ruling->request);
    free(ruling);
}

static void answer_ruling(void *context, const struct error *failure)
{
    struct ruling *ruling = context;
    if (failure)
        http_reply_error(ruling->call.request, failure);
    else
        http_reply_json(ruling->call.request, 200, ruling->request);
    free_ruling(ruling);
}

int node_rulings_change_standing(const struct call *call, struct error *error)
{
    static const struct field fields[] = {
        {"nodes", FIELD_STRING, FIELD_REQUIRED | FIELD_LIST, .check = check_name},
        {"excluded", FIELD_BOOLEAN, .flags = FIELD_REQUIRED},
        {"reason", .type = FIELD_STRING},
        {"force", .type = FIELD_BOOLEAN},
        {0},
    };
    json_auto_t *request = read_request(call, fields, error);
    if (!request || check_change(call, request, error) < 0)
        return -1;
    struct ruling *ruling = memory_allocate(sizeof *ruling);
    ruling->call = *call;
    ruling->request = json_incref(request);
    TREE_EACH_ITEM (node, tree_get(request, "nodes"))
        ruling->before[ruling->count++] =
            nodes_copy(call->api->core->nodes, call->name, tree_as_string(node));
    TREE_EACH_ITEM (node, tree_get(request, "nodes"))
        if (change_one(call, request, tree_as_string(node), error) < 0) {
            free_ruling(ruling);
            return abandon(call, error);
        }
    keeper_await(call->api->store,
                 &(struct keeper_wait){ruling, answer_ruling, .undo = undo_ruling});
    return 0;
}

int node_rulings_forget(const struct call *call, struct error *error)
{
    static const struct field fields[] = {
        {"node", FIELD_STRING, FIELD_REQUIRED, .check = check_name},
        {0},
    };
    json_auto_t *request = read_request(call, fields, error);
    if (!request)
        return -1;
    const char *node = tree_string(request, "node");
    int attempts = lost_nodes_forget(call->api->core->jobs, call->name, node, error);
    if (attempts == 0)
        return check_known(call, node, "", error) < 0
                   ? -1
                   : error_set(error, ERROR_CONFLICT,
                               "no pod is stranded on node %s of cluster %s, so there is nothing "
                               "to forget; `ferry node exclude` keeps jobs off a node",
                               node, call->name);
    SCOPED_FREE char *detail = text_format("forgot %s, with pods of %d attempt%s", node, attempts,
                                           attempts == 1 ? "" : "s");
    if (attempts < 0 || audit(call, "create", detail, error) < 0)
        return abandon(call, error);
    tree_set(request, json_integer(attempts), "attempts");
    call_reply(call, 200, request);
    return 0;
}
