/* Charges that fall, attempts that are stuck, jobs that go first, and nodes that are not trusted.
 */
#include "tests/unit/manager/scheduler/scenario.h"

#define QUEUE "queue q f:cpu=1000,gpu=1000"
#define PREEMPTS(quota)                                                                            \
    "queue q f:gpu=" quota " 'preemption':{'withinClusterQueue':'LowerPriority'}"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    {"quota comes back pod by pod",
     {"queue q f:gpu=3", "cluster a 9 gpu=1", "job q 0 3 gpu=1", "jobs 3 q 0 1 gpu=1", "> 1@a",
      "release 1 2", "bind 1 n0", "status LocalQueue q 'total':'1'", "> 2@a 3@a", "end 1",
      "> 4@a"}},
    {"and so does room, but not that of the pod that is left",
     {QUEUE, "cluster a 3 gpu=1", "job q 0 3 gpu=1", "jobs 3 q 0 1 gpu=1", "> 1@a", "stopping 1",
      "release 1 2", "bind 1 n1", "> 2@a 3@a", "placed 2 {'n0':1}", "placed 3 {'n2':1}"}},
    {"a pod that is still bound keeps its room, whatever was released",
     {QUEUE, "cluster a 2 gpu=1", "job q 0 2 gpu=1", "job q 0 1 gpu=1", "> 1@a", "release 1 1",
      "bind 1 n0 n1", ">"}},
    {"what was released stays so after a restart",
     {"queue q f:gpu=3", "cluster a 3 gpu=1", "job q 0 3 gpu=1", "> 1@a", "release 1 2", "spare 1",
      "bind 1 n2", "jobs 3 q 0 1 gpu=1", "> 2@a 3@a"}},

    {"a preemptor turns from a stuck victim to another",
     {PREEMPTS("2"), "cluster a 2 gpu=1", "jobs 2 q 0 1 gpu=1", "run", "job q 5 1 gpu=1", "> 3!2",
      "stuck 2", "> 3!1", "stopped 1", "> 3@a"}},
    {"with no other, it waits and says why",
     {PREEMPTS("1"), "cluster a 2 gpu=1", "job q 0 1 gpu=1", "run", "job q 5 1 gpu=1", "> 2!1",
      "stuck 1", ">", "why 2 'NotNow'", "why 2 cannot be confirmed to have ended", "unstuck 1", ">",
      "why 2 until the jobs that it replaces have ended", "stopped 1", "> 2@a"}},
    {"a stuck attempt is not counted on by a job that comes later",
     {PREEMPTS("2"), "cluster a 2 gpu=1", "jobs 2 q 0 1 gpu=1", "run", "stuck 2", "stopping 2",
      "job q 5 1 gpu=1", "> 3!1"}},
    {"a preemptor uses what a stuck victim has released",
     {PREEMPTS("3"), "cluster a 3 gpu=1", "job q 0 3 gpu=1", "run", "job q 5 2 gpu=1", "> 2!1",
      "stuck 1", "release 1 2", "bind 1 n0", "> 2@a"}},

    {"a job that is put first passes older ones of its priority, in any LocalQueue, but no higher",
     {"queue q f:gpu=1", "set LocalQueue other 'spec':{'clusterQueue':'q'}", "cluster a 1 gpu=1",
      "job other 0 1 gpu=1", "jobs 3 q 0 1 gpu=1", "job q 1 1 gpu=1", "first 4", "first 3",
      "why 3 number 2 in", "why 4 number 3 in", "why 1 number 4 in", "> 5@a", "end 5", "> 3@a",
      "end 3", "> 4@a", "end 4", "> 1@a"}},
    {"it is still passed over during a pause",
     {QUEUE, "cluster a 9 gpu=1", "pause 2", "jobs 4 q 0 1 gpu=1", "first 1", "first 4",
      "> 4@a 3@a", "pause 0", "> 1@a 2@a"}},
    {"it has a reservation at once, which an older job does not take",
     {QUEUE, "cluster a 2 gpu=1", "jobs 3 q 0 1 gpu=1", "> 1@a 2@a", "job q 0 2 gpu=1", "first 4",
      ">", "why 4 through no fault of its own", "end 1", ">", "wait 3600", ">", "end 2", "> 4@a"}},
    {"unless its queue has none",
     {QUEUE, "annotate q ferry.dev/reserve-after never", "cluster a 2 gpu=1", "jobs 3 q 0 1 gpu=1",
      "> 1@a 2@a", "job q 0 2 gpu=1", "first 4", ">", "end 1", "> 3@a"}},

    {"an excluded node is never used",
     {QUEUE, "excluded a n0", "cluster a 2 gpu=1", "job q 0 2 gpu=1", "job q 0 1 gpu=1", "> 2@a",
      "placed 2 {'n1':1}", "placed 2 'barred':['n0']", "end 2", ">", "why 1 'NotNow'",
      "why 1 1 excluded by an admin", "trusted a n0", "> 1@a", "placed 1 'barred':null"}},
    {"a job waits for a trusted node rather than use a suspect one",
     {QUEUE, "cluster a 2 gpu=1", "suspect a n0", "jobs 2 q 0 1 gpu=1", "> 1@a",
      "placed 1 'barred':['n0']", "why 2 (of 2 nodes: 1 suspect)", "end 1", "> 2@a",
      "placed 2 {'n1':1}"}},
    {"or for another cluster, even one that it is backing off from",
     {QUEUE, "cluster a 1 gpu=1", "cluster b 1 gpu=1", "suspect a n0", "job q 0 1 gpu=1",
      "avoid 1 b 30", ">", "wait 30", "> 1@b"}},
    {"a job that could never start without suspect nodes uses as few as it can",
     {QUEUE, "cluster a 4 gpu=1", "suspect a n0", "suspect a n1", "job q 0 3 gpu=1",
      "why 1 could never start without them", "> 1@a", "placed 1 {'n2':1,'n3':1,'n0':1}",
      "placed 1 'barred':['n1']"}},
    {"a cluster can turn suspicion off, but not exclusion",
     {QUEUE, "cluster a 3 gpu=1 'avoidSuspectNodes':false", "suspect a n0", "excluded a n1",
      "jobs 3 q 0 1 gpu=1", "> 1@a 2@a", "placed 1 {'n0':1}", "placed 1 'barred':['n1']"}},
    {"a job avoids a node for a time, and its twin does not",
     {QUEUE, "cluster a 3 gpu=1", "jobs 4 q 0 1 gpu=1", "shun 1 a n0 60", "shun 1 b n1 60",
      "shun 3 a n2 60", "shun 4 a n2 60", "> 1@a 2@a", "placed 1 {'n1':1}",
      "placed 1 'barred':['n0']", "placed 2 {'n0':1}",
      "why 3 1 avoided since this job failed there", "wait 60", "> 3@a"}},
    {"it goes back to that node if there is no other",
     {QUEUE, "cluster a 1 gpu=1", "job q 0 1 gpu=1", "shun 1 a n0 60", "> 1@a",
      "placed 1 'barred':null"}},
    {"nobody is evicted from a node that the preemptor would not use",
     {PREEMPTS("9"), "cluster a 2 gpu=1", "jobs 2 q 0 1 gpu=1", "run", "suspect a n1",
      "job q 5 1 gpu=1", "> 3!1"}},
    {"a preemptor looks again when its node is excluded",
     {PREEMPTS("9"), "cluster a 2 gpu=1", "jobs 2 q 0 1 gpu=1", "run", "job q 5 1 gpu=1", "> 3!2",
      "excluded a n1", "> 3!1"}},
    {"and so does a reservation",
     {QUEUE, "cluster a 3 gpu=1", "jobs 3 q 0 1 gpu=1", "run", "job q 0 2 gpu=1", "first 4", ">",
      "excluded a n0", "job q 0 1 gpu=1", ">", "end 3", ">", "end 2", "> 4@a"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    return scenario_run_all(scenarios, COUNT_OF(scenarios));
}
