/* The files of the web page, compiled into the binary. */
#pragma once

struct dashboard_file {
    const char *path; /* relative to dashboard/, such as "pages/job.js" */
    const char *text;
};

/* Sorted by path. The last entry's path is NULL. */
extern const struct dashboard_file dashboard_files[];
