/* A person's request, which they repeat until they hear an answer that they can take. */
#pragma once

#include "common/document/tree.h"

/* It must last until it is done. */
struct errand {
    const char *method;
    const char *path;
    bool to_manager; /* also when it is attached */
    void *context;
    /* Called before each try. Returns the body as a new reference. May be NULL. */
    json_t *(*prepare)(void *context);
    /* Given each answer, with code 0 for none. False asks for another try. */
    bool (*answered)(void *context, int code, const json_t *body);
};

/* Objects live at this URL, or with NULL in the manager. */
void errand_begin(const char *attached_url);
void errand_start(struct errand *errand, int64_t delay);
bool errand_is_any_open(void);
