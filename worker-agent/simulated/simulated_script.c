#include "worker-agent/simulated/simulated_script.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "common/model/members.h"
#include "worker-agent/backend/node_options.h"

#define ANNOTATION_EXIT_CODE "ferry.dev/simulated-exit-code"
#define ANNOTATION_STALLS "ferry.dev/simulated-stalls"
#define ANNOTATION_STOP_SECONDS "ferry.dev/simulated-stop-seconds"
#define LONGEST_SECONDS 1e9

enum {
    HIGHEST_EXIT_CODE = 255
};

static const char *annotation(const json_t *mirror, const char *key)
{
    return tree_string(mirror, "metadata", "annotations", key);
}

static int read_seconds(const char *key, const char *text, int64_t *duration, struct error *error)
{
    char *end;
    double seconds = strtod(text, &end);
    if (*end == '\0' && seconds >= 0 && seconds <= LONGEST_SECONDS) {
        *duration = (int64_t)(seconds * 1000);
        return 0;
    }
    SCOPED_FREE char *path = text_format("metadata.annotations[%s]", key);
    return error_field(error, path, "\"%s\" is not a number of seconds from 0 to %.0f", text,
                       LONGEST_SECONDS);
}

static int read_number(const json_t *mirror, const char *key, int64_t most, int64_t *number,
                       struct error *error)
{
    const char *text = annotation(mirror, key);
    *number = 0;
    if (!*text || (text_to_integer(text, number) && *number >= 0 && *number <= most))
        return 0;
    SCOPED_FREE char *path = text_format("metadata.annotations[%s]", key);
    return error_field(error, path, "\"%s\" is not a whole number from 0 to %" PRId64, text, most);
}

static int read_stop_delays(struct simulated_script *script, const json_t *mirror,
                            struct error *error)
{
    json_auto_t *items = node_options_split(annotation(mirror, ANNOTATION_STOP_SECONDS));
    script->stop_delays = member_allocate_items(json_array_size(items), sizeof(int64_t));
    TREE_EACH_ITEM (item, items)
        if (read_seconds(ANNOTATION_STOP_SECONDS, tree_as_string(item),
                         &script->stop_delays[script->stop_delay_count++], error) < 0)
            return -1;
    return 0;
}

int simulated_script_read(struct simulated_script *script, const struct adapter *adapter,
                          const json_t *mirror, int64_t attempt_number, struct error *error)
{
    *script = (struct simulated_script){0};
    int64_t stalls;
    if (read_seconds(ANNOTATION_SIMULATED_SECONDS, annotation(mirror, ANNOTATION_SIMULATED_SECONDS),
                     &script->duration, error) < 0 ||
        read_number(mirror, ANNOTATION_EXIT_CODE, HIGHEST_EXIT_CODE, &script->exit_code, error) <
            0 ||
        read_number(mirror, ANNOTATION_STALLS, INT32_MAX, &stalls, error) < 0 ||
        read_stop_delays(script, mirror, error) < 0)
        return -1;
    script->hangs = stalls > 0 && attempt_number <= stalls;
    if (script->hangs || !adapter_ends(adapter))
        script->duration = CLOCK_NEVER;
    return 0;
}

void simulated_script_release(struct simulated_script *script)
{
    free(script->stop_delays);
    *script = (struct simulated_script){0};
}

int64_t simulated_script_stop_delay(const struct simulated_script *script, int64_t number)
{
    size_t count = script->stop_delay_count;
    return count == 0 ? 0
                      : script->stop_delays[(size_t)number < count ? (size_t)number : count - 1];
}
