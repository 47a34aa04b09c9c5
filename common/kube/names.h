/* The forms that Kubernetes allows for names. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

enum {
    NAME_LABEL_LIMIT = 63,
    NAME_SUBDOMAIN_LIMIT = 253
};

enum name_form {
    NAME_ANY,
    NAME_DNS_LABEL,     /* RFC 1123: namespaces, containers */
    NAME_DNS_1035,      /* the same, but starting with a letter: Services */
    NAME_DNS_SUBDOMAIN, /* most objects */
    NAME_LABEL_KEY,     /* also annotation and taint keys */
    NAME_LABEL_VALUE,   /* may be empty */
    NAME_RESOURCE,      /* cpu, nvidia.com/gpu */
};

/* NULL if `text` has the form; otherwise the rule, as a constant that starts with "must". */
const char *name_fault(enum name_form form, const char *text);

/* The same as an error that blames the field at `path` and quotes the text. */
int name_check(enum name_form form, const char *text, const char *path, struct error *error);

/* Whether the resource is one that Kubernetes does not know by itself, such as nvidia.com/gpu. */
bool name_is_extended_resource(const char *resource);
