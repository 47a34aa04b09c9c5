/* A setup and a trace for the tests of this folder. */
#pragma once

#include "tests/unit/support.h"

#include "manager/what_if/summary.h"

#define HEADER "name,submit_s,duration_s,pods,gpus_per_pod,queue,expected_s\n"

struct rig {
    struct setup setup;
    struct trace trace;
    struct playback playback;
    struct findings findings;
    struct error error;
};

/* It has the flavor "f", the priority class "high", and no queue or node. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define TEST(function) cmocka_unit_test_setup_teardown(function, rig_set_up, rig_tear_down)

/* Takes over the object. */
void rig_add(struct rig *rig, json_t *object);
/* A ClusterQueue and a LocalQueue. `spec` has more members of the first, each before a comma. */
json_t *rig_add_queue(struct rig *rig, const char *name, int gpus, const char *spec);
/* Of 8 GPUs each. */
void rig_add_nodes(struct rig *rig, const char *cluster, int count);

/* Each replaces the trace. The file is called "t.csv". */
int rig_read(struct rig *rig, const char *text, char decimal_mark);
void rig_play(struct rig *rig, const char *text, int64_t checkpoint);
