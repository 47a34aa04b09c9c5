/* A replica that is about to lead asks the others how far their copies go, and takes the best if it
 * has much that its own lacks. Private to this folder. */
#pragma once

#include "common/document/tree.h"
#include "manager/replication/follower.h"

struct search;

/* `done` is called from the loop, within a few seconds. */
struct search *search_start(struct event_base *loop, struct follower *follower,
                            const struct introduction *introduction, const json_t *urls,
                            void (*done)(void *context), void *context);
/* Stops it, with no callback. Accepts NULL. */
void search_destroy(struct search *search);
bool search_is_over(const struct search *search);
