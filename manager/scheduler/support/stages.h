/* Which of a job's pod sets can have pods at the same time. */
#pragma once

#include "common/model/demand.h"

/* Start from STAGES_NONE, and add each pod set's span. */
struct stages {
    uint64_t starts; /* a bit for each stage in which a set starts; the peak is in one of them */
    uint64_t common; /* and for each that all the sets share */
};

#define STAGES_NONE ((struct stages){0, UINT64_MAX})

static inline void stages_add(struct stages *stages, struct stage_span span)
{
    stages->starts |= (uint64_t)1 << span.first;
    stages->common &= UINT64_MAX << span.first & UINT64_MAX >> (STAGE_LIMIT - 1 - span.last);
}

/* True if some sets never run together, so that the job's peak may be less than its sum. */
static inline bool stages_take_turns(struct stages stages)
{
    return stages.common == 0;
}

/* Removes and gives the earliest of `starts`, which must not be empty. */
static inline int32_t stages_take_start(struct stages *stages)
{
    int32_t stage = __builtin_ctzll(stages->starts);
    stages->starts &= stages->starts - 1;
    return stage;
}

static inline bool stages_include(struct stage_span span, int32_t stage)
{
    return span.first <= stage && stage <= span.last;
}
