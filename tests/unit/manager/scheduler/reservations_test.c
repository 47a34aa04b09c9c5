/* Reservations. A script begins at midnight, and its dates are times of that day. */
#include "common/base/text.h"
#include "tests/unit/manager/scheduler/scenario.h"

#define QUEUES "queue q f:gpu=99,cpu=99", "queue guest f:gpu=99,cpu=99"
#define DATES(start, end) "'start':'1970-01-02T" start ":00Z','end':'1970-01-02T" end ":00Z'"
#define RESERVE_AT(name, start, end, members)                                                      \
    "set Reservation " name " 'spec':{" DATES(start, end) "," members "}"
#define RESERVE(members) RESERVE_AT("r", "01:00", "02:00", members)
#define CLOSE_A RESERVE("'clusters':['a']")
#define FOR_GUEST "'queues':['guest'],"
#define KEEP(count) RESERVE(FOR_GUEST "'nodeCount':" #count)
#define STATUS "status Reservation r "
#define EXPECT(seconds) " 'expect':" #seconds
#define ON(node) "'nodes':{'" node "':1}"
#define LOWER "'preemption':{'withinClusterQueue':'LowerPriority'}"
#define COHORT "'cohortName':'c'"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    /* Maintenance */
    {"a job starts only if it should end by the start, and otherwise at the end",
     {QUEUES, "cluster a 4 gpu=8", CLOSE_A, "job q 0 1 gpu=8" EXPECT(3601),
      "job q 0 1 gpu=8" EXPECT(3600), "job q 0 1 gpu=8 'limit':1800", "> 2@a 3@a", "end 2 3",
      "wait 3600", "job q 0 1 gpu=1" EXPECT(1), ">", "wait 3599", ">", "wait 1", "> 1@a 4@a"}},
    {"it goes to another cluster meanwhile",
     {QUEUES, "cluster a 1 gpu=8", "cluster b 1 gpu=8", CLOSE_A, "job q 0 1 gpu=8" EXPECT(7200),
      "job q 0 1 gpu=8" EXPECT(60), "> 1@b 2@a"}},
    {"a short job of the same shape is not stuck behind a long one",
     {QUEUES, "cluster a 4 gpu=8", CLOSE_A, "jobs 2 q 0 1 gpu=8" EXPECT(7200), ">",
      "job q 0 1 gpu=8" EXPECT(600), "> 3@a"}},
    {"a job that states no time is kept off only within the lead time",
     {QUEUES, "cluster a 4 gpu=8", RESERVE("'clusters':['a'],'leadTime':'30m'"), "job q 0 1 gpu=8",
      "> 1@a", "wait 1800", "job q 0 1 gpu=8", "> 2@a", STATUS "'overrunningJobs':0", "wait 1",
      "job q 0 1 gpu=8", ">", STATUS "'overrunningJobs':2", "why 3 states no run time"}},
    {"by default that is so for an hour, and not for a month",
     {QUEUES, "cluster a 1 gpu=8", "cluster b 1 gpu=8", CLOSE_A,
      "set Reservation far 'spec':{'start':'1970-02-02T00:00:00Z','end':'1970-02-03T00:00:00Z',"
      "'nodeSelector':{}}",
      "jobs 2 q 0 1 gpu=8", "> 1@b"}},
    {"named nodes are closed, and pods are barred from them",
     {QUEUES, "cluster a 3 gpu=8", RESERVE("'clusters':['a'],'nodes':['n0','n2','gone']"),
      "jobs 2 q 0 1 gpu=8", "job q 0 1 gpu=8" EXPECT(60), "> 1@a 3@a", "placed 1 " ON("n1"),
      "placed 1 'barred':['n0','n2']", "placed 3 'barred':null",
      "why 2 (of 3 nodes: 2 under a Reservation)", STATUS "'short':{'nodeCount':1}"}},
    {"a selector follows the labels, and covers what an autoscaler would add",
     {QUEUES,
      "cluster a 0 - 'autoscaling':[{'name':'g','maxNodes':9,'labels':{'rack':'x'},"
      "'allocatable':{'nvidia.com/gpu':8}}]",
      RESERVE("'nodeSelector':{'rack':'x'}"), "job q 0 1 gpu=8", ">", STATUS "'NoNodes'",
      "node a m gpu=8 'labels':{'rack':'x'}", ">", "node a m gpu=8 'labels':{'rack':'y'}", "> 1@a",
      "placed 1 'barred':null"}},
    {"a running job is left alone, and counted",
     {QUEUES, "cluster a 3 gpu=8", "job q 0 1 gpu=8" EXPECT(7200), "job q 0 1 gpu=8" EXPECT(600),
      "run", CLOSE_A, ">", STATUS "'phase':'Pending','overrunningJobs':1,'nodeCount':3",
      "wait 3600", ">", STATUS "'phase':'Active','overrunningJobs':2", "end 1 2", "wait 1", ">",
      STATUS "'overrunningJobs':0", "wait 3600", ">", STATUS "'phase':'Ended'"}},
    {"deleting it, or moving it, lets the job start at once",
     {QUEUES, "cluster a 1 gpu=8", CLOSE_A, "job q 0 1 gpu=4" EXPECT(7200),
      "job q 0 1 gpu=4" EXPECT(20000), ">", RESERVE_AT("r", "02:00", "03:00", "'clusters':['a']"),
      "> 1@a", "remove Reservation r", "> 2@a"}},
    {"a job waits out one after another",
     {QUEUES, "cluster a 1 gpu=8", CLOSE_A, RESERVE_AT("s", "03:00", "04:00", "'clusters':['a']"),
      "job q 0 1 gpu=4" EXPECT(5400), ">", "wait 7200", ">", "wait 7200", "> 1@a"}},
    {"why names it, and the run time that would do",
     {QUEUES, "cluster a 1 gpu=8", CLOSE_A, "job q 0 1 gpu=8" EXPECT(7200), "wait 600", ">",
      "why 1 'NotNow','summary':'Reservation r is in the way until 1970-01-02T02:00:00Z'",
      "why 1 with a run time under 50m it would start now", "job q 0 1 gpu=9", "why 2 'Never'"}},
    {"an elastic job does not grow into one",
     {QUEUES, "cluster a 4 gpu=8", RESERVE("'clusters':['a'],'nodes':['n2','n3']"),
      "job q 0 1 gpu=8 'elastic':true,'growthLimit':4," EXPECT(60), "> 1@a", "allow 1 0", "> 1=4",
      "end 1", "job q 0 1 gpu=8 'elastic':true,'growthLimit':4," EXPECT(9000), "> 2@a", "allow 2 0",
      "> 2=2"}},
    {"nor into one that came after its start, until that is over",
     {QUEUES, "cluster a 2 gpu=8", "job q 0 1 gpu=8 'elastic':true,'growthLimit':4," EXPECT(9000),
      "> 1@a", CLOSE_A, "allow 1 0", ">", "wait 7200", "> 1=2"}},

    /* Preemption */
    {"nobody is preempted for a job that would be kept out",
     {"queue q f:gpu=99 " LOWER, "cluster a 1 gpu=8", "job q 0 1 gpu=8", "> 1@a", CLOSE_A,
      "job q 9 1 gpu=8" EXPECT(7200), ">"}},
    {"nor for one that would be by the time that its victims have stopped",
     {"queue q f:gpu=99 " LOWER, "cluster a 1 gpu=8", "job q 0 1 gpu=8", "> 1@a", CLOSE_A,
      "job q 9 1 gpu=8" EXPECT(3000), ">", "end 2", "job q 9 1 gpu=8" EXPECT(2700), "> 3!1",
      "wait 900", "stopped 1", "> 3@a"}},
    {"its queues preempt an overrunner only by their own policy",
     {"queue q f:gpu=0 " COHORT, "queue guest f:gpu=8 " COHORT, "cluster a 1 gpu=8",
      "job q 0 1 gpu=8", "> 1@a", KEEP(1), "wait 3600", "job guest 0 1 gpu=8", ">",
      "queue guest f:gpu=8 " COHORT ",'preemption':{'reclaimWithinCohort':'Any'}", "> 2!1",
      "stopped 1", "> 2@a"}},

    /* Keeping */
    {"what is kept goes only to its queues",
     {QUEUES, "cluster a 3 gpu=8", KEEP(2), "jobs 2 q 0 1 gpu=8", "> 1@a", "placed 1 " ON("n2"),
      STATUS "'clusters':[{'name':'a','nodeCount':2,'nodes':['n0','n1']}]", "wait 3600",
      "job guest 0 2 gpu=8", "> 3@a", "end 3", ">", "wait 3600", "> 2@a"}},
    {"they take it first, on any cluster, and then what else there is",
     {QUEUES, "cluster a 2 gpu=8", "cluster b 3 gpu=8", "job q 0 1 gpu=1", "> 1@a",
      RESERVE(FOR_GUEST "'clusters':['a'],'nodes':['n1']"), "job guest 0 1 gpu=4",
      "job guest 0 2 gpu=4", "job guest 0 1 gpu=1", "> 2@a 3@a 4@b", "placed 2 " ON("n1"),
      "placed 3 'nodes':{'n1':1,'n0':1}"}},
    {"resources come as whole nodes that have them, on one cluster",
     {QUEUES, "cluster a 1 gpu=8", "cluster b 2 cpu=8", "node b x gpu=8", "node b y gpu=8",
      RESERVE(FOR_GUEST "'resources':{'nvidia.com/gpu':12}"), ">",
      STATUS "'resources':{'nvidia.com/gpu':'16'},'clusters':[{'name':'b','nodeCount':2,"
             "'nodes':['x','y']}]"}},
    {"or on several if none has enough, and the rest is short",
     {QUEUES, "cluster a 1 gpu=8", "cluster b 2 gpu=8",
      RESERVE(FOR_GUEST "'resources':{'nvidia.com/gpu':32}"), ">", STATUS "'nodeCount':3",
      STATUS "'short':{'resources':{'nvidia.com/gpu':'8'}}", "job q 0 1 gpu=8", "node a m gpu=8",
      ">", STATUS "'reason':'Kept'"}},
    {"only nodes that the queue can use are chosen",
     {"set ResourceFlavor h 'spec':{'nodeLabels':{'gpu':'h'}}", "queue guest h:gpu=99",
      "set ClusterSet s 'spec':{'clusters':['b']}", "annotate guest ferry.dev/cluster-set s",
      "cluster a 0 -", "node a m gpu=8 'labels':{'gpu':'h'}", "cluster b 1 gpu=8",
      "node b bare cpu=8 'labels':{'gpu':'h'}",
      "node b tainted gpu=8 'labels':{'gpu':'h'},'taints':[{'key':'k','effect':'NoSchedule'}]",
      "node b good gpu=8 'labels':{'gpu':'h'}", KEEP(1), ">", STATUS "'nodes':['good']"}},
    {"they are those that will be free by the start",
     {QUEUES, "cluster a 3 gpu=8", "job q 0 1 gpu=8", "job q 0 1 gpu=8" EXPECT(7200),
      "job q 0 1 gpu=8" EXPECT(600), "run", KEEP(1), ">", STATUS "'nodes':['n2']", KEEP(2), ">",
      STATUS "'nodes':['n1','n2']", STATUS "'overrunningJobs':1"}},
    {"a node stays chosen while its queue uses it, although others are idle",
     {QUEUES, "cluster a 3 gpu=8", KEEP(1), "job guest 0 1 gpu=8", "> 1@a", "placed 1 " ON("n0"),
      "wait 3600", "node a m gpu=8", "queue other f:gpu=1", ">", STATUS "'nodes':['n0']",
      STATUS "'overrunningJobs':0"}},
    {"one that a job overruns on is exchanged for one that is free",
     {QUEUES, "cluster a 2 gpu=8", KEEP(1), "job q 0 1 gpu=8" EXPECT(600),
      "job q 0 1 gpu=8" EXPECT(600), "> 1@a 2@a", "placed 1 " ON("n0"), "end 2", "wait 3600", ">",
      STATUS "'nodes':['n1']", STATUS "'overrunningJobs':0"}},
    {"a lost node is replaced before anyone else gets the spare one",
     {QUEUES, "cluster a 4 gpu=8", KEEP(2), ">", "node a n0 gpu=8 'ready':false", "excluded a n1",
      "job q 0 1 gpu=8", ">", STATUS "'nodes':['n2','n3']", "node a n0 gpu=8", "> 1@a",
      STATUS "'nodes':['n2','n3']"}},
    {"a silent cluster is waited for, but not for ever",
     {QUEUES, "cluster a 1 gpu=8", "cluster b 1 gpu=8", KEEP(1), ">", "offline a", "wait 1", ">",
      STATUS "'ClusterAway'", "wait 899", ">", STATUS "'name':'a'", "wait 1", ">",
      STATUS "'clusters':[{'name':'b'"}},
    {"after a restart it has the nodes in its status, and waits for their cluster to report",
     {QUEUES, "cluster a 3 gpu=8", "set WorkerCluster b 'spec':{}",
      KEEP(1) ",'status':{'clusters':[{'name':'b','nodes':['n1']}]}", ">",
      STATUS "'clusters':[{'name':'b','nodeCount':0,'nodes':['n1']}]", "cluster b 3 gpu=8", ">",
      STATUS "'clusters':[{'name':'b','nodeCount':1,'nodes':['n1']}]"}},
    {"two at one time get different nodes, and two in turn the same",
     {QUEUES, "cluster a 3 gpu=8", KEEP(1),
      RESERVE_AT("s", "01:30", "03:00", "'queues':['q'],'nodeCount':1"),
      RESERVE_AT("t", "03:00", "04:00", "'queues':['q'],'nodeCount':1"), ">", STATUS "['n0']",
      "status Reservation s ['n1']", "status Reservation t ['n0']"}},
    {"it moves out of the way of maintenance if it can, and says so if not",
     {QUEUES, "cluster a 2 gpu=8", KEEP(1), ">",
      RESERVE_AT("m", "01:30", "03:00", "'clusters':['a'],'nodes':['n0']"), ">", STATUS "['n1']",
      RESERVE_AT("m", "01:30", "03:00", "'clusters':['a']"), ">", STATUS "['n1']",
      STATUS "'Overlap'", "job guest 0 1 gpu=8", ">"}},
    {"what is missing is named",
     {QUEUES, "cluster a 2 gpu=8", RESERVE("'queues':['gest'],'nodeCount':1"), ">",
      STATUS "ClusterQueue gest does not exist", RESERVE("'clusters':['b']"), ">",
      STATUS "WorkerCluster b does not exist", "queue guest f:gpu=4",
      RESERVE(FOR_GUEST "'resources':{'nvidia.com/gpu':8}"), ">", STATUS "allows only 4"}},

    /* Quota and promises */
    {"the quota for what is kept is lent only until the start",
     {"queue q f:gpu=8 " COHORT, "queue guest f:gpu=16 " COHORT, "cluster a 9 gpu=8", KEEP(1),
      "jobs 3 q 0 1 gpu=8" EXPECT(9000), "> 1@a 2@a", "why 3 Reservation r is in the way",
      "job q 0 1 gpu=8" EXPECT(600), "> 4@a", "end 4", "wait 3600", "job guest 0 1 gpu=8", "> 5@a",
      "end 5", ">", "wait 3600", "> 3@a"}},
    {"what its queue uses counts against that",
     {"queue q f:gpu=0 " COHORT, "queue guest f:gpu=16 " COHORT, "cluster a 9 gpu=8", KEEP(1),
      "job guest 0 1 gpu=8", "> 1@a", "job q 0 1 gpu=8", "> 2@a"}},
    {"another's promise of the nodes for afterwards does not keep its queue off them",
     {QUEUES, "cluster a 1 gpu=8", KEEP(1), "job q 9 1 gpu=8" EXPECT(9000), ">", "wait 3600", ">",
      "job guest 0 1 gpu=8", "> 2@a"}},
    {"nor before the start, if the queue's job will run into it",
     {QUEUES, "cluster a 1 gpu=8", KEEP(1), "job q 9 1 gpu=8" EXPECT(9000), ">",
      "why 1 is promised", "job guest 0 1 gpu=8", "> 2@a"}},
    {"but a promise that will be over by the start holds",
     {QUEUES, "cluster a 1 gpu=8", KEEP(1), "job q 0 1 gpu=4" EXPECT(600), "> 1@a",
      "job q 0 1 gpu=8" EXPECT(600), ">", "job guest 0 1 gpu=4", ">"}},
    {"a large job is promised the end, so that later ones cannot delay it",
     {QUEUES, "cluster a 2 gpu=8", RESERVE("'clusters':['a'],'nodes':['n0']"),
      "job q 0 2 gpu=8" EXPECT(9000), ">", "wait 1800", ">", "job q 0 1 gpu=8" EXPECT(9000),
      "job q 0 1 gpu=8" EXPECT(5000), "> 3@a", "wait 5000", "end 3", ">", "wait 400", "> 1@a"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    return scenario_run_all(scenarios, COUNT_OF(scenarios));
}
