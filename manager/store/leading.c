#include "manager/store/leading.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/store/backup.h"
#include "manager/store/connection.h"

/* More revisions than a leader gives out while its standby trails it. */
#define LEAST_LEAP INT64_C(1000000)
/* In seconds. The microseconds of a later one would not be exact in JavaScript. */
#define HIGHEST_DATE INT64_C(9000000000)

int store_begin_term(struct store *store, int64_t epoch, struct error *error)
{
    ancestry_add_term(store->ancestry, epoch);
    if (ancestry_write_terms(store, store->ancestry, error) < 0)
        return -1;
    return store_leap_if_restored(store, error);
}

int store_end_term(struct store *store, struct error *error)
{
    struct ancestry ended = *store->ancestry;
    ended.is_handed_over = true;
    return ancestry_write_terms(store, &ended, error);
}

/* No manager counts as fast as the time in microseconds. An epoch is at least its term's date in
 * seconds, and so stands in for a clock that is behind. */
int store_leap(struct store *store, int64_t epoch, struct error *error)
{
    const int64_t floors[] = {store->revision + LEAST_LEAP, clock_now() * 1000,
                              epoch < HIGHEST_DATE ? epoch * CLOCK_SECOND * 1000 : 0};
    if (store_begin(store, error) < 0)
        return -1;
    for (size_t index = 0; index < COUNT_OF(floors); index++)
        if (store->revision < floors[index])
            store->revision = floors[index];
    return 0;
}

/* Clients may hold resourceVersions from after the backup. */
int store_leap_if_restored(struct store *store, struct error *error)
{
    SCOPED_FREE char *stage = NULL;
    if (store_get_setting(store, BACKUP_SETTING, &stage, error) < 0)
        return -1;
    return text_equal(stage, BACKUP_SETTING_FRESH) ? store_leap(store, 0, error) : 0;
}

const struct ancestry *store_ancestry(const struct store *store)
{
    return store->ancestry;
}

int64_t store_durable_commit(const struct store *store)
{
    return store->ancestry->commit - (store->committed.number - store->durable.number);
}

void store_set_recorder(struct store *store, store_recorder *recorder, void *context)
{
    store->recorder = recorder;
    store->recorder_context = context;
}

bool store_is_recording(const struct store *store)
{
    return store->recorder && (!store->in_transaction || store->replay);
}
