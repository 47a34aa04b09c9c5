/* One call is under way at a time. Any write that fails is followed by a read, and the next write
 * is conditional on what that found. Until its first write, the Secret is the truth. From then on
 * the tables are, and all that the Secret can still say is that a later leader has written it. */
#include "manager/identity/ledger.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/checkup.h"
#include "manager/identity/entries.h"
#include "manager/identity/leading.h"
#include "manager/identity/page.h"
#include "manager/identity/secret.h"
#include "manager/identity/waits.h"
#include "manager/store/cluster_table.h"

#define LOOK_INTERVAL (10 * CLOCK_SECOND)
#define FIRST_DELAY (CLOCK_SECOND / 20)
#define LONGEST_DELAY CLOCK_SECOND
/* Longer than one call that goes unanswered, and shorter than a client's patience. */
#define PATIENCE (8 * CLOCK_SECOND)

enum stage {
    STAGE_FENCING, /* the Secret does not bear this term's epoch yet */
    STAGE_COPYING, /* its entries are to be put in the tables */
    STAGE_COPIED,
    STAGE_SETTLING, /* the identity sees to the admin's token */
    STAGE_SETTLED,
    STAGE_KEEPING,
};

struct ledger {
    struct ledger_options options;
    struct secret_address address;
    struct keeper keeper;
    enum stage stage;
    struct timer *timer;
    struct timer *deadline; /* of the oldest wait */
    struct waits *waits;
    int64_t delay;
    char *problem;
    int64_t highest_epoch;

    struct kube_call *call;
    json_t *secret;   /* as it was last seen, or a new one; NULL if it must be read again */
    int64_t look_at;  /* monotonic */
    struct page page; /* what the Secret is to hold */
    json_t *draft;    /* what the tables held, until that is known to be on disk */
    bool awaits_disk;
    bool is_page_new; /* it gets its turn, even if the tables have changed again */
    bool is_written;  /* the last write that was sent is what the Secret holds */
    json_t *sent;     /* the entries of that write */
    json_t *kept;     /* those of the last write that arrived */
    size_t sent_size;
    size_t kept_size;

    /* Changes to the tables are counted. */
    int64_t changes;
    int64_t draft_changes;
    int64_t page_changes;
    int64_t sent_changes;
    int64_t kept_changes;
};

static bool is_outranked(const struct ledger *ledger)
{
    return ledger->highest_epoch > ledger->options.term->epoch;
}

static void note_problem(struct ledger *ledger, const struct error *error)
{
    if (!text_equal(ledger->problem, error->message))
        log_warning("%s", error->message);
    text_replace(&ledger->problem, error->message);
}

static void try_later(struct ledger *ledger, const struct error *error)
{
    if (error)
        note_problem(ledger, error);
    timer_start(ledger->timer, ledger->delay);
    ledger->delay = MIN(2 * ledger->delay + FIRST_DELAY, LONGEST_DELAY);
}

/* A write that went unanswered is overwritten by the next, unless this replica sends no more. */
static void fail_waits(struct ledger *ledger, const char *cause)
{
    struct error error;
    bool may_arrive = !ledger->is_written;
    error_record(&error, may_arrive ? ERROR_TIMEOUT : ERROR_UNAVAILABLE,
                 "the change is refused, because the attached cluster has not stored it%s: %s",
                 may_arrive ? " (though the next leader may still find it there)" : "", cause);
    waits_fail(ledger->waits, &error);
}

static void watch_deadline(struct ledger *ledger)
{
    int64_t since = waits_oldest(ledger->waits);
    if (since == CLOCK_NEVER)
        timer_stop(ledger->deadline);
    else
        timer_start(ledger->deadline, MAX(since + PATIENCE - clock_monotonic(), 0));
}

static void give_up_waits(void *context)
{
    struct ledger *ledger = context;
    fail_waits(ledger, ledger->problem ? ledger->problem : "it did not answer in time");
    watch_deadline(ledger);
}

static void note_arrival(struct ledger *ledger)
{
    ledger->is_written = true;
    json_decref(ledger->kept);
    ledger->kept = json_incref(ledger->sent);
    ledger->kept_size = ledger->sent_size;
    ledger->kept_changes = ledger->sent_changes;
    if (ledger->stage == STAGE_FENCING)
        ledger->stage = STAGE_COPYING;
}

