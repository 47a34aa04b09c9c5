/* What "ferry doctor" and the dashboard say of the replicas. */
#include <inttypes.h>

#include "common/base/text.h"
#include "common/model/checkup.h"
#include "manager/api/replicas.h"
#include "manager/jobs/recording.h"

#define FIND(findings, level, ...) checkup_add(findings, CHECKUP_ATTACHMENT, level, __VA_ARGS__)

#define LONGEST_UNRECORDED (10 * CLOCK_SECOND)

enum {
    /* An upgrade of three replicas may move the lead three times. */
    MOST_TERMS_IN_AN_HOUR = 5
};

void replicas_check_standby(struct standby_facts standby, json_t *findings)
{
    switch (replicas_judge_standby(&standby)) {
    case STANDBY_IN_STEP:
        FIND(findings, CHECKUP_OK, "standby %s is in step (%.1f s behind)", standby.name,
             (double)standby.lag / CLOCK_SECOND);
        break;
    case STANDBY_COPYING:
        checkup_fix(FIND(findings, CHECKUP_WARNING,
                         "standby %s has been copying the leader's database for %s", standby.name,
                         clock_format_duration(standby.lag).text),
                    "Let it finish before you stop the leader, which alone has the history.");
        break;
    case STANDBY_BEHIND:
        checkup_fix(FIND(findings, CHECKUP_WARNING,
                         "standby %s is %s behind, so a failover would lose that much history",
                         standby.name, clock_format_duration(standby.lag).text),
                    "Check its disk, its CPU, and the network between it and the leader.");
        break;
    case STANDBY_FAILING:
        checkup_fix(FIND(findings, CHECKUP_WARNING, "standby %s cannot keep its copy: %s",
                         standby.name, standby.problem),
                    "Read its log, and see that its disk has room.");
        break;
    case STANDBY_UNREACHABLE:
        checkup_fix(FIND(findings, CHECKUP_FAULT,
                         "standby %s cannot be reached at its --replica-url, so no replica could "
                         "follow it if it led: %s",
                         standby.name, standby.url_problem),
                    "Restart it with a --replica-url that leads to it alone, and not to a "
                    "balancer. Check network policies.");
        break;
    case STANDBY_GONE:
        checkup_fix(FIND(findings, CHECKUP_WARNING, "standby %s has not been heard for %s",
                         standby.name, clock_format_duration(standby.silence).text),
                    "Start it, or read its log. One that was removed is forgotten after %s.",
                    clock_format_duration(STANDBYS_REMEMBERED).text);
        return;
    }
    if (*standby.other_flags)
        checkup_fix(FIND(findings, CHECKUP_WARNING,
                         "standby %s has other flags than the leader, and would apply them if it "
                         "led: %s",
                         standby.name, standby.other_flags),
                    "Restart whichever is wrong with the other's flags.");
    if (!text_equal(standby.version, FERRY_VERSION))
        checkup_fix(FIND(findings, CHECKUP_WARNING,
                         "standby %s has version %s, and the leader " FERRY_VERSION, standby.name,
                         standby.version),
                    "Finish the upgrade. An older replica cannot lead on a newer one's data.");
}

static void check_lease(const struct replica_facts *facts, json_t *findings)
{
    if (facts->is_lapsed)
        checkup_fix(FIND(findings, CHECKUP_FAULT,
                         "the leader, %s, cannot renew its Lease in namespace %s, so it places and "
                         "stops nothing",
                         facts->name, facts->namespace),
                    "Repair the API server, or the way to it. The leader's log has the cause. "
                    "Running jobs go on.");
    else if (facts->url)
        FIND(findings, CHECKUP_OK, "%s has been the leader for %s, in epoch %" PRId64, facts->name,
             clock_format_duration(clock_now() - facts->leads_since).text, facts->epoch);
    else
        FIND(findings, CHECKUP_OK,
             "%s holds the Lease, and is the only replica, since it has no --replica-url",
             facts->name);
    if (facts->recent_terms > MOST_TERMS_IN_AN_HOUR)
        checkup_fix(FIND(findings, CHECKUP_WARNING,
                         "a new leader has begun %" PRId64 " times in the last hour",
                         facts->recent_terms),
                    "Read the replicas' logs. Look for restarts, a lack of CPU or memory, and a "
                    "slow API server.");
}

static void check_standbys(const struct replica_facts *facts, json_t *findings)
{
    if (facts->url && replicas_count_connected(facts->standbys) == 0)
        checkup_fix(FIND(findings, CHECKUP_WARNING,
                         "no standby is connected, so none has a copy of the latest history"),
                    "Start another replica. If one runs, see that it can reach %s.", facts->url);
    for (size_t index = 0; index < standbys_count(facts->standbys); index++)
        replicas_check_standby(standbys_get(facts->standbys, index), findings);
}

static void check_records(const struct api *api, json_t *findings)
{
    const struct recording_backlog unrecorded = recording_backlog(api->core->jobs);
    if (unrecorded.oldest_age > LONGEST_UNRECORDED)
        checkup_fix(FIND(findings, CHECKUP_FAULT,
                         "%zu decision%s not been written to the cluster, the oldest for %s, and "
                         "no job starts or stops until its own has",
                         unrecorded.count, unrecorded.count == 1 ? " has" : "s have",
                         clock_format_duration(unrecorded.oldest_age).text),
                    "The leader's log has the cluster's answer. Look for a webhook or policy that "
                    "refuses edits to jobs, a missing right to patch them, or a slow API server.");
}

void replicas_check_up(const struct api *api, json_t *findings)
{
    const struct replica_facts facts = api_replica_facts(api);
    switch (facts.mode) {
    case REPLICA_STAND_ALONE:
        return;
    case REPLICA_OFFLINE:
        checkup_fix(FIND(findings, CHECKUP_WARNING,
                         "this is an attached manager's data, started with --offline, so it runs "
                         "no jobs"),
                    "For real use, start it with --attach instead.");
        return;
    case REPLICA_SOLO:
        checkup_fix(FIND(findings, CHECKUP_WARNING,
                         "the manager runs solo: it can have no replicas, and its keys and tokens "
                         "are on its disk alone, because %s",
                         facts.refusal),
                    "Give it the chart's Role for its Lease and Secrets in namespace %s, and "
                    "restart it.",
                    facts.namespace);
        break;
    case REPLICA_ELECTED:
        check_lease(&facts, findings);
        check_standbys(&facts, findings);
        break;
    }
    check_records(api, findings);
}
