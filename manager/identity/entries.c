#include "manager/identity/entries.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/auth/admin.h"
#include "manager/auth/tokens.h"
#include "manager/store/cluster_table.h"
#include "manager/store/standing_table.h"

#define TOKENS "tokens"
#define PINS "pins"
#define EXCLUDED "excluded"
#define FORGETTING "forgetting"

static bool is_text_within(const json_t *value, size_t size)
{
    return json_string_length(value) > 0 && json_string_length(value) < size;
}

static void add_token(void *tokens, const struct token_row *row)
{
    json_t *token = json_pack("{ss ss sI}", "role", row->role, "name", row->subject, "createdAt",
                              (json_int_t)row->created_at);
    if (*row->namespaces)
        tree_set_string(token, row->namespaces, "namespaces");
    if (row->expires_at != CLOCK_NEVER)
        tree_set(token, json_integer(row->expires_at), "expiresAt");
    tree_set(tokens, token, row->digest);
}

static int read_tokens(struct store *store, json_t *tokens, struct error *error)
{
    return token_table_scan(store, add_token, tokens, error);
}

static int write_token(struct store *store, const char *digest, const json_t *token,
                       struct error *error)
{
    if (!token)
        return token_table_remove(store, digest, error);
    struct token_row row = {.created_at = tree_integer(token, 0, "createdAt"),
                            .expires_at = tree_integer(token, CLOCK_NEVER, "expiresAt")};
    text_store(row.digest, sizeof row.digest, digest);
    text_store(row.role, sizeof row.role, tree_string(token, "role"));
    text_store(row.subject, sizeof row.subject, tree_string(token, "name"));
    text_store(row.namespaces, sizeof row.namespaces, tree_string(token, "namespaces"));
    return token_table_save(store, &row, error);
}

static const char *token_fault(const char *digest, const json_t *token)
{
    struct token_row row;
    const char *role = tree_string(token, "role");
    const json_t *namespaces = tree_get(token, "namespaces");
    const json_t *expiry = tree_get(token, "expiresAt");
    if (strlen(digest) != sizeof row.digest - 1 || digest[strspn(digest, "0123456789abcdef")])
        return "is not a SHA-256 digest";
    if (!text_equal(role, ROLE_ADMIN) && !text_equal(role, ROLE_SUBMITTER) &&
        !text_equal(role, ROLE_VIEWER) && !text_equal(role, ROLE_AGENT))
        return "has no role that Ferry knows";
    if (!is_text_within(tree_get(token, "name"), sizeof row.subject) ||
        (namespaces && !is_text_within(namespaces, sizeof row.namespaces)))
        return "has an unusable name or namespaces";
    if (!json_is_integer(tree_get(token, "createdAt")) || (expiry && !json_is_integer(expiry)))
        return "has a date that is not a whole number";
    return NULL;
}

static void add_pin(void *pins, const char *name, const char *identity)
{
    tree_set_string(pins, identity, name);
}

static int read_pins(struct store *store, json_t *pins, struct error *error)
{
    return cluster_table_scan(store, add_pin, pins, error);
}

/* Nobody can say when a cluster that this database has never known was last heard. */
static int write_pin(struct store *store, const char *name, const json_t *pin, struct error *error)
{
    if (!pin)
        return cluster_table_delete(store, name, error);
    struct cluster_row row = {.last_heard = clock_now()};
    text_store(row.identity, sizeof row.identity, tree_as_string(pin));
    return cluster_table_save(store, name, &row, error);
}

static const char *pin_fault(const char *name, const json_t *pin)
{
    (void)name;
    struct cluster_row row;
    return is_text_within(pin, sizeof row.identity) ? NULL : "is not a cluster's identity";
}

static void add_exclusion(void *excluded, struct standing_row *row)
{
    SCOPED_FREE char *key = text_format("%s/%s", row->cluster, row->node);
    tree_set(excluded,
             json_pack("{sI so so}", "at", (json_int_t)clock_date_of(row->excluded_at), "by",
                       tree_new_string(row->excluded_by), "reason",
                       tree_new_string(row->excluded_for)),
             key);
}

static int read_exclusions(struct store *store, json_t *excluded, struct error *error)
{
    return standing_table_scan_excluded(store, add_exclusion, excluded, error) < 0 ? -1 : 0;
}

static void take_standing(void *taken, struct standing_row *row)
{
    *(struct standing_row *)taken = *row;
    *row = (struct standing_row){0};
}

/* As an admin's own ruling does, an inclusion drops the evidence. */
static int write_exclusion(struct store *store, const char *key, const json_t *exclusion,
                           struct error *error)
{
    const char *node = strchr(key, '/') + 1;
    SCOPED_FREE char *cluster = text_copy_part(key, (size_t)(node - 1 - key));
    if (!exclusion)
        return standing_table_delete(store, cluster, node, error);
    SCOPED(standing_row_release) struct standing_row row = {0};
    if (standing_table_scan(store, cluster, node, take_standing, &row, error) < 0)
        return -1;
    text_replace(&row.cluster, cluster);
    text_replace(&row.node, node);
    row.suspect_since = CLOCK_NEVER;
    row.excluded_at = clock_instant_of(tree_integer(exclusion, 0, "at"));
    text_replace(&row.excluded_by, tree_string(exclusion, "by"));
    text_replace(&row.excluded_for, tree_string(exclusion, "reason"));
    return standing_table_save(store, &row, error);
}

