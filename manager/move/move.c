#include "manager/move/move.h"

#include <stdlib.h>

#include "adapters/operators.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/attach/setup.h"
#include "manager/attach/survey.h"
#include "manager/attach/ticket.h"
#include "manager/attach/tie.h"
#include "manager/jobs/job_kinds.h"
#include "manager/jobs/jobs.h"
#include "manager/move/cargo.h"
#include "manager/move/remains.h"
#include "manager/store/backup.h"

#define REGISTRATIONS "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
#define REGISTRATION_NAME "ferry"
#define REGISTRATION_PATH REGISTRATIONS "/" REGISTRATION_NAME

struct move {
    const struct move_options *options;
    struct move_counts *counts;
    struct store *store;
    struct objects *objects;
    struct cargo cargo;
    struct kube_client *client;
    struct upstream_facts facts;
    struct upstream *upstream; /* takes over the last two */
    char *cluster;
    char *stage;      /* the cluster that an earlier move was to, or empty */
    char *manager;    /* the ID that it has had until now */
    bool is_reserved; /* see reserve() */
    struct tickets tickets;
    int obstacles;
};

static void release_move(struct move *move)
{
    upstream_destroy(move->upstream);
    upstream_facts_release(&move->facts);
    kube_client_destroy(move->client);
    cargo_release(&move->cargo);
    objects_destroy(move->objects);
    store_close(move->store);
    free(move->cluster);
    free(move->stage);
    free(move->manager);
}

static void remark(const struct move *move, const struct object *object, const char *words)
{
    SCOPED_FREE char *title = cargo_title(object);
    SCOPED_FREE char *text = text_format("%s: %s", title, words);
    move->options->remark(move->options->context, text);
}

/* New reference. */
static json_t *ask(struct kube_client *client, struct kube_request request, struct error *error)
{
    SCOPED(kube_reply_release) struct kube_reply reply = {0};
    int result = kube_client_wait(client, &request, &reply, error);
    if (result == KUBE_INTERRUPTED)
        error_set(error, ERROR_UNAVAILABLE, "interrupted");
    else if (result == 0 && !reply.object)
        error_set(error, ERROR_UNAVAILABLE, "the answer is not JSON");
    return result == 0 ? json_incref(reply.object) : NULL;
}

static int open_data(struct move *move, struct event_base *loop, struct error *error)
{
    const char *folder = move->options->data_folder;
    SCOPED_FREE char *database = text_format("%s/" STORE_FILE, folder);
    if (!file_exists(database))
        return error_set(error, ERROR_NOT_FOUND, "%s is missing; check --data-dir", database);
    SCOPED_FREE char *tied = NULL;
    SCOPED_FREE char *restore = NULL;
    if (!(move->store = store_open(loop, folder, error)) ||
        tie_read(move->store, &tied, error) < 0 ||
        store_get_setting(move->store, JOBS_SETTING_MANAGER, &move->manager, error) < 0 ||
        store_get_setting(move->store, BACKUP_SETTING, &restore, error) < 0 ||
        store_get_setting(move->store, TIE_SETTING_MOVING, &move->stage, error) < 0)
        return -1;
    if (tied)
        return error_set(error, ERROR_CONFLICT,
                         "%s already belongs to a Kubernetes cluster (identity %s); start the "
                         "manager on it with --attach",
                         folder, tied);
    if (!text_is_empty(restore))
        return error_set(error, ERROR_CONFLICT,
                         "%s is from a backup, and its waiting jobs may be running; first run the "
                         "manager on it until every cluster has connected",
                         folder);
    move->objects = objects_create(move->store, error);
    if (!move->objects || job_kinds_load(move->objects, error) < 0)
        return -1;
    return cargo_list(move->store, move->objects, &move->cargo, error);
}

static int check_no_manager(struct move *move, struct error *error)
{
    json_auto_t *found = ask(move->client, (struct kube_request){.path = REGISTRATION_PATH}, error);
    if (!found)
        return error->kind == ERROR_NOT_FOUND ? 0 : -1;
    move->is_reserved =
        !tree_get(found, "webhooks") &&
        text_equal(tree_string(found, "metadata", "annotations", ANNOTATION_MOVED_FROM),
                   move->manager);
    if (move->is_reserved)
        return 0;
    return error_set(error, ERROR_CONFLICT,
                     "a manager is already attached to that cluster, or is moving there; if it has "
                     "gone for good, run `kubectl delete mutatingwebhookconfiguration ferry`");
}

/* A registration with no webhooks makes managers with empty folders wait for this one's keys. The
 * keys themselves cannot be published yet, since their namespace is not known. */
