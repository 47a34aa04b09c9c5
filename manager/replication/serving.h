/* The leader's dealings with its standbys, for one term. Private to this folder. */
#pragma once

#include "common/document/tree.h"
#include "manager/replication/standbys.h"
#include "manager/replication/supply.h"

struct event_base;

/* If standbys are expected, the journal is kept for a while even before any has come, so that those
 * of the last term need no snapshot. It comes before the term's first write. */
struct standbys *standbys_create(struct event_base *loop, const char *folder, struct store *store,
                                 struct errands *errands, bool are_expected);
/* Blocks until its errands are over. Accepts NULL. */
void standbys_destroy(struct standbys *standbys);

/* These take the posts to FRAMES_STREAM_PATH and FRAMES_PROGRESS_PATH. The first answers. */
void standbys_start_stream(struct standbys *standbys, struct http_request *request,
                           const json_t *body);
int standbys_note_progress(struct standbys *standbys, const json_t *body, struct error *error);
/* As replication_remark_on_standby(). */
void standbys_remark(struct standbys *standbys, const char *name, const char *url_problem,
                     const char *other_flags);
/* As replication_hand_over(), for what is on disk now. */
void standbys_await(struct standbys *standbys, int64_t limit,
                    void (*done)(void *context, bool is_copied), void *context);
