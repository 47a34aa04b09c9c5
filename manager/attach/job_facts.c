#include "manager/attach/job_facts.h"

#include "common/base/text.h"
#include "manager/views/origin_status.h"

struct job_facts job_facts_of(struct jobs *jobs, const struct object *origin)
{
    return (struct job_facts){.state = jobs_state(jobs, origin),
                              .awaits_cluster = jobs_has_lost_attempt(jobs, origin->id),
                              .expires_at = origin_status_expiry(origin)};
}

char *job_facts_why_waiting(struct jobs *jobs, const struct object *origin)
{
    json_auto_t *why = jobs_explain(jobs, origin->id);
    const char *summary = tree_string(why, "summary");
    return *summary ? text_copy(summary) : NULL;
}
