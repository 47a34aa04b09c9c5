/* What a standby's copy holds, through changes of leader. */
#include "tests/unit/manager/replication/rig.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/replication/journal.h"
#include "manager/store/backup.h"
#include "manager/store/copy.h"
#include "manager/store/sql.h"

#define SET_ASIDE COPY_SET_ASIDE_FILE "*Z"
#define MIB ((size_t)1024 * 1024)

static struct replication_position position_of(const struct replica *replica)
{
    return replication_position(replica->replication);
}

static void lead_with_copy(struct replica *leader, struct replica *standby)
{
    rig_lead(leader);
    rig_work(leader, 60);
    rig_follow(standby, leader);
    rig_await_copy(leader, standby);
}

static void edit_behind_its_back(struct replica *replica, const char *statement)
{
    rig_stop(replica);
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE, replica->folder);
    sqlite3 *database = NULL;
    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, statement, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
    rig_start(replica);
}

static void a_standby_is_listed_with_its_lag(void **state)
{
    struct rig *rig = *state;
    assert_true(position_of(&rig->b).is_empty);
    lead_with_copy(&rig->a, &rig->b);
    struct standby_facts facts = rig_facts(&rig->a, &rig->b);
    assert_string_equal(facts.url, rig->b.url);
    assert_string_equal(facts.version, FERRY_VERSION);
    assert_int_equal(facts.lag, 0);
    assert_false(facts.is_copying);
    assert_false(position_of(&rig->b).is_empty);
    assert_int_equal(position_of(&rig->b).epoch, rig->epoch);
    assert_int_equal(position_of(&rig->b).commit, position_of(&rig->a).commit);

    rig_stop(&rig->b);
    RUN_UNTIL(rig, !rig_facts(&rig->a, &rig->b).is_connected);
    assert_int_equal(rig_facts(&rig->a, &rig->b).lag, 0);
    rig_write_large(&rig->a, 1, 10);
    rig_write_large(&rig->a, 2, 10);
    assert_int_equal(rig_facts(&rig->a, &rig->b).lag_commits, 2);
    RUN_UNTIL(rig, rig_facts(&rig->a, &rig->b).lag > 0);

    int64_t inode = rig_inode(&rig->b);
    rig_start(&rig->b);
    rig_follow(&rig->b, &rig->a);
    rig_await_copy(&rig->a, &rig->b);
    assert_int_equal(rig_inode(&rig->b), inode);
    assert_int_equal(rig_facts(&rig->a, &rig->b).lag, 0);
}

static void the_folder_is_locked_in_both_roles(void **state)
{
    struct rig *rig = *state;
    struct error error;
    lead_with_copy(&rig->a, &rig->b);
    assert_null(store_open(rig->loop, rig->a.folder, &error));
    assert_contains(error.message, "already running");
    assert_null(replication_create(rig->loop, rig->b.folder, &error));
    assert_contains(error.message, "already running");
}

static void a_hand_over_needs_no_snapshot_and_no_leap(void **state)
{
    struct rig *rig = *state;
    lead_with_copy(&rig->a, &rig->b);
    rig_work(&rig->a, 60);
    int64_t revision = store_revision(rig->a.store);
    int64_t inode = rig_inode(&rig->a);
    assert_true(rig_hand_over(&rig->a));
    assert_true(position_of(&rig->b).is_handed_over);

    rig_lead(&rig->b);
    assert_int_equal(store_revision(rig->b.store), revision);
    rig_work(&rig->b, 60);
    rig_follow(&rig->a, &rig->b);
    rig_await_copy(&rig->b, &rig->a);
    assert_int_equal(rig_inode(&rig->a), inode);
    assert_false(position_of(&rig->a).is_handed_over);
}

static void a_hand_over_waits_for_nobody_who_is_not_there(void **state)
{
    struct rig *rig = *state;
    lead_with_copy(&rig->a, &rig->b);
    rig_stop(&rig->b);
    assert_false(rig_hand_over(&rig->a));
}

static void revisions_leap_unless_the_copy_is_whole(void **state)
{
    struct rig *rig = *state;
    lead_with_copy(&rig->a, &rig->b);
    assert_true(rig_hand_over(&rig->a));
    /* The copy is whole, but of a term before the last. */
    rig_lead(&rig->a);
    rig_follow(&rig->b, NULL);
    rig_work(&rig->a, 100);
    int64_t given_out = store_revision(rig->a.store);
    rig_resign(&rig->a);
    rig_lead(&rig->b);
    assert_true(store_revision(rig->b.store) > given_out);

    /* An empty folder, with an epoch from a clock that is ahead of this one. */
    rig->epoch = clock_now() / CLOCK_SECOND + 3600;
    rig_lead(&rig->c);
    assert_true(store_durable_revision(rig->c.store) > (clock_now() + CLOCK_MINUTE) * 1000);
}

