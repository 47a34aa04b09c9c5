/* The tables of fields.h for structures that many kinds embed. */
#include <ctype.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/fields.h"

enum {
    ANNOTATIONS_SIZE_LIMIT = 256 * 1024
};

static int check_annotations(json_t *annotations, const char *path, struct findings *findings,
                             struct error *error)
{
    (void)findings;
    size_t size = 0;
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (annotations, next, key, value) {
        if (json_is_null(value)) {
            json_object_del(annotations, key);
            continue;
        }
        /* Unlike a label's, an annotation's prefix may have capitals. */
        SCOPED_FREE char *lowered = text_copy(key);
        for (char *letter = lowered; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        if (name_check(NAME_LABEL_KEY, lowered, path, error) < 0)
            return -1;
        if (!json_is_string(value))
            return error_field(error, path,
                               "the value of \"%s\" must be a string (put it in quotes)", key);
        size += strlen(key) + json_string_length(value);
    }
    if (size > ANNOTATIONS_SIZE_LIMIT)
        return error_field(error, path, "must hold at most %d bytes in all",
                           ANNOTATIONS_SIZE_LIMIT);
    return 0;
}

static const struct field owner_fields[] = {
    {"apiVersion", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"kind", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"name", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"uid", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"controller", .type = FIELD_BOOLEAN},
    {"blockOwnerDeletion", .type = FIELD_BOOLEAN},
    {0},
};

const struct field fields_of_metadata[] = {
    {"name", .type = FIELD_STRING},
    {"generateName", .type = FIELD_STRING},
    {"namespace", FIELD_STRING, .form = NAME_DNS_LABEL},
    {"labels", .type = FIELD_LABELS},
    {"annotations", FIELD_OBJECT, .check = check_annotations},
    {"finalizers", FIELD_STRING, .flags = FIELD_LIST, .form = NAME_LABEL_KEY},
    {"ownerReferences", FIELD_OBJECT, .flags = FIELD_LIST, .members = owner_fields},
    {"managedFields", FIELD_OBJECT, .flags = FIELD_LIST},
    {"uid", .type = FIELD_STRING},
    {"resourceVersion", .type = FIELD_STRING},
    {"generation", FIELD_INTEGER, .maximum = INT64_MAX},
    {"selfLink", .type = FIELD_STRING},
    {"creationTimestamp", .type = FIELD_STRING},
    {"deletionTimestamp", .type = FIELD_STRING},
    {"deletionGracePeriodSeconds", FIELD_INTEGER, .maximum = INT64_MAX},
    {0},
};

int fields_check_metadata(json_t *object, enum name_form form, struct findings *findings,
                          struct error *error)
{
    if (fields_check(tree_get(object, "metadata"), "metadata", fields_of_metadata, findings,
                     error) < 0)
        return -1;
    const char *name = tree_string(object, "metadata", "name");
    if (!*name)
        return error_field(error, "metadata.name", "is required");
    return name_check(form, name, "metadata.name", error);
}

static const char *const effects[] = {"NoSchedule", "PreferNoSchedule", "NoExecute", NULL};

const struct field fields_of_toleration[] = {
    {"key", FIELD_STRING, .form = NAME_LABEL_KEY},
    {"operator", FIELD_STRING, .choices = FIELD_CHOICES("Equal", "Exists", "Lt", "Gt")},
    {"value", .type = FIELD_STRING},
    {"effect", FIELD_STRING, .choices = effects},
    {"tolerationSeconds", FIELD_INTEGER, .minimum = INT64_MIN, .maximum = INT64_MAX},
    {0},
};

const struct field fields_of_taint[] = {
    {"key", FIELD_STRING, .flags = FIELD_REQUIRED, .form = NAME_LABEL_KEY},
    {"value", FIELD_STRING, .form = NAME_LABEL_VALUE},
    {"effect", FIELD_STRING, .flags = FIELD_REQUIRED, .choices = effects},
    {"timeAdded", .type = FIELD_STRING},
    {0},
};
