#include "manager/scheduler/reservations/report.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/model/checkup.h"

/* Why a Reservation is not ready. The first that applies is given. */
enum trouble {
    TROUBLE_QUEUE_MISSING,
    TROUBLE_CLUSTER_MISSING,
    TROUBLE_CLUSTER_AWAY,
    TROUBLE_SHORT,
    TROUBLE_NO_NODES,
    TROUBLE_OVERLAP,
    TROUBLE_QUOTA,
    TROUBLE_NONE
};

static const struct {
    const char *reason;
    const char *fix;
} troubles[] = {
    [TROUBLE_QUEUE_MISSING] = {"QueueMissing", "Create that ClusterQueue, or correct spec.queues."},
    [TROUBLE_CLUSTER_MISSING] = {"ClusterMissing", "Add that cluster, or correct spec.clusters."},
    [TROUBLE_CLUSTER_AWAY] = {"ClusterAway",
                              "Bring that cluster back. Otherwise other nodes will be chosen."},
    [TROUBLE_SHORT] = {"Short", "Ask for less, select more, or bring the missing nodes back."},
    [TROUBLE_NO_NODES] = {"NoNodes", "Check its clusters, and the labels of their nodes."},
    [TROUBLE_OVERLAP] = {"Overlap", "Change the dates or the nodes of one of the two."},
    [TROUBLE_QUOTA] = {"QuotaShort", "Raise the quota, or ask for less."},
};

/* Figures */

static void find_places(const struct choice_grounds *grounds, struct reservation *reservation)
{
    reservation_forget_places(reservation);
    MAP_EACH (struct capacity, cluster, configuration_clusters(grounds->configuration)) {
        slot_list slots = node_set_list_slots(reservation->nodes, cluster);
        if (slots.count || tree_get(reservation->chosen, capacity_name(cluster)))
            ARRAY_ADD(reservation->places,
                      (struct reserved_place){text_copy(capacity_name(cluster)), slots.count,
                                              node_set_total(cluster, &slots)});
        free(slots.items);
    }
}

static void add_places(json_t *status, const struct reservation *reservation)
{
    json_t *clusters = json_array();
    json_t *resources = json_object();
    size_t nodes = 0;
    ARRAY_EACH (place, reservation->places) {
        json_auto_t *own = requests_encode(&place->resources);
        json_t *entry = json_pack("{s:o,s:I}", "name", tree_new_string(place->cluster), "nodeCount",
                                  (json_int_t)place->nodes);
        tree_set(entry, json_deep_copy(tree_get(reservation->chosen, place->cluster)), "nodes");
        json_array_append_new(clusters, entry);
        amounts_add(resources, own, 1);
        nodes += place->nodes;
    }
    tree_remove(resources, "pods");
    tree_set(status, json_integer((json_int_t)nodes), "nodeCount");
    tree_set(status, resources, "resources");
    tree_set(status, clusters, "clusters");
}

static void add_shortfall(json_t *status, const struct reservation *reservation)
{
    const json_t *spec = reservation->spec;
    int64_t wanted = reservation_is_sized(reservation)
                         ? tree_integer(spec, 0, "nodeCount")
                         : (int64_t)json_array_size(tree_get(spec, "nodes"));
    int64_t lacking = wanted - tree_integer(status, 0, "nodeCount");
    if (lacking > 0)
        tree_set(status, json_integer(lacking), "short", "nodeCount");
    TREE_EACH_MEMBER (resource, quantity, tree_get(spec, "resources")) {
        tally left = quantity_amount(resource, quantity);
        ARRAY_EACH (place, reservation->places)
            left -= requests_amount(&place->resources, resource);
        if (left > 0)
            tree_set_string(status, tally_format(resource, left).text, "short", "resources",
                            resource);
    }
}

/* Troubles. Each gives a sentence for the caller to free, or NULL. */

struct inquiry {
    const struct choice_grounds *grounds;
    const struct reservation *reservation;
    const json_t *status;
};

static const struct queue *find_queue(const struct inquiry *inquiry, const json_t *name)
{
    const struct queue *queue =
        queues_find(configuration_queues(inquiry->grounds->configuration), tree_as_string(name));
    return queue && queue_rules(queue)->object ? queue : NULL;
}

static char *tell_missing_queue(const struct inquiry *inquiry)
{
    TREE_EACH_ITEM (name, tree_get(inquiry->reservation->spec, "queues"))
        if (!find_queue(inquiry, name))
            return text_format("ClusterQueue %s does not exist", tree_as_string(name));
    return NULL;
}

static char *tell_missing_cluster(const struct inquiry *inquiry)
{
    const struct settings *settings = configuration_settings(inquiry->grounds->configuration);
    TREE_EACH_ITEM (name, tree_get(inquiry->reservation->spec, "clusters"))
        if (!settings_get(settings, KIND_WORKER_CLUSTER, tree_as_string(name)))
            return text_format("WorkerCluster %s does not exist", tree_as_string(name));
    return NULL;
}

static char *tell_away_cluster(const struct inquiry *inquiry)
{
    const char *name = choice_away_cluster(inquiry->grounds, inquiry->reservation);
    return name ? text_format("Its nodes are on cluster %s, which is not connected or is cordoned",
                              name)
                : NULL;
}

static char *tell_shortfall(const struct inquiry *inquiry)
{
    const json_t *shortfall = tree_get(inquiry->status, "short");
    size_t nodes = (size_t)tree_integer(shortfall, 0, "nodeCount");
    if (nodes)
        return text_format("It is short of %zu node%s", nodes, text_plural(nodes));
    SCOPED_FREE char *amounts = amounts_describe(tree_get(shortfall, "resources"));
    return shortfall ? text_format("It is short of %s", amounts) : NULL;
}

