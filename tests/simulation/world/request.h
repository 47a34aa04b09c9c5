/* Requests from outside any process, which meet no fault of the network. */
#pragma once

#include "common/document/tree.h"

struct request {
    const char *url;
    const char *token;  /* may be NULL */
    const char *header; /* one more, or NULL */
    const char *method; /* default GET; a PATCH is a merge patch */
    const char *path;
    const json_t *body; /* may be NULL */
    int64_t timeout;    /* 0 to wait for as long as the server lives */
    void *context;
    /* Optional: makes it a stream, and gets each line of a successful answer. */
    void (*line)(void *context, json_t *record);
    /* `code` is 0 if no whole answer came. `body` is borrowed, and may be NULL. */
    void (*done)(void *context, int code, json_t *body);
};

void request_send(struct request request);
