#include "manager/identity/page.h"

#include <string.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "manager/identity/entries.h"
#include "manager/identity/secret.h"
#include "manager/store/backup.h"

#define ENTRY "ledger.json"
/* {"id": "..", "entries": {..}}, or "" */
#define SETTING_SPELL "solo spell"

enum {
    FORMAT = 1,
    MOST_SPELLS = 64
};

void page_release(struct page *page)
{
    json_decref(page->entries);
    json_decref(page->spells);
    *page = (struct page){0};
}

int page_decode(const json_t *secret, struct page *page, struct error *error)
{
    page_release(page);
    SCOPED_FREE char *text = secret_get(secret, ENTRY);
    if (!text)
        return error_field(error, ENTRY, "is missing, or is not text");
    json_auto_t *tree = tree_parse(text, strlen(text), error);
    if (!tree)
        return error_wrap(error, ENTRY);
    int64_t epoch = tree_integer(tree, -1, "epoch");
    if (epoch < 0 || epoch > INT64_MAX / 2)
        return error_field(error, "epoch", "must be a whole number");
    page->epoch = epoch;
    if (tree_integer(tree, 0, "format") != FORMAT)
        return error_field(error, "format", "must be %d; a newer Ferry may have written it",
                           FORMAT);
    if (entries_check(tree_get(tree, "entries"), error) < 0)
        return -1;
    text_store(page->id, sizeof page->id, tree_string(tree, "id"));
    page->entries = json_incref(tree_get(tree, "entries"));
    if (json_is_array(tree_get(tree, "spells")))
        page->spells = json_incref(tree_get(tree, "spells"));
    return 0;
}

size_t page_encode(const struct page *page, json_t *secret)
{
    json_auto_t *tree =
        json_pack("{si sI ss sO sO*}", "format", FORMAT, "epoch", (json_int_t)page->epoch, "id",
                  page->id, "entries", page->entries, "spells", page->spells);
    SCOPED_FREE char *text = tree_dump(tree);
    secret_set(secret, ENTRY, text);
    return strlen(text);
}

static int read_spell(struct store *store, json_t **spell, struct error *error)
{
    SCOPED_FREE char *text = NULL;
    if (store_get_setting(store, SETTING_SPELL, &text, error) < 0)
        return -1;
    if (text_is_empty(text))
        return 0;
    *spell = tree_parse_stored(text, strlen(text));
    return *spell ? 0
                  : error_set(error, ERROR_INTERNAL,
                              "the database is damaged: cannot read its " SETTING_SPELL);
}

int page_begin_spell(struct store *store, struct error *error)
{
    json_auto_t *spell = NULL;
    if (read_spell(store, &spell, error) < 0)
        return -1;
    if (!spell) {
        json_t *entries = entries_read(store, error);
        if (!entries)
            return -1;
        char id[PAGE_ID_SIZE];
        crypto_random_hex(id, sizeof id);
        spell = json_pack("{ss so}", "id", id, "entries", entries);
    }
    SCOPED_FREE char *text = tree_dump(spell);
    return store_set_setting(store, SETTING_SPELL, text, error);
}

int page_merge_spell(struct page *page, struct store *store, struct error *error)
{
    json_auto_t *spell = NULL;
    SCOPED_FREE char *restore = NULL;
    if (read_spell(store, &spell, error) < 0 ||
        store_get_setting(store, BACKUP_SETTING, &restore, error) < 0)
        return -1;
    if (!spell)
        return 0;
    json_auto_t *present = entries_read(store, error);
    if (!present)
        return -1;
    const char *id = tree_string(spell, "id");
    bool is_known = tree_contains_string(page->spells, id);
    entries_merge(page->entries, tree_get(spell, "entries"), present,
                  is_known || text_equal(restore, BACKUP_SETTING_FRESH));
    if (is_known)
        return 0;
    if (!page->spells)
        page->spells = json_array();
    json_array_append_new(page->spells, tree_new_string(id));
    if (json_array_size(page->spells) > MOST_SPELLS)
        json_array_remove(page->spells, 0);
    return 0;
}

int page_end_spell(struct store *store, struct error *error)
{
    return store_set_setting(store, SETTING_SPELL, "", error);
}