static void take_secret(struct ledger *ledger, json_t *secret)
{
    ledger->secret = json_incref(secret);
    ledger->look_at = clock_monotonic() + LOOK_INTERVAL;
}

static void take_written(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct ledger *ledger = context;
    ledger->call = NULL;
    if (failure) {
        struct error error;
        error_record(&error, failure->kind, "cannot write %s: %s", ledger->address.title,
                     failure->message);
        bool was_beaten = failure->kind == ERROR_CONFLICT || failure->kind == ERROR_ALREADY_EXISTS;
        try_later(ledger, was_beaten ? NULL : &error);
        return;
    }
    take_secret(ledger, reply->object);
    note_arrival(ledger);
    timer_start(ledger->timer, 0);
}

/* Takes over the page that was found, which has no entries if there was no Secret. */
static int plan_first_write(struct ledger *ledger, struct page *found, struct error *error)
{
    const struct ledger_options *options = &ledger->options;
    page_release(&ledger->page);
    ledger->page = *found;
    *found = (struct page){0};
    ledger->page.epoch = options->term->epoch;
    if (!ledger->page.entries) {
        if (!(ledger->page.entries = entries_read(options->store, error)))
            return -1;
        if (options->identity)
            entries_add_admin(ledger->page.entries, identity_admin_token(options->identity));
    }
    return page_merge_spell(&ledger->page, options->store, error);
}

/* `secret` is NULL if there is none. */
static int compare(struct ledger *ledger, const json_t *secret, struct error *error)
{
    const struct term *term = ledger->options.term;
    const char *title = ledger->address.title;
    SCOPED(page_release) struct page found = {0};
    struct error damage;
    bool is_damaged = secret && page_decode(secret, &found, &damage) < 0;
    ledger->highest_epoch = MAX(ledger->highest_epoch, found.epoch);
    if (is_outranked(ledger)) {
        term->doubt(term->context);
        return error_set(error, ERROR_CONFLICT, "a later leader (epoch %lld) has written %s",
                         (long long)found.epoch, title);
    }
    if (found.entries && found.epoch == term->epoch && text_equal(found.id, ledger->page.id) &&
        tree_equal(found.entries, ledger->sent)) {
        note_arrival(ledger);
        return 0;
    }
    if (ledger->is_written)
        log_warning("%s has been %s; putting it back", title, secret ? "changed" : "deleted");
    ledger->is_written = false;
    if (ledger->stage != STAGE_FENCING)
        return 0;
    if (is_damaged)
        return error_set(error, ERROR_INVALID,
                         "%s is damaged: %s; correct it, or delete it to start again from this "
                         "replica's database, which may have tokens that were revoked",
                         title, damage.message);
    return plan_first_write(ledger, &found, error);
}

static void take_read(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct ledger *ledger = context;
    ledger->call = NULL;
    struct error error;
    if (failure ? failure->kind != ERROR_NOT_FOUND : !reply->object) {
        error_record(&error, ERROR_UNAVAILABLE, "cannot read %s: %s", ledger->address.title,
                     failure ? failure->message : "the answer is not JSON");
        try_later(ledger, &error);
    } else if (compare(ledger, failure ? NULL : reply->object, &error) < 0) {
        try_later(ledger, &error);
    } else {
        json_auto_t *absent = failure ? secret_create(&ledger->address) : NULL;
        take_secret(ledger, failure ? absent : reply->object);
        timer_start(ledger->timer, 0);
    }
}

static void read_secret(struct ledger *ledger)
{
    json_decref(TAKE(ledger->secret));
    struct kube_request request = secret_read_request(&ledger->address);
    request.context = ledger;
    request.done = take_read;
    ledger->call = kube_call_start(ledger->options.client, &request);
}

static int check_size(struct ledger *ledger, size_t size, struct error *error)
{
    bool can_undo = size > ledger->kept_size && waits_can_undo(ledger->waits);
    size_t limit = can_undo ? PAGE_ROOM : PAGE_SIZE_LIMIT;
    if (size <= limit)
        return 0;
    error_record(error, ERROR_TOO_LARGE,
                 "%s is full: tokens, pins and excluded nodes would take %zu KiB, and there is "
                 "room for %zu; revoke tokens or include nodes",
                 ledger->address.title, size / 1024 + 1, limit / 1024);
    waits_fail(ledger->waits, error);
    return -1;
}

