/* No call does more work for a longer backlog or a busier cluster. The work is counted in SQLite's
 * instructions, since every job that is read, changed or sized costs some. */
#include "tests/unit/support.h"

#include "common/model/marks.h"
#include "manager/clusters/orders.h"
#include "tests/unit/manager/core/rig.h"

enum {
    FEW = 100,
    MANY = 600
};

struct load {
    void (*prepare)(struct rig *rig, int jobs);
    void (*act)(struct rig *rig);
};

static int64_t work_with(const struct load *load, int jobs)
{
    struct rig *rig = rig_create();
    rig_run_until(rig, rig_has_reviews, 0);
    load->prepare(rig, jobs);
    int64_t before = rig_database_work();
    load->act(rig);
    int64_t work = rig_database_work() - before;
    rig_destroy(rig);
    return work;
}

static void assert_does_not_grow(void **state)
{
    int64_t few = work_with(*state, FEW);
    assert_true(few > 0);
    assert_in_range(work_with(*state, MANY), 1, few + few / 4);
}

static void fill_queue(struct rig *rig, int jobs)
{
    rig_submit(rig, 0, jobs);
    rig_commit(rig);
}

static void fill_cluster(struct rig *rig, int jobs)
{
    rig_submit(rig, 0, jobs);
    rig_connect(rig, jobs);
    rig_run_until(rig, rig_has_charged, jobs);
}

static void submit(struct rig *rig)
{
    rig_submit(rig, MANY, 1);
}

static void edit_limits(struct rig *rig)
{
    rig_write(rig, WRITE_CREATE,
              test_json("{'apiVersion': 'v1', 'kind': 'LimitRange', 'metadata': {'name': 'l'}, "
                        "'spec': {'limits': [{'type': 'Container', 'default': {'cpu': '2'}}]}}"));
}

static void fail_to_submit(struct rig *rig)
{
    submit(rig);
    rig_fail_commit(rig);
}

static void forget_cluster(struct rig *rig)
{
    json_t *cluster = rig_get(rig, "WorkerCluster", "a");
    tree_set_string(cluster, "true", "metadata", "annotations", ANNOTATION_FORGET);
    rig_write(rig, WRITE_UPDATE, json_incref(cluster));
    rig_write(rig, WRITE_DELETE, cluster);
}

static void repeat_orders(struct rig *rig)
{
    const struct cluster_fence no_fence = {0};
    struct outbox *outbox = outbox_create(rig->store, &no_fence);
    struct orders *orders = orders_create(rig->core->jobs, "a", outbox);
    orders_begin(orders);
    assert_succeeds(orders_step(orders, &rig->error), &rig->error);
    orders_destroy(orders);
    outbox_destroy(outbox);
}

#define TEST(prepare, act)                                                                         \
    {                                                                                              \
        .name = #act, .test_func = assert_does_not_grow, .initial_state = &(struct load)           \
        {                                                                                          \
            prepare, act                                                                           \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(fill_queue, submit),          TEST(fill_queue, edit_limits),
        TEST(fill_queue, fail_to_submit),  TEST(fill_cluster, forget_cluster),
        TEST(fill_cluster, repeat_orders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
