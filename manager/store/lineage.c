/* The setting holds: {"terms": [[id, epoch, base], ..], "handedOver": false} */
#include "manager/store/lineage.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "manager/store/sql.h"

struct lineage_term lineage_last_term(const struct lineage *lineage)
{
    return lineage->count > 0 ? lineage->terms[lineage->count - 1] : (struct lineage_term){0};
}

void lineage_add_term(struct lineage *lineage, int64_t epoch)
{
    if (lineage->count == LINEAGE_MOST_TERMS)
        memmove(lineage->terms, lineage->terms + 1, --lineage->count * sizeof *lineage->terms);
    struct lineage_term *term = &lineage->terms[lineage->count++];
    *term = (struct lineage_term){.epoch = epoch, .base = lineage->commit};
    crypto_random_hex(term->id, sizeof term->id);
    lineage->is_handed_over = false;
}

static int64_t end_of(const struct lineage *lineage, size_t index)
{
    return index + 1 < lineage->count ? lineage->terms[index + 1].base : lineage->commit;
}

/* The last commit that the database has from that term, or -1. */
static int64_t last_commit_from(const struct lineage *lineage, const char *term_id)
{
    for (size_t index = 0; index < lineage->count; index++)
        if (text_equal(lineage->terms[index].id, term_id))
            return end_of(lineage, index);
    return -1;
}

bool lineage_passes_through(const struct lineage *lineage, const char *term_id, int64_t commit)
{
    return commit >= 0 && commit <= last_commit_from(lineage, term_id);
}

int64_t lineage_last_shared(const struct lineage *left, const struct lineage *right)
{
    for (size_t index = left->count; index-- > 0;) {
        int64_t theirs = last_commit_from(right, left->terms[index].id);
        if (theirs >= 0)
            return theirs < end_of(left, index) ? theirs : end_of(left, index);
    }
    return -1;
}

int lineage_read(struct store *store, struct lineage *lineage, struct error *error)
{
    *lineage = (struct lineage){0};
    SCOPED_FREE char *text = NULL;
    if (sql_read_integer(store, "PRAGMA user_version", NULL, &lineage->format, error) < 0 ||
        store_get_setting(store, LINEAGE_TERMS_SETTING, &text, error) < 0)
        return -1;
    if (!text)
        return 0;
    if (sql_read_integer(store,
                         "SELECT value FROM settings WHERE name = '" LINEAGE_COMMIT_SETTING "'",
                         NULL, &lineage->commit, error) < 0)
        return -1;
    json_auto_t *record = tree_parse_stored(text, strlen(text));
    size_t count = json_array_size(tree_get(record, "terms"));
    if (count == 0 || lineage->commit == CLOCK_NEVER)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: cannot read its terms");
    TREE_EACH_ITEM (item, tree_get(record, "terms")) {
        if (count - item_index > LINEAGE_MOST_TERMS)
            continue;
        struct lineage_term *term = &lineage->terms[lineage->count++];
        text_store(term->id, sizeof term->id, tree_as_string(json_array_get(item, 0)));
        term->epoch = json_integer_value(json_array_get(item, 1));
        term->base = json_integer_value(json_array_get(item, 2));
    }
    lineage->is_handed_over = json_is_true(tree_get(record, "handedOver"));
    return 0;
}

int lineage_write_terms(struct store *store, const struct lineage *lineage, struct error *error)
{
    json_t *terms = json_array();
    for (size_t index = 0; index < lineage->count; index++) {
        const struct lineage_term *term = &lineage->terms[index];
        json_array_append_new(
            terms, json_pack("[sII]", term->id, (json_int_t)term->epoch, (json_int_t)term->base));
    }
    json_auto_t *record =
        json_pack("{so sb}", "terms", terms, "handedOver", lineage->is_handed_over);
    SCOPED_FREE char *text = tree_dump(record);
    return store_set_setting(store, LINEAGE_TERMS_SETTING, text, error);
}

int lineage_write_commit(struct store *store, int64_t commit, struct error *error)
{
    return sql_write(store, "REPLACE INTO settings VALUES ('" LINEAGE_COMMIT_SETTING "', ?)",
                     SQL_VALUES(sql_integer(commit)), error);
}
