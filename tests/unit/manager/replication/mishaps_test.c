/* A standby in a process of its own, which is killed, paused, or short of disk. */
#include "tests/unit/manager/replication/rig.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/relay/peers.h"
#include "manager/replication/journal.h"

#define MIB ((size_t)1024 * 1024)

static int run_standby(const char *folder, const char *leader_url)
{
    struct error error;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct event_base *loop = event_base_new();
    struct replication *replication = replication_create(loop, folder, &error);
    if (!replication)
        return EXIT_FAILURE;
    replication_join(replication, peers_create(loop, RIG_SECRET), "b", "https://127.0.0.1:1");
    replication_follow(replication, leader_url, 0);
    return event_base_loop(loop, EVLOOP_NO_EXIT_ON_EMPTY);
}

static pid_t start_standby(struct rig *rig)
{
    rig_stop(&rig->b);
    pid_t child = 0;
    char *words[] = {"standby", rig->b.folder, rig->a.url, NULL};
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", NULL, NULL, words, environ), 0);
    RUN_UNTIL(rig, rig_facts(&rig->a, &rig->b).is_connected);
    return child;
}

static void kill_standby(struct rig *rig, pid_t child)
{
    int status = 0;
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    RUN_UNTIL(rig, !rig_facts(&rig->a, &rig->b).is_connected);
}

/* Nothing here is enough for a checkpoint, so none of the log has been synced. */
static void lose_end_of_log(struct rig *rig)
{
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE "-wal", rig->b.folder);
    struct stat found;
    if (stat(path, &found) == 0)
        assert_int_equal(truncate(path, (off_t)rig_random(rig, (size_t)found.st_size + 1)), 0);
}

static void a_kill_or_a_power_cut_leaves_an_older_copy(void **state)
{
    struct rig *rig = *state;
    rig_lead(&rig->a);
    for (int round = 0; round < 12; round++) {
        pid_t child = start_standby(rig);
        int64_t commit = store_durable_commit(rig->a.store);
        rig_work(&rig->a, rig_random(rig, 100));
        if (round % 2)
            RUN_UNTIL(rig, store_durable_commit(rig->a.store) -
                                   rig_facts(&rig->a, &rig->b).lag_commits >=
                               commit);
        kill_standby(rig, child);
        if (round % 3 == 0)
            lose_end_of_log(rig);
        rig_check_copy(&rig->b);
    }
    pid_t child = start_standby(rig);
    rig_await_copy(&rig->a, &rig->b);
    kill_standby(rig, child);
}

static void limit_files(pid_t child, rlim_t size)
{
    struct rlimit limit;
    assert_int_equal(prlimit(child, RLIMIT_FSIZE, NULL, &limit), 0);
    limit.rlim_cur = size < limit.rlim_max ? size : limit.rlim_max;
    assert_int_equal(prlimit(child, RLIMIT_FSIZE, &limit, NULL), 0);
}

static void a_full_disk_is_reported_and_outlived(void **state)
{
    struct rig *rig = *state;
    rig_lead(&rig->a);
    pid_t child = start_standby(rig);
    rig_await_copy(&rig->a, &rig->b);
    int64_t inode = rig_inode(&rig->b);
    limit_files(child, MIB);
    rig_write_large(&rig->a, 1, 2 * MIB);
    RUN_UNTIL(rig, *rig_facts(&rig->a, &rig->b).problem);
    assert_contains(rig_facts(&rig->a, &rig->b).problem, STORE_FILE);
    assert_int_equal(rig_facts(&rig->a, &rig->b).lag_commits, 1);
    rig_check_copy(&rig->b);

    limit_files(child, RLIM_INFINITY);
    rig_await_copy(&rig->a, &rig->b);
    assert_string_equal(rig_facts(&rig->a, &rig->b).problem, "");
    assert_int_equal(rig_inode(&rig->b), inode);
    kill_standby(rig, child);
}

static void a_paused_standby_holds_nothing_up(void **state)
{
    struct rig *rig = *state;
    rig->notes_digests = false;
    rig_lead(&rig->a);
    pid_t child = start_standby(rig);
    rig_await_copy(&rig->a, &rig->b);
    int64_t inode = rig_inode(&rig->b);
    assert_int_equal(kill(child, SIGSTOP), 0);
    for (size_t written = 0; written < JOURNAL_MOST_BYTES + 32 * MIB; written += 4 * MIB)
        rig_write_large(&rig->a, 1, 4 * MIB);
    assert_false(rig_await_hand_over(&rig->a, 50));

    /* Had the leader buffered all of that for it, it would need no snapshot. */
    assert_int_equal(kill(child, SIGCONT), 0);
    rig_await_copy(&rig->a, &rig->b);
    assert_int_not_equal(rig_inode(&rig->b), inode);
    kill_standby(rig, child);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

int main(int count, char **words)
{
    if (count == 3)
        return run_standby(words[1], words[2]);
    const struct CMUnitTest tests[] = {
        TEST(a_kill_or_a_power_cut_leaves_an_older_copy),
        TEST(a_full_disk_is_reported_and_outlived),
        TEST(a_paused_standby_holds_nothing_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