static void a_dead_leaders_last_commits_are_dropped(void **state)
{
    struct rig *rig = *state;
    lead_with_copy(&rig->a, &rig->b);
    rig_follow(&rig->b, NULL);
    rig_write_large(&rig->a, 1, 10);
    rig_resign(&rig->a);
    /* The two now have different commits of the same number. */
    rig_lead(&rig->b);
    assert_int_equal(position_of(&rig->a).commit, position_of(&rig->b).commit);
    rig_follow(&rig->a, &rig->b);
    rig_await_copy(&rig->b, &rig->a);
    assert_int_equal(rig_count_files(&rig->a, SET_ASIDE), 0);
}

static void history_that_the_leader_lacks_is_set_aside(void **state)
{
    struct rig *rig = *state;
    rig->notes_digests = false;
    lead_with_copy(&rig->a, &rig->b);
    rig_follow(&rig->b, NULL);
    for (int count = 0; count <= COPY_MOST_COMMITS_DROPPED; count++)
        rig_write_large(&rig->a, 1, 10);
    rig_resign(&rig->a);
    rig_lead(&rig->b);
    rig_follow(&rig->a, &rig->b);
    rig_await_copy(&rig->b, &rig->a);
    assert_int_equal(rig_count_files(&rig->a, SET_ASIDE), 1);
    rig_resign(&rig->b);

    struct error error;
    for (size_t count = 2; count <= COPY_MOST_SET_ASIDE + 1; count++) {
        assert_succeeds(replication_set_aside(rig->c.replication, &error), &error);
        assert_true(position_of(&rig->c).is_empty);
        lead_with_copy(&rig->c, &rig->a);
        rig_resign(&rig->c);
        assert_int_equal(rig_count_files(&rig->a, SET_ASIDE),
                         count < COPY_MOST_SET_ASIDE ? count : COPY_MOST_SET_ASIDE);
    }
}

/* A search has only moments, which a loaded machine may not give it. */
static void seek_until_level(struct replica *candidate, const struct replica *best)
{
    int64_t give_up = clock_monotonic() + CLOCK_MINUTE;
    while (position_of(candidate).commit != position_of(best).commit) {
        assert_true(clock_monotonic() < give_up);
        rig_seek_better(candidate);
    }
}

static void a_candidate_fetches_a_much_better_copy(void **state)
{
    struct rig *rig = *state;
    lead_with_copy(&rig->a, &rig->b);
    rig_write_large(&rig->a, 2, 3 * MIB);
    rig_await_copy(&rig->a, &rig->b);
    rig_follow(&rig->b, NULL);
    rig_write_large(&rig->a, 2, 10);
    rig_resign(&rig->a);
    int64_t inode = rig_inode(&rig->b);
    rig_seek_better(&rig->b);
    assert_int_equal(rig_inode(&rig->b), inode);

    seek_until_level(&rig->c, &rig->a);
    rig_check_copy(&rig->c);
    rig_lead(&rig->c);
    inode = rig_inode(&rig->a);
    rig_follow(&rig->a, &rig->c);
    for (int count = 0; count < COPY_MOST_COMMITS_DROPPED; count++)
        rig_write_large(&rig->c, 1, 10);
    rig_await_copy(&rig->c, &rig->a);
    assert_int_equal(rig_inode(&rig->a), inode);
    rig_stop(&rig->c);

    seek_until_level(&rig->b, &rig->a);
    rig_check_copy(&rig->b);
    assert_int_equal(rig_count_files(&rig->b, SET_ASIDE), 0);
}

static void a_deposed_leader_is_not_followed(void **state)
{
    struct rig *rig = *state;
    rig_lead(&rig->a);
    replication_follow(rig->b.replication, rig->a.url, rig->epoch + 1);
    RUN_UNTIL(rig, rig_facts(&rig->a, &rig->b).name);
    RUN_UNTIL(rig, !rig_facts(&rig->a, &rig->b).is_connected);
    assert_true(position_of(&rig->b).is_empty);
}

static void a_copy_of_another_format_is_replaced(void **state)
{
    struct rig *rig = *state;
    struct error error;
    lead_with_copy(&rig->a, &rig->b);
    edit_behind_its_back(&rig->b, "CREATE TABLE novelty (x); PRAGMA user_version = 1000");
    assert_true(position_of(&rig->b).is_unusable);
    assert_null(replication_lead(rig->b.replication, 200, 199, &error));
    assert_contains(error.message, "newer version");

    rig_write_large(&rig->a, 1, 10);
    rig_follow(&rig->b, &rig->a);
    rig_await_copy(&rig->a, &rig->b);
    assert_false(position_of(&rig->b).is_unusable);
}

