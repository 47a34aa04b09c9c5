#include "manager/http/status.h"

#include <string.h>

#include "common/base/text.h"

/* Clients print "field: cause" themselves, so the cause must not repeat the field. */
static const char *cause_of(const struct error *error)
{
    SCOPED_FREE char *lead = text_format("%s: ", error->field);
    const char *found = strstr(error->message, lead);
    return found ? found + strlen(lead) : error->message;
}

json_t *http_status(const struct error *error)
{
    json_t *status =
        json_pack("{ss ss s{} ss so ss si}", "kind", "Status", "apiVersion", "v1", "metadata",
                  "status", "Failure", "message", tree_new_string(error->message), "reason",
                  error_reason(error->kind), "code", error_http_code(error->kind));
    if (error->kind == ERROR_INVALID && *error->field)
        tree_set(status,
                 json_pack("[{ss so so}]", "reason", "FieldValueInvalid", "field",
                           tree_new_string(error->field), "message",
                           tree_new_string(cause_of(error))),
                 "details", "causes");
    return status;
}
