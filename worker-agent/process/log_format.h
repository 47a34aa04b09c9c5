/* What the writer and the reader of a log agree on; see log_file.h. */
#pragma once

#define LOG_OLDER_SUFFIX ".1"
#define LOG_HEADING_START "ferry: the log was cut here, before its part " /* and the number */

enum {
    LOG_SECONDS_LENGTH = sizeof "2000-01-01T00:00:00" - 1,
    LOG_STAMP_LENGTH = sizeof "2000-01-01T00:00:00.000Z " - 1,
    LOG_HEADING_LIMIT = 256
};
