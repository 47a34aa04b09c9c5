#include "tests/simulation/cluster/logs.h"

#include <string.h>

#include "common/base/text.h"
#include "tests/simulation/cluster/writes.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

static int64_t earliest_wanted(const struct http_request *request)
{
    const char *date = http_query(request, "sinceTime");
    const char *age = http_query(request, "sinceSeconds");
    int64_t value = 0;
    assert_true(date ? clock_parse(date, &value) : !age || text_to_integer(age, &value));
    return age ? clock_now() - value * CLOCK_SECOND : value;
}

static const char *stamp(int64_t date)
{
    return world_format("%.19s.%03d000000Z ", clock_format(date).text, (int)(date % CLOCK_SECOND));
}

void logs_serve(struct kubelets *kubelets, struct http_request *request, const json_t *pod)
{
    const struct target target = {.request = request, .plural = "pods"};
    int64_t date = 0, limit = INT64_MAX;
    if (!kubelets_read_log(kubelets, pod, &date)) {
        writes_refuse(&target, 500, "InternalError", "error dialing backend: no route to host");
        return;
    }
    if (!date) {
        writes_refuse(&target, 400, "BadRequest", "container is waiting to start");
        return;
    }
    const char *line = date < earliest_wanted(request)
                           ? ""
                           : world_format("%sstep %lld\n",
                                          http_query_flag(request, "timestamps") ? stamp(date) : "",
                                          (long long)date);
    if (http_query(request, "limitBytes"))
        assert_true(text_to_integer(http_query(request, "limitBytes"), &limit));
    http_reply(request, 200, "text/plain", line, strnlen(line, (size_t)limit));
}
