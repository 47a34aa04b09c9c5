/* An importer and the exporter, between a real store and a scripted cluster. */
#include "manager/attach/import.h"

#include "common/model/marks.h"
#include "manager/core/core.h"
#include "manager/store/sql.h"
#include "tests/unit/scripted_server.h"

static struct fixture {
    struct scripted_server server;
    char *folder;
    struct upstream *upstream;
    struct core *core;
    struct succession *succession;
    struct exporter *exporter;
    struct importer_options options;
    struct importer *importer;
    int taken; /* objects and deletions */
    int lists_needed;
    struct error error;
} test;

static void count_taken(void *context, const char *namespace, const char *name)
{
    (void)context, (void)namespace, (void)name;
    test.taken++;
}

static void count_list(void *context)
{
    (void)context;
    test.lists_needed++;
}

static void ignore(void *context)
{
    (void)context;
}

static int64_t no_position(void *context)
{
    (void)context;
    return 0;
}

static bool is_always_held(void *context)
{
    (void)context;
    return true;
}

static const struct term term = {.is_whole = true, .is_held = is_always_held, .doubt = ignore};

static int set_up(void **state)
{
    (void)state;
    test = (struct fixture){.folder = test_folder_create()};
    scripted_start(&test.server);
    evhttp_set_allowed_methods(test.server.http, EVHTTP_REQ_POST | EVHTTP_REQ_PATCH);
    struct store *store = store_open(test.server.loop, test.folder, &test.error);
    struct objects *objects = objects_create(store, &test.error);
    struct chores *chores = chores_create(test.server.loop);
    test.upstream = upstream_create(scripted_client(&test.server, (struct kubeconfig){0}),
                                    &(struct upstream_facts){.versions = map_create()});
    struct warnings *warnings = warnings_create(test.upstream);
    warnings_set_term(warnings, &term);
    test.core = core_create(test.server.loop, chores, store, objects,
                            &(struct jobs_options){.attached = true}, &test.error);
    struct jobs *jobs = test.core->jobs;
    rounds_stop(jobs_rounds(jobs));
    test.succession = succession_create(jobs, &term);
    succession_end_catching_up(test.succession);
    test.exporter = exporter_create(
        &(struct exporter_options){chores, jobs, test.upstream, warnings, test.succession});
    test.options =
        (struct importer_options){.loop = test.server.loop,
                                  .chores = chores,
                                  .store = store,
                                  .intake = {objects, jobs, authors_create("ferry"), warnings},
                                  .took = count_taken,
                                  .settled = ignore,
                                  .lacks_managed_by = ignore,
                                  .needs_list = count_list,
                                  .position = no_position};
    return store_commit(store, &test.error);
}

static void stop_importer(void)
{
    if (!test.importer)
        return;
    importer_destroy(TAKE(test.importer));
    export_kind_destroy(test.options.export_kind);
}

/* As after a start of the manager. */
static void start_importer(const char *resource)
{
    stop_importer();
    test.options.resource = resource_by_key(resource);
    test.options.export_kind = export_kind_create(test.exporter, test.options.resource);
    test.importer = importer_create(&test.options);
    importer_begin_list(test.importer);
}

static int tear_down(void **state)
{
    (void)state;
    stop_importer();
    exporter_destroy(test.exporter);
    succession_destroy(test.succession);
    core_destroy(test.core);
    warnings_destroy(test.options.intake.warnings);
    authors_destroy(test.options.intake.authors);
    upstream_destroy(test.upstream);
    chores_destroy(test.options.chores);
    store_commit(test.options.store, &test.error);
    objects_destroy(test.options.intake.objects);
    store_close(test.options.store);
    scripted_stop(&test.server);
    test_folder_remove(test.folder);
    return 0;
}

#define QUEUES "localqueues.kueue.x-k8s.io"

static void take_queue(int number, const char *uid)
{
    json_auto_t *queue = test_json(
        "{'apiVersion':'kueue.x-k8s.io/v1beta2','kind':'LocalQueue','spec':{'clusterQueue':'c'},"
        "'metadata':{'namespace':'ml','name':'q%d','uid':'%s','resourceVersion':'5'}}",
        number, uid);
    importer_take(test.importer, queue);
}

