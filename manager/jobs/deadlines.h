/* Gives each attempt whose time has come its EVENT_TIMER, a few at a time. Private to this folder.
 */
#pragma once

#include "manager/jobs/jobs.h"

struct deadlines;

struct deadlines *deadlines_create(struct jobs *jobs);
void deadlines_destroy(struct deadlines *deadlines);
