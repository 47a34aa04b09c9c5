#include "tests/simulation/outages.h"

#include <string.h>

#include "common/base/text.h"
#include "manager/relay/peers.h"
#include "manager/replication/replication.h"
#include "tests/simulation/deployment/manager_process.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/referee/history.h"
#include "tests/simulation/referee/terms.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/network.h"
#include "tests/simulation/world/syncs.h"

void outages_cut_power(int replica)
{
    history_note_loss(replica);
    manager_process_cut_power(replica);
}

void outages_hand_over(int replica)
{
    terms_note_stop(replica);
    manager_process_terminate(replica);
}

void outages_wipe(int replica)
{
    terms_note_wipe(replica);
    manager_process_wipe(replica);
}

void outages_wipe_all(void)
{
    account_count("losses of an attached manager's data");
    for (int replica = 0; replica < manager_process_count(); replica++)
        outages_wipe(replica);
}

void outages_freeze(int replica, int64_t duration)
{
    world_freeze(manager_process_loop(replica), duration);
    records_note_delay(manager_process_loop(replica)->frozen_until);
}

void outages_freeze_with_clock(int replica, int64_t duration)
{
    terms_note_stopped_clock(replica);
    world_freeze_with_clock(manager_process_loop(replica), duration);
    records_note_delay(manager_process_loop(replica)->frozen_until);
}

void outages_slow_down_disk(int replica, int64_t duration)
{
    syncs_slow_down(manager_process_loop(replica)->disk, duration);
    records_note_delay(world_elapsed() + duration + SYNCS_SLOWEST);
    history_note_hitch(replica, duration + SYNCS_SLOWEST);
}

void outages_cut_from_cluster(int replica, int64_t duration)
{
    network_cut(manager_process_loop(replica), PLAN_ATTACHED_CLUSTER, duration);
}

static bool is_for_the_lease(const struct http_request *request)
{
    return strstr(http_path(request), "/leases") != NULL;
}

void outages_cut_from_lease(int replica, int64_t duration)
{
    network_cut_some(manager_process_loop(replica), PLAN_ATTACHED_CLUSTER, duration,
                     is_for_the_lease);
}

static bool brings_news(const struct http_request *request)
{
    return text_equal(http_method(request), "GET") || is_for_the_lease(request);
}

void outages_cut_from_news(int replica, int64_t duration)
{
    network_cut_some(manager_process_loop(replica), PLAN_ATTACHED_CLUSTER, duration, brings_news);
}

void outages_cut_from_peers(int replica, int64_t duration)
{
    for (int peer = 0; peer < manager_process_count(); peer++) {
        if (peer == replica)
            continue;
        network_cut(manager_process_loop(replica), manager_process_host(peer), duration);
        network_cut(manager_process_loop(peer), manager_process_host(replica), duration);
    }
}

static bool brings_history(const struct http_request *request)
{
    return text_starts_with(http_path(request), PEERS_PREFIX REPLICATION_SEGMENT);
}

void outages_cut_from_copying(int replica, int64_t duration)
{
    for (int peer = 0; peer < manager_process_count(); peer++)
        network_cut_some(manager_process_loop(peer), manager_process_host(replica), duration,
                         brings_history);
}

void outages_cut_from_agent(int replica, int cluster, int64_t duration)
{
    network_cut(worker_agent(cluster), manager_process_host(replica), duration);
}
