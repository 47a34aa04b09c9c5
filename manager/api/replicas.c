#include "manager/api/replicas.h"

#include "manager/api/handlers.h"
#include "manager/jobs/recording.h"
#include "manager/metrics/exposition.h"

/* A standby that keeps up trails by well under a second. */
#define LONGEST_LAG (10 * CLOCK_SECOND)

static const char *const mode_names[] = {[REPLICA_STAND_ALONE] = "StandAlone",
                                         [REPLICA_OFFLINE] = "Offline",
                                         [REPLICA_SOLO] = "Solo",
                                         [REPLICA_ELECTED] = "Elected"};

static const char *const state_names[] = {
    [STANDBY_IN_STEP] = "InStep",          [STANDBY_COPYING] = "Copying",
    [STANDBY_BEHIND] = "Behind",           [STANDBY_FAILING] = "Failing",
    [STANDBY_UNREACHABLE] = "Unreachable", [STANDBY_GONE] = "Gone"};

enum standby_state replicas_judge_standby(const struct standby_facts *standby)
{
    if (standby->is_connected && *standby->url_problem)
        return STANDBY_UNREACHABLE;
    if (*standby->problem)
        return STANDBY_FAILING;
    if (!standby->is_connected)
        return STANDBY_GONE;
    if (standby->is_copying)
        return STANDBY_COPYING;
    return standby->lag > LONGEST_LAG ? STANDBY_BEHIND : STANDBY_IN_STEP;
}

size_t replicas_count_connected(const struct standbys *standbys)
{
    size_t count = 0;
    for (size_t index = 0; index < standbys_count(standbys); index++)
        count += standbys_get(standbys, index).is_connected;
    return count;
}

static double in_seconds(int64_t duration)
{
    return (double)duration / CLOCK_SECOND;
}

/* The route */

static json_t *describe_leader(const struct replica_facts *facts)
{
    json_t *leader = json_pack("{so ss sI ss sb}", "name", tree_new_string(facts->name), "version",
                               FERRY_VERSION, "epoch", (json_int_t)facts->epoch, "since",
                               clock_format(facts->leads_since).text, "lapsed", facts->is_lapsed);
    if (facts->url)
        tree_set_string(leader, facts->url, "url");
    return leader;
}

static json_t *describe_standby(struct standby_facts standby)
{
    json_t *item =
        json_pack("{so so so ss sf sI sf}", "name", tree_new_string(standby.name), "url",
                  tree_new_string(standby.url), "version", tree_new_string(standby.version),
                  "state", state_names[replicas_judge_standby(&standby)], "lagSeconds",
                  in_seconds(standby.lag), "lagCommits", (json_int_t)standby.lag_commits,
                  "silentSeconds", in_seconds(standby.silence));
    const char *problem = replicas_judge_standby(&standby) == STANDBY_UNREACHABLE
                              ? standby.url_problem
                              : standby.problem;
    if (*problem)
        tree_set_string(item, problem, "problem");
    return item;
}

int replicas_read(const struct call *call, struct error *error)
{
    (void)error;
    const struct replica_facts facts = api_replica_facts(call->api);
    json_auto_t *reply =
        json_pack("{ss s[] s[]}", "mode", mode_names[facts.mode], "standbys", "findings");
    if (call->api->attach) {
        const struct recording_backlog unrecorded = recording_backlog(call->api->core->jobs);
        tree_set(reply, describe_leader(&facts), "leader");
        tree_set(reply, json_integer((json_int_t)unrecorded.count), "unrecorded", "count");
        tree_set(reply, json_real(in_seconds(unrecorded.oldest_age)), "unrecorded",
                 "oldestSeconds");
    }
    for (size_t index = 0; index < standbys_count(facts.standbys); index++)
        json_array_append_new(tree_get(reply, "standbys"),
                              describe_standby(standbys_get(facts.standbys, index)));
    replicas_check_up(call->api, tree_get(reply, "findings"));
    call_reply(call, 200, reply);
    return 0;
}

/* Metrics. Each family is always named, and has samples only where it applies. */

static void write_leader(struct buffer *out, const struct api *api,
                         const struct replica_facts *facts)
{
    const bool is_attached = api->attach != NULL, is_elected = facts->mode == REPLICA_ELECTED;
    const struct recording_backlog unrecorded = recording_backlog(api->core->jobs);
    const struct {
        const char *name;
        const char *help;
        bool applies;
        double value;
        const char *const *labels;
    } gauges[] = {
        {"ferry_leader_info", "Always 1, with the name of the replica that leads.", is_attached, 1,
         EXPOSITION_LABELS("leader", facts->name)},
        {"ferry_leader_solo", "1 if it lacks the rights to use a Lease.", is_attached, !is_elected,
         NULL},
        {"ferry_leader_epoch", "A number that rises with each new leader.", is_elected,
         (double)facts->epoch, NULL},
        {"ferry_leader_lapsed", "1 if it cannot renew its Lease, and so places nothing.",
         is_elected, facts->is_lapsed, NULL},
        {"ferry_standbys", "The standbys that are connected.", is_elected && facts->url,
         (double)replicas_count_connected(facts->standbys), NULL},
        {"ferry_unrecorded_decisions", "Decisions that have yet to reach the attached cluster.",
         is_attached, (double)unrecorded.count, NULL},
        {"ferry_unrecorded_seconds", "How long the oldest of them has waited.", is_attached,
         in_seconds(unrecorded.oldest_age), NULL},
    };
    for (size_t index = 0; index < COUNT_OF(gauges); index++) {
        exposition_family(out, gauges[index].name, "gauge", gauges[index].help);
        if (gauges[index].applies)
            exposition_sample(out, gauges[index].name, gauges[index].labels, gauges[index].value);
    }
}

static void write_standbys(struct buffer *out, const struct standbys *standbys)
{
    static const char *const gauges[][2] = {
        {"ferry_standby_info", "Always 1, with the standby's version."},
        {"ferry_standby_connected", "1 if the standby and the leader can reach each other."},
        {"ferry_standby_lag_seconds", "The age of the oldest commit that the standby lacks."},
        {"ferry_standby_lag_commits", "How many commits the standby lacks."},
    };
    for (size_t gauge = 0; gauge < COUNT_OF(gauges); gauge++) {
        exposition_family(out, gauges[gauge][0], "gauge", gauges[gauge][1]);
        for (size_t index = 0; index < standbys_count(standbys); index++) {
            const struct standby_facts standby = standbys_get(standbys, index);
            const double values[] = {1, standby.is_connected && !*standby.url_problem,
                                     in_seconds(standby.lag), (double)standby.lag_commits};
            exposition_sample(out, gauges[gauge][0],
                              EXPOSITION_LABELS("standby", standby.name,
                                                gauge == 0 ? "version" : NULL, standby.version),
                              values[gauge]);
        }
    }
}

void replicas_write_metrics(struct buffer *out, const struct api *api)
{
    const struct replica_facts facts = api_replica_facts(api);
    write_leader(out, api, &facts);
    write_standbys(out, facts.standbys);
}