static void a_copy_that_differs_is_found_out(void **state)
{
    struct rig *rig = *state;
    struct error error;
    lead_with_copy(&rig->a, &rig->b);
    edit_behind_its_back(&rig->b, "INSERT INTO payloads VALUES (7, '')");
    assert_succeeds(sql_write(rig->a.store, "UPDATE payloads SET body = 'x'", NULL, &error),
                    &error);
    rig_follow(&rig->b, &rig->a);
    rig_await_copy(&rig->a, &rig->b);
}

static void a_term_does_not_start_short_of_the_position_it_claimed(void **state)
{
    struct rig *rig = *state;
    struct error error;
    lead_with_copy(&rig->a, &rig->b);
    int64_t commit = position_of(&rig->b).commit;
    /* An outside writer keeps the next commit from being applied, and then makes it fail. */
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE, rig->b.folder);
    sqlite3 *writer = NULL;
    assert_int_equal(sqlite3_open(path, &writer), SQLITE_OK);
    assert_int_equal(sqlite3_exec(writer, "BEGIN; DROP TABLE payloads", NULL, NULL, NULL),
                     SQLITE_OK);
    rig_write_large(&rig->a, 1, 10);
    RUN_UNTIL(rig, position_of(&rig->b).commit > commit);
    assert_int_equal(sqlite3_exec(writer, "COMMIT", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(writer);
    assert_null(replication_lead(rig->b.replication, 200, rig->epoch, &error));
    assert_contains(error.message, "could not be stored");
    assert_int_equal(position_of(&rig->b).commit, commit);
}

static void a_damaged_copy_is_set_aside(void **state)
{
    struct rig *rig = *state;
    struct error error;
    rig_stop(&rig->b);
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE, rig->b.folder);
    assert_succeeds(file_write(path, "nonsense", 8, 0600, &error), &error);
    rig_start(&rig->b);
    assert_true(position_of(&rig->b).is_unusable);
    lead_with_copy(&rig->a, &rig->b);
    assert_int_equal(rig_count_files(&rig->b, SET_ASIDE), 1);
}

static void a_write_outside_a_term_ends_the_ancestry(void **state)
{
    struct rig *rig = *state;
    struct error error;
    lead_with_copy(&rig->a, &rig->b);
    rig_stop(&rig->b);
    struct store *store = store_open(rig->loop, rig->b.folder, &error);
    assert_succeeds(store ? store_set_setting(store, "drill", "yes", &error) : -1, &error);
    store_close(store);
    rig_start(&rig->b);
    assert_int_equal(position_of(&rig->b).epoch, 0);
    assert_false(position_of(&rig->b).is_empty);
    rig_write_large(&rig->a, 1, 10);
    rig_follow(&rig->b, &rig->a);
    rig_await_copy(&rig->a, &rig->b);
}

static void a_standbys_folder_can_be_backed_up(void **state)
{
    struct rig *rig = *state;
    struct error error;
    lead_with_copy(&rig->a, &rig->b);
    assert_succeeds(store_set_setting(rig->a.store, "late", "news", &error), &error);
    rig_await_copy(&rig->a, &rig->b);
    rig_stop(&rig->c);
    assert_succeeds(file_remove_tree(rig->c.folder, &error), &error);
    assert_succeeds(backup_copy(rig->b.folder, rig->c.folder, &error), &error);
    assert_int_equal(rig_count_files(&rig->c, "*"), 1);
    rig_start(&rig->c);
    assert_int_equal(position_of(&rig->c).epoch, 0);
    rig_lead(&rig->c);
    SCOPED_FREE char *value = NULL;
    assert_succeeds(store_get_setting(rig->c.store, "late", &value, &error), &error);
    assert_string_equal(value, "news");
}

/* So much also makes the leader reset its log, and so redo transactions, several times. */
static void one_that_outlasts_the_journal_gets_a_snapshot(void **state)
{
    struct rig *rig = *state;
    rig->notes_digests = false;
    lead_with_copy(&rig->a, &rig->b);
    rig_follow(&rig->c, &rig->a);
    rig_await_copy(&rig->a, &rig->c);
    int64_t absent = rig_inode(&rig->b);
    int64_t present = rig_inode(&rig->c);
    rig_follow(&rig->b, NULL);
    for (size_t written = 0; written <= JOURNAL_MOST_BYTES; written += MIB / 2) {
        rig_write_large(&rig->a, (int64_t)rig_random(rig, 20), MIB / 2);
        rig_work(&rig->a, 3);
    }
    rig_follow(&rig->b, &rig->a);
    RUN_UNTIL(rig, rig_facts(&rig->a, &rig->b).is_connected);
    assert_true(rig_facts(&rig->a, &rig->b).is_copying);
    rig_work(&rig->a, 300);
    rig_await_copy(&rig->a, &rig->b);
    rig_await_copy(&rig->a, &rig->c);
    assert_int_not_equal(rig_inode(&rig->b), absent);
    assert_int_equal(rig_inode(&rig->c), present);
    assert_int_equal(rig_count_files(&rig->a, "*outgoing*"), 0);
}

