/* Who is preempted across clusters and cohort trees, who may not preempt, and what victims are
 * told. */
#include "tests/unit/manager/scheduler/scenario.h"

#define ROOMY "cluster a 4 cpu=1000,gpu=100"
#define TWO(gpus) "cluster a 1 gpu=" gpus, "cluster b 1 gpu=" gpus
#define ON(cluster) " 'clusterSelector':'ferry.dev/name=" cluster "'"
#define IN(cohort) " 'cohortName':'" cohort "'"
#define UNDER(cohort) " 'parentName':'" cohort "'"
#define WEIGHT(weight) ",'fairSharing':{'weight':'" weight "'}"
#define POLICY(members) ",'preemption':{" members "}"
#define LOWER "'withinClusterQueue':'LowerPriority'"
#define ANY "'reclaimWithinCohort':'Any'"
#define BORROWS(threshold)                                                                         \
    "'borrowWithinCohort':{'policy':'LowerPriority','maxPriorityThreshold':" threshold "}"
#define QUEUE(gpus) "queue q f:gpu=" gpus " 'preemption':{" LOWER "}"
#define ELASTIC " 'minCount':1,'growthLimit':9,'elastic':true"
#define FULL ROOMY, QUEUE("3"), "job q 0 1 gpu=3", "run"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    /* Across clusters */
    {"victims that hold the quota may be on several clusters",
     {TWO("6"), QUEUE("6"), "jobs 2 q 1 1 gpu=3", "> 1@a 2@b", "job q 7 1 gpu=6", "> 3!2 3!1",
      "evicted 2 by a job of priority 7 in ClusterQueue q", "stopped 1", ">", "why 3 held for it",
      "stopped 2", "> 3@a"}},
    {"or all on a cluster that the job may not use",
     {TWO("6"), QUEUE("6"), "job q 1 1 gpu=6" ON("b"), "run", "job q 7 1 gpu=2" ON("a"), "> 2!1",
      "stopped 1", "> 2@a"}},
    {"across clusters, the lowest priority goes first, and then the latest to start",
     {TWO("9"), QUEUE("6"), "job q 2 1 gpu=2" ON("a"), "run", "wait 5", "job q 2 1 gpu=2" ON("b"),
      "run", "wait 5", "job q 3 1 gpu=2" ON("a"), "run", "job q 7 1 gpu=2", "> 4!2",
      "job q 7 1 gpu=2", "> 5!1"}},
    {"so too when only room is short",
     {TWO("2"), QUEUE("99"), "job q 2 1 gpu=2", "> 1@a", "wait 5", "job q 2 1 gpu=2", "> 2@b",
      "job q 7 1 gpu=2", "> 3!2"}},
    {"and there a borrower goes before the queue's own job",
     {TWO("2"), "queue q f:gpu=9" IN("c") POLICY(ANY "," LOWER), "queue guest f:gpu=0" IN("c"),
      "job q 1 1 gpu=2", "job guest 5 1 gpu=2", "run", "job q 7 1 gpu=2", "> 3!2",
      "evicted 2 ClusterQueue q needed the nodes to use its own quota"}},
    {"a distant victim is spared if the one that makes room frees the quota too",
     {TWO("4"), QUEUE("6"), "job q 3 1 gpu=4" ON("a"), "job q 1 1 gpu=2" ON("b"), "run",
      "job q 7 1 gpu=2" ON("a"), "> 3!1"}},
    {"one victim makes room here, and another frees quota there",
     {TWO("4"), QUEUE("5"), "job q 3 1 gpu=2" ON("a"), "job q 1 1 gpu=3" ON("b"), "run",
      "job q 7 1 gpu=4" ON("a"), "> 3!2 3!1", "end 1 2", "> 3@a"}},
    {"nobody is evicted for quota if no cluster would have room",
     {TWO("4"), QUEUE("7"), "job q 9 1 gpu=2" ON("a"), "job q 1 1 gpu=4" ON("b"), "run",
      "job q 7 1 gpu=4" ON("a"), ">"}},
    {"a distant victim does not shield the borrower's job that is in the way",
     {TWO("3"), "queue q f:gpu=3" IN("c") POLICY(ANY), "queue guest f:gpu=3" IN("c"),
      "job guest 5 1 gpu=3" ON("a"), "job guest 1 1 gpu=3" ON("b"), "run",
      "job q 0 1 gpu=3" ON("a"), "> 3!1"}},
    {"a job on a silent cluster is no victim",
     {TWO("6"), QUEUE("6"), "job q 1 1 gpu=3" ON("b"), "job q 2 1 gpu=3" ON("a"), "run",
      "offline b", "job q 7 1 gpu=6", ">", "job q 6 1 gpu=3", "> 4!2"}},
    {"a preemptor whose distant victim falls silent looks for another",
     {TWO("6"), QUEUE("6"), "job q 1 1 gpu=3" ON("b"), "job q 2 1 gpu=3" ON("a"), "run",
      "job q 7 1 gpu=3" ON("a"), "> 3!1", "offline b", "> 3!2", "end 2", "> 3@a"}},
    {"a preemptor that is added again takes no more distant victims",
     {TWO("6"), QUEUE("6"), "jobs 2 q 1 1 gpu=3" ON("b"), "run", "job q 7 1 gpu=3" ON("a"), "> 3!2",
      "again 3", ">", "end 2", "> 3@a"}},
    {"a distant elastic job shrinks before a near one is evicted",
     {TWO("6"), QUEUE("6"), "job q 1 1 gpu=2" ON("a"), "job q 2 4 gpu=1" ON("b") "," ELASTIC, "run",
      "allow 2 0", "job q 7 1 gpu=2" ON("a"), "> 3:2=2"}},

    /* In a tree, without fair sharing */
    {"an outsider goes before a neighbour of lower priority",
     {ROOMY, "cohort physics f:gpu=8" UNDER("campus"),
      "queue optics f:gpu=0" IN("physics") POLICY(ANY "," BORROWS("9")),
      "queue plasma f:gpu=0" IN("physics"), "queue visitor f:gpu=0" IN("campus"),
      "job plasma 1 1 gpu=3", "job visitor 8 1 gpu=5", "run", "job optics 4 1 gpu=3", "> 3!2",
      "evicted 2 cohort physics took back the quota that it had lent"}},
    {"a job that preempts in order to borrow says so",
     {ROOMY, "cohort c f:gpu=5", "queue q f:gpu=0" IN("c") POLICY(ANY "," BORROWS("2")),
      "queue guest f:gpu=0" IN("c"), "job guest 2 1 gpu=5", "run", "job q 6 1 gpu=1", "> 2!1",
      "evicted 1 ClusterQueue q has a job of higher priority (6), and may preempt to borrow"}},
    {"a queue at its quota gets back within it to reach a borrower above its threshold",
     {"cluster a 1 gpu=6", "cohort c f:gpu=20",
      "queue q f:gpu=5" IN("c") POLICY(ANY "," LOWER "," BORROWS("0")),
      "queue guest f:gpu=0" IN("c"), "job q 1 1 gpu=4", "job guest 9 1 gpu=2", "run",
      "job q 5 1 gpu=5", "> 3!2 3!1", "evicted 2 ClusterQueue q needed the nodes"}},
    {"with no borrower to evict, a job borrows rather than evict more of its own",
     {ROOMY, "cohort c f:gpu=2", "queue q f:gpu=5" IN("c") POLICY(ANY "," LOWER),
      "jobs 2 q 1 1 gpu=2", "run", "job q 5 1 gpu=5", "> 3!2"}},
    {"a job that is larger than its queue's quota preempts nobody",
     {ROOMY, "cohort c f:gpu=4", "queue q f:gpu=3" IN("c") POLICY(ANY "," LOWER), "job q 1 1 gpu=6",
      "run", "job q 5 1 gpu=4", ">", "why 2 asks for more nvidia.com/gpu than the nominal quota",
      "job q 5 1 gpu=3", "> 3!1"}},
    {"unless its queue may preempt to borrow",
     {ROOMY, "cohort c f:gpu=4", "queue q f:gpu=3" IN("c") POLICY(ANY "," LOWER "," BORROWS("0")),
      "job q 1 1 gpu=6", "run", "job q 5 1 gpu=4", "> 2!1"}},
    {"a borrower's job is safe if it holds nothing that is both borrowed and short",
     {ROOMY, "queue q f:cpu=4,gpu=4" IN("c") POLICY(ANY), "queue guest f:cpu=0,gpu=0" IN("c"),
      "job guest 0 1 cpu=1", "job guest 3 1 gpu=4", "run", "job q 0 1 cpu=1,gpu=1", "> 3!2"}},

    /* With fair sharing */
    {"of two weights of zero, the one that would borrow less may preempt",
     {ROOMY, "fair", "cohort c f:gpu=10", "queue x f:gpu=0" IN("c") WEIGHT("0") POLICY(ANY),
      "queue y f:gpu=0" IN("c") WEIGHT("0"), "jobs 2 y 0 1 gpu=5", "run", "job x 0 1 gpu=2",
      "> 3!2", "evicted 2 ClusterQueue x has a lower share of cohort c"}},
    {"but not a borrower that has a weight, however little",
     {ROOMY, "fair", "cohort c f:gpu=10", "queue x f:gpu=0" IN("c") WEIGHT("0") POLICY(ANY),
      "queue y f:gpu=0" IN("c") WEIGHT("1m"), "jobs 2 y 0 1 gpu=5", "run", "job x 9 1 gpu=1", ">"}},
    {"the queue's share falls as its own victims go, and lets it take from another",
     {ROOMY, "fair", "cohort c f:gpu=9", "queue x f:gpu=0" IN("c") POLICY(ANY "," LOWER),
      "queue y f:gpu=0" IN("c"), "job x 1 1 gpu=3", "jobs 2 y 0 1 gpu=3", "run", "job x 6 1 gpu=4",
      "> 4!1 4!3", "evicted 1 in ClusterQueue x", "evicted 3 under fair sharing"}},
    {"a queue within its own quota takes it back, whatever its share of something else",
     {ROOMY, "fair", "cohort c f:cpu=10", "queue x f:cpu=0,gpu=5" IN("c") POLICY(ANY),
      "queue y f:gpu=20" IN("c"), "job x 0 1 cpu=10", "jobs 5 y 0 1 gpu=5", "run",
      "job x 0 1 gpu=5", "> 7!6", "evicted 6 ClusterQueue x took back the quota that it had lent"}},
    {"the richest department pays before the richest team",
     {ROOMY, "fair", "cohort campus f:gpu=11", "cohort arts -" UNDER("campus"),
      "cohort law -" UNDER("campus"), "cohort new -" UNDER("campus"),
      "queue film f:gpu=0" IN("arts"), "queue music f:gpu=0" IN("arts"),
      "queue tax f:gpu=0" IN("law"), "queue q f:gpu=0" IN("new") POLICY(ANY),
      "jobs 4 film 5 1 gpu=1", "jobs 2 music 0 1 gpu=1", "jobs 5 tax 0 1 gpu=1", "run",
      "job q 0 1 gpu=1", "> 12!4", "evicted 4 cohort new has a lower share of cohort campus"}},
    {"between equal shares, the lower priority goes each time",
     {ROOMY, "fair", "cohort c f:gpu=8", "queue q f:gpu=0" IN("c") POLICY(ANY),
      "queue x f:gpu=0" IN("c"), "queue y f:gpu=0" IN("c"), "jobs 4 x 3 1 gpu=1",
      "jobs 4 y 2 1 gpu=1", "run", "job q 0 1 gpu=2", "> 9!8 9!4"}},
    {"a team that borrows only from its own department is safe from other departments",
     {ROOMY, "fair", "cohort arts f:gpu=6" UNDER("campus"), "queue film f:gpu=0" IN("arts"),
      "queue q f:gpu=0" IN("campus") POLICY(ANY), "jobs 6 film 0 1 gpu=1", "run", "job q 9 1 gpu=1",
      ">"}},

    /* What is held for a preemptor */
    {"a victim does not take its place back because another flavor would not borrow",
     {"cluster a 1 gpu=4", "set ResourceFlavor g 'spec':{'nodeLabels':{'pool':'none'}}",
      "queue q f:gpu=4" IN("c") POLICY(ANY), "queue guest f:gpu=0|g:gpu=4" IN("c"),
      "jobs 2 guest 8 1 gpu=2", "run", "job q 1 1 gpu=4", "> 3!2 3!1", "stopped 1", ">",
      "stopped 2", "> 3@a"}},

    /* preemptionPolicy: Never */
    {"a class that never preempts still goes first",
     {FULL, "set PriorityClass calm 'value':50,'preemptionPolicy':'Never'", "job q 0 1 gpu=3",
      "job q 0 1 gpu=3 'priorityClass':'calm'", ">",
      "why 3 PriorityClass calm has preemptionPolicy: Never", "end 1", "> 3@a"}},
    {"it preempts once the class allows it",
     {FULL, "set PriorityClass calm 'value':50,'preemptionPolicy':'Never'",
      "job q 0 1 gpu=3 'priorityClass':'calm'", ">", "set PriorityClass calm 'value':50", "> 2!1"}},
    {"a WorkloadPriorityClass does not override the pods' class, even the default one",
     {FULL, "set PriorityClass calm 'value':0,'globalDefault':true,'preemptionPolicy':'Never'",
      "job q 7 1 gpu=3", ">", "why 2 PriorityClass calm"}},
    {"a pod's own policy counts",
     {FULL, "job q 7 1 gpu=3 'evictsNobody':true", ">",
      "why 2 the pods of main have preemptionPolicy: Never"}},
    {"another scheduler does not", {FULL, "job q 7 1 gpu=3 'neverPreempts':true", "> 2!1"}},
    {"such a job takes back growth, and shrinks nobody further",
     {ROOMY, QUEUE("5"), "job q 0 3 gpu=1" ELASTIC, "run", "allow 1 0", "> 1=5", "allow 1 0",
      "job q 7 1 gpu=3 'evictsNobody':true", ">", "job q 7 1 gpu=2 'evictsNobody':true",
      "> 3:1=3"}},

    /* Past use */
    {"where past use counts, the LocalQueue that has used more pays first",
     {ROOMY, QUEUE("6") ",'admissionScope':{'admissionMode':'UsageBasedAdmissionFairSharing'}",
      "set LocalQueue light 'spec':{'clusterQueue':'q'}", "job q 3 1 gpu=4", "job light 1 1 gpu=2",
      "run", "wait 3600", ">", "job q 7 1 gpu=2", "> 3!1"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    return scenario_run_all(scenarios, COUNT_OF(scenarios));
}
