/* The taints, tolerations, labels and priority classes that Kubernetes has without being asked. */
#include "common/base/text.h"
#include "tests/unit/manager/scheduler/scenario.h"

#define QUEUE "queue q f:cpu=99,gpu=99,example.com/nic=99,hugepages-2Mi=99"
#define TAINT(key, effect) "{'key':'" key "','value':'present','effect':'" effect "'}"
#define GPU_TAINT TAINT("nvidia.com/gpu", "NoSchedule")
#define TOLERATION(key) "{'key':'" key "','operator':'Exists','effect':'NoSchedule'}"
#define CONDITION(name, effect) TAINT("node.kubernetes.io/" name, effect)
#define NODE(taints) "cluster a 0 -", "node a n cpu=9,gpu=8 'taints':[" taints "]"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    {"a resource's taint lets in only the pods that ask for it",
     {QUEUE, NODE(GPU_TAINT), "job q 0 1 cpu=1", "job q 0 1 gpu=1", "job q 0 1 cpu=1,gpu=0",
      "> 2@a", "placed 2 'tolerations':[" TOLERATION("nvidia.com/gpu") "]",
      "why 1 taint that is not tolerated, such as nvidia.com/gpu"}},
    {"so does that of any extended resource, beside the flavor's tolerations",
     {QUEUE, "set ResourceFlavor f 'spec':{'tolerations':[{'key':'k','operator':'Exists'}]}",
      "cluster a 0 -",
      "node a n gpu=8,example.com/nic=1 'taints':[" GPU_TAINT
      "," TAINT("example.com/nic", "NoSchedule") "]",
      "job q 0 1 gpu=1", "job q 0 1 gpu=1,example.com/nic=1", "> 2@a",
      "placed 2 [{'key':'k','operator':'Exists'}," TOLERATION("nvidia.com/gpu") "," TOLERATION(
          "example.com/nic") "]"}},
    {"but not one that evicts, nor one named after a resource of Kubernetes's own",
     {QUEUE, NODE(TAINT("nvidia.com/gpu", "NoExecute")),
      "node a m hugepages-2Mi=9 'taints':[" TAINT("hugepages-2Mi", "NoSchedule") "]",
      "job q 0 1 gpu=1", "job q 0 1 hugepages-2Mi=1", ">", "why 1 'Never'", "why 2 'Never'"}},
    {"the nodes that an autoscaler would add are tolerated too",
     {QUEUE,
      "cluster a 0 - 'autoscaling':[{'name':'g','maxNodes':1,'taints':[" GPU_TAINT
      "],'allocatable':{'nvidia.com/gpu':8}}]",
      "job q 0 1 gpu=1", "> 1@a", "placed 1 " TOLERATION("nvidia.com/gpu")}},
    {"and they run Linux unless their shape says otherwise",
     {QUEUE, "cluster a 0 - 'autoscaling':[{'name':'g','maxNodes':9,'allocatable':{'cpu':8}}]",
      "job q 0 1 cpu=1 'nodeSelector':{'kubernetes.io/os':'windows'}",
      "job q 0 1 cpu=1 'nodeSelector':{'kubernetes.io/os':'linux'}", "> 2@a"}},
    {"pods that are forecast elsewhere may still be bound to a tainted node",
     {QUEUE, "cluster a 1 gpu=8", "node a n gpu=8 'taints':[" GPU_TAINT "]", "job q 0 1 gpu=1",
      "> 1@a", "placed 1 " TOLERATION("nvidia.com/gpu") "],'nodes':{'n0':1}"}},
    {"a cluster without the taint gets no toleration",
     {QUEUE, "cluster a 1 gpu=8", "job q 0 1 gpu=1", "> 1@a", "placed 1 :'f'},'nodes'"}},
    {"a flavor's taint must be tolerated in so many words, as in Kueue",
     {QUEUE, NODE(GPU_TAINT), "set ResourceFlavor f 'spec':{'nodeTaints':[" GPU_TAINT "]}",
      "job q 0 1 gpu=1", "job q 0 1 gpu=1 'tolerations':[" TOLERATION("nvidia.com/gpu") "]",
      "> 2@a", "why 1 does not tolerate the taint nvidia.com/gpu of flavor f"}},
    {"a preference, and what every pod tolerates, keep nothing away",
     {QUEUE, NODE(TAINT("k", "PreferNoSchedule") "," CONDITION("not-ready", "NoExecute")),
      "job q 0 1 cpu=1", "> 1@a"}},
    {"a node that is down or cordoned may come back, whatever taints that gave it",
     {QUEUE, "cluster a 0 -",
      "node a n cpu=1 'ready':false,'taints':[" CONDITION("unreachable", "NoSchedule") "]",
      "node a m cpu=1 'unschedulable':true,'taints':[" CONDITION("unschedulable", "NoSchedule") "]",
      "job q 0 2 cpu=1", ">", "why 1 'NotNow'", "why 1 2 cordoned or not ready)"}},
    {"pressure keeps a job away for now, unless it tolerates that",
     {QUEUE, NODE(CONDITION("disk-pressure", "NoSchedule")), "job q 0 1 cpu=1",
      "job q 0 1 cpu=1 'tolerations':[{'operator':'Exists'}]", "> 2@a", "why 1 'NotNow'",
      "why 1 1 tainted for pressure", "node a n cpu=9", "> 1@a"}},
    {"the built-in priority classes exist, with Kubernetes's values",
     {QUEUE, "cluster a 1 cpu=9", "job q 1000000000 1 cpu=1",
      "job q 0 1 cpu=1 'priorityClass':'system-cluster-critical'",
      "job q 0 1 cpu=1 'priorityClass':'system-node-critical'",
      "job q 0 1 cpu=1 'workloadPriorityClass':'system-node-critical'", "> 3@a 2@a 1@a",
      "placed 2 'priority':2000000000", "placed 3 'priority':2000001000",
      "why 4 WorkloadPriorityClass system-node-critical does not exist"}},
    {"an admin's class of that name outranks the built-in one",
     {QUEUE, "cluster a 1 cpu=9", "set PriorityClass system-node-critical 'value':3",
      "job q 0 1 cpu=1 'priorityClass':'system-node-critical'", "> 1@a", "placed 1 'priority':3,"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    return scenario_run_all(scenarios, COUNT_OF(scenarios));
}
