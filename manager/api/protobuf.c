#include "manager/api/protobuf.h"

#include <inttypes.h>
#include <string.h>

#include "adapters/adapter.h"
#include "common/base/text.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2
};

/* Go writes a field that is not a pointer even when it is zero, which then means "not set". */
enum field_type {
    FIELD_TEXT,             /* left out if empty */
    FIELD_INTEGER,          /* left out if zero */
    FIELD_FLAG,             /* left out if false */
    FIELD_OPTIONAL_INTEGER, /* present only if set */
    FIELD_OPTIONAL_FLAG,
    FIELD_MESSAGE,
    FIELD_TEXT_LIST,
    FIELD_MESSAGE_LIST,
    FIELD_TEXT_MAP,
    FIELD_QUANTITY_MAP,
    FIELD_IGNORED,
};

/* A message is an array of these that ends with number 0. No message contains itself, so nesting
 * is bounded. The numbers are those of Kubernetes' generated.proto files. */
struct field {
    uint64_t number;
    const char *name;
    enum field_type type;
    const struct field *message;
};

/* clang-format off */
#define SCALAR(number, name, type) {number, name, type, NULL}
#define TEXT(number, name) SCALAR(number, name, FIELD_TEXT)
#define MESSAGE(number, name, fields) {number, name, FIELD_MESSAGE, fields}
/* clang-format on */

static const struct field metadata[] = {
    TEXT(1, "name"),
    TEXT(2, "generateName"),
    TEXT(3, "namespace"),
    SCALAR(7, "generation", FIELD_INTEGER),
    SCALAR(11, "labels", FIELD_TEXT_MAP),
    SCALAR(12, "annotations", FIELD_TEXT_MAP),
    {0},
};
static const struct field variable[] = {TEXT(1, "name"), TEXT(2, "value"), {0}};
static const struct field resources[] = {
    SCALAR(1, "limits", FIELD_QUANTITY_MAP),
    SCALAR(2, "requests", FIELD_QUANTITY_MAP),
    {0},
};
static const struct field container[] = {
    TEXT(1, "name"),
    TEXT(2, "image"),
    SCALAR(3, "command", FIELD_TEXT_LIST),
    SCALAR(4, "args", FIELD_TEXT_LIST),
    TEXT(5, "workingDir"),
    {7, "env", FIELD_MESSAGE_LIST, variable},
    MESSAGE(8, "resources", resources),
    TEXT(14, "imagePullPolicy"),
    SCALAR(16, "stdin", FIELD_FLAG),
    SCALAR(17, "stdinOnce", FIELD_FLAG),
    SCALAR(18, "tty", FIELD_FLAG),
    {0},
};
static const struct field pod_spec[] = {
    {2, "containers", FIELD_MESSAGE_LIST, container},
    TEXT(3, "restartPolicy"),
    SCALAR(7, "nodeSelector", FIELD_TEXT_MAP),
    TEXT(8, "serviceAccountName"),
    SCALAR(11, "hostNetwork", FIELD_FLAG),
    SCALAR(12, "hostPID", FIELD_FLAG),
    SCALAR(13, "hostIPC", FIELD_FLAG),
    {0},
};
static const struct field pod_template[] = {
    MESSAGE(1, "metadata", metadata),
    MESSAGE(2, "spec", pod_spec),
    {0},
};
static const struct field job_spec[] = {
    SCALAR(1, "parallelism", FIELD_OPTIONAL_INTEGER),
    SCALAR(2, "completions", FIELD_OPTIONAL_INTEGER),
    SCALAR(3, "activeDeadlineSeconds", FIELD_OPTIONAL_INTEGER),
    MESSAGE(6, "template", pod_template),
    SCALAR(7, "backoffLimit", FIELD_OPTIONAL_INTEGER),
    SCALAR(8, "ttlSecondsAfterFinished", FIELD_OPTIONAL_INTEGER),
    TEXT(9, "completionMode"),
    SCALAR(10, "suspend", FIELD_OPTIONAL_FLAG),
    {0},
};
static const struct field job_object[] = {
    MESSAGE(1, "metadata", metadata),
    MESSAGE(2, "spec", job_spec),
    SCALAR(3, "status", FIELD_IGNORED),
    {0},
};
static const struct field namespace_object[] = {
    MESSAGE(1, "metadata", metadata),
    SCALAR(3, "status", FIELD_IGNORED),
    {0},
};
static const struct field resource_attributes[] = {
    TEXT(1, "namespace"), TEXT(2, "verb"),        TEXT(3, "group"), TEXT(4, "version"),
    TEXT(5, "resource"),  TEXT(6, "subresource"), TEXT(7, "name"),  {0},
};
static const struct field path_attributes[] = {TEXT(1, "path"), TEXT(2, "verb"), {0}};
static const struct field access_review_spec[] = {
    MESSAGE(1, "resourceAttributes", resource_attributes),
    MESSAGE(2, "nonResourceAttributes", path_attributes),
    {0},
};
static const struct field rules_review_spec[] = {TEXT(1, "namespace"), {0}};
static const struct field rules_review[] = {
    MESSAGE(1, "metadata", metadata),
    MESSAGE(2, "spec", rules_review_spec),
    SCALAR(3, "status", FIELD_IGNORED),
    {0},
};
static const struct field access_review[] = {
    MESSAGE(1, "metadata", metadata),
    MESSAGE(2, "spec", access_review_spec),
    SCALAR(3, "status", FIELD_IGNORED),
    {0},
};
static const struct field preconditions[] = {TEXT(1, "uid"), TEXT(2, "resourceVersion"), {0}};
static const struct field delete_options[] = {
    SCALAR(1, "gracePeriodSeconds", FIELD_OPTIONAL_INTEGER),
    MESSAGE(2, "preconditions", preconditions),
    TEXT(4, "propagationPolicy"),
    SCALAR(5, "dryRun", FIELD_TEXT_LIST),
    {0},
};

