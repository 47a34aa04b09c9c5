/* A job as it was read at one moment, with the sources of its objects. */
#pragma once

#include "manager/views/derived/kind.h"

struct reading;

/* In order of name. They belong to the reading. */
struct sources {
    const struct source *items;
    size_t count;
};

/* Takes over what `read` owns, and leaves it {0}. */
struct reading *reading_create(const struct resource *resource, struct job_reading *read);

/* In all of these, NULL stands for a job that does not exist. */
struct reading *reading_hold(struct reading *reading);
void reading_drop(struct reading *reading);
/* For SCOPED. */
void reading_release(struct reading **variable);
/* For one that is to be kept; see basis_pack(). */
void reading_pack(struct reading *reading, const struct reading *earlier);
/* About how much memory it takes, once it is packed. */
size_t reading_bytes(const struct reading *reading);
struct sources reading_sources(struct reading *reading, const struct derived_kind *kind);

/* The place of the first source whose name is not less than this. */
size_t sources_seek(struct sources sources, const char *name);