static void half_a_snapshot_replaces_nothing(void **state)
{
    struct rig *rig = *state;
    lead_with_copy(&rig->c, &rig->b);
    struct replication_position before = position_of(&rig->b);
    rig_resign(&rig->c);
    rig->notes_digests = false;
    rig_lead(&rig->a);
    rig_write_large(&rig->a, 1, 30 * MIB);
    rig_follow(&rig->b, &rig->a);
    RUN_UNTIL(rig, rig_count_files(&rig->b, "*incoming") > 0);
    rig_resign(&rig->a);
    RUN_UNTIL(rig, rig_count_files(&rig->b, "*incoming") == 0);
    assert_int_equal(position_of(&rig->b).epoch, before.epoch);
    rig_check_copy(&rig->b);
}

static void nothing_is_recorded_until_a_standby_comes(void **state)
{
    struct rig *rig = *state;
    struct error error;
    replication_join(rig->a.replication, NULL, NULL, NULL);
    rig_lead(&rig->a);
    assert_false(store_is_recording(rig->a.store));
    /* It comes in the middle of a transaction, which the pace keeps open. */
    store_set_pace(rig->a.store, CLOCK_HOUR);
    for (int count = 0; count < 20; count++) {
        store_commit(rig->a.store, &error);
        assert_succeeds(
            sql_write(rig->a.store, "INSERT INTO payloads VALUES (NULL, '')", NULL, &error),
            &error);
    }
    rig_follow(&rig->b, &rig->a);
    RUN_UNTIL(rig, rig_facts(&rig->a, &rig->b).is_connected);
    assert_false(store_is_recording(rig->a.store));
    rig_await_copy(&rig->a, &rig->b);
    assert_true(store_is_recording(rig->a.store));
}

static void copies_stay_true_through_random_changes(void **state)
{
    struct rig *rig = *state;
    struct replica *replicas[] = {&rig->a, &rig->b, &rig->c};
    struct replica *leader = &rig->a;
    struct error error;
    rig_lead(leader);
    for (int round = 0; round < 60; round++) {
        for (size_t index = 0; index < COUNT_OF(replicas); index++)
            if (replicas[index] != leader)
                rig_follow(replicas[index], leader);
        rig_work(leader, rig_random(rig, 60));
        struct replica *other = replicas[rig_random(rig, 3)];
        size_t fate = rig_random(rig, 6);
        if (other == leader)
            continue;
        if (fate < 2)
            rig_await_copy(leader, other);
        if (fate == 0 || fate == 2) {
            if (fate == 0)
                assert_true(rig_hand_over(leader));
            rig_resign(leader);
            rig_lead(leader = other);
        } else if (fate > 2) {
            rig_stop(other);
            rig_check_copy(other);
            if (fate == 5)
                assert_succeeds(file_remove_tree(other->folder, &error), &error);
            rig_start(other);
        }
    }
    for (size_t index = 0; index < COUNT_OF(replicas); index++)
        if (replicas[index] != leader) {
            rig_follow(replicas[index], leader);
            rig_await_copy(leader, replicas[index]);
        }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_standby_is_listed_with_its_lag),
        TEST(the_folder_is_locked_in_both_roles),
        TEST(a_hand_over_needs_no_snapshot_and_no_leap),
        TEST(a_hand_over_waits_for_nobody_who_is_not_there),
        TEST(revisions_leap_unless_the_copy_is_whole),
        TEST(a_dead_leaders_last_commits_are_dropped),
        TEST(history_that_the_leader_lacks_is_set_aside),
        TEST(a_candidate_fetches_a_much_better_copy),
        TEST(a_deposed_leader_is_not_followed),
        TEST(a_copy_of_another_format_is_replaced),
        TEST(a_copy_that_differs_is_found_out),
        TEST(a_term_does_not_start_short_of_the_position_it_claimed),
        TEST(a_damaged_copy_is_set_aside),
        TEST(a_write_outside_a_term_ends_the_ancestry),
        TEST(a_standbys_folder_can_be_backed_up),
        TEST(one_that_outlasts_the_journal_gets_a_snapshot),
        TEST(half_a_snapshot_replaces_nothing),
        TEST(nothing_is_recorded_until_a_standby_comes),
        TEST(copies_stay_true_through_random_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
