/* One version of the ledger, as its Secret has it. Private to this folder. */
#pragma once

#include "manager/store/store.h"

#include "common/document/tree.h"

enum {
    PAGE_ID_SIZE = 17,
    PAGE_SIZE_LIMIT = 1024 * 1024, /* a Secret's */
    /* What admins may fill. The rest is for the pins of the clusters that they have added. */
    PAGE_ROOM = 896 * 1024
};

/* Start from `SCOPED(page_release) struct page page = {0};`. */
struct page {
    int64_t epoch;
    /* Differs with each write. So every write changes the resourceVersion, which ends the chances
     * of an earlier one that went unanswered, and a writer can tell that its own has arrived. */
    char id[PAGE_ID_SIZE];
    json_t *entries; /* see entries.h */
    json_t *spells;  /* the IDs of the latest solo spells whose changes it has; may be NULL */
};

void page_release(struct page *page);

/* Gives the epoch even if the rest is damaged. */
int page_decode(const json_t *secret, struct page *page, struct error *error);
/* Returns the bytes that it takes up. */
size_t page_encode(const struct page *page, json_t *secret);

/* A solo manager changes its tables and not the ledger. This notes where they stand, unless that
 * was done at an earlier solo start. */
int page_begin_spell(struct store *store, struct error *error);
/* Adds to the page what has changed in the tables since then. A copy of the database may be older
 * than a revocation, so a backup adds only its own revocations, as does a spell that the page has
 * had before. */
int page_merge_spell(struct page *page, struct store *store, struct error *error);
int page_end_spell(struct store *store, struct error *error);
