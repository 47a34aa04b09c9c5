/* The files of schema/ that are compiled into the binary. */
#pragma once

struct schema_file {
    const char *path; /* relative to schema/, such as "migrations/001-initial.sql" */
    const char *text;
};

/* Sorted by path. The last entry's path is NULL. */
extern const struct schema_file schema_files[];
