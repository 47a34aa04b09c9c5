/* Edits of made-up jobs, on a real store. */
#include "manager/views/derived/edits.h"

#include "common/base/text.h"
#include "tests/unit/manager/store_fixture.h"

enum {
    GANG = 5000
};

static struct fixture *fixture;
static struct edits_parts parts;
static struct edits *edits;
static json_t *jobs; /* the pods of each namespace's one job */
static size_t reads;
static bool is_noting;
static int64_t start;
static int64_t heard;
static int64_t largest_batch;

static int read_job(void *context, struct job_address job, enum reading_moment moment,
                    struct job_reading *read, struct error *error)
{
    (void)context;
    assert_int_equal(moment == READING_BEFORE_CHANGE, is_noting);
    reads++;
    const json_t *pods = tree_get(jobs, job.namespace);
    if (!pods)
        return error_set(error, ERROR_NOT_FOUND, "no such job");
    *read = (struct job_reading){
        .job = test_json("{'apiVersion': 'batch/v1', 'kind': 'Job', 'metadata': "
                         "{'name': 'job', 'namespace': '%s'}}",
                         job.namespace),
        .has_attempt = true,
        .attempt = {.id = "x", .cluster = text_copy("east"), .pods = pod_list_decode(pods)}};
    return 0;
}

static void ignore(void *context)
{
    (void)context;
}

static void on_publish(void *context)
{
    (void)context;
    int64_t batch = change_log_revision(parts.log) - heard;
    largest_batch = batch > largest_batch ? batch : largest_batch;
    heard += batch;
}

static int set_up_edits(void **state)
{
    if (set_up(state) < 0)
        return -1;
    fixture = *state;
    parts.loop = fixture->loop;
    parts.store = fixture->store;
    parts.chores = chores_create(parts.loop);
    parts.reader = reader_create((struct job_access){.read = read_job});
    parts.log = change_log_create(parts.chores, 0);
    parts.interests = interests_create(parts.loop, parts.log, ignore, NULL);
    edits = edits_create(parts);
    interests_hold(parts.interests, &derived_pod_kind, "a");
    interests_hold(parts.interests, &derived_pod_kind, "b");
    change_log_listen(parts.log, on_publish, NULL);
    jobs = json_object();
    start = heard = change_log_revision(parts.log);
    reads = 0;
    largest_batch = 0;
    return 0;
}

static int tear_down_edits(void **state)
{
    store_commit(parts.store, &fixture->error);
    edits_destroy(edits);
    interests_destroy(parts.interests);
    change_log_destroy(parts.log);
    reader_destroy(parts.reader);
    chores_destroy(parts.chores);
    json_decref(jobs);
    return tear_down(state);
}

static void note(const char *namespace)
{
    is_noting = true;
    edits_note(edits, (struct job_address){resource_by_kind("batch/v1", "Job"), namespace, "job"});
    is_noting = false;
}

static void write_job(const char *namespace, size_t pod_count, const char *phase)
{
    note(namespace);
    json_t *pods = json_array();
    for (size_t index = 0; index < pod_count; index++)
        json_array_append_new(
            pods, test_json("{'name': 'job-%zu', 'podSet': 'main', 'phase': '%s'}", index, phase));
    tree_set(jobs, pods, namespace);
    assert_succeeds(store_set_setting(parts.store, "x", phase, &fixture->error), &fixture->error);
}

static void commit(void)
{
    assert_succeeds(store_commit(parts.store, &fixture->error), &fixture->error);
}

static void catch_up(void)
{
    struct edits_wait *wait = edits_wait_create(edits, NULL, ignore, NULL);
    while (wait && !edits_wait_is_over(wait))
        event_base_loop(parts.loop, EVLOOP_ONCE);
    edits_wait_destroy(wait);
}

static const struct derived_change *change_at(int64_t place)
{
    return change_log_next(parts.log, start + place);
}

static void assert_change(int64_t place, enum change_type type, const char *phase)
{
    assert_int_equal(change_at(place)->type, type);
    json_auto_t *pod = derived_change_object(change_at(place));
    json_auto_t *outline = derived_change_outline(change_at(place), false);
    assert_string_equal(tree_string(pod, "status", "phase"), phase);
    assert_string_equal(tree_string(outline, "status", "phase"), phase);
    assert_true(
        tree_equal(tree_get(pod, "metadata", "labels"), tree_get(outline, "metadata", "labels")));
}