static int write_secret(struct ledger *ledger, struct error *error)
{
    const struct term *term = ledger->options.term;
    struct page page = ledger->page;
    crypto_random_hex(page.id, sizeof page.id);
    size_t size = page_encode(&page, ledger->secret);
    if (check_size(ledger, size, error) < 0)
        return -1;
    if (!term_is_held(term))
        return error_set(error, ERROR_UNAVAILABLE,
                         "cannot write %s while this replica's Lease has lapsed",
                         ledger->address.title);
    ledger->page = page;
    json_decref(ledger->sent);
    ledger->sent = json_incref(page.entries);
    ledger->sent_size = size;
    ledger->sent_changes = ledger->page_changes;
    ledger->is_written = false;
    json_auto_t *secret = TAKE(ledger->secret);
    struct kube_request request = secret_write_request(&ledger->address, secret);
    request.context = ledger;
    request.done = take_written;
    ledger->call = kube_call_start(ledger->options.client, &request);
    return 0;
}

static void take_draft(void *context, const struct error *failure)
{
    struct ledger *ledger = context;
    json_auto_t *draft = TAKE(ledger->draft);
    ledger->awaits_disk = false;
    if (failure) {
        try_later(ledger, NULL);
        return;
    }
    json_decref(ledger->page.entries);
    ledger->page.entries = TAKE(draft);
    ledger->page_changes = ledger->draft_changes;
    ledger->is_page_new = true;
    timer_start(ledger->timer, 0);
}

static int make_draft(struct ledger *ledger, struct error *error)
{
    ledger->draft = entries_read(ledger->options.store, error);
    if (!ledger->draft)
        return -1;
    ledger->draft_changes = ledger->changes;
    ledger->awaits_disk = true;
    store_when_durable(ledger->options.store, take_draft, ledger);
    return 0;
}

static int keep_in_step(struct ledger *ledger, struct error *error)
{
    if (ledger->page_changes != ledger->changes && !ledger->is_page_new)
        return make_draft(ledger, error);
    ledger->is_page_new = false;
    if (!ledger->secret || clock_monotonic() >= ledger->look_at) {
        read_secret(ledger);
        return 0;
    }
    if (!ledger->is_written || !tree_equal(ledger->page.entries, ledger->kept))
        return write_secret(ledger, error);
    ledger->kept_changes = ledger->page_changes;
    ledger->delay = 0;
    free(TAKE(ledger->problem));
    bool is_idle = ledger->kept_changes == ledger->changes;
    timer_start(ledger->timer, is_idle ? ledger->look_at - clock_monotonic() : 0);
    return 0;
}

static void note_change(void *context)
{
    struct ledger *ledger = context;
    ledger->changes++;
    timer_start_within(ledger->timer, ledger->delay);
}

static bool has_pin(const struct ledger *ledger, const char *cluster)
{
    struct cluster_row row;
    struct error ignored;
    return cluster_table_find(ledger->options.store, cluster, &row, &ignored) > 0 &&
           text_equal(entries_pin(ledger->kept, cluster), row.identity);
}

static void take_wait(void *context, const struct keeper_wait *wait)
{
    struct ledger *ledger = context;
    if (ledger->kept_changes == ledger->changes || (wait->pin && has_pin(ledger, wait->pin))) {
        wait->done(wait->context, NULL);
        return;
    }
    waits_add(ledger->waits, ledger->changes, wait);
    watch_deadline(ledger);
    timer_start_within(ledger->timer, ledger->delay);
}

static void note_copied(void *context, const struct error *failure)
{
    struct ledger *ledger = context;
    ledger->awaits_disk = false;
    if (failure) {
        try_later(ledger, failure);
        return;
    }
    ledger->stage = STAGE_COPIED;
    timer_start(ledger->timer, 0);
}

static int write_tables(const struct ledger *ledger, struct error *error)
{
    struct store *store = ledger->options.store;
    if (!ledger->options.client)
        return page_begin_spell(store, error);
    return entries_write(store, ledger->page.entries, error) < 0 ? -1
                                                                 : page_end_spell(store, error);
}

