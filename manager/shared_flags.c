#include "manager/shared_flags.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/text.h"

static json_t *describe_text(const char *text)
{
    return tree_new_string(text ? text : "not given");
}

/* Exact, where clock_format_duration() rounds. */
static json_t *describe_duration(int64_t duration)
{
    static const struct {
        int64_t size;
        const char *name;
    } units[] = {{CLOCK_DAY, "d"}, {CLOCK_HOUR, "h"}, {CLOCK_MINUTE, "m"}, {CLOCK_SECOND, "s"}};
    if (duration == 0 || duration == CLOCK_NEVER)
        return json_string("0");
    for (size_t index = 0; index < COUNT_OF(units); index++)
        if (duration % units[index].size == 0)
            return json_sprintf("%" PRId64 "%s", duration / units[index].size, units[index].name);
    return json_sprintf("%" PRId64 "ms", duration);
}

json_t *shared_flags_describe(const struct manager_options *options)
{
    json_t *flags = json_object();
    tree_set(flags, describe_text(options->attach.webhook_url), "webhook-url");
    tree_set(flags, describe_text(options->attach.webhook_service), "webhook-service");
    /* The leader registers the webhook with its own CA. The files' paths may differ. */
    tree_set(flags, describe_text(options->certificate_file ? "given" : NULL), "tls-cert");
    tree_set(flags, describe_text(options->authority_file ? "given" : NULL), "tls-ca");
    tree_set(flags, describe_duration(options->keep_audit), "keep-audit");
    tree_set(flags, describe_duration(options->keep_usage), "keep-usage");
    tree_set(flags, describe_duration(options->keep_mirrors), "keep-mirrors");
    tree_set(flags, describe_duration(options->retention.events), "keep-events");
    tree_set(flags, json_sprintf("%zu", options->retention.watch_bytes), "watch-history");
    tree_set(flags, json_sprintf("%" PRId64, options->request_rate), "request-rate");
    tree_set(flags, describe_text(options->fair_sharing ? "given" : NULL), "fair-sharing");
    return flags;
}

char *shared_flags_compare(const json_t *standby, const json_t *leader)
{
    SCOPED(buffer_release) struct buffer list = {0};
    TREE_EACH_MEMBER (flag, value, standby) {
        const json_t *other = json_object_get(leader, flag);
        if (other && !json_equal(value, other))
            buffer_format(&list, "%s--%s is %s (on the leader, %s)", list.length ? "; " : "", flag,
                          tree_as_string(value), tree_as_string(other));
    }
    return list.length ? buffer_take(&list) : NULL;
}