static const char *exclusion_fault(const char *key, const json_t *exclusion)
{
    const char *slash = strchr(key, '/');
    int64_t date = tree_integer(exclusion, -1, "at");
    if (!slash || slash == key || !slash[1])
        return "is not of the form CLUSTER/NODE";
    return date >= 0 && date < CLOCK_NEVER / 2 ? NULL : "has no date";
}

static void add_forgetting(void *forgetting, const char *name)
{
    tree_set(forgetting, json_true(), name);
}

static int read_forgetting(struct store *store, json_t *forgetting, struct error *error)
{
    return cluster_table_scan_forgetting(store, add_forgetting, forgetting, error);
}

static int write_forgetting(struct store *store, const char *name, const json_t *value,
                            struct error *error)
{
    return cluster_table_set_forgetting(store, name, value != NULL, error);
}

static const char *forgetting_fault(const char *name, const json_t *value)
{
    (void)name;
    return json_is_true(value) ? NULL : "must be true";
}

static const struct section {
    const char *name;
    int (*read)(struct store *store, json_t *section, struct error *error);
    /* A NULL value removes the entry. */
    int (*write)(struct store *store, const char *key, const json_t *value, struct error *error);
    const char *(*fault)(const char *key, const json_t *value);
} sections[] = {
    {TOKENS, read_tokens, write_token, token_fault},
    {PINS, read_pins, write_pin, pin_fault},
    {EXCLUDED, read_exclusions, write_exclusion, exclusion_fault},
    {FORGETTING, read_forgetting, write_forgetting, forgetting_fault},
};

json_t *entries_read(struct store *store, struct error *error)
{
    json_auto_t *entries = json_object();
    for (size_t index = 0; index < COUNT_OF(sections); index++)
        if (sections[index].read(store, tree_ensure(entries, sections[index].name), error) < 0)
            return NULL;
    return TAKE(entries);
}

static int write_section(struct store *store, const struct section *section, json_t *wanted,
                         struct error *error)
{
    json_auto_t *present = json_object();
    if (section->read(store, present, error) < 0)
        return -1;
    TREE_EACH_MEMBER (key, value, present)
        if (!tree_get(wanted, key) && section->write(store, key, NULL, error) < 0)
            return -1;
    TREE_EACH_MEMBER (key, value, wanted)
        if (!tree_equal(value, tree_get(present, key)) &&
            section->write(store, key, value, error) < 0)
            return -1;
    return 0;
}

int entries_write(struct store *store, const json_t *entries, struct error *error)
{
    for (size_t index = 0; index < COUNT_OF(sections); index++)
        if (write_section(store, &sections[index], tree_get(entries, sections[index].name), error) <
            0)
            return -1;
    return 0;
}

int entries_check(const json_t *entries, struct error *error)
{
    for (size_t index = 0; index < COUNT_OF(sections); index++) {
        const char *name = sections[index].name;
        const json_t *section = tree_get(entries, name);
        if (!json_is_object(section))
            return error_field(error, name, "must be an object");
        TREE_EACH_MEMBER (key, value, section) {
            const char *fault = *key ? sections[index].fault(key, value) : "has no name";
            if (fault)
                return error_field(error, name, "\"%.80s\" %s", key, fault);
        }
    }
    /* Its jobs would be written off while they run. */
    TREE_EACH_MEMBER (name, value, tree_get(entries, FORGETTING))
        if (tree_get(entries, PINS, name))
            return error_field(error, FORGETTING, "\"%.80s\" also has a pin", name);
    return 0;
}

static void merge_section(json_t *section, const json_t *before, const json_t *after, bool adds)
{
    TREE_EACH_MEMBER (key, value, before)
        if (!tree_get(after, key))
            tree_remove(section, key);
    TREE_EACH_MEMBER (key, value, after)
        if (adds && !tree_equal(value, tree_get(before, key)))
            tree_set(section, json_incref(value), key);
}

void entries_merge(json_t *entries, const json_t *before, const json_t *after,
                   bool revocations_only)
{
    for (size_t index = 0; index < COUNT_OF(sections); index++) {
        const char *name = sections[index].name;
        if (!revocations_only || text_equal(name, TOKENS))
            merge_section(tree_get(entries, name), tree_get(before, name), tree_get(after, name),
                          !revocations_only);
    }
    TREE_EACH_MEMBER (name, value, tree_get(entries, PINS))
        tree_remove(entries, FORGETTING, name);
}

void entries_add_admin(json_t *entries, const char *token)
{
    TREE_EACH_MEMBER (digest, entry, tree_get(entries, TOKENS))
        if (text_equal(tree_string(entry, "role"), ROLE_ADMIN) &&
            text_equal(tree_string(entry, "name"), ADMIN_USER))
            return;
    struct token_row row = {.role = ROLE_ADMIN, .subject = ADMIN_USER, .expires_at = CLOCK_NEVER};
    tokens_describe(token, &row);
    add_token(tree_get(entries, TOKENS), &row);
}

const char *entries_pin(const json_t *entries, const char *cluster)
{
    return tree_string(entries, PINS, cluster);
}
