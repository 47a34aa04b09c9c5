/* The structures that make the scheduler fast, each against a slow way of doing the same. */
#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/selector.h"
#include "manager/scheduler/nodes/suitability.h"
#include "manager/scheduler/shapes/packed_shape.h"
#include "manager/scheduler/support/ranking.h"
#include "tests/unit/manager/scheduler/random_world.h"
#include "tests/unit/support.h"

enum {
    ITEMS = 200,
    UNLISTED = 8,
    LABELLED_NODES = 300,
};

/* Item N has the Nth place. */
static void check_ranking(const struct ranking *ranking, const struct ranking_item *items,
                          const unsigned *stages, uint64_t *seed)
{
    int place = random_below(seed, ITEMS);
    unsigned wanted = (unsigned)random_below(seed, 256);
    size_t before = 0;
    const struct ranking_item *next = NULL;
    const struct ranking_item *light = NULL;
    uint32_t most = (uint32_t)random_below(seed, 20);
    for (int i = 0; i < ITEMS; i++) {
        before += i < place && stages[i] < RANKING_UNCOUNTED;
        if (!next && i > place && wanted >> stages[i] & 1)
            next = &items[i];
    }
    for (int i = ITEMS - 1; i > place; i--)
        if (stages[i] != UNLISTED && items[i].weight <= most)
            light = &items[i];
    assert_ptr_equal(ranking_first_light(ranking, most, &items[place]), light);
    assert_ptr_equal(ranking_first(ranking, wanted, &items[place]), next);
    assert_int_equal(ranking_count_before(ranking, &items[place]), before);
    if (stages[place] != UNLISTED)
        assert_int_equal(ranking_stage(ranking, &items[place]), stages[place]);
}

static void a_ranking_agrees_with_an_array(void **state)
{
    (void)state;
    struct ranking ranking = {0};
    struct ranking_item items[ITEMS];
    unsigned stages[ITEMS];
    uint64_t seed = 1;
    for (int i = 0; i < ITEMS; i++) {
        items[i] = (struct ranking_item){
            .rank = -i / 50, .key = i % 50, .weight = (uint32_t)random_below(&seed, 100)};
        stages[i] = UNLISTED;
    }
    for (int step = 0; step < 20000; step++) {
        int i = random_below(&seed, ITEMS);
        unsigned stage = (unsigned)random_below(&seed, 8);
        int roll = random_below(&seed, 10);
        if (stages[i] == UNLISTED) {
            ranking_add(&ranking, &items[i], stages[i] = stage);
        } else if (roll < 4) {
            ranking_remove(&ranking, &items[i]);
            stages[i] = UNLISTED;
        } else if (roll < 9) {
            ranking_set_stage(&ranking, &items[i], stages[i] = stage);
        } else {
            unsigned to = (unsigned)random_below(&seed, RANKING_UNCOUNTED);
            ranking_move(&ranking, ranking_with_move(0, stage, to));
            for (int each = 0; each < ITEMS; each++)
                stages[each] = stages[each] == stage ? to : stages[each];
        }
        check_ranking(&ranking, items, stages, &seed);
    }
}

static void a_ranking_stays_shallow(void **state)
{
    (void)state;
    const size_t count = 1 << 14;
    struct ranking ranking = {0};
    SCOPED_FREE struct ranking_item *items = memory_allocate_array(count, sizeof(*items));
    for (size_t i = 0; i < count; i++) {
        items[i].key = (int64_t)i;
        ranking_add(&ranking, &items[i], 0);
    }
    assert_in_range(ranking.root->height, 15, 20);
    for (size_t i = 0; i < count; i++)
        if (i % 128)
            ranking_remove(&ranking, &items[i]);
    assert_in_range(ranking.root->height, 8, 10);
}

