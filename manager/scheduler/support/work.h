/* The scheduler reads no clock, so it bounds each call by counting work. One unit is about what it
 * takes to look at one node: a few nanoseconds. */
#pragma once

enum {
    WORK_SLICE = 250000 /* after this much, the rest waits for a later call */
};
