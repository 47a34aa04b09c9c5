/* Checking an object against a table of its fields. A table ends with {0}:
 *
 *   static const struct field spec_fields[] = {
 *       {"clusterQueue", FIELD_STRING, .flags = FIELD_REQUIRED, .form = NAME_DNS_SUBDOMAIN},
 *       {"stopPolicy", FIELD_STRING, .choices = FIELD_CHOICES("None", "Hold")},
 *       {"weight", .type = FIELD_QUANTITY},
 *       {"taints", FIELD_OBJECT, .flags = FIELD_LIST, .members = taint_fields},
 *       {"nodeLabels", .type = FIELD_LABELS},
 *       {0},
 *   };
 *
 * (A row needs one designator, or the compiler asks for all the other members.)
 *
 * Checking also tidies, as an API server does: null members and unknown fields are removed, and
 * quantities are normalised. Doing so twice changes nothing more. */
#pragma once

#include "common/document/findings.h"
#include "common/document/tree.h"
#include "common/kube/names.h"

enum field_type {
    FIELD_ANY,
    FIELD_STRING,  /* see `choices` and `form` */
    FIELD_BOOLEAN, /* true or false */
    FIELD_INTEGER, /* from `minimum` to `maximum`; 2.0 becomes 2 */
    FIELD_INTEGER_OR_STRING,
    FIELD_QUANTITY, /* not negative */
    FIELD_DURATION, /* a string for clock_parse_duration() */
    FIELD_OBJECT,   /* see `members`; without them it may hold anything */
    FIELD_LABELS,   /* a map of label keys to label values */
    FIELD_AMOUNTS,  /* a map of resource names to quantities */
};

enum field_flag {
    FIELD_REQUIRED = 1 << 0, /* and, if a string or a list, not empty */
    FIELD_LIST = 1 << 1,     /* an array of the type */
    FIELD_MAP = 1 << 2,      /* an object with any keys, whose values have the type */
    FIELD_IGNORED = 1 << 3,  /* accepted, with a warning that Ferry does not honour it */
    /* The object may have members that the table lacks. They are kept, and reported only if they
     * look like a misspelling of one that it has. */
    FIELD_OPEN = 1 << 4,
    /* The same, for a table that was complete at some release: other members draw a warning. */
    FIELD_EVOLVING = 1 << 5,
};

#define FIELD_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

struct field {
    const char *name;
    enum field_type type;
    unsigned flags;
    const struct field *members;
    const char *const *choices; /* "" counts as unset, unless the field is required */
    enum name_form form;        /* likewise */
    int64_t minimum;            /* 0 unless given */
    int64_t maximum;            /* INT32_MAX unless given */
    const char *note;           /* for FIELD_IGNORED: what happens instead */
    /* A further rule, run on the value (or each item of a list or map) once all else has passed. */
    int (*check)(json_t *value, const char *path, struct findings *findings, struct error *error);
};

/* `path` is where `object` lies, such as "spec", or "" for the root. A NULL object is checked as an
 * empty one. `findings` may be NULL. Errors are ERROR_INVALID and name the full path. */
int fields_check(json_t *object, const char *path, const struct field *table,
                 struct findings *findings, struct error *error);

/* Checks the one member of `object` that `field` names, and leaves the others alone. */
int fields_check_member(json_t *object, const char *path, const struct field *field,
                        struct findings *findings, struct error *error);

/* The fields of ObjectMeta, for use as `members`: types, label and annotation syntax, and size. The
 * name is optional, and its form is left to the caller. */
extern const struct field fields_of_metadata[];

/* Checks the "metadata" of a whole object, whose name is required and must have this form. */
int fields_check_metadata(json_t *object, enum name_form form, struct findings *findings,
                          struct error *error);

/* Kubernetes structures that several kinds embed, for use as `members`. */
extern const struct field fields_of_toleration[];
extern const struct field fields_of_taint[];
