/* How objects print as rows of a Table. */
#pragma once

#include "common/document/tree.h"

enum column_flag {
    COLUMN_WIDE = 1 << 0,   /* shown by -o wide only */
    COLUMN_NUMBER = 1 << 1, /* the value is an integer; 0 when missing */
    COLUMN_AGE = 1 << 2,    /* the text is a time, shown as how long ago that was */
};

/* A list of these ends with {0}. */
struct column {
    const char *name;
    const char *description;
    const char *const *path; /* NULL for the whole object */
    /* Writes the value at the path, which may be missing, as text. If this is NULL, lists are
     * joined with commas and maps are written as key=value. */
    void (*write)(struct buffer *text, const json_t *value);
    unsigned flags;
};

#define NAME_COLUMN                                                                                \
    {                                                                                              \
        "Name", "The object's name", .path = TREE_PATH("metadata", "name")                         \
    }
#define AGE_COLUMN                                                                                 \
    {                                                                                              \
        "Age", "Time since creation", TREE_PATH("metadata", "creationTimestamp"),                  \
            .flags = COLUMN_AGE                                                                    \
    }
/* For kinds whose health is their condition of type Active. */
#define ACTIVE_COLUMN                                                                              \
    {                                                                                              \
        "Active", "Whether it can be used", TREE_PATH("status", "conditions"),                     \
            .write = column_write_active                                                           \
    }
#define MESSAGE_COLUMN                                                                             \
    {                                                                                              \
        "Message", "What its condition says", TREE_PATH("status", "conditions"),                   \
            column_write_message, COLUMN_WIDE                                                      \
    }

/* New references. */
json_t *columns_define(const struct column *columns);
json_t *columns_fill(const struct column *columns, const json_t *object, int64_t now);

/* Writers that several kinds share. The last two take a list of conditions. */
void column_write_plain(struct buffer *text, const json_t *value);
void column_write_active(struct buffer *text, const json_t *conditions);
void column_write_message(struct buffer *text, const json_t *conditions);

/* Appends a comma unless `text` is empty. */
void column_separate(struct buffer *text);