static void a_gang_is_compared_in_batches_and_holds_up_no_other_namespace(void **state)
{
    (void)state;
    write_job("a", GANG, "Pending");
    write_job("b", 1, "Pending");
    commit();
    assert_int_equal(heard, start);
    catch_up();
    assert_int_equal(heard - start, GANG + 1);
    assert_in_range(largest_batch, 1, 64);
    int64_t place = 0;
    while (text_equal(change_at(place)->namespace, "a"))
        place++;
    assert_in_range(place, 0, GANG / 2);
}

static void each_transaction_shows_and_costs_one_read(void **state)
{
    (void)state;
    write_job("a", 1, "Unknown");
    write_job("a", 1, "Pending");
    commit();
    write_job("a", 1, "Running");
    commit();
    catch_up();
    write_job("a", 0, "gone");
    write_job("unwatched", 1, "Pending");
    catch_up();
    assert_int_equal(heard - start, 3);
    assert_change(0, CHANGE_ADDED, "Pending");
    assert_change(1, CHANGE_MODIFIED, "Running");
    assert_change(2, CHANGE_DELETED, "Running");
    assert_int_equal(reads, 1 + 3);
}

static void a_mark_parts_what_a_scan_saw_from_the_rest_of_its_transaction(void **state)
{
    (void)state;
    write_job("a", 1, "Pending");
    int64_t mark = edits_mark(edits);
    write_job("a", 1, "Running");
    catch_up();
    assert_change(0, CHANGE_ADDED, "Pending");
    assert_true(change_at(0)->edit <= mark);
    assert_true(change_at(1)->edit > mark);
}

static void what_is_rolled_back_never_shows_and_readers_must_list_again(void **state)
{
    (void)state;
    write_job("a", 1, "Pending");
    error_record(&fixture->error, ERROR_INTERNAL, "the disk is full");
    store_abandon(parts.store, &fixture->error);
    assert_int_equal(store_commit(parts.store, &fixture->error), -1);
    tree_remove(jobs, "a");
    assert_false(change_log_reaches(parts.log, start));
    start = change_log_revision(parts.log);
    write_job("a", 1, "Running");
    catch_up();
    assert_int_equal(heard - start, 1);
    assert_change(0, CHANGE_ADDED, "Running");
}

static void a_note_that_no_write_follows_holds_nobody_up(void **state)
{
    (void)state;
    note("a");
    assert_null(edits_wait_create(edits, "b", ignore, NULL));
    catch_up();
    assert_int_equal(heard, start);
}

static void the_log_keeps_more_for_a_reader_who_is_behind(void **state)
{
    (void)state;
    struct change_log_pin *pin = change_log_pin_create(parts.log);
    change_log_pin_move(pin, start);
    for (size_t round = 0; round < 8; round++) {
        write_job("a", GANG, round % 2 ? "Running" : "Pending");
        catch_up();
    }
    assert_true(change_log_reaches(parts.log, start));
    change_log_pin_destroy(pin);
    write_job("b", 1, "Pending");
    while (change_log_reaches(parts.log, start))
        assert_int_equal(event_base_loop(parts.loop, EVLOOP_ONCE), 0);
}

int main(void)
{
#define WITH_EDITS(test) cmocka_unit_test_setup_teardown(test, set_up_edits, tear_down_edits)
    const struct CMUnitTest tests[] = {
        WITH_EDITS(a_gang_is_compared_in_batches_and_holds_up_no_other_namespace),
        WITH_EDITS(each_transaction_shows_and_costs_one_read),
        WITH_EDITS(a_mark_parts_what_a_scan_saw_from_the_rest_of_its_transaction),
        WITH_EDITS(what_is_rolled_back_never_shows_and_readers_must_list_again),
        WITH_EDITS(a_note_that_no_write_follows_holds_nobody_up),
        WITH_EDITS(the_log_keeps_more_for_a_reader_who_is_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
