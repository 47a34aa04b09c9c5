/* Best fit, steering, and pod sets that take turns. */
#include "tests/unit/manager/scheduler/scenario.h"

#define QUEUE "queue q f:cpu=1000,gpu=1000"
#define SET(name, count, resource, amount, first, last)                                            \
    "{'name':'" name "','count':" #count ",'requests':{'" resource "':" #amount "},"               \
    "'stages':[" #first "," #last "]}"
#define GPUS(name, amount, first, last) SET(name, 1, "nvidia.com/gpu", amount, first, last)
#define JOB(priority, sets) "job q " #priority " 0 - 'podSets':[" sets "]"
#define IN_TURN GPUS("a", 8, 0, 0) "," GPUS("b", 8, 1, 1)
#define POD(set, node, gpus)                                                                       \
    "{'podSet':'" set "','node':'" node "','requests':{'nvidia.com/gpu':" #gpus "}}"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    {"a job joins a node that is busy for as long anyway, rather than a fuller one",
     {"cluster a 2 gpu=8", "queue q f:gpu=99", "job q 0 1 gpu=6 'expect':100",
      "job q 0 1 gpu=4 'expect':900", "run", "job q 0 1 gpu=1 'expect':500",
      "job q 0 1 gpu=1 'expect':50", "job q 0 1 gpu=1", "run", "placed 3 {'n1':1}",
      "placed 4 {'n0':1}", "placed 5 {'n0':1}"}},
    {"a Spread set that is nearly full fills a gap, and keeps a node whole",
     {"cluster a 4 gpu=8", "cluster b 1 gpu=8", "queue q f:gpu=99", "job q 0 3 gpu=8",
      "job q 0 1 gpu=7", "job q 0 1 gpu=1", "> 1@a 2@b 3@b"}},
    {"one with room to spare still spreads",
     {"cluster a 4 gpu=8", "cluster b 1 gpu=8", "queue q f:gpu=99", "job q 0 2 gpu=8",
      "job q 0 1 gpu=7", "job q 0 1 gpu=1", "> 1@a 2@b 3@a"}},
    {"small pods leave whole nodes for large ones",
     {QUEUE, "cluster a 4 cpu=64,gpu=8", "job q 0 3 cpu=1,gpu=1", "job q 0 3 cpu=1,gpu=8",
      "> 1@a 2@a", "placed 1 'preferred':{'main':['n0']}",
      "placed 2 'preferred':{'main':['n1','n2','n3']}"}},
    {"a pod takes the fullest node that has room",
     {QUEUE, "cluster a 1 gpu=8", "node a five gpu=8 'free':{'nvidia.com/gpu':5}",
      "node a one gpu=8 'free':{'nvidia.com/gpu':1}",
      "node a three gpu=8 'free':{'nvidia.com/gpu':3}", "job q 0 1 gpu=2", "job q 0 3 gpu=1",
      "job q 0 1 gpu=8", "> 1@a 2@a 3@a", "placed 1 {'three':1}",
      "placed 2 {'one':1,'three':1,'five':1}"}},
    {"fullness is of GPUs for a pod that uses them",
     {QUEUE, "cluster a 1 cpu=2,gpu=8",
      "node a used cpu=64,gpu=8 'free':{'cpu':60,'nvidia.com/gpu':7}", "job q 0 1 cpu=1,gpu=1",
      "> 1@a", "placed 1 {'used':1}"}},
    {"a pod without GPUs keeps off GPU nodes while there is a choice",
     {QUEUE, "cluster a 1 cpu=2,gpu=8", "node a plain cpu=4", "job q 0 2 cpu=1", "job q 0 3 cpu=1",
      "> 1@a 2@a", "placed 1 {'plain':2}", "placed 2 {'plain':2,'n0':1}"}},
    {"a device that every node has makes no difference",
     {QUEUE, "cluster a 1 cpu=2,gpu=8,x.io/nic=1", "node a plain cpu=4,x.io/nic=1",
      "job q 0 1 cpu=1", "> 1@a", "placed 1 {'plain':1}"}},
    {"pods prefer a node by its hostname label, if it has one",
     {QUEUE, "cluster a 0 -", "node a n0 gpu=1 'labels':{'kubernetes.io/hostname':'host'}",
      "node a n1 gpu=2 'labels':{}", "job q 0 2 gpu=1", "job q 0 1 gpu=1", "> 1@a 2@a",
      "placed 1 'preferred':{'main':['host']}", "placed 2 'preferred':null"}},
    {"a cluster can turn that off, and its excluded nodes are still barred",
     {QUEUE, "cluster a 1 gpu=1 'steerPods':false", "excluded a gone", "job q 0 1 gpu=1", "> 1@a",
      "placed 1 'preferred':null,'barred':['gone']"}},
    {"a gang on very many nodes is not steered",
     {QUEUE, "cluster a 513 gpu=1", "job q 0 257 gpu=1", "job q 0 256 gpu=1", "> 1@a 2@a",
      "placed 1 'preferred':null", "placed 2 'n512']}"}},

    {"stages that take turns fit on one node, and are charged once",
     {"queue q f:gpu=8", "cluster a 1 gpu=8", JOB(0, IN_TURN), "> 1@a", "placed 1 'stages':[1,1]",
      "status ClusterQueue q 'total':'8'", "spare 1", "status ClusterQueue q 'total':'8'",
      "job q 0 1 gpu=1", ">", "end 1", "> 2@a"}},
    {"the peak is taken resource by resource",
     {"queue q f:cpu=4,gpu=8", "cluster a 1 cpu=9,gpu=9",
      JOB(0, SET("a", 4, "cpu", 1, 0, 0) "," GPUS("b", 8, 1, 1)), "job q 0 1 cpu=1",
      "job q 0 1 gpu=1", "> 1@a"}},
    {"a set that spans stages is beside the fullest of them",
     {QUEUE, "cluster a 1 gpu=8",
      JOB(0, GPUS("a", 6, 0, 0) "," GPUS("b", 5, 1, 1) "," GPUS("c", 3, 0, 1)),
      JOB(0, GPUS("a", 6, 0, 0) "," GPUS("b", 5, 1, 1) "," GPUS("c", 2, 0, 1)), "> 2@a",
      "why 1 'Never'"}},
    {"a later stage goes where the earlier one holds room anyway",
     {QUEUE, "cluster a 1 gpu=8", "node a half gpu=4",
      JOB(0, GPUS("a", 8, 0, 0) "," GPUS("b", 4, 1, 1)), "job q 0 1 gpu=4", "> 1@a 2@a"}},
    {"room is kept for a later stage while the first runs",
     {QUEUE, "cluster a 1 gpu=8", JOB(0, GPUS("a", 2, 0, 0) "," GPUS("b", 6, 1, 1)), "> 1@a",
      "pods 1 " POD("a", "n0", 2), "jobs 3 q 0 1 gpu=1", "> 2@a 3@a"}},
    {"pods that do run together both take room",
     {QUEUE, "cluster a 1 gpu=8", JOB(0, GPUS("a", 4, 0, 0) "," GPUS("b", 4, 1, 1)), "> 1@a",
      "pods 1 " POD("a", "n0", 4) "," POD("b", "n0", 4), "job q 0 1 gpu=4", ">",
      "pods 1 " POD("b", "n0", 4), "> 2@a"}},
    {"a stage that is done gives back what the next does not need",
     {"queue q f:gpu=8", "cluster a 1 gpu=8", JOB(0, GPUS("b", 2, 1, 1) "," GPUS("a", 8, 0, 0)),
      "job q 0 1 gpu=6", "> 1@a", "release 1 1", "pods 1 " POD("b", "n0", 2), "> 2@a"}},
    {"a job in stages preempts only for its peak",
     {"queue q f:gpu=99 'preemption':{'withinClusterQueue':'LowerPriority'}", "cluster a 2 gpu=8",
      "jobs 2 q 0 1 gpu=8", "run", JOB(5, IN_TURN), "> 3!2", "stopped 2", "> 3@a"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    return scenario_run_all(scenarios, COUNT_OF(scenarios));
}