static char *tell_no_nodes(const struct inquiry *inquiry)
{
    return inquiry->reservation->places.count ? NULL : text_copy("It selects no node that exists");
}

static bool names_all_of(const struct reservation *reservation, const struct reservation *other)
{
    TREE_EACH_ITEM (name, tree_get(other->spec, "queues"))
        if (!tree_contains_string(tree_get(reservation->spec, "queues"), tree_as_string(name)))
            return false;
    return true;
}

static char *tell_overlap(const struct inquiry *inquiry)
{
    const struct reservation *own = inquiry->reservation;
    ARRAY_EACH (other, *inquiry->grounds->reservations)
        if (reservation_overlaps(own, *other) && !names_all_of(*other, own) &&
            node_set_meets(own->nodes, (*other)->nodes))
            return text_format("Reservation %s keeps its queues off some of its nodes for some of "
                               "the time",
                               (*other)->name);
    return NULL;
}

static tally most_quota(const struct inquiry *inquiry, const char *resource)
{
    tally most = 0;
    TREE_EACH_ITEM (name, tree_get(inquiry->reservation->spec, "queues")) {
        const struct account *account = queue_account(find_queue(inquiry, name));
        ACCOUNT_EACH_QUOTA (quota, account)
            if (quota_figures(quota)->defined &&
                text_equal(quota_figures(quota)->resource, resource))
                most += quota_potential(quota);
    }
    return most;
}

static char *tell_short_quota(const struct inquiry *inquiry)
{
    if (reservation_is_maintenance(inquiry->reservation))
        return NULL;
    TREE_EACH_MEMBER (resource, quantity, tree_get(inquiry->reservation->spec, "resources")) {
        tally most = most_quota(inquiry, resource);
        if (most < quantity_amount(resource, quantity))
            return text_format("Its queues' quota allows only %s %s",
                               tally_format(resource, most).text, resource);
    }
    return NULL;
}

static void set_condition(json_t *status, bool holds, const char *reason, const char *message)
{
    tree_set(status,
             json_pack("[{s:s,s:s,s:s,s:o}]", "type", "Ready", "status", holds ? "True" : "False",
                       "reason", reason, "message", tree_new_string(message)),
             "conditions");
}

static void add_readiness(json_t *status, const struct choice_grounds *grounds,
                          const struct reservation *reservation)
{
    static char *(*const tell[TROUBLE_NONE])(const struct inquiry *) = {
        [TROUBLE_QUEUE_MISSING] = tell_missing_queue,
        [TROUBLE_CLUSTER_MISSING] = tell_missing_cluster,
        [TROUBLE_CLUSTER_AWAY] = tell_away_cluster,
        [TROUBLE_SHORT] = tell_shortfall,
        [TROUBLE_NO_NODES] = tell_no_nodes,
        [TROUBLE_OVERLAP] = tell_overlap,
        [TROUBLE_QUOTA] = tell_short_quota};
    for (enum trouble trouble = 0; trouble < TROUBLE_NONE; trouble++) {
        SCOPED_FREE char *message = tell[trouble](&(struct inquiry){grounds, reservation, status});
        if (message) {
            set_condition(status, false, troubles[trouble].reason, message);
            return;
        }
    }
    bool closes = reservation_is_maintenance(reservation);
    size_t nodes = (size_t)tree_integer(status, 0, "nodeCount");
    SCOPED_FREE char *message =
        text_format("It %s %zu node%s", closes ? "closes" : "keeps", nodes, text_plural(nodes));
    set_condition(status, true, closes ? "Closed" : "Kept", message);
}

void report_review(const struct choice_grounds *grounds, struct reservation *reservation,
                   int64_t now)
{
    bool has_ended = now >= reservation->end;
    const char *phase = has_ended ? "Ended" : now >= reservation->start ? "Active" : "Pending";
    json_auto_t *status = json_pack("{s:s,s:I}", "phase", phase, "overrunningJobs",
                                    (json_int_t)reservation->overrunning_jobs);
    find_places(grounds, reservation);
    add_places(status, reservation);
    if (has_ended) {
        set_condition(status, false, "Ended", "It has ended");
    } else {
        add_shortfall(status, reservation);
        add_readiness(status, grounds, reservation);
    }
    if (json_equal(status, reservation->status))
        return;
    json_decref(reservation->status);
    reservation->status = TAKE(status);
    reservation->status_is_due = true;
}

void report_check_up(const struct reservation *reservation, json_t *findings)
{
    const json_t *ready = json_array_get(tree_get(reservation->status, "conditions"), 0);
    size_t jobs = (size_t)tree_integer(reservation->status, 0, "overrunningJobs");
    for (enum trouble trouble = 0; trouble < TROUBLE_NONE; trouble++)
        if (text_equal(tree_string(ready, "reason"), troubles[trouble].reason))
            checkup_fix(checkup_add(findings, CHECKUP_QUEUES, CHECKUP_WARNING,
                                    "Reservation %s is not ready: %s", reservation->name,
                                    tree_string(ready, "message")),
                        "%s", troubles[trouble].fix);
    if (jobs)
        checkup_fix(
            checkup_add(findings, CHECKUP_QUEUES, CHECKUP_WARNING,
                        "%zu running job%s expected to run into Reservation %s", jobs,
                        jobs == 1 ? " is" : "s are", reservation->name),
            "A Reservation stops no job. Suspend those on its nodes, or drain the cluster.");
}