static void copy_to_tables(struct ledger *ledger)
{
    struct error error;
    if (write_tables(ledger, &error) < 0)
        store_abandon(ledger->options.store, &error);
    ledger->awaits_disk = true;
    store_when_durable(ledger->options.store, note_copied, ledger);
}

static void note_settled(void *context)
{
    struct ledger *ledger = context;
    ledger->stage = STAGE_SETTLED;
    timer_start(ledger->timer, 0);
}

static void become_keeper(struct ledger *ledger)
{
    const struct ledger_options *options = &ledger->options;
    ledger->stage = STAGE_SETTLING;
    free(TAKE(ledger->problem));
    if (options->client)
        keeper_install(options->store, &ledger->keeper);
    if (options->identity)
        identity_lead(options->identity, options->store, options->term, note_settled, ledger);
    else
        note_settled(ledger);
}

static void step(void *context)
{
    struct ledger *ledger = context;
    struct error error;
    if (ledger->awaits_disk)
        return;
    if (is_outranked(ledger)) {
        fail_waits(ledger, ledger->problem);
    } else if (ledger->stage == STAGE_COPYING) {
        copy_to_tables(ledger);
    } else if (ledger->stage == STAGE_COPIED) {
        become_keeper(ledger);
    } else if (ledger->stage == STAGE_SETTLED) {
        ledger->stage = STAGE_KEEPING;
        timer_start(ledger->timer, 0);
        ledger->options.ready(ledger->options.context);
    } else if (ledger->options.client && !ledger->call &&
               (ledger->stage == STAGE_FENCING || ledger->stage == STAGE_KEEPING)) {
        waits_release(ledger->waits, ledger->kept_changes);
        if (keep_in_step(ledger, &error) < 0)
            try_later(ledger, &error);
        waits_release(ledger->waits, ledger->kept_changes);
        watch_deadline(ledger);
    }
}

struct ledger *ledger_start(const struct ledger_options *options)
{
    struct ledger *ledger = memory_allocate(sizeof *ledger);
    *ledger = (struct ledger){.options = *options,
                              .keeper = {ledger, note_change, take_wait},
                              .stage = options->client ? STAGE_FENCING : STAGE_COPYING,
                              .timer = timer_new(options->loop, step, ledger),
                              .deadline = timer_new(options->loop, give_up_waits, ledger),
                              .waits = waits_create()};
    if (options->client)
        ledger->address = secret_address_of(options->namespace, LEDGER_SECRET);
    timer_start(ledger->timer, 0);
    return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
    if (!ledger)
        return;
    struct store *store = ledger->options.store;
    /* Whatever waits for the disk must be called while the ledger, and the API, still exist. */
    struct error ignored;
    store_commit(store, &ignored);
    waits_release(ledger->waits, ledger->kept_changes);
    fail_waits(ledger, "this replica has stopped leading");
    keeper_install(store, NULL);
    if (ledger->options.identity)
        identity_follow(ledger->options.identity);
    kube_call_cancel(ledger->call);
    timer_destroy(ledger->timer);
    timer_destroy(ledger->deadline);
    waits_destroy(ledger->waits);
    secret_address_release(&ledger->address);
    page_release(&ledger->page);
    json_decref(ledger->secret);
    json_decref(ledger->sent);
    json_decref(ledger->kept);
    free(ledger->problem);
    free(ledger);
}

const char *ledger_problem(const struct ledger *ledger)
{
    return ledger->problem;
}

int64_t ledger_highest_epoch(const struct ledger *ledger)
{
    return ledger->highest_epoch;
}

void ledger_check_up(const struct ledger *ledger, json_t *findings)
{
    if (ledger->problem)
        checkup_fix(
            checkup_add(findings, CHECKUP_ATTACHMENT, CHECKUP_WARNING, "%s", ledger->problem),
            "Until that is put right, no token can be issued or revoked, no new cluster can "
            "connect, and no node can be excluded.");
    else if (ledger->kept_size > PAGE_ROOM / 10 * 8)
        checkup_fix(checkup_add(findings, CHECKUP_ATTACHMENT, CHECKUP_WARNING,
                                "%s holds %zu KiB, and is full at %d", ledger->address.title,
                                ledger->kept_size / 1024, PAGE_ROOM / 1024),
                    "Revoke the tokens that nobody uses, and include the nodes that have gone.");
}
