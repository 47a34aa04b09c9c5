/* Bars for how much of a cluster, a set of clusters or a ClusterQueue's quota is in use. */
#pragma once

#include "cli/table.h"

/* True for the kinds that have a capacity. */
bool capacity_applies(const char *kind);

/* The object's figures, GPUs first, as a new array of {"resource", "used", "total", "promised"}
 * with amounts as integers. A queue has them for each "flavor". */
json_t *capacity_measure(const json_t *object);

/* Adds the cells under CAPACITY_TITLES for one figure, and ends the row. */
#define CAPACITY_TITLES "RESOURCE", "USED", "", ""
void capacity_add_figure(struct table *table, const json_t *figure);

/* Adds one cell, for the resource of which the largest share is used. */
void capacity_add_summary(struct table *table, const json_t *object);
