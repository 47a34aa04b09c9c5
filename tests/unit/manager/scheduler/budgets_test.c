/* GPU-hour budgets. A scenario begins at midnight on Friday, 2 January 1970. */
#include "tests/unit/manager/scheduler/scenario.h"

#define FLEET "cluster a 4 cpu=100,gpu=10"
#define QUEUE "queue q f:cpu=100,gpu=40"
#define BUDGET(hours) "annotate q ferry.dev/budget-gpu-hours " #hours
#define PERIOD(name) "annotate q ferry.dev/budget-period " #name
#define LOCAL(name, annotations)                                                                   \
    "set LocalQueue " #name " 'metadata':{'annotations':{" annotations                             \
    "}},'spec':{'clusterQueue':'q'}"
#define HOURS(hours) "'ferry.dev/budget-gpu-hours':'" #hours "'"
#define DAILY(hours) HOURS(hours) ",'ferry.dev/budget-period':'day'"
#define TEN_GPUS(queue) "job " #queue " 0 1 gpu=10"
/* Job 1 uses ten GPU-hours, and ends. */
#define USE_TEN(queue) TEN_GPUS(queue), "> 1@a", "wait 3600", "end 1", ">"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    {"nobody is evicted for a job that its budget would hold by then",
     {"cluster a 2 gpu=8", "queue q f:gpu=16 'preemption':{'withinClusterQueue':'LowerPriority'}",
      "annotate q ferry.dev/budget-gpu-hours 16", "jobs 2 q 0 1 gpu=8", "run", "wait 3590",
      "job q 5 1 gpu=8", ">", "why 3 its budget could be spent before they had stopped",
      "annotate q ferry.dev/budget-gpu-hours 32", "> 3!2"}},
    {"a budget warns at 80% and 95%, and then holds waiting jobs but stops none",
     {FLEET,
      QUEUE,
      BUDGET(100),
      TEN_GPUS(q),
      "> 1@a",
      "wait 28799",
      ">",
      "status ClusterQueue q 'type':'BudgetLow','status':'False','reason':'Ample'",
      "wait 1",
      ">",
      "status ClusterQueue q 'status':'True','reason':'Low','message':'It has used 80% of its "
      "budget of 100 GPU-hours a month, which renews at 1970-02-01T00:00:00Z; at the present rate "
      "it is spent at 1970-01-02T10:00:00Z'",
      "wait 5400",
      ">",
      "status ClusterQueue q 'reason':'VeryLow'",
      "wait 1799",
      TEN_GPUS(q),
      "> 2@a",
      "end 2",
      ">",
      "wait 1",
      TEN_GPUS(q),
      ">",
      "status ClusterQueue q 'reason':'Spent'",
      "why 3 'NotNow','summary':'ClusterQueue q has spent its budget of 100 GPU-hours a month, "
      "which renews at 1970-02-01T00:00:00Z'",
      "wait 3600",
      ">",
      "status ClusterQueue q 'budget':{'gpuHours':'100','period':'month','usedGpuHours':'110.0000',"
      "'renewsAt':'1970-02-01T00:00:00Z'}"}},
    {"a spent budget does not hide that a job can never start",
     {FLEET, QUEUE, BUDGET(10), USE_TEN(q), "job q 0 1 gpu=11", ">", "why 2 'Never'"}},
    {"a job that waits for room is told of a low budget",
     {"cluster a 1 gpu=10", QUEUE, BUDGET(12), "jobs 2 q 0 1 gpu=10", "> 1@a", "wait 3600", ">",
      "why 2 'ClusterQueue q has used 83% of its budget of 12 GPU-hours a month"}},
    {"admission resumes when the period turns",
     {FLEET, QUEUE, BUDGET(10), PERIOD(week), USE_TEN(q), TEN_GPUS(q), ">",
      "why 2 renews at 1970-01-05T00:00:00Z", "wait 255599", ">", "wait 1", "> 2@a",
      "status ClusterQueue q 'usedGpuHours':'0.0000'}"}},
    {"admission resumes when the budget is raised",
     {FLEET, QUEUE, BUDGET(10), USE_TEN(q), TEN_GPUS(q), ">", BUDGET(10.5), "> 2@a",
      "status ClusterQueue q 'reason':'VeryLow'"}},
    {"admission resumes when the budget is removed",
     {FLEET, QUEUE, BUDGET(10), USE_TEN(q), TEN_GPUS(q), ">", QUEUE, "> 2@a"}},
    {"a budget that is set in mid-period counts what the period has used",
     {FLEET, QUEUE, USE_TEN(q), "wait 86400", ">", BUDGET(10), TEN_GPUS(q), ">", "why 2 has spent",
      PERIOD(day), "> 2@a"}},
    {"a job that runs through the turn of a period counts on both sides",
     {FLEET, QUEUE, BUDGET(20), PERIOD(day), "wait 82800", TEN_GPUS(q), "> 1@a", "wait 5400", ">",
      "status ClusterQueue q 'usedGpuHours':'5.0000'", PERIOD(month), ">",
      "status ClusterQueue q 'usedGpuHours':'15.0000'"}},
    {"jobs without GPUs use no budget, and are not held",
     {FLEET, "queue q f:cpu=100,gpu=40 'queueingStrategy':'StrictFIFO'", BUDGET(10), USE_TEN(q),
      TEN_GPUS(q), "job q 0 1 cpu=50", "> 3@a", "wait 3600", ">",
      "status ClusterQueue q 'usedGpuHours':'10.0000'"}},
    {"the GPUs of every vendor and flavor count",
     {"set ResourceFlavor g", "cluster a 1 gpu=4,amd.com/gpu=4", "queue q f:gpu=4;g:amd.com/gpu=4",
      BUDGET(50), "job q 0 1 gpu=1", "job q 0 2 amd.com/gpu=2", "> 1@a 2@a", "wait 3600", ">",
      "status ClusterQueue q 'usedGpuHours':'5.0000'"}},
    {"a LocalQueue's budget holds only its own jobs",
     {FLEET, QUEUE, LOCAL(x, HOURS(10)), USE_TEN(x), TEN_GPUS(x), TEN_GPUS(q), "> 3@a",
      "why 2 LocalQueue x has spent", "status LocalQueue x 'reason':'Spent'"}},
    {"a ClusterQueue's budget is for all its LocalQueues, and the later renewal is named",
     {FLEET, QUEUE, BUDGET(10), LOCAL(x, DAILY(10)), USE_TEN(x), TEN_GPUS(x), TEN_GPUS(q), ">",
      "why 2 ClusterQueue q has spent", "wait 86400", ">", "wait 2592000", "> 2@a 3@a"}},
    {"making a queue again renews nothing",
     {FLEET, QUEUE, LOCAL(x, HOURS(10)), USE_TEN(x), "remove LocalQueue x", ">", LOCAL(y, ""), ">",
      LOCAL(x, HOURS(10)), TEN_GPUS(x), ">", "why 2 has spent"}},
    {"an attempt that is charged afresh is counted once",
     {FLEET, QUEUE, BUDGET(100), TEN_GPUS(q), "> 1@a", "wait 1800", "spare 1", ">", "wait 1800",
      ">", "status ClusterQueue q 'usedGpuHours':'10.0000'"}},
    {"pods that are given back cease to count",
     {FLEET, QUEUE, BUDGET(100), "job q 0 10 gpu=1", "> 1@a", "wait 3600", "release 1 8", ">",
      "wait 3600", ">", "status ClusterQueue q 'usedGpuHours':'12.0000'"}},
    {"a spent budget stops growth until it renews",
     {FLEET, QUEUE, BUDGET(2), PERIOD(day),
      "job q 0 2 gpu=1 'elastic':true,'minCount':1,'growthLimit':4", "> 1@a", "wait 3600",
      "allow 1 0", ">", "wait 82799", ">", "wait 1", "> 1=4"}},
    {"a held job preempts nobody",
     {"cluster a 1 gpu=10", "queue q f:gpu=10 'preemption':{'withinClusterQueue':'LowerPriority'}",
      BUDGET(10), TEN_GPUS(q), "> 1@a", "wait 3600", "job q 9 1 gpu=10", ">", BUDGET(99), "> 2!1"}},
    {"a budget of nothing never renews",
     {FLEET, QUEUE, BUDGET(0), TEN_GPUS(q), ">",
      "why 1 'NotNow','summary':'ClusterQueue q has a budget of 0 GPU-hours'"}},
    {"a budget that cannot be read admits nothing",
     {FLEET, QUEUE, LOCAL(x, HOURS(lots)), TEN_GPUS(x), ">",
      "why 1 LocalQueue x is inactive: metadata.annotations.ferry.dev/budget-gpu-hours: must be",
      "status LocalQueue x 'reason':'InvalidAnnotation'", BUDGET(30m), TEN_GPUS(q), ">",
      "why 2 ClusterQueue q is inactive"}},
    {"a status follows steady use every five minutes, and no more often",
     {FLEET, QUEUE, BUDGET(100), "job q 0 4 gpu=3", "> 1@a", "wait 299", "spare 1", ">",
      "status ClusterQueue q 'usedGpuHours':'0.0000'", "wait 1", ">",
      "status ClusterQueue q 'usedGpuHours':'1.0000'"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    return scenario_run_all(scenarios, COUNT_OF(scenarios));
}