static int reserve(const struct move *move, struct error *error)
{
    if (move->is_reserved)
        return 0;
    json_auto_t *registration =
        json_pack("{ss ss s{ss}}", "apiVersion", "admissionregistration.k8s.io/v1", "kind",
                  "MutatingWebhookConfiguration", "metadata", "name", REGISTRATION_NAME);
    tree_set_string(registration, move->manager, "metadata", "annotations", ANNOTATION_MOVED_FROM);
    json_auto_t *created =
        ask(upstream_client(move->upstream),
            (struct kube_request){.method = "POST", .path = REGISTRATIONS, .body = registration},
            error);
    return created ? 0 : error_wrap(error, "reserving the cluster for this manager");
}

static int cancel_reservation(const struct move *move, struct error *error)
{
    if (!move->is_reserved)
        return 0;
    json_auto_t *answer =
        ask(upstream_client(move->upstream),
            (struct kube_request){.method = "DELETE", .path = REGISTRATION_PATH}, error);
    return answer ? 0 : -1;
}

/* Whoever else dispatches there would start the jobs before this data has let go of them. */
static int reach_cluster(struct move *move, struct event_base *loop, struct error *error)
{
    const struct move_options *options = move->options;
    move->client = setup_connect(loop, options->kubeconfig, options->allow_insecure, error);
    if (!move->client || setup_identify(move->client, &move->facts, error) < 0)
        return -1;
    move->cluster = text_copy(move->facts.identity);
    if (!text_is_empty(move->stage) && !text_equal(move->stage, move->cluster))
        return error_set(error, ERROR_CONFLICT,
                         "this data is being moved to another cluster (identity %s, not %s); "
                         "finish or undo that move",
                         move->stage, move->cluster);
    if (check_no_manager(move, error) < 0 || setup_install(move->client, &move->facts, error) < 0)
        return -1;
    move->upstream = upstream_create(TAKE(move->client), &move->facts);
    return upstream_survey_check(move->upstream, NULL, error);
}

/* The path of the object, or else of its collection. For the caller to free(). */
static char *path_of(const struct move *move, const struct object *object, bool is_named,
                     bool is_trial)
{
    struct buffer path = {0};
    upstream_path(&path, object->resource, upstream_version(move->upstream, object->resource),
                  object_namespace(object->body), is_named ? object_name(object->body) : NULL);
    kube_path_query(&path, "dryRun", is_trial ? "All" : NULL);
    return buffer_take(&path);
}

static json_t *fetch(const struct move *move, const struct object *object, struct error *error)
{
    SCOPED_FREE char *path = path_of(move, object, true, false);
    return ask(upstream_client(move->upstream), (struct kube_request){.path = path}, error);
}

static bool is_copy_of(const json_t *found, const struct object *object)
{
    return text_equal(tree_string(found, "metadata", "annotations", ANNOTATION_MOVED_FROM),
                      tree_string(object->body, "metadata", "uid"));
}

/* Returns 1 if the cluster has the object, or would have, and 0 if it has another of that name. */
static int create(struct move *move, const struct object *object, bool is_trial,
                  struct error *error)
{
    const struct adapter *adapter = object->resource->adapter;
    json_auto_t *manifest = cargo_manifest(object, move->upstream);
    if (adapter && tickets_stamp(&move->tickets, move->objects, manifest, error) < 0)
        return -1;
    SCOPED_FREE char *path = path_of(move, object, false, is_trial);
    json_auto_t *there =
        ask(upstream_client(move->upstream),
            (struct kube_request){.method = "POST", .path = path, .body = manifest}, error);
    if (!there && error->kind == ERROR_NOT_FOUND)
        return error_wrap(error, "the cluster may lack the CRD %s", object->resource->key);
    if (!there && (error->kind != ERROR_ALREADY_EXISTS || !(there = fetch(move, object, error))))
        return -1;
    if (!is_copy_of(there, object))
        return adapter ? error_set(error, ERROR_ALREADY_EXISTS,
                                   "the cluster has another job of that name")
                       : 0;
    if (adapter && !text_equal(adapter_managed_by(adapter, there), MANAGED_BY))
        return error_set(error, ERROR_INVALID, "the cluster drops %s; it needs %s",
                         operators_managed_by_path(adapter), operators_managed_by_needs(adapter));
    return 1;
}

static int try_out(struct move *move, const struct object *object, struct error *error)
{
    if (create(move, object, true, error) >= 0)
        return 0;
    if (error->kind == ERROR_UNAVAILABLE || error->kind == ERROR_TIMEOUT ||
        error->kind == ERROR_UNAUTHORIZED)
        return -1;
    remark(move, object, error->message);
    move->obstacles++;
    return 0;
}