static json_t *make_job(int number, const char *label)
{
    return test_json(
        "{'apiVersion':'batch/v1','kind':'Job','metadata':{'namespace':'ml','name':'j%d',"
        "'uid':'u%d','resourceVersion':'5','generation':1,'labels':{'%s':'true'}},"
        "'spec':{'managedBy':'" MANAGED_BY "','suspend':true,'template':{'spec':{"
        "'restartPolicy':'Never','containers':[{'name':'c','image':'i'}]}}}}",
        number, number, label);
}

static void commit(void)
{
    assert_succeeds(store_commit(test.options.store, &test.error), &test.error);
}

static void fail_commit(void)
{
    error_set(&test.error, ERROR_UNAVAILABLE, "the disk is full");
    store_abandon(test.options.store, &test.error);
    assert_int_equal(store_commit(test.options.store, &test.error), -1);
}

static void check_stored_uid(const char *name, const char *uid)
{
    json_auto_t *stored =
        objects_get(test.options.intake.objects, test.options.resource, "ml", name, &test.error);
    assert_string_equal(tree_string(stored, "metadata", "uid"), uid);
}

static void sweep(void)
{
    importer_sweep(test.importer);
    RUN_UNTIL(&test.server, importer_is_settled(test.importer));
}

static void set_status(int pending)
{
    SCOPED(object_release) struct object queue = {0};
    struct objects *objects = test.options.intake.objects;
    assert_int_equal(objects_find(objects, test.options.resource, "ml", "q0", &queue, &test.error),
                     1);
    tree_set(queue.body, json_integer(pending), "status", "pendingWorkloads");
    assert_succeeds(objects_put(objects, &queue, &test.error), &test.error);
}

static void expect_status(int pending)
{
    struct evhttp_request *request = scripted_expect(&test.server, EVHTTP_REQ_PATCH, "/q0/status");
    json_auto_t *patch = scripted_body(request);
    assert_int_equal(tree_integer(json_array_get(patch, 1), -1, "value", "pendingWorkloads"),
                     pending);
    scripted_reply(request, 200, "{}");
}

static void run_sql(const char *statement)
{
    assert_true(sql_write(test.options.store, statement, NULL, &test.error) >= 0);
    commit();
}

static void a_status_is_written_back_after_a_read_error(void **state)
{
    (void)state;
    start_importer(QUEUES);
    take_queue(0, "a");
    set_status(7);
    commit();
    run_sql("UPDATE objects SET body = '!' || body WHERE name = 'q0'");
    scripted_expect_nothing(&test.server);
    run_sql("UPDATE objects SET body = substr(body, 2) WHERE name = 'q0'");
    expect_status(7);
}

static void undo_later_status(void *context)
{
    (void)context;
    fail_commit();
}

/* The later change is made first in the turn, so the write-back finds it uncommitted. */
static void make_later_status(void *undoing)
{
    set_status(8);
    chore_wake(undoing);
}

static void a_status_is_written_back_after_a_later_one_is_undone(void **state)
{
    (void)state;
    start_importer(QUEUES);
    struct chore *undoing =
        chore_create(test.options.chores, CHORE_OWNER_SYSTEM, undo_later_status, NULL);
    struct chore *making =
        chore_create(test.options.chores, CHORE_OWNER_SYSTEM, make_later_status, undoing);
    chore_wake(making);
    take_queue(0, "a");
    set_status(7);
    commit();
    expect_status(7);
    assert_int_equal(test.lists_needed, 0);
    chore_destroy(making);
    chore_destroy(undoing);
}

static void only_lost_imports_are_listed_again(void **state)
{
    (void)state;
    start_importer(QUEUES);
    take_queue(0, "a");
    take_queue(1, "b");
    sweep();
    commit();
    start_importer(QUEUES);
    take_queue(0, "a");
    take_queue(1, "b");
    sweep();
    fail_commit();
    assert_int_equal(test.lists_needed, 0);

    take_queue(1, "c");
    take_queue(2, "d");
    fail_commit();
    assert_int_equal(test.lists_needed, 1);
    assert_false(importer_is_settled(test.importer));
    importer_begin_list(test.importer);
    take_queue(1, "c");
    take_queue(2, "d");
    /* Nothing is deleted or replaced until the list is trusted. */
    check_stored_uid("q0", "a");
    check_stored_uid("q1", "b");
    sweep();
    check_stored_uid("q0", "");
    check_stored_uid("q1", "c");
    check_stored_uid("q2", "d");
}

