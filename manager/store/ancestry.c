/* The setting holds: {"terms": [[id, epoch, base], ..], "handedOver": false} */
#include "manager/store/ancestry.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "manager/store/sql.h"

struct ancestry_term ancestry_last_term(const struct ancestry *ancestry)
{
    return ancestry->count > 0 ? ancestry->terms[ancestry->count - 1] : (struct ancestry_term){0};
}

void ancestry_add_term(struct ancestry *ancestry, int64_t epoch)
{
    if (ancestry->count == ANCESTRY_MOST_TERMS)
        memmove(ancestry->terms, ancestry->terms + 1, --ancestry->count * sizeof *ancestry->terms);
    struct ancestry_term *term = &ancestry->terms[ancestry->count++];
    *term = (struct ancestry_term){.epoch = epoch, .base = ancestry->commit};
    crypto_random_hex(term->id, sizeof term->id);
    ancestry->is_handed_over = false;
}

static int64_t end_of(const struct ancestry *ancestry, size_t index)
{
    return index + 1 < ancestry->count ? ancestry->terms[index + 1].base : ancestry->commit;
}

/* The last commit that the database has from that term, or -1. */
static int64_t last_commit_from(const struct ancestry *ancestry, const char *term_id)
{
    for (size_t index = 0; index < ancestry->count; index++)
        if (text_equal(ancestry->terms[index].id, term_id))
            return end_of(ancestry, index);
    return -1;
}

bool ancestry_passes_through(const struct ancestry *ancestry, const char *term_id, int64_t commit)
{
    return commit >= 0 && commit <= last_commit_from(ancestry, term_id);
}

int64_t ancestry_last_shared(const struct ancestry *left, const struct ancestry *right)
{
    for (size_t index = left->count; index-- > 0;) {
        int64_t theirs = last_commit_from(right, left->terms[index].id);
        if (theirs >= 0)
            return theirs < end_of(left, index) ? theirs : end_of(left, index);
    }
    return -1;
}

int ancestry_read(struct store *store, struct ancestry *ancestry, struct error *error)
{
    *ancestry = (struct ancestry){0};
    SCOPED_FREE char *text = NULL;
    if (sql_read_integer(store, "PRAGMA user_version", NULL, &ancestry->format, error) < 0 ||
        store_get_setting(store, ANCESTRY_TERMS_SETTING, &text, error) < 0)
        return -1;
    if (!text)
        return 0;
    if (sql_read_integer(store,
                         "SELECT value FROM settings WHERE name = '" ANCESTRY_COMMIT_SETTING "'",
                         NULL, &ancestry->commit, error) < 0)
        return -1;
    json_auto_t *record = tree_parse_stored(text, strlen(text));
    size_t count = json_array_size(tree_get(record, "terms"));
    if (count == 0 || ancestry->commit == CLOCK_NEVER)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: cannot read its terms");
    TREE_EACH_ITEM (item, tree_get(record, "terms")) {
        if (count - item_index > ANCESTRY_MOST_TERMS)
            continue;
        struct ancestry_term *term = &ancestry->terms[ancestry->count++];
        text_store(term->id, sizeof term->id, tree_as_string(json_array_get(item, 0)));
        term->epoch = json_integer_value(json_array_get(item, 1));
        term->base = json_integer_value(json_array_get(item, 2));
    }
    ancestry->is_handed_over = json_is_true(tree_get(record, "handedOver"));
    return 0;
}

int ancestry_write_terms(struct store *store, const struct ancestry *ancestry, struct error *error)
{
    json_t *terms = json_array();
    for (size_t index = 0; index < ancestry->count; index++) {
        const struct ancestry_term *term = &ancestry->terms[index];
        json_array_append_new(
            terms, json_pack("[sII]", term->id, (json_int_t)term->epoch, (json_int_t)term->base));
    }
    json_auto_t *record =
        json_pack("{so sb}", "terms", terms, "handedOver", ancestry->is_handed_over);
    SCOPED_FREE char *text = tree_dump(record);
    return store_set_setting(store, ANCESTRY_TERMS_SETTING, text, error);
}

int ancestry_write_commit(struct store *store, int64_t commit, struct error *error)
{
    return sql_write(store, "REPLACE INTO settings VALUES ('" ANCESTRY_COMMIT_SETTING "', ?)",
                     SQL_VALUES(sql_integer(commit)), error);
}
