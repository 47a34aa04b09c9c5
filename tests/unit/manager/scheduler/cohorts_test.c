/* Flavors, borrowing and fair sharing. "Kueue's example" marks the numbers of a worked example in
 * Kueue's pages on ClusterQueues and cohorts. */
#include "tests/unit/manager/scheduler/scenario.h"

#define ROOMY "cluster a 4 cpu=1000,memory=1Ti,gpu=100,bar.com/license=100"
#define IN_C " 'cohortName':'c'"
#define POOLS                                                                                      \
    "set ResourceFlavor spot 'spec':{'nodeLabels':{'pool':'spot'}}",                               \
        "set ResourceFlavor fixed 'spec':{'nodeLabels':{'pool':'fixed'}}", "cluster a 0 -",        \
        "node a s cpu=8 'labels':{'pool':'spot'}", "node a x cpu=8 'labels':{'pool':'fixed'}"
#define ONE_SET(name) "{'name':'" name "','count':1,'requests':{'cpu':'1'}}"
#define THREE_SETS(name) ONE_SET(name "1") "," ONE_SET(name "2") "," ONE_SET(name "3")
#define WITHIN ",'preemption':{'withinClusterQueue':'LowerPriority'}"
#define RECLAIM ",'preemption':{'reclaimWithinCohort':'Any'}"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    {"Kueue's example of borrowing: 21 CPUs and 84Gi",
     {ROOMY, "queue a f:cpu=9,memory=36Gi" IN_C, "queue b f:cpu=12,memory=48Gi" IN_C,
      "job a 0 1 cpu=22", "job a 0 1 memory=85Gi", "job a 0 21 cpu=1,memory=4Gi", "> 3@a",
      "why 1 has 21 in all (9 of its own", "why 2 has 84Gi in all",
      "status ClusterQueue a {'name':'cpu','total':'21','borrowed':'12'}", "job b 0 1 cpu=1", ">",
      "why 4 held by ClusterQueue a (21)"}},
    {"Kueue's example of borrowing: the owner goes before a borrower",
     {ROOMY, "queue a f:cpu=9" IN_C, "queue b f:cpu=12" IN_C, "job a 0 1 cpu=9", "> 1@a",
      "job a 9 1 cpu=8", "job b 0 1 cpu=8", "> 3@a"}},
    {"a start that makes its queue a borrower lets a blocked owner reclaim at once",
     {"cluster a 1 gpu=8", "queue a f:gpu=8" IN_C RECLAIM, "queue b f:gpu=4" IN_C,
      "job b 0 1 gpu=4", "job a 0 1 gpu=6", "> 1@a", "job b 1 1 gpu=2", "> 3@a 2!1"}},
    {"and lets one preempt that may do so while it borrows",
     {"cluster a 1 gpu=8",
      "queue a f:gpu=0" IN_C
      ",'preemption':{'reclaimWithinCohort':'Any','borrowWithinCohort':{'policy':'LowerPriority'}}",
      "queue b f:gpu=4" IN_C, "queue lender f:gpu=4" IN_C, "job b 0 1 gpu=4", "> 1@a",
      "job a 1 1 gpu=6", ">", "job b 1 1 gpu=2", "> 3@a 2!1"}},
    {"and one that has the lower share",
     {"cluster a 1 gpu=12", "fair", "queue a f:gpu=0" IN_C RECLAIM ",'fairSharing':{'weight':9}",
      "queue b f:gpu=6" IN_C, "queue lender f:gpu=6" IN_C, "job b 0 1 gpu=6", "> 1@a",
      "job a 0 1 gpu=7", ">", "job b 1 1 gpu=4", "> 3@a 2!1"}},
    {"borrowers go by priority",
     {ROOMY, "queue a f:cpu=0" IN_C, "queue b f:cpu=0" IN_C, "queue lender f:cpu=1" IN_C,
      "job a 1 1 cpu=1", "job b 2 1 cpu=1", "> 2@a", "end 2", "> 1@a"}},
    {"Kueue's example of a borrowing limit: 10 and 21 CPUs",
     {ROOMY, "queue a f:cpu=9/1" IN_C, "queue b f:cpu=12" IN_C, "job a 0 1 cpu=10",
      "job a 0 1 cpu=1", "> 1@a", "end 1 2", "job b 0 1 cpu=21", "> 3@a"}},
    {"Kueue's example of a lending limit: 10 and 21 CPUs",
     {ROOMY, "queue a f:cpu=9" IN_C, "queue b f:cpu=12//1" IN_C, "job a 0 1 cpu=10",
      "job a 0 1 cpu=1", "> 1@a", "job b 0 1 cpu=11", "job b 0 1 cpu=1", "> 3@a", "end 1 2 3 4",
      "job b 0 1 cpu=21", "> 5@a"}},
    {"Kueue's example of a cohort's own quota: 12 shared CPUs",
     {ROOMY, "cohort c f:cpu=12", "queue a f:cpu=0" IN_C, "queue b f:memory=1Gi" IN_C,
      "job b 0 1 cpu=1", "job a 0 1 cpu=12", "job a 0 1 cpu=1", "> 2@a", "why 1 no quota for cpu"}},
    {"nested cohorts have limits of their own",
     {ROOMY, "cohort c f:cpu=0/3 'parentName':'root'", "cohort d f:cpu=10//4 'parentName':'root'",
      "queue a f:cpu=2" IN_C, "job a 0 1 cpu=6", "job a 0 1 cpu=5", "> 2@a", "end 2",
      "cohort c - 'parentName':'root'", "job a 0 1 cpu=1", "> 1@a"}},
    {"usage moves with a queue to another cohort",
     {ROOMY, "queue a f:cpu=1" IN_C, "queue b f:cpu=3" IN_C, "job a 0 1 cpu=4", "> 1@a",
      "job b 0 1 cpu=3", ">", "queue a f:cpu=1 'cohortName':'d'", "> 2@a",
      "queue e f:cpu=4 'cohortName':'d'", "job e 0 1 cpu=2", "job e 0 1 cpu=1", "> 4@a"}},
    {"a cycle of cohorts blocks",
     {ROOMY, "cohort c - 'parentName':'d'", "cohort d - 'parentName':'c'", "queue a f:cpu=1" IN_C,
      "job a 0 1 cpu=1", ">", "why 1 its own ancestor", "cohort d -", "> 1@a"}},
    {"Kueue's example of resource groups",
     {ROOMY, "set ResourceFlavor g", "set ResourceFlavor pool1", "set ResourceFlavor pool2",
      "queue q f:cpu=9,gpu=50|g:cpu=18,gpu=100;pool1:bar.com/license=10|pool2:bar.com/license=10",
      "job q 0 1 cpu=10,gpu=1,bar.com/license=8", "job q 0 1 cpu=1,bar.com/license=8", "> 1@a 2@a",
      "placed 1 'flavors':{'cpu':'g','nvidia.com/gpu':'g','bar.com/license':'pool1'}",
      "placed 2 'flavors':{'cpu':'f','bar.com/license':'pool2'}"}},
    {"pods are confined to their flavor, and a flavor without room is passed over",
     {POOLS, "queue q spot:cpu=99|fixed:cpu=99", "jobs 3 q 0 1 cpu=8", "> 1@a 2@a",
      "placed 1 'nodeSelector':{'pool':'spot'},'nodes':{'s':1}",
      "placed 2 'nodeSelector':{'pool':'fixed'},'nodes':{'x':1}",
      "why 3 1 without the flavor's labels"}},
    {"each pod set has its own flavor",
     {POOLS, "queue q spot:cpu=4|fixed:cpu=8",
      "job q 0 0 - 'podSets':[{'name':'a','count':1,'requests':{'cpu':'1'}},"
      "{'name':'b','count':2,'requests':{'cpu':'4'}}]",
      "> 1@a", "placed 1 'nodes':{'s':1}", "placed 1 'nodes':{'x':2}"}},
    {"many pod sets move to the next flavor together",
     {POOLS, "queue q spot:cpu=8|fixed:cpu=9", "node a y cpu=1 'labels':{'pool':'fixed'}",
      "job q 0 0 - 'podSets':[" THREE_SETS("a") "," THREE_SETS("b") "," THREE_SETS("c") "]",
      "> 1@a", "status ClusterQueue q {'name':'fixed','resources':[{'name':'cpu','total':'9'"}},
    {"a node selector and a flavor's taints rule flavors out",
     {POOLS, "queue q spot:cpu=9|fixed:cpu=9", "job q 0 1 cpu=1 'nodeSelector':{'pool':'fixed'}",
      "> 1@a", "placed 1 'cpu':'fixed'",
      "set ResourceFlavor spot 'spec':{'nodeTaints':[{'key':'spot','effect':'NoSchedule'}]}",
      "queue q spot:cpu=9", "job q 0 1 cpu=1",
      "job q 0 1 cpu=1 'tolerations':[{'key':'spot','operator':'Exists'}]", "> 3@a",
      "why 2 does not tolerate the taint spot of flavor spot"}},
    {"a flavor's tolerations open its nodes",
     {"cluster a 0 -", "node a n cpu=1 'taints':[{'key':'k','effect':'NoSchedule'}]",
      "queue q f:cpu=1", "job q 0 1 cpu=1", ">",
      "set ResourceFlavor f 'spec':{'tolerations':[{'key':'k','operator':'Exists'}]}", "> 1@a",
      "placed 1 'tolerations':[{'key':'k','operator':'Exists'}]"}},
    {"whenCanBorrow",
     {POOLS, "queue lender spot:cpu=9" IN_C, "queue q spot:cpu=0|fixed:cpu=1" IN_C,
      "job q 0 1 cpu=1", "> 1@a", "placed 1 'cpu':'spot'",
      "queue q spot:cpu=0|fixed:cpu=1" IN_C
      ",'flavorFungibility':{'whenCanBorrow':'TryNextFlavor'}",
      "jobs 2 q 0 1 cpu=1", "> 2@a 3@a", "placed 2 'cpu':'fixed'", "placed 3 'cpu':'spot'"}},
    {"whenCanPreempt",
     {POOLS, "queue q spot:cpu=1|fixed:cpu=2" IN_C WITHIN, "job q 0 1 cpu=1", "> 1@a",
      "job q 5 1 cpu=1", "> 2@a",
      "queue q spot:cpu=1|fixed:cpu=2" IN_C WITHIN
      ",'flavorFungibility':{'whenCanPreempt':'MayStopSearch'}",
      "job q 5 1 cpu=1", "> 3!1", "end 1", "> 3@a", "placed 3 'cpu':'spot'"}},
    {"MayStopSearch does not wander to a later flavor while its victim stops",
     {POOLS,
      "queue q spot:cpu=1|fixed:cpu=2" IN_C WITHIN
      ",'flavorFungibility':{'whenCanPreempt':'MayStopSearch'}",
      "job q 0 1 cpu=1", "> 1@a", "job q 5 1 cpu=1", "> 2!1", "node a more cpu=1", ">", "stopped 1",
      "> 2@a 1@a", "placed 2 'cpu':'spot'"}},
    {"PreemptionOverBorrowing",
     {POOLS, "queue lender fixed:cpu=9" IN_C,
      "queue q spot:cpu=1|fixed:cpu=0" IN_C WITHIN
      ",'flavorFungibility':{'whenCanBorrow':'TryNextFlavor'}",
      "job q 0 1 cpu=1", "> 1@a", "job q 5 1 cpu=1", "> 2@a", "end 2",
      "queue q spot:cpu=1|fixed:cpu=0" IN_C WITHIN ",'flavorFungibility':"
      "{'whenCanBorrow':'TryNextFlavor','preference':'PreemptionOverBorrowing'}",
      "job q 5 1 cpu=1", "> 3!1"}},
    {"Kueue's example of weights: 75% and 25%",
     {ROOMY, "fair", "cohort root f:cpu=12",
      "cohort important - 'parentName':'root','fairSharing':{'weight':'0.75'}",
      "cohort regular - 'parentName':'root','fairSharing':{'weight':'0.25'}",
      "queue r f:cpu=0 'cohortName':'regular'", "queue i f:cpu=0 'cohortName':'important'",
      "jobs 12 r 9 1 cpu=1", "jobs 12 i 0 1 cpu=1", "run", "status ClusterQueue i 'total':'9'",
      "status ClusterQueue r 'total':'3'", "status Cohort regular 'weightedShare':1000"}},
    {"a weight of zero gets only what nobody else wants",
     {ROOMY, "fair", "cohort c f:cpu=3", "queue z f:cpu=0" IN_C ",'fairSharing':{'weight':0}",
      "queue q f:cpu=0" IN_C, "jobs 2 z 0 1 cpu=1", "jobs 2 q 0 1 cpu=1", "> 3@a 4@a 1@a"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    return scenario_run_all(scenarios, COUNT_OF(scenarios));
}