static void count(const struct move *move, const struct object *object)
{
    ++*(object->resource->adapter ? &move->counts->jobs : &move->counts->others);
}

static int deliver(struct move *move, const struct object *object, struct error *error)
{
    int is_there = create(move, object, false, error);
    if (is_there > 0)
        count(move, object);
    else if (is_there == 0)
        remark(move, object, "the cluster has one already, which stays as it is");
    return is_there < 0 ? -1 : 0;
}

static int take_back(struct move *move, const struct object *object, struct error *error)
{
    json_auto_t *there = fetch(move, object, error);
    if (!there)
        return error->kind == ERROR_NOT_FOUND ? 0 : -1;
    if (!is_copy_of(there, object))
        return 0;
    SCOPED_FREE char *path = path_of(move, object, true, false);
    json_auto_t *terms = json_pack("{ss s{ss}}", "propagationPolicy", "Background", "preconditions",
                                   "uid", tree_string(there, "metadata", "uid"));
    json_auto_t *answer =
        ask(upstream_client(move->upstream),
            (struct kube_request){.method = "DELETE", .path = path, .body = terms}, error);
    if (answer)
        count(move, object);
    return answer ? 0 : -1;
}

static int visit_cargo(struct move *move, size_t first, size_t end,
                       int (*visit)(struct move *move, const struct object *object,
                                    struct error *error),
                       struct error *error)
{
    for (size_t index = first; index < end; index++) {
        SCOPED(object_release) struct object object = {0};
        int found = objects_find_id(move->objects, move->cargo.ids[index], &object, error);
        if (found < 0)
            return -1;
        if (found && visit(move, &object, error) < 0) {
            SCOPED_FREE char *title = cargo_title(&object);
            return error_wrap(error, "%s", title);
        }
    }
    return 0;
}

static int refuse_obstacles(const struct move *move, struct error *error)
{
    if (move->obstacles == 0)
        return 0;
    return error_set(error, ERROR_CONFLICT, "%d object%s cannot move; %s", move->obstacles,
                     move->obstacles == 1 ? "" : "s",
                     text_is_empty(move->stage)
                         ? "the data is unchanged, so you can start the manager to see to that"
                         : "to start the manager and see to that, first run `ferry move --undo`");
}

static int set_stage(struct move *move, const char *stage, struct error *error)
{
    if (store_set_setting(move->store, TIE_SETTING_MOVING, stage, error) < 0)
        return -1;
    return store_commit(move->store, error);
}

int move_run(struct event_base *loop, const struct move_options *options,
             struct move_counts *counts, struct error *error)
{
    SCOPED(release_move) struct move move = {.options = options, .counts = counts};
    if (open_data(&move, loop, error) < 0)
        return -1;
    int stuck = cargo_check(move.store, move.objects, &move.cargo, options, error);
    int losers = stuck < 0 || options->starts_over
                     ? 0
                     : remains_check(move.store, move.objects, options, error);
    if (stuck < 0 || losers < 0)
        return -1;
    move.obstacles = stuck + losers;
    size_t first = move.cargo.namespace_count, end = move.cargo.count;
    /* Not even a trial can be made in a namespace that does not exist. */
    if (refuse_obstacles(&move, error) < 0 || reach_cluster(&move, loop, error) < 0 ||
        visit_cargo(&move, 0, first, deliver, error) < 0 ||
        visit_cargo(&move, first, end, try_out, error) < 0 || refuse_obstacles(&move, error) < 0 ||
        set_stage(&move, move.cluster, error) < 0)
        return -1;
    if (reserve(&move, error) < 0 || visit_cargo(&move, first, end, deliver, error) < 0 ||
        remains_spare(move.store, move.objects, options, error) < 0)
        return error_wrap(error, "the move is unfinished; run it again, or with --undo");
    return tie_write(move.store, move.cluster, error) < 0 ? -1 : set_stage(&move, "", error);
}

int move_undo(struct event_base *loop, const struct move_options *options,
              struct move_counts *counts, struct error *error)
{
    SCOPED(release_move) struct move move = {.options = options, .counts = counts};
    if (open_data(&move, loop, error) < 0)
        return -1;
    if (text_is_empty(move.stage))
        return error_set(error, ERROR_CONFLICT,
                         "%s is not being moved, so there is nothing to undo",
                         options->data_folder);
    if (reach_cluster(&move, loop, error) < 0 ||
        visit_cargo(&move, move.cargo.namespace_count, move.cargo.count, take_back, error) < 0 ||
        cancel_reservation(&move, error) < 0)
        return -1;
    return set_stage(&move, "", error);
}
