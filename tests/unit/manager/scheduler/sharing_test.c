/* Which of a cohort's jobs goes next, and with which flavor. */
#include "tests/unit/manager/scheduler/scenario.h"

#define ROOMY "cluster a 4 cpu=1000,gpu=100", "set ResourceFlavor g", "set ResourceFlavor h"
#define IN(cohort) " 'cohortName':'" cohort "'"
#define UNDER(cohort) " 'parentName':'" cohort "'"
#define WEIGHT(weight) ",'fairSharing':{'weight':'" weight "'}"
#define PREEMPTS ",'preemption':{'reclaimWithinCohort':'Any','withinClusterQueue':'LowerPriority'}"
#define FUNGIBLE(members) ",'flavorFungibility':{" members "}"
#define PAST_BORROWING "'whenCanBorrow':'TryNextFlavor'"
#define STOP_AT_PREEMPTION "'whenCanPreempt':'MayStopSearch'"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    /* The next job */
    {"a department's own team goes before an outsider of higher priority",
     {ROOMY, "cohort physics f:gpu=6" UNDER("campus"), "queue optics f:gpu=0" IN("physics"),
      "queue visitor f:gpu=0" IN("campus"), "job visitor 8 1 gpu=5", "job optics 1 1 gpu=5",
      "> 2@a", "end 2", "> 1@a"}},
    {"and so it does with fair sharing, whatever the weights",
     {ROOMY, "fair", "cohort physics f:gpu=6" UNDER("campus") WEIGHT("0"),
      "queue optics f:gpu=0" IN("physics"), "queue visitor f:gpu=0" IN("campus") WEIGHT("50"),
      "job visitor 8 1 gpu=5", "job optics 1 1 gpu=5", "> 2@a"}},
    {"borrowers go from the nearest lender to the furthest",
     {ROOMY, "cohort lab f:gpu=7" UNDER("physics"), "cohort physics -" UNDER("campus"),
      "queue near f:gpu=0" IN("lab"), "queue middle f:gpu=0" IN("physics"),
      "queue far f:gpu=0" IN("campus"), "job far 3 1 gpu=7", "job middle 2 1 gpu=7",
      "job near 1 1 gpu=7", "> 3@a", "end 3", "> 2@a", "end 2", "> 1@a"}},
    {"a team has no advantage once a neighbour has used up the department's quota",
     {ROOMY, "cohort campus f:gpu=3", "cohort physics f:gpu=3" UNDER("campus"),
      "queue optics f:gpu=0" IN("physics"), "queue plasma f:gpu=0" IN("physics"),
      "queue visitor f:gpu=0" IN("campus"), "job optics 2 1 gpu=3", "job plasma 1 1 gpu=3",
      "job visitor 8 1 gpu=3", "> 1@a 3@a"}},
    {"a preemptor stands where it will be once its victims have gone",
     {ROOMY, "cohort campus f:gpu=2", "cohort physics f:gpu=5" UNDER("campus"),
      "queue optics f:gpu=0" IN("physics") ",'preemption':{'reclaimWithinCohort':'Any',"
                                           "'borrowWithinCohort':{'policy':'LowerPriority'}}",
      "queue plasma f:gpu=0" IN("physics"), "queue visitor f:gpu=0" IN("campus"),
      "job plasma 0 1 gpu=5", "run", "job visitor 8 1 gpu=2", "job optics 2 1 gpu=4", "> 3!1"}},
    {"what is kept for an outsider that has waited long yields to the department's team",
     {ROOMY, "cohort physics f:gpu=6" UNDER("campus"), "queue optics f:gpu=0" IN("physics"),
      "queue visitor f:gpu=0" IN("campus"), "job optics 0 1 gpu=2", "run", "job visitor 8 1 gpu=6",
      "wait 7200", ">", "job optics 0 1 gpu=3", "> 3@a"}},
    {"what is kept for a job does not count twice in its queue's share",
     {ROOMY, "fair", "cohort c f:gpu=12", "queue x f:gpu=0" IN("c"), "queue y f:gpu=0" IN("c"),
      "queue z f:gpu=0" IN("c"), "job z 0 1 gpu=8", "run", "job x 0 1 gpu=5", "wait 7200", ">",
      "job y 3 1 gpu=6", "end 1", "> 2@a 3@a"}},
    {"two jobs with promises do not wait for each other",
     {"cluster a 1 gpu=6", "fair", "set ResourceFlavor g 'spec':{'nodeLabels':{'pool':'none'}}",
      "cohort c f:gpu=20|g:gpu=20", "queue x g:gpu=0|f:gpu=3" IN("c"),
      "queue y g:gpu=0|f:gpu=3" IN("c"), "queue z f:gpu=2", "job z 0 1 gpu=2", "run",
      "job x 0 1 gpu=6", "job y 0 1 gpu=6", "wait 7200", ">", "end 1", "> 2@a"}},
    {"shares are compared as they would be after admission",
     {ROOMY, "fair", "cohort c f:gpu=13", "queue busy f:gpu=0" IN("c"),
      "queue idle f:gpu=0" IN("c"), "job busy 0 1 gpu=4", "run", "job idle 7 1 gpu=9",
      "job busy 0 1 gpu=2", "> 3@a"}},
    {"equal shares go by priority, however they were rounded",
     {ROOMY, "fair", "cohort c f:gpu=7", "queue one f:gpu=0" IN("c") WEIGHT("0.1"),
      "queue three f:gpu=0" IN("c") WEIGHT("0.3"), "job one 1 1 gpu=2", "job three 2 1 gpu=6",
      "> 2@a", "end 1 2", "job one 2 1 gpu=2", "job three 1 1 gpu=6", "> 3@a"}},
    {"of two weights of zero, the one that would borrow less goes first",
     {ROOMY, "fair", "cohort c f:gpu=7", "queue x f:gpu=0" IN("c") WEIGHT("0"),
      "queue y f:gpu=0" IN("c") WEIGHT("0"), "job x 6 1 gpu=5", "job y 0 1 gpu=3", "> 2@a"}},
    {"departments are compared before their teams",
     {ROOMY, "fair", "cohort campus f:gpu=11", "cohort arts -" UNDER("campus"),
      "cohort law -" UNDER("campus"), "queue film f:gpu=0" IN("arts"),
      "queue music f:gpu=0" IN("arts"), "queue tax f:gpu=0" IN("law"), "job film 0 1 gpu=5",
      "job tax 0 1 gpu=3", "run", "job music 4 1 gpu=3", "job tax 0 1 gpu=3", "> 4@a"}},
    {"what a department borrows in another flavor does not put its team behind",
     {ROOMY, "fair", "cohort campus g:cpu=10", "cohort arts f:gpu=4" UNDER("campus"),
      "queue film f:gpu=0;g:cpu=0" IN("arts"), "queue tax f:gpu=0" IN("campus") WEIGHT("9"),
      "job film 0 1 cpu=9", "run", "job tax 5 1 gpu=3", "job film 0 1 gpu=3", "> 3@a"}},
    {"a team within its own quota is behind if its department borrows",
     {ROOMY, "fair", "cohort arts -" UNDER("campus"), "cohort law f:gpu=3" UNDER("campus"),
      "queue film f:gpu=3" IN("arts"), "queue music f:gpu=0" IN("arts"),
      "queue tax f:gpu=0" IN("law"), "job music 0 1 gpu=3", "run", "job film 5 1 gpu=3",
      "job tax 0 1 gpu=3", "> 3@a"}},
    {"a share is a fraction of all that the tree lends, in any flavor",
     {ROOMY, "fair", "cohort arts f:gpu=4" UNDER("campus"), "cohort law g:gpu=12" UNDER("campus"),
      "queue film f:gpu=0" IN("arts"), "job film 0 1 gpu=2", "run",
      "status ClusterQueue film 'weightedShare':125"}},

    /* The flavor */
    {"past borrowing, the flavor with the nearest lender wins",
     {ROOMY, "cohort campus f:gpu=9,cpu=9", "cohort physics g:gpu=9|h:gpu=9" UNDER("campus"),
      "queue q f:gpu=0|g:gpu=0|h:gpu=0" IN("physics") FUNGIBLE(PAST_BORROWING), "job q 0 1 gpu=2",
      "> 1@a", "placed 1 'nvidia.com/gpu':'g'"}},
    {"a group that must borrow does not let another group borrow needlessly",
     {ROOMY, "cohort c f:cpu=9;g:gpu=9",
      "queue q f:cpu=0;g:gpu=0|h:gpu=4" IN("c") FUNGIBLE(PAST_BORROWING), "job q 0 1 cpu=1,gpu=2",
      "> 1@a", "placed 1 'nvidia.com/gpu':'h'"}},
    {"a flavor that evicts a borrower comes before one that evicts the queue's own job",
     {ROOMY, "queue q f:gpu=5|g:gpu=5" IN("c") PREEMPTS, "queue guest g:gpu=0" IN("c"),
      "job q 1 1 gpu=2", "job guest 7 1 gpu=2", "run", "job q 4 1 gpu=4", "> 3!2", "end 2", "> 3@a",
      "placed 3 'nvidia.com/gpu':'g'"}},
    {"but not if it evicts one of the queue's own as well",
     {ROOMY, "queue q f:gpu=5|g:gpu=5" IN("c") PREEMPTS, "queue guest g:gpu=0" IN("c"),
      "job q 1 1 gpu=4", "job q 1 1 gpu=2", "job guest 0 1 gpu=2", "run", "job q 4 1 gpu=5",
      "> 4!1"}},
    {"nor if the search may stop at preemption",
     {ROOMY, "queue q f:gpu=5|g:gpu=5" IN("c") PREEMPTS FUNGIBLE(STOP_AT_PREEMPTION),
      "queue guest g:gpu=0" IN("c"), "job q 1 1 gpu=2", "job guest 0 1 gpu=2", "run",
      "job q 4 1 gpu=4", "> 3!1"}},
    {"a group that must preempt does not make another group preempt",
     {ROOMY, "queue q f:cpu=3;g:gpu=2|h:gpu=2" IN("c") PREEMPTS, "job q 0 1 cpu=3",
      "job q 0 1 gpu=2", "run", "job q 4 1 cpu=3,gpu=2", "> 3!1", "end 1", "> 3@a",
      "placed 3 'nvidia.com/gpu':'h'"}},
    {"a search that goes past borrowing stops at a later flavor that preempts",
     {ROOMY, "cohort c f:gpu=3", "queue q g:gpu=3" IN("c"), "job q 0 1 gpu=3", "run",
      "queue q f:gpu=0|g:gpu=3" IN("c") PREEMPTS FUNGIBLE(PAST_BORROWING "," STOP_AT_PREEMPTION),
      "job q 4 1 gpu=3", "> 2!1"}},
    {"PreemptionOverBorrowing takes a near lender by force before a far one that is free",
     {ROOMY, "cohort campus f:gpu=4", "cohort physics g:gpu=4" UNDER("campus"),
      "queue visitor g:gpu=0" IN("campus"), "job visitor 0 1 gpu=4", "run",
      "queue q f:gpu=0|g:gpu=0" IN("physics")
          PREEMPTS FUNGIBLE(PAST_BORROWING ",'preference':'PreemptionOverBorrowing'"),
      "job q 0 1 gpu=3", "> 2!1"}},
    {"a flavor that is coming free is better than one that evicts",
     {ROOMY, "queue q f:gpu=3|g:gpu=3" IN("c") PREEMPTS, "jobs 2 q 0 1 gpu=3", "run", "stopping 2",
      "job q 4 1 gpu=3", ">", "end 2", "> 3@a"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    return scenario_run_all(scenarios, COUNT_OF(scenarios));
}
