/* Room that a cluster's own pods of negative priority take. */
#include "tests/unit/manager/scheduler/scenario.h"

#define FULL                                                                                       \
    "node a n gpu=8 'free':{'nvidia.com/gpu':2},"                                                  \
    "'placeholders':{'priority':-10,'free':{'nvidia.com/gpu':8}}"
#define START "queue q f:gpu=99", "cluster a 0 -", FULL
#define JOB(class) "job q 0 1 gpu=4 'podPriorityClass':'" class "'"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    {"an ordinary pod has it, once", {START, "jobs 3 q 0 1 gpu=4", "> 1@a 2@a", "why 3 'NotNow'"}},
    {"so has a pod of a higher negative priority, but none of the same",
     {START, "set PriorityClass same 'value':-10", "set PriorityClass low 'value':-9", JOB("same"),
      JOB("low"), "> 2@a"}},
    {"a pod that does not preempt has only what is really free",
     {START, "job q 0 1 gpu=4 'neverPreempts':true", "job q 0 1 gpu=2 'neverPreempts':true",
      "> 2@a", "why 1 'NotNow'"}},
    {"a class may say so too, until it is changed",
     {START, "set PriorityClass meek 'value':5,'preemptionPolicy':'Never'", JOB("meek"), ">",
      "set PriorityClass meek 'value':5", "> 1@a"}},
    {"a class that the manager does not know may be of either sort", {START, JOB("unknown"), ">"}},
    {"as may one that an override sets",
     {"queue q f:gpu=99",
      "cluster a 0 - 'overrides':[{'template':{'spec':{'priorityClassName':'x'}}}]", FULL,
      "job q 0 1 gpu=4", ">"}},
    {"a job that waits for placeholders starts when they go",
     {START, "job q 0 1 gpu=4 'neverPreempts':true", ">", "node a n gpu=8", "> 1@a"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    return scenario_run_all(scenarios, COUNT_OF(scenarios));
}