struct bystander {
    struct chore *chore;
    int most_taken; /* between two of its steps */
};

static void stand_by(void *context)
{
    struct bystander *bystander = context;
    if (test.taken > bystander->most_taken)
        bystander->most_taken = test.taken;
    test.taken = 0;
    chore_wake(bystander->chore);
}

static void a_sweep_leaves_room_for_other_work(void **state)
{
    (void)state;
    start_importer(QUEUES);
    for (int number = 0; number < 300; number++)
        take_queue(number, "old");
    commit();
    start_importer(QUEUES);
    for (int number = 0; number < 200; number++)
        take_queue(number, number < 100 ? "old" : "new");
    struct bystander bystander = {0};
    bystander.chore = chore_create(test.options.chores, "alice", stand_by, &bystander);
    test.taken = 0;
    chore_wake(bystander.chore);
    sweep();
    chore_destroy(bystander.chore);
    assert_in_range(bystander.most_taken, 1, 8);
    for (int number = 0; number < 300; number++) {
        SCOPED_FREE char *name = text_format("q%d", number);
        check_stored_uid(name, number < 100 ? "old" : number < 200 ? "new" : "");
    }
}

static void the_echo_of_a_write_back_costs_no_write_even_after_a_start(void **state)
{
    (void)state;
    start_importer("jobs.batch");
    json_auto_t *job = make_job(0, LABEL_MANAGED);
    importer_take(test.importer, job);
    check_stored_uid("j0", "u0");
    int64_t revision = objects_revision(test.options.intake.objects);

    tree_set(job, json_false(), "spec", "suspend");
    tree_set(job, json_integer(2), "metadata", "generation");
    tree_set_string(job, "6", "metadata", "resourceVersion");
    tree_set_string(job, "east", "metadata", "annotations", ANNOTATION_CLUSTER);
    tree_set(job, json_integer(1), "status", "active");
    json_auto_t *before = json_deep_copy(job);
    importer_take(test.importer, job);
    assert_int_equal(importer_progress(test.importer, "ml", "j0").imported, 6);
    start_importer("jobs.batch");
    importer_take(test.importer, job);
    assert_int_equal(objects_revision(test.options.intake.objects), revision);
    assert_true(json_equal(job, before));
}

static void expect_warning(const char *reason, const char *name)
{
    struct evhttp_request *request = scripted_expect(&test.server, EVHTTP_REQ_POST, "/events");
    json_auto_t *event = scripted_body(request);
    assert_string_equal(tree_string(event, "reason"), reason);
    assert_string_equal(tree_string(event, "involvedObject", "name"), name);
    assert_int_equal(test.server.arrived, test.server.taken);
    scripted_reply(request, 201, "{}");
}

static void many_jobs_that_are_not_taken_draw_few_warnings(void **state)
{
    (void)state;
    start_importer("jobs.batch");
    for (int turn = 0; turn < 2000; turn++) {
        json_auto_t *job = make_job(turn / 2, LABEL_QUEUE);
        importer_take(test.importer, job);
    }
    json_auto_t *invalid = make_job(5000, LABEL_MANAGED);
    tree_remove(invalid, "spec", "template");
    importer_take(test.importer, invalid);

    expect_warning("NotDispatched", "j0");
    expect_warning("Invalid", "j5000");
    for (int number = 1; number <= WARNINGS_WAITING_LIMIT; number++) {
        SCOPED_FREE char *name = text_format("j%d", number);
        expect_warning("NotDispatched", name);
    }
    /* None of the rest waits, but one that comes again has its turn. */
    json_auto_t *later = make_job(900, LABEL_QUEUE);
    importer_take(test.importer, later);
    expect_warning("NotDispatched", "j900");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_status_is_written_back_after_a_read_error),
        TEST(a_status_is_written_back_after_a_later_one_is_undone),
        TEST(only_lost_imports_are_listed_again),
        TEST(a_sweep_leaves_room_for_other_work),
        TEST(the_echo_of_a_write_back_costs_no_write_even_after_a_start),
        TEST(many_jobs_that_are_not_taken_draw_few_warnings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
