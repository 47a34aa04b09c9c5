/* The scheduler's parts, for the files that carry out its interface. Private to this folder. */
#pragma once

#include "manager/scheduler/explanation/explain.h"
#include "manager/scheduler/growing.h"
#include "manager/scheduler/outlook/outlook.h"
#include "manager/scheduler/scheduler.h"
#include "manager/scheduler/turn.h"

struct scheduler {
    struct configuration *configuration;
    struct admitted *admitted;
    struct claims *claims;
    struct reservations *reservations;
    struct run_times *run_times;
    struct setback_records *setbacks;
    struct agenda *agenda;
    struct routes *routes;
    struct lines *lines;
    struct outlook *outlook;
    struct search_grounds grounds;
    struct growing growing;
    struct allowance promising;
    int64_t work;
    int64_t now;
    int64_t second_look_at; /* see look_again() */
    uint64_t changes_seen;
    uint64_t layout;
    bool layout_changed;
    bool has_swept_nodes; /* that have yet to be tidied */
};

/* Must come before anything reads what is derived from the objects and nodes. */
void scheduler_refresh(struct scheduler *scheduler);
void scheduler_note_freed_room(struct scheduler *scheduler);
/* A job that is submitted now. It borrows the shape and the routing. */
struct search_subject scheduler_newcomer(struct scheduler *scheduler, const struct shape *shape,
                                         const struct routing *routing, struct run_terms terms,
                                         int64_t now);
