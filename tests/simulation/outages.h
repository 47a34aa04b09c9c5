/* What can befall one of the manager's processes. Each also tells the referee. */
#pragma once

#include <stdint.h>

void outages_cut_power(int replica);
void outages_hand_over(int replica);
void outages_wipe(int replica);
void outages_wipe_all(void);

void outages_freeze(int replica, int64_t duration);
void outages_freeze_with_clock(int replica, int64_t duration);
void outages_slow_down_disk(int replica, int64_t duration);

void outages_cut_from_cluster(int replica, int64_t duration);
void outages_cut_from_lease(int replica, int64_t duration);
/* It learns nothing from the Lease or from its watches, but its other writes get through. */
void outages_cut_from_news(int replica, int64_t duration);
void outages_cut_from_peers(int replica, int64_t duration);
/* Its standbys' copies fall behind, and all else goes on. */
void outages_cut_from_copying(int replica, int64_t duration);
void outages_cut_from_agent(int replica, int cluster, int64_t duration);
