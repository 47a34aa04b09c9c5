#include "manager/attach/job_facts.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/dispatch/dispatch.h"

struct job_facts job_facts_of(struct dispatch *dispatch, const struct object *origin)
{
    (void)dispatch;
    return (struct job_facts){
        .state = job_state_of(origin->body),
        .awaits_cluster =
            tree_get(origin->body, "metadata", "annotations", ANNOTATION_AWAITED_CLUSTER),
        .expires_at = dispatch_origin_expiry(origin),
    };
}

char *job_facts_why_waiting(struct dispatch *dispatch, const struct object *origin)
{
    struct error error;
    json_auto_t *details =
        dispatch_describe_job(dispatch, origin->resource, object_namespace(origin->body),
                              object_name(origin->body), &error);
    const char *summary = tree_string(details, "why", "summary");
    return *summary ? text_copy(summary) : NULL;
}