static void a_packed_shape_loses_nothing(void **state)
{
    (void)state;
    json_auto_t *source = test_json(
        "{'kind':'k','namespace':'n','queue':'q','workloadPriorityClass':'w','priorityClass':'p',"
        "'clusterSelector':'a=b','elastic':true,'topology':{'level':'zone','required':true},"
        "'needs':[{'kind':'Secret','name':'s','copied':true,'except':{'a':true}},"
        "{'kind':'ConfigMap','name':'c','optional':true}],"
        "'podSets':[{'name':'none','count':0},{'name':'all','count':300,'minCount':2,"
        "'shrinkLimit':4,'requests':{'cpu':'0','memory':'7Ei'},'nodeSelector':{'a':'b'},"
        "'tolerations':[],'nodeSelectorTerms':[{}],'runtimeClass':'r','podPriorityClass':'',"
        "'topology':{'level':'rack'},'neverPreempts':true,'startsLater':true,"
        "'growthLimit':500,'scalesItself':true,'stages':[1,3]}]}");
    SCOPED(shape_release) struct shape shape = shape_decode(source);
    json_auto_t *expected = shape_encode(&shape);
    struct fragments *fragments = fragments_create();
    struct buffer copies[40] = {0};
    int64_t work = 0;
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        packed_shape_write(&copies[i], fragments, &shape);
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        SCOPED(shape_release) struct shape read = packed_shape_read(copies[i].bytes, &work);
        json_auto_t *actual = shape_encode(&read);
        assert_true(tree_equal(actual, expected));
        packed_shape_release(copies[i].bytes, fragments);
        buffer_release(&copies[i]);
    }
    fragments_destroy(fragments);
}

static json_t *random_labels(uint64_t *seed)
{
    json_t *labels = json_object();
    if (random_below(seed, 4))
        tree_set(labels, json_sprintf("%d", random_below(seed, 400)), "many");
    if (random_below(seed, 4))
        tree_set(labels, json_sprintf(random_below(seed, 2) ? "%d" : "x%d", random_below(seed, 3)),
                 "few");
    return labels;
}

static json_t *random_term(uint64_t *seed)
{
    static const char *const operators[] = {"In", "NotIn", "Exists", "DoesNotExist",
                                            "Gt", "Lt",    "?"};
    static const char *const keys[] = {"many", "few", "none"};
    json_t *term = test_json("{'matchExpressions':[],'matchFields':[]}");
    for (int left = random_below(seed, 4); left > 0; left--) {
        const char *list = random_below(seed, 6) ? "matchExpressions" : "matchFields";
        const char *key = keys[random_below(seed, COUNT_OF(keys))];
        const char *relation = operators[random_below(seed, COUNT_OF(operators))];
        int value = random_below(seed, random_below(seed, 2) ? 3 : 400);
        json_array_append_new(
            tree_get(term, list),
            test_json("{'key':'%s','operator':'%s','values':['%d','x1']}", key, relation, value));
    }
    return term;
}

static void the_index_of_labels_agrees_with_selectors(void **state)
{
    (void)state;
    struct capacity *cluster = capacity_create("a");
    struct node_report nodes[LABELLED_NODES] = {0};
    uint64_t seed = 1;
    int64_t work = 0;
    int suiting = 0;
    for (int round = 0; round < 200; round++) {
        for (int i = 0; i < LABELLED_NODES; i += round ? 1 + random_below(&seed, 100) : 1) {
            node_report_release(&nodes[i]);
            nodes[i] = (struct node_report){text_format("%d", i), .labels = random_labels(&seed)};
            capacity_set_node(cluster, &nodes[i]);
        }
        json_auto_t *selector = round % 5 ? NULL : test_json("{'few':'1'}");
        json_auto_t *terms = json_array();
        for (int left = random_below(&seed, 4); left > 0; left--)
            json_array_append_new(terms, random_term(&seed));
        struct pod_set_demand demand = {.node_selector = selector, .node_selector_terms = terms};
        struct pod_set set = {.source = &demand};
        const struct preferences none = {0};
        const struct wariness wariness = {.preferences = &none};
        struct suitability *suitability = suitability_create(&set, &wariness, &work);
        for (uint32_t i = 0; i < LABELLED_NODES; i++) {
            bool suits = selector_has_labels(selector, nodes[i].labels) &&
                         selector_matches_node(terms, nodes[i].name, nodes[i].labels);
            assert_int_equal(suitability_judge(suitability, cluster, i) == NODE_SUITS, suits);
            suiting += suits;
        }
        suitability_destroy(suitability);
    }
    assert_true(suiting > 1000);
    for (int i = 0; i < LABELLED_NODES; i++)
        node_report_release(&nodes[i]);
    capacity_destroy(cluster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ranking_agrees_with_an_array),
        cmocka_unit_test(a_ranking_stays_shallow),
        cmocka_unit_test(a_packed_shape_loses_nothing),
        cmocka_unit_test(the_index_of_labels_agrees_with_selectors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
