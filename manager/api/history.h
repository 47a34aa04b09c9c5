/* Keeps the queues' history (see manager/usage/history.h) in step with the feed, and serves it. */
#pragma once

#include "manager/api/call.h"

struct history_recorder *history_recorder_create(struct objects *objects);
void history_recorder_destroy(struct history_recorder *recorder);

call_handler history_serve;
