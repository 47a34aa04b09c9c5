/* Clusters, nodes, gangs and topology. */
#include "tests/unit/manager/scheduler/scenario.h"

#define QUEUE "queue q f:cpu=1000,gpu=1000"
#define SET(spec) "set ClusterSet s 'spec':{" spec "}", "annotate q ferry.dev/cluster-set s"
#define POD(node, phase)                                                                           \
    "{'podSet':'main','node':'" node "','phase':'" phase "','requests':{'nvidia.com/gpu':8}}"
#define GROWS                                                                                      \
    "'autoscaling':[{'name':'big','maxNodes':2,'labels':{'pool':'big'},"                           \
    "'allocatable':{'nvidia.com/gpu':8}}]"
#define RACKS                                                                                      \
    "cluster a 0 -", "node a n0 gpu=1 'labels':{'rack':'r0'}",                                     \
        "node a n1 gpu=1 'labels':{'rack':'r1'}", "node a n2 gpu=1 'labels':{'rack':'r1'}"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    {"Spread takes the least used",
     {QUEUE, "cluster a 1 cpu=4", "cluster b 1 cpu=8", "jobs 4 q 0 1 cpu=1", "> 1@a 2@b 3@b 4@a"}},
    {"Pack takes the most used",
     {QUEUE, "cluster a 1 cpu=2", "cluster b 1 cpu=5",
      SET("'clusters':['a','b'],'strategy':'Pack'"), "job q 0 1 cpu=3", "jobs 3 q 0 1 cpu=1",
      "> 1@b 2@b 3@b 4@a"}},
    {"Ordered takes the first listed",
     {QUEUE, "cluster a 1 cpu=2", "cluster b 1 cpu=2", "cluster c 1 cpu=2",
      SET("'clusters':['b','a'],'strategy':'Ordered'"), "jobs 3 q 0 1 cpu=2", "> 1@b 2@a"}},
    {"a set's selector and a job's selector both narrow",
     {QUEUE, "cluster a 1 cpu=9", "cluster b 1 cpu=9", "cluster c 1 cpu=9",
      SET("'clusterSelector':{'matchExpressions':[{'key':'ferry.dev/name','operator':'NotIn',"
          "'values':['a']}]}"),
      "job q 0 1 cpu=1 'clusterSelector':'ferry.dev/name!=b'",
      "job q 0 1 cpu=1 'clusterSelector':'ferry.dev/name=a'",
      "job q 0 1 cpu=1 'clusterSelector':'a b'", "> 1@c", "why 2 does not match the job's",
      "why 3 invalid label selector"}},
    {"a set with an empty list has no clusters",
     {QUEUE, "cluster a 1 cpu=9", SET("'clusters':[]"), "job q 0 1 cpu=1", ">",
      "why 1 ClusterSet s has no clusters"}},
    {"the cluster must serve the kind",
     {QUEUE, "cluster a 1 cpu=9", "job q 0 1 cpu=1 'kind':'x/v1/Other'", ">", "why 1 'Never'",
      "why 1 does not run x/v1/Other"}},
    {"no clusters, then one that is silent",
     {QUEUE, "job q 0 1 cpu=1", ">", "why 1 there is no WorkerCluster", "cluster a 1 cpu=1",
      "offline a", ">", "why 1 'NotNow'", "why 1 not connected", "online a", "> 1@a"}},
    {"cordon keeps jobs, and drain moves them",
     {QUEUE, "cluster a 1 cpu=9", "job q 0 1 cpu=1", "> 1@a",
      "cluster a 1 cpu=9 'unschedulable':true", "job q 0 1 cpu=1", ">", "why 2 is cordoned",
      "cluster a 1 cpu=9 'drain':true", "> !1", "stopped 1", "cluster b 1 cpu=9", "> 1@b 2@b"}},
    {"a job backs off from a cluster, and its twin does not",
     {QUEUE, "cluster a 1 cpu=9", "jobs 3 q 0 1 cpu=1", "avoid 1 a 30", "avoid 2 a never", "> 3@a",
      "why 1 tried again in 30s: it did not start", "why 2 'Never'", "wait 30", "> 1@a"}},
    {"a job goes home while it fits there, and otherwise elsewhere",
     {QUEUE, "cluster a 1 cpu=9", "cluster b 1 cpu=2", "jobs 3 q 0 1 cpu=1", "prefer 1 b",
      "prefer 2 b", "prefer 3 b", "> 1@b 2@b 3@a"}},
    {"home comes before an earlier flavor",
     {"set ResourceFlavor f 'spec':{'nodeLabels':{'pool':'f'}}", "set ResourceFlavor g 'spec':{}",
      "queue q f:cpu=9|g:cpu=9", "cluster a 0 -", "node a n0 cpu=9 'labels':{'pool':'f'}",
      "cluster b 1 cpu=9", "jobs 2 q 0 1 cpu=1", "prefer 2 b", "> 1@a 2@b"}},
    {"a placement in flight takes room",
     {QUEUE, "cluster a 1 gpu=8", "jobs 2 q 0 1 gpu=8", "> 1@a", "node a n0 gpu=8", ">",
      "why 2 needs 1 node with 8 nvidia.com/gpu free; 0 have", "end 1", "> 2@a"}},
    {"an attempt counts once, wherever its pods are bound",
     {QUEUE, "cluster a 3 gpu=8", "job q 0 2 gpu=8", "> 1@a", "pods 1 " POD("n2", "Pending"),
      "jobs 2 q 0 1 gpu=8", "> 2@a", "placed 2 'nodes':{'n0':1}",
      "pods 1 " POD("n2", "Running") "," POD("n1", "Running"), ">",
      "pods 1 " POD("n2", "Running") "," POD("n1", "Failed"), ">"}},
    {"a pod that is being replaced keeps the node that it really had",
     {QUEUE, "cluster a 2 gpu=8", "job q 0 1 gpu=8", "> 1@a", "placed 1 'nodes':{'n0':1}",
      "pods 1 " POD("n1", "Running"), "jobs 2 q 0 1 gpu=8", "> 2@a", "pods 1 " POD("n1", "Failed"),
      ">", "pods 1", ">", "end 1", "> 3@a", "placed 3 'nodes':{'n1':1}"}},
    {"room survives a node's removal and return",
     {QUEUE, "cluster a 1 gpu=8", "job q 0 1 gpu=8", "run", "node a n0 - 'ready':false",
      "node a n0 gpu=8", "job q 0 1 gpu=8", ">", "end 1", "> 2@a"}},
    {"other people's pods take room",
     {QUEUE, "cluster a 3 gpu=8", "node a n3 gpu=8 'free':{'nvidia.com/gpu':7}", "job q 0 4 gpu=8",
      ">", "why 1 'NotNow'", "why 1 needs 4 nodes with 8 nvidia.com/gpu free; 3 have",
      "node a n3 gpu=8", "> 1@a"}},
    {"a node holds only so many pods",
     {QUEUE, "cluster a 1 cpu=9,pods=2", "jobs 3 q 0 1 cpu=1", "> 1@a 2@a"}},
    {"selectors, affinity, taints and unusable nodes",
     {QUEUE, "cluster a 0 -", "node a down cpu=9 'ready':false,'labels':{'k':'1'}",
      "node a cordoned cpu=9 'unschedulable':true,'labels':{'k':'1'}",
      "node a tainted cpu=9 'taints':[{'key':'t','effect':'NoSchedule'}],'labels':{'k':'1'}",
      "node a plain cpu=9", "node a high cpu=9 'labels':{'k':'7'}",
      "job q 0 1 cpu=1 'nodeSelector':{'k':'1'}",
      "job q 0 1 cpu=1 'nodeSelector':{'k':'1'},'tolerations':[{'operator':'Exists'}]",
      "job q 0 1 cpu=1 'nodeSelectorTerms':[{'matchExpressions':[{'key':'k','operator':'Gt',"
      "'values':['5']}]}]",
      "> 2@a 3@a", "placed 2 {'tainted':1}", "placed 3 {'high':1}",
      "why 1 2 outside the node selector or affinity, 2 cordoned or not ready, 1 with a taint"}},
    {"a cluster's overrides count in the fit",
     {QUEUE,
      "cluster a 1 cpu=9 'overrides':[{'podSets':['other'],'template':{'spec':{'nodeSelector':"
      "{'k':'x'}}}},{'template':{'spec':{'nodeSelector':{'own':'y'},'tolerations':[{'key':'t'}]}}}"
      "]",
      "node a t cpu=9 'taints':[{'key':'t','effect':'NoSchedule'}],'labels':{'own':'y'}",
      "job q 0 1 cpu=1", "> 1@a", "placed 1 {'t':1}",
      "placed 1 'overrides':[{'podSets':['other']"}},
    {"a gang is placed whole, on one cluster",
     {QUEUE, "cluster a 2 gpu=1", "cluster b 2 gpu=1", "job q 0 3 gpu=1", ">", "node b n2 gpu=1",
      "> 1@b"}},
    {"an easy pod set does not take the only node of a hard one",
     {QUEUE, "cluster a 1 cpu=4,gpu=1", "node a small cpu=1",
      "job q 0 0 - 'podSets':[{'name':'master','count':1,'requests':{'cpu':'1'}},"
      "{'name':'worker','count':1,'requests':{'cpu':'4','nvidia.com/gpu':'1'}}]",
      "> 1@a", "placed 1 {'small':1}"}},
    {"an elastic job starts at the largest size that fits room and quota",
     {"queue q f:gpu=9", "cluster a 5 gpu=1", "cluster b 6 gpu=1",
      "jobs 3 q 0 8 gpu=1 'minCount':2,'elastic':true", "> 1@b 2@a",
      "placed 1 'count':6,'minCount':2", "placed 2 'count':3", "why 3 needs 2 nvidia.com/gpu"}},
    {"an elastic job stops shrinking at its shrink limit",
     {QUEUE, "cluster a 2 gpu=1",
      "job q 0 8 gpu=1 'minCount':1,'shrinkLimit':3,'elastic':true,'startsLater':true", ">",
      "node a n2 gpu=1", "> 1@a", "placed 1 'count':3,'minCount':1",
      "placed 1 'startsLater':true"}},
    {"any other job is charged in full, and needs room for its minimum",
     {"queue q f:gpu=9", "cluster a 3 gpu=1", "cluster b 3 gpu=1",
      "jobs 2 q 0 5 gpu=1 'minCount':2", "> 1@a", "placed 1 'count':5",
      "placed 1 'nodes':{'n0':1,'n1':1,'n2':1}"}},
    {"nodes that can be grown come after nodes that exist",
     {QUEUE, "cluster a 0 - " GROWS, "cluster b 1 gpu=8", "jobs 4 q 0 1 gpu=8", "> 1@b 2@a 3@a"}},
    {"unless the set is Ordered",
     {QUEUE, "cluster a 0 - " GROWS, "cluster b 1 gpu=8",
      SET("'clusters':['a','b'],'strategy':'Ordered'"), "job q 0 1 gpu=8", "> 1@a"}},
    {"a grown node counts against the limit",
     {QUEUE, "cluster a 0 - " GROWS, "job q 0 1 gpu=8", "> 1@a",
      "node a real gpu=8 'labels':{'pool':'big'}", "pods 1 " POD("real", "Running"),
      "jobs 2 q 0 1 gpu=8", "> 2@a"}},
    {"a required level pins a pod set",
     {QUEUE, RACKS, "job q 0 3 gpu=1 'topology':{'level':'rack','required':true}",
      "job q 0 2 gpu=1 'topology':{'level':'rack','required':true}", "> 2@a",
      "placed 2 'nodeSelector':{'rack':'r1'}",
      "why 1 3 nodes with 1 nvidia.com/gpu within one rack; 2"}},
    {"a preferred level pins only where it fits",
     {QUEUE, RACKS, "job q 0 2 gpu=1 'topology':{'level':'rack'}", "> 1@a", "placed 1 'rack':'r1'",
      "end 1", "job q 0 3 gpu=1 'topology':{'level':'rack'}", "> 2@a",
      "placed 2 'f'},'nodes':{'n0':1,'n1':1,'n2':1}"}},
    {"a level can hold the whole gang",
     {QUEUE, RACKS,
      "job q 0 0 - 'topology':{'level':'rack','required':true},'podSets':[{'name':'a','count':1,"
      "'requests':{'nvidia.com/gpu':1}},{'name':'b','count':1,'requests':{'nvidia.com/gpu':1}}]",
      "> 1@a", "placed 1 'nodeSelector':{'rack':'r1'},'nodes':{'n1':1}",
      "placed 1 'nodeSelector':{'rack':'r1'},'nodes':{'n2':1}"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    return scenario_run_all(scenarios, COUNT_OF(scenarios));
}
