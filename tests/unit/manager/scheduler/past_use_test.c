/* Admission fair sharing: a ClusterQueue that serves its LocalQueues by their past use. */
#include "tests/unit/manager/scheduler/scenario.h"

#define FLEET "cluster a 4 cpu=1000,memory=100Ti,gpu=8"
#define MODE "'admissionScope':{'admissionMode':'UsageBasedAdmissionFairSharing'}"
#define QUEUE(gpus) "queue q f:cpu=1000,memory=100Ti,gpu=" #gpus " " MODE
#define WEIGHTED(name, weight)                                                                     \
    "set LocalQueue " #name " 'spec':{'clusterQueue':'q','fairSharing':{'weight':'" #weight "'}}"
#define TEAMS WEIGHTED(x, 1), WEIGHTED(y, 1)
#define HOURLY "annotate q ferry.dev/usage-half-life 1h"
#define ONE(queue) "job " #queue " 0 1 gpu=1"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    {"the LocalQueue that has used less goes first, whatever the priority and age",
     {FLEET, QUEUE(1), TEAMS, ONE(x), "> 1@a", "wait 3600", "job x 9 1 gpu=1", ONE(y), ">", "end 1",
      "> 3@a", "why 2 serves first the LocalQueue with the least past use"}},
    {"without the mode, past use counts for nothing",
     {FLEET, "queue q f:gpu=1", TEAMS, ONE(x), "> 1@a", "wait 3600", ONE(x), ONE(y), "end 1",
      "> 2@a"}},
    {"use from before the mode was set counts",
     {FLEET, "queue q f:gpu=1", TEAMS, ONE(x), "> 1@a", "wait 3600", "end 1", ">", QUEUE(1), ONE(x),
      ONE(y), "> 3@a"}},
    {"equal use falls to priority, and then age",
     {FLEET, QUEUE(1), TEAMS, ONE(x), "job y 5 1 gpu=1", "job x 5 1 gpu=1", "> 2@a"}},
    {"a burst from one LocalQueue does not all get in",
     {FLEET, QUEUE(4), TEAMS, "jobs 4 x 0 1 gpu=1", "jobs 4 y 0 1 gpu=1", "> 1@a 5@a 2@a 6@a"}},
    {"a weight of three gets three in for one",
     {FLEET, QUEUE(5), WEIGHTED(x, 1), WEIGHTED(y, 3.1), "jobs 4 x 0 1 gpu=1", "jobs 4 y 0 1 gpu=1",
      "> 1@a 5@a 6@a 7@a 8@a"}},
    {"a weight of zero goes last, but does go",
     {FLEET, QUEUE(3), WEIGHTED(x, 0), WEIGHTED(y, 1), "jobs 2 x 0 1 gpu=1", "jobs 2 y 0 1 gpu=1",
      "> 3@a 4@a 1@a", "why 2 x has a weight of 0"}},
    {"old use fades by the half-life",
     {FLEET, QUEUE(8), HOURLY, TEAMS, "job x 0 1 gpu=8", "> 1@a", "wait 3600", "end 1", ">",
      "wait 10800", ONE(y), "> 2@a", "wait 3600", "end 2", ">", "job y 0 1 gpu=8",
      "job x 0 1 gpu=8", "> 4@a"}},
    {"under the default half-life, it has not",
     {FLEET, QUEUE(8), TEAMS, "job x 0 1 gpu=8", "> 1@a", "wait 3600", "end 1", ">", "wait 10800",
      ONE(y), "> 2@a", "wait 3600", "end 2", ">", "job x 0 1 gpu=8", "job y 0 1 gpu=8", "> 4@a"}},
    {"memory and cores do not swamp GPUs",
     {FLEET, QUEUE(3), TEAMS, "job x 0 1 gpu=2", "job y 0 1 gpu=1,cpu=32,memory=512Gi", "> 1@a 2@a",
      "wait 3600", "end 1 2", "job x 0 1 gpu=3", "job y 0 1 gpu=3", "> 4@a"}},
    {"without GPUs, cores decide",
     {FLEET, "queue q f:cpu=4 " MODE, TEAMS, "job x 0 1 cpu=3", "job y 0 1 cpu=1", "> 1@a 2@a",
      "wait 60", "end 1 2", "job x 0 1 cpu=4", "job y 0 1 cpu=4", "> 4@a"}},
    {"the status has the average of each resource, and rests while nothing runs",
     {FLEET, QUEUE(8), HOURLY, TEAMS, "job x 0 1 cpu=500m,memory=1Gi,gpu=8", "> 1@a", "wait 3600",
      "end 1", ">", "wait 86400", ">",
      "status LocalQueue x 'lastUpdate':'1970-01-02T01:00:00Z'},'weightedShare':0}",
      "status LocalQueue x 'nvidia.com/gpu':'4000m'", "status LocalQueue x 'cpu':'250000u'",
      "status LocalQueue x 'memory':'536870912'", "status LocalQueue y 'consumedResources':{}"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    return scenario_run_all(scenarios, COUNT_OF(scenarios));
}