static const struct field type_names[] = {TEXT(1, "apiVersion"), TEXT(2, "kind"), {0}};
static const struct field text_entry[] = {TEXT(1, "key"), TEXT(2, "value"), {0}};
static const struct field quantity[] = {TEXT(1, "text"), {0}};
static const struct field quantity_entry[] = {TEXT(1, "key"), MESSAGE(2, "value", quantity), {0}};

/* A NULL version matches any. */
static const struct {
    const char *api_version;
    const char *kind;
    const struct field *message;
} known_kinds[] = {
    {NULL, "DeleteOptions", delete_options},
    {"v1", "Namespace", namespace_object},
    {"authorization.k8s.io/v1", "SelfSubjectAccessReview", access_review},
    {"authorization.k8s.io/v1", "SelfSubjectRulesReview", rules_review},
};

struct span {
    const char *bytes;
    size_t length;
};

struct record {
    uint64_t number;
    enum wire_type type;
    uint64_t varint;
    struct span content;
};

static int malformed(struct error *error, const char *cause)
{
    return error_set(error, ERROR_BAD_REQUEST, "the protobuf body is malformed: %s", cause);
}

static bool read_varint(struct span *input, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && input->length; shift += 7) {
        unsigned char byte = (unsigned char)*input->bytes++;
        input->length--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static int read_record(struct span *input, struct record *record, struct error *error)
{
    uint64_t tag = 0;
    *record = (struct record){0};
    if (!read_varint(input, &tag) || !read_varint(input, &record->varint))
        return malformed(error, "a number is cut short");
    record->number = tag >> 3;
    if ((tag & 7) == WIRE_VARINT)
        return 0;
    if ((tag & 7) != WIRE_BYTES)
        return malformed(error, "a field has an unknown encoding");
    if (record->varint > input->length)
        return malformed(error, "a field is cut short");
    record->type = WIRE_BYTES;
    record->content = (struct span){input->bytes, record->varint};
    input->bytes += record->varint;
    input->length -= record->varint;
    return 0;
}

static json_t *decode_message(struct span input, const struct field *message, const char *name,
                              struct error *error);

static json_t *decode_text(struct span content, struct error *error)
{
    json_t *text = memchr(content.bytes, '\0', content.length)
                       ? NULL
                       : json_stringn(content.bytes, content.length);
    if (!text)
        malformed(error, "a string is not UTF-8 text");
    return text;
}

static int store_entry(json_t *object, const struct field *field, struct span content,
                       struct error *error)
{
    bool plain = field->type == FIELD_TEXT_MAP;
    json_auto_t *entry =
        decode_message(content, plain ? text_entry : quantity_entry, field->name, error);
    if (!entry)
        return -1;
    tree_set_string(object,
                    plain ? tree_string(entry, "value") : tree_string(entry, "value", "text"),
                    field->name, tree_string(entry, "key"));
    return 0;
}

static int store_bytes(json_t *object, const struct field *field, struct span content,
                       struct error *error)
{
    if (field->type == FIELD_TEXT_MAP || field->type == FIELD_QUANTITY_MAP)
        return store_entry(object, field, content, error);
    if (field->type == FIELD_TEXT && !content.length)
        return 0;
    json_t *value = field->message ? decode_message(content, field->message, field->name, error)
                                   : decode_text(content, error);
    if (!value)
        return -1;
    if (field->type == FIELD_TEXT || field->type == FIELD_MESSAGE)
        return json_object_set_new(object, field->name, value);
    if (!json_object_get(object, field->name))
        json_object_set_new(object, field->name, json_array());
    return json_array_append_new(json_object_get(object, field->name), value);
}

static int store(json_t *object, const struct field *field, const struct record *record,
                 struct error *error)
{
    bool flag = field->type == FIELD_FLAG || field->type == FIELD_OPTIONAL_FLAG;
    bool optional = field->type == FIELD_OPTIONAL_FLAG || field->type == FIELD_OPTIONAL_INTEGER;
    bool numeric = flag || optional || field->type == FIELD_INTEGER;
    if (field->type == FIELD_IGNORED)
        return 0;
    if (numeric != (record->type == WIRE_VARINT))
        return malformed(error, "a field has the wrong encoding");
    if (!numeric)
        return store_bytes(object, field, record->content, error);
    if (optional || record->varint)
        tree_set(object,
                 flag ? json_boolean(record->varint) : json_integer((int64_t)record->varint),
                 field->name);
    return 0;
}

static json_t *decode_message(struct span input, const struct field *message, const char *name,
                              struct error *error)
{
    json_auto_t *object = json_object();
    while (input.length) {
        struct record record;
        if (read_record(&input, &record, error) < 0)
            return NULL;
        const struct field *field = message;
        while (field->number && field->number != record.number)
            field++;
        if (field->number) {
            if (store(object, field, &record, error) < 0)
                return NULL;
        } else if (record.type == WIRE_VARINT || record.content.length) {
            error_record(error, ERROR_UNSUPPORTED_MEDIA,
                         "field %" PRIu64 " of %s cannot be read from protobuf; send JSON",
                         record.number, name);
            return NULL;
        }
    }
    return TAKE(object);
}

static const struct field *find_message(const char *api_version, const char *kind)
{
    for (size_t index = 0; index < COUNT_OF(known_kinds); index++)
        if (text_equal(known_kinds[index].kind, kind) &&
            (!known_kinds[index].api_version ||
             text_equal(known_kinds[index].api_version, api_version)))
            return known_kinds[index].message;
    /* The table describes the one kind of Kubernetes' own that has managedBy. */
    const struct adapter *adapter = adapter_find(api_version, kind);
    bool described = adapter && adapter_kind(adapter)->built_in && adapter_has_managed_by(adapter);
    return described ? job_object : NULL;
}

/* After the magic comes a message whose field 1 names the type, and whose field 2 is the object. */
static int open_envelope(struct span input, struct span *type, struct span *content,
                         struct error *error)
{
    static const char magic[] = "k8s";
    if (input.length < sizeof magic || memcmp(input.bytes, magic, sizeof magic) != 0)
        return malformed(error, "it does not start as a Kubernetes object does");
    input = (struct span){input.bytes + sizeof magic, input.length - sizeof magic};
    while (input.length) {
        struct record record;
        if (read_record(&input, &record, error) < 0)
            return -1;
        if (record.number == 1)
            *type = record.content;
        if (record.number == 2)
            *content = record.content;
    }
    return type->bytes && content->bytes ? 0 : malformed(error, "it lacks a type or an object");
}

json_t *protobuf_decode(const char *bytes, size_t length, struct error *error)
{
    struct span type = {0};
    struct span content = {0};
    if (open_envelope((struct span){bytes, length}, &type, &content, error) < 0)
        return NULL;
    json_auto_t *names = decode_message(type, type_names, "the type", error);
    if (!names)
        return NULL;
    const char *kind = tree_string(names, "kind");
    const struct field *message = find_message(tree_string(names, "apiVersion"), kind);
    if (!message) {
        error_record(error, ERROR_UNSUPPORTED_MEDIA,
                     "kind \"%s\" cannot be read from protobuf; send JSON", kind);
        return NULL;
    }
    json_auto_t *fields = decode_message(content, message, kind, error);
    if (!fields)
        return NULL;
    json_object_update(names, fields);
    return TAKE(names);
}
