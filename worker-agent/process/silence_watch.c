#include "worker-agent/process/silence_watch.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/timer.h"
#include "worker-agent/process/local_pod.h"

#define SHORTEST_INTERVAL (CLOCK_SECOND / 20)
#define LONGEST_INTERVAL (15 * CLOCK_SECOND)

enum {
    LOOKS_PER_TIMEOUT = 10
};

struct silence_watch {
    const struct map *pods;
    int64_t timeout;
    void (*changed)(void *context);
    void *context;
    struct timer *timer;
    uint64_t mark;    /* of the logs, at the last look */
    int64_t heard_at; /* monotonic */
    bool is_stalled;
};

/* False if silence would prove nothing: no pod runs, or a log cannot be seen. */
static bool mark_logs(const struct map *pods, uint64_t *mark)
{
    bool any = false;
    MAP_EACH (struct local_pod, pod, pods) {
        if (!local_pod_is_live(pod) || !local_pod_has_begun(pod))
            continue;
        if (!local_pod_mark_logs(pod, mark))
            return false;
        any = true;
    }
    return any;
}

static void look(void *context)
{
    struct silence_watch *watch = context;
    timer_start(watch->timer,
                MIN(MAX(watch->timeout / LOOKS_PER_TIMEOUT, SHORTEST_INTERVAL), LONGEST_INTERVAL));
    int64_t now = clock_monotonic();
    uint64_t mark = 0;
    if (!mark_logs(watch->pods, &mark) || mark != watch->mark)
        watch->heard_at = clock_monotonic();
    watch->mark = mark;
    bool was_stalled = watch->is_stalled;
    watch->is_stalled = now - watch->heard_at >= watch->timeout;
    if (watch->is_stalled != was_stalled)
        watch->changed(watch->context);
}

struct silence_watch *silence_watch_start(struct event_base *loop, const struct map *pods,
                                          int64_t timeout, void (*changed)(void *context),
                                          void *context)
{
    struct silence_watch *watch = memory_allocate(sizeof *watch);
    *watch = (struct silence_watch){.pods = pods,
                                    .timeout = timeout,
                                    .changed = changed,
                                    .context = context,
                                    .timer = timer_new(loop, look, watch),
                                    .heard_at = clock_monotonic()};
    timer_start(watch->timer, 0);
    return watch;
}

void silence_watch_destroy(struct silence_watch *watch)
{
    if (!watch)
        return;
    timer_destroy(watch->timer);
    free(watch);
}

bool silence_watch_is_stalled(const struct silence_watch *watch)
{
    return watch && watch->is_stalled;
}
