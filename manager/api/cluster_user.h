/* Callers who bring a token of the attached cluster. That cluster says who they are and what they
 * may do; Ferry's roles play no part. */
#pragma once

#include "manager/api/call.h"
#include "manager/auth/access.h"

/* Takes over the request. If the cluster knows the token and allows `access`, `proceed` gets the
 * call with its caller filled in; otherwise the request is refused. */
void cluster_user_admit(const struct call *call, const char *token, const struct access *access,
                        void (*proceed)(struct call *call));

/* For an admitted call: asks about something else. `answer` gets NULL if it is allowed, and must
 * answer the request. It takes over `note`, a value for its own use. */
void cluster_user_check(const struct call *call, const struct access *access, json_t *note,
                        void (*answer)(const struct call *call, json_t *note,
                                       const struct error *refusal));
