/* What a standby tells and gives a replica that is about to lead. Private to this folder. */
#pragma once

#include "manager/replication/follower.h"

struct offers;

/* All is borrowed. */
struct offers *offers_create(const char *folder, struct errands *errands,
                             const struct follower *follower);
/* Blocks until its errands are over. Accepts NULL. */
void offers_destroy(struct offers *offers);

/* These answer FRAMES_OFFER_PATH and FRAMES_SNAPSHOT_PATH. */
void offers_describe(const struct offers *offers, struct http_request *request, const json_t *body);
void offers_send_snapshot(struct offers *offers, struct http_request *request);
