/* Stands for a JSON value, to tell whether it has changed. */
#pragma once

#include "common/document/tree.h"

enum {
    DIGEST_SIZE = 17
};

/* {0} stands for no value. */
struct digest {
    char text[DIGEST_SIZE];
};

struct digest digest_of(const json_t *value);
/* From its text. */
struct digest digest_read(const char *text);
bool digest_equal(struct digest left, struct digest right);
