/* Who may do what. Every authenticated request is put to access_check(). */
#pragma once

#include "manager/store/token_table.h"

/* In the terms of Kubernetes' RBAC. Members that do not apply are NULL or "". */
struct access {
    const char *verb;
    const char *path; /* set only when the request is not about a resource */
    const char *group;
    const char *resource; /* the plural */
    const char *subresource;
    const char *namespace;
    const char *name;
};

/* ERROR_FORBIDDEN unless the caller's role allows it. */
int access_check(const struct token_row *caller, const struct access *access, struct error *error);
