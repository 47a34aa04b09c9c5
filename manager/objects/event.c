#include "manager/objects/event.h"

#include "common/base/clock.h"
#include "manager/objects/owner.h"

json_t *event_make(const json_t *about, const char *name, const char *type, const char *reason,
                   const char *message)
{
    const char *namespace = object_namespace(about);
    struct clock_text now = clock_format(clock_now());
    json_t *subject = json_pack("{ss ss ss ss}", "apiVersion", tree_string(about, "apiVersion"),
                                "kind", tree_string(about, "kind"), "name", object_name(about),
                                "uid", tree_string(about, "metadata", "uid"));
    if (*namespace)
        tree_set_string(subject, namespace, "namespace");
    json_t *metadata = json_pack("{ss ss ss}", "name", name, "namespace",
                                 *namespace ? namespace : "default", "creationTimestamp", now.text);
    return json_pack("{ss ss so so ss ss so s{ss} ss ss si}", "apiVersion", "v1", "kind", "Event",
                     "metadata", metadata, "involvedObject", subject, "type", type, "reason",
                     reason, "message", tree_new_string(message), "source", "component", "ferry",
                     "firstTimestamp", now.text, "lastTimestamp", now.text, "count", 1);
}
