#include "worker-agent/backend/open_files.h"

#include <sys/param.h>
#include <sys/resource.h>

static rlim_t given; /* 0 unless the limit has been raised */

size_t open_files_raise(size_t wanted)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {MIN(wanted, limit.rlim_max), limit.rlim_max};
    if (raised.rlim_cur <= limit.rlim_cur || setrlimit(RLIMIT_NOFILE, &raised) < 0)
        return limit.rlim_cur;
    given = given ? given : limit.rlim_cur;
    return raised.rlim_cur;
}

void open_files_restore(void)
{
    struct rlimit limit;
    if (given && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){MIN(given, limit.rlim_max), limit.rlim_max});
}
