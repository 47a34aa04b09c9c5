/* Replicas' rules against a Lease that behaves as the API server's does, in steps of a millisecond.
 */
#include "manager/election/rules.h"

#include <string.h>

#include "tests/unit/support.h"

enum {
    REPLICAS = 3,
    NOBODY = -1,
    LATENCY = 10,
    DATE_IN_SECONDS = 1700000000
};

struct stored_lease {
    struct rules_lease shared;
    int holder; /* a process */
    int seat;
};

struct exchange {
    enum rules_request request;
    struct stored_lease wanted;
    int64_t lands_at, returns_at; /* CLOCK_NEVER if that is not to happen */
    enum rules_event_kind result;
    struct stored_lease answer;
};

struct replica {
    struct rules rules;
    int process; /* 0 while it is not running */
    struct rules_position data;
    int64_t wake_at;
    int64_t watched; /* the last version that its watch showed */
    struct exchange out;
    struct exchange abandoned; /* it timed out, and may still land */
    int64_t end;
    int writes, reads;

    bool is_paused, is_cut_off;
    int lost_replies;
    int64_t request_delay, reply_delay;
};

static struct {
    int64_t now;
    struct stored_lease lease;
    int64_t versions;
    int processes;
    bool is_down;
    struct replica replicas[REPLICAS];
} world;

static struct replica *const ann = &world.replicas[0];
static struct replica *const bob = &world.replicas[1];
static struct replica *const cy = &world.replicas[2];

static int seat_of(const struct replica *replica)
{
    return (int)(replica - world.replicas);
}

static struct rules_lease as_seen_by(const struct replica *replica, struct stored_lease lease)
{
    if (!lease.shared.exists)
        return (struct rules_lease){0};
    lease.shared.is_vacant = lease.holder == NOBODY;
    lease.shared.is_mine = lease.holder == replica->process;
    lease.shared.is_my_seat = lease.seat == seat_of(replica);
    return lease.shared;
}

static void send_request(struct replica *replica, enum rules_request request)
{
    const struct rules *rules = &replica->rules;
    bool is_release = request == RULES_RELEASE;
    replica->writes += request != RULES_READ;
    replica->reads += request == RULES_READ;
    replica->out = (struct exchange){request,
                                     {{.exists = rules->lease.exists,
                                       .version = rules->lease.version,
                                       .epoch = rules->epoch,
                                       .duration = RULES_DURATION,
                                       .is_caught_up = request != RULES_ACQUIRE,
                                       .has_end = is_release && replica->end >= 0,
                                       .end = replica->end},
                                      is_release ? NOBODY : replica->process,
                                      seat_of(replica)},
                                     .lands_at = world.now + LATENCY + replica->request_delay,
                                     .returns_at = CLOCK_NEVER};
}

static void tell(struct replica *replica, struct rules_event event)
{
    event.now = world.now;
    event.date = DATE_IN_SECONDS * CLOCK_SECOND + world.now;
    event.data = replica->data;
    struct rules_outcome outcome = rules_step(&replica->rules, &event);
    assert_true(outcome.wake_at > world.now);
    replica->wake_at = outcome.wake_at;
    if (outcome.timed_out) {
        replica->abandoned = replica->out;
        replica->out.request = RULES_NO_REQUEST;
    }
    if (outcome.request)
        send_request(replica, outcome.request);
}

static void land(struct replica *replica, struct exchange *exchange)
{
    if (!exchange->request || world.now < exchange->lands_at)
        return;
    exchange->lands_at = CLOCK_NEVER;
    exchange->returns_at = world.now + LATENCY + replica->reply_delay;
    const struct rules_lease *supposed = &exchange->wanted.shared, *present = &world.lease.shared;
    exchange->result = RULES_ANSWERED;
    if (world.is_down || replica->is_cut_off) {
        exchange->result = RULES_FAILED;
    } else if (exchange->request != RULES_READ) {
        if (supposed->exists != present->exists || supposed->version != present->version) {
            exchange->result = RULES_REFUSED;
            return;
        }
        world.lease = exchange->wanted;
        world.lease.shared.exists = true;
        world.lease.shared.version = ++world.versions;
        if (replica->lost_replies > 0 && replica->lost_replies--)
            exchange->result = RULES_FAILED;
    }
    exchange->answer = world.lease;
}

static void turn(struct replica *replica)
{
    land(replica, &replica->abandoned);
    land(replica, &replica->out);
    if (!replica->process || replica->is_paused)
        return;
    if (!world.is_down && !replica->is_cut_off && replica->watched != world.lease.shared.version) {
        replica->watched = world.lease.shared.version;
        tell(replica, (struct rules_event){.kind = world.lease.shared.exists ? RULES_WATCHED
                                                                             : RULES_HASTENED,
                                           .lease = as_seen_by(replica, world.lease)});
    }
    if (replica->out.request && world.now >= replica->out.returns_at) {
        replica->out.request = RULES_NO_REQUEST;
        tell(replica, (struct rules_event){.kind = replica->out.result,
                                           .lease = as_seen_by(replica, replica->out.answer)});
    }
    if (world.now >= replica->wake_at)
        tell(replica, (struct rules_event){.kind = RULES_TICK});
}

static bool holds(const struct replica *replica)
{
    return replica->process && rules_hold(&replica->rules, world.now);
}

/* Every test also checks, at every instant, that no two replicas hold the Lease. */
static void pass(int64_t duration)
{
    for (int64_t end = world.now + duration; world.now < end; world.now++) {
        for (struct replica *replica = ann; replica <= cy; replica++)
            turn(replica);
        assert_true(holds(ann) + holds(bob) + holds(cy) <= 1);
        for (struct replica *leader = ann; leader <= cy; leader++)
            for (struct replica *follower = ann; holds(leader) && follower <= cy; follower++)
                if (!follower->data.is_empty && follower->data.number > 0)
                    follower->data.epoch = leader->rules.epoch;
    }
}

static int64_t time_until_held(const struct replica *replica)
{
    int64_t start = world.now;
    while (!holds(replica) && world.now - start < CLOCK_MINUTE)
        pass(1);
    assert_true(holds(replica));
    return world.now - start;
}

static void start(struct replica *replica)
{
    replica->rules = (struct rules){.has_peers = true};
    replica->process = ++world.processes;
    replica->abandoned = replica->out;
    replica->out.request = RULES_NO_REQUEST;
    replica->wake_at = world.now;
}

static void resign(struct replica *replica, int64_t end, int64_t until)
{
    replica->end = end;
    tell(replica, (struct rules_event){.kind = RULES_RESIGNED, .until = until});
}

static int set_up_nobody(void **state)
{
    (void)state;
    memset(&world, 0, sizeof world);
    world.now = CLOCK_HOUR;
    for (struct replica *replica = ann; replica <= cy; replica++)
        replica->data.number = 100;
    return 0;
}

/* Ann leads, and Bob stands by. */
static int set_up_pair(void **state)
{
    set_up_nobody(state);
    start(ann);
    time_until_held(ann);
    start(bob);
    pass(3500);
    return 0;
}

static void a_lone_manager_leads_at_once(void **state)
{
    (void)state;
    ann->data = (struct rules_position){.is_empty = true};
    start(ann);
    ann->rules.has_peers = false;
    assert_in_range(time_until_held(ann), 0, 5 * LATENCY);
    assert_int_equal(ann->rules.epoch, DATE_IN_SECONDS + CLOCK_HOUR / CLOCK_SECOND);
    assert_false(rules_find_whole(&ann->rules, ann->data));
    assert_true(rules_find_whole(&ann->rules, (struct rules_position){0}));
}

static void of_three_that_start_together_one_leads(void **state)
{
    (void)state;
    start(ann);
    start(bob);
    start(cy);
    pass(10 * CLOCK_SECOND);
    assert_int_equal(holds(ann) + holds(bob) + holds(cy), 1);
}

static void idle_replicas_only_renew_once_a_second(void **state)
{
    (void)state;
    ann->writes = ann->reads = bob->reads = 0;
    for (int second = 0; second < 60; second++) {
        pass(CLOCK_SECOND);
        assert_true(holds(ann));
    }
    assert_int_equal(ann->writes, 60);
    assert_int_equal(ann->reads + bob->reads + bob->writes, 0);
}

static void a_dead_leader_is_replaced_when_its_lease_has_run_out(void **state)
{
    (void)state;
    int64_t epoch = ann->rules.epoch, renewed = ann->rules.sent_at;
    ann->process = 0;
    time_until_held(bob);
    assert_in_range(world.now - renewed, RULES_DURATION, RULES_DURATION + 5 * LATENCY);
    assert_true(bob->rules.epoch > epoch);
    assert_false(
        rules_find_whole(&bob->rules, (struct rules_position){.epoch = epoch, .number = 100}));
}

static void a_paused_leader_wakes_with_no_hold_and_steps_down(void **state)
{
    (void)state;
    ann->is_paused = true;
    time_until_held(bob);
    ann->is_paused = false;
    assert_false(holds(ann));
    pass(5 * LATENCY);
    assert_false(ann->rules.leads);
}

static void a_reply_that_waited_out_a_pause_gives_no_hold(void **state)
{
    (void)state;
    while (ann->out.request != RULES_RENEW)
        pass(1);
    pass(LATENCY + 1);
    ann->is_paused = true;
    time_until_held(bob);
    ann->is_paused = false;
    ann->is_cut_off = true;
    pass(CLOCK_SECOND);
    assert_true(ann->rules.leads);
    assert_false(holds(ann));
}

static void the_hold_counts_from_the_sending(void **state)
{
    (void)state;
    ann->reply_delay = 1500;
    while (ann->out.request != RULES_RENEW)
        pass(1);
    int64_t sent = ann->rules.sent_at;
    pass(1600);
    assert_int_equal(ann->rules.held_until, sent + RULES_HOLD);
}

static void a_renewal_whose_reply_is_lost_costs_no_lapse(void **state)
{
    (void)state;
    int64_t epoch = ann->rules.epoch;
    ann->lost_replies = 2;
    for (int step = 0; step < 100; step++) {
        pass(100);
        assert_true(holds(ann));
    }
    assert_int_equal(ann->lost_replies, 0);
    assert_int_equal(ann->rules.epoch, epoch);
}

static void a_bid_whose_reply_is_lost_is_made_again_at_once(void **state)
{
    (void)state;
    resign(ann, 100, CLOCK_NEVER);
    bob->lost_replies = 1;
    assert_in_range(time_until_held(bob), 0, CLOCK_SECOND / 2);
    assert_int_equal(bob->lost_replies, 0);
}

static void a_bid_that_lands_after_its_replica_has_resigned_is_released(void **state)
{
    (void)state;
    bob->request_delay = 3 * CLOCK_SECOND;
    resign(ann, 100, CLOCK_NEVER);
    pass(100);
    assert_int_equal(bob->out.request, RULES_ACQUIRE);
    bob->request_delay = 0;
    resign(bob, -1, CLOCK_NEVER);
    int64_t released = world.lease.shared.version;
    pass(4 * CLOCK_SECOND);
    assert_int_equal(world.lease.shared.version, released + 2);
    assert_int_equal(world.lease.holder, NOBODY);
    assert_false(bob->rules.leads);
}

static void an_outage_of_any_length_changes_no_leader(void **state)
{
    (void)state;
    int64_t epoch = ann->rules.epoch;
    for (int64_t length = 300; length < 12 * CLOCK_SECOND; length += 370) {
        world.is_down = true;
        pass(length);
        assert_true(ann->rules.leads);
        assert_true(length <= RULES_HOLD || !holds(ann));
        /* The standby finds the API server again first. */
        world.is_down = false;
        ann->is_cut_off = true;
        pass(CLOCK_SECOND);
        ann->is_cut_off = false;
        pass(CLOCK_SECOND);
        assert_true(holds(ann));
        assert_int_equal(ann->rules.epoch, epoch);
    }
}

static void a_leader_that_died_in_an_outage_is_replaced_soon_after_it(void **state)
{
    (void)state;
    world.is_down = true;
    ann->process = 0;
    pass(20 * CLOCK_SECOND);
    world.is_down = false;
    assert_in_range(time_until_held(bob), 3 * CLOCK_SECOND, 4 * CLOCK_SECOND);
}

static void a_deleted_lease_is_put_back_by_its_holder(void **state)
{
    (void)state;
    int64_t epoch = ann->rules.epoch;
    world.lease = (struct stored_lease){0};
    start(cy);
    pass(10 * CLOCK_SECOND);
    assert_true(holds(ann));
    assert_int_equal(world.lease.shared.epoch, epoch);
}

static void deleting_the_lease_of_a_cut_off_leader_does_not_shorten_the_wait(void **state)
{
    (void)state;
    int64_t epoch = ann->rules.epoch;
    ann->is_cut_off = true;
    world.lease = (struct stored_lease){0};
    assert_true(time_until_held(bob) >= RULES_DURATION);
    assert_true(bob->rules.epoch > epoch);
}

static void a_lapsed_leader_that_finds_no_lease_begins_a_new_term(void **state)
{
    (void)state;
    ann->is_paused = true;
    time_until_held(bob);
    int64_t epoch = bob->rules.epoch;
    bob->process = 0;
    pass(2 * CLOCK_SECOND);
    world.lease = (struct stored_lease){0};
    ann->is_paused = false;
    time_until_held(ann);
    assert_true(ann->rules.epoch > epoch);
}

static void a_released_lease_is_taken_at_once_and_tells_who_is_whole(void **state)
{
    (void)state;
    int64_t epoch = ann->rules.epoch;
    resign(ann, 100, CLOCK_NEVER);
    assert_false(holds(ann));
    assert_in_range(time_until_held(bob), 0, 5 * LATENCY);
    assert_true(
        rules_find_whole(&bob->rules, (struct rules_position){.epoch = epoch, .number = 100}));
    assert_false(
        rules_find_whole(&bob->rules, (struct rules_position){.epoch = epoch, .number = 99}));
    assert_false(
        rules_find_whole(&bob->rules, (struct rules_position){.epoch = epoch - 1, .number = 100}));
}

static void a_restart_takes_its_own_lease_back_at_once(void **state)
{
    (void)state;
    struct rules_position data = ann->data;
    start(ann);
    assert_in_range(time_until_held(ann), 0, 5 * LATENCY);
    assert_true(ann->rules.epoch > data.epoch);
    assert_true(rules_find_whole(&ann->rules, data));

    /* That term ended before it had caught up. */
    data = ann->data;
    start(ann);
    time_until_held(ann);
    assert_false(rules_find_whole(&ann->rules, data));
}

static void the_best_data_goes_first(void **state)
{
    const struct rules_position worse[] = {{.number = 99}, {.epoch = 1}, {.is_empty = true}};
    for (size_t index = 0; index < COUNT_OF(worse); index++) {
        set_up_pair(state);
        cy->data = worse[index];
        if (index > 0)
            bob->data = worse[index - 1];
        start(cy);
        pass(CLOCK_SECOND);
        bob->request_delay = 100;
        resign(ann, 100, CLOCK_NEVER);
        assert_in_range(time_until_held(bob), 0, 1500);
        resign(bob, 100, CLOCK_NEVER);
        assert_in_range(time_until_held(cy), 0, 2500);
    }
}

static void a_replica_that_cannot_be_reached_lets_others_go_first(void **state)
{
    (void)state;
    cy->data = bob->data;
    cy->data.is_unreachable = true;
    start(cy);
    pass(CLOCK_SECOND);
    bob->request_delay = 100;
    resign(ann, -1, CLOCK_NEVER);
    assert_in_range(time_until_held(bob), 0, 1400);
    resign(bob, -1, CLOCK_NEVER);
    assert_in_range(time_until_held(cy), 1400, 2000);
}

static void a_replica_that_failed_to_lead_waits_before_it_bids_again(void **state)
{
    (void)state;
    bob->process = 0;
    resign(ann, -1, world.now + 3 * CLOCK_SECOND);
    pass(5 * LATENCY);
    assert_int_equal(world.lease.holder, NOBODY);
    assert_in_range(time_until_held(ann), 2900, 3100);
}

static void a_longer_lease_is_waited_out(void **state)
{
    (void)state;
    ann->is_paused = true;
    world.lease.shared.duration = 40 * CLOCK_SECOND;
    world.lease.shared.version = ++world.versions;
    assert_in_range(time_until_held(bob), 40 * CLOCK_SECOND, 41 * CLOCK_SECOND);
}

static void only_a_renewal_sent_after_a_doubt_ends_it(void **state)
{
    (void)state;
    while (ann->out.request != RULES_RENEW)
        pass(1);
    tell(ann, (struct rules_event){.kind = RULES_DOUBTED});
    pass(3 * LATENCY);
    assert_int_equal(ann->out.request, RULES_NO_REQUEST);
    assert_false(holds(ann));
    assert_in_range(time_until_held(ann), 0, CLOCK_SECOND / 2);
}

static void news_of_a_later_term_ends_this_one(void **state)
{
    (void)state;
    int64_t epoch = ann->rules.epoch;
    tell(ann, (struct rules_event){.kind = RULES_RIVALLED, .epoch = epoch});
    assert_true(holds(ann));
    tell(ann, (struct rules_event){.kind = RULES_RIVALLED, .epoch = epoch + 1000000});
    assert_false(ann->rules.leads);
    /* The Lease says otherwise, so the news was of a time before some clock went back. */
    time_until_held(ann);
    assert_int_equal(ann->rules.epoch, epoch + 1000001);
}

static int64_t draw(uint64_t *seed, int64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*seed >> 33) % limit;
}

static void upset(struct replica *replica, uint64_t *seed)
{
    replica->is_paused = draw(seed, 5) == 0;
    replica->is_cut_off = draw(seed, 5) == 0;
    replica->lost_replies = (int)draw(seed, 2);
    replica->request_delay = draw(seed, 4) == 0 ? draw(seed, 7000) : 0;
    replica->reply_delay = draw(seed, 4) == 0 ? draw(seed, 7000) : 0;
    if (draw(seed, 8) == 0)
        start(replica);
    else if (draw(seed, 8) == 0 && !replica->is_paused)
        resign(replica, 100, world.now + draw(seed, 5000));
}

static void storms_never_give_two_holders_or_a_falling_epoch(void **state)
{
    (void)state;
    start(cy);
    uint64_t seed = 1;
    int64_t epoch = 0;
    int terms = 0;
    for (int round = 0; round < 2000; round++) {
        upset(&world.replicas[draw(&seed, REPLICAS)], &seed);
        world.is_down = draw(&seed, 10) == 0;
        pass(draw(&seed, 3000));
        for (const struct replica *replica = ann; replica <= cy; replica++) {
            if (!holds(replica))
                continue;
            assert_true(replica->rules.epoch >= epoch);
            terms += replica->rules.epoch > epoch;
            epoch = replica->rules.epoch;
        }
    }
    assert_true(terms > 50);
}

#define ALONE(test) cmocka_unit_test_setup(test, set_up_nobody)
#define PAIRED(test) cmocka_unit_test_setup(test, set_up_pair)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ALONE(a_lone_manager_leads_at_once),
        ALONE(of_three_that_start_together_one_leads),
        PAIRED(idle_replicas_only_renew_once_a_second),
        PAIRED(a_dead_leader_is_replaced_when_its_lease_has_run_out),
        PAIRED(a_paused_leader_wakes_with_no_hold_and_steps_down),
        PAIRED(a_reply_that_waited_out_a_pause_gives_no_hold),
        PAIRED(the_hold_counts_from_the_sending),
        PAIRED(a_renewal_whose_reply_is_lost_costs_no_lapse),
        PAIRED(a_bid_whose_reply_is_lost_is_made_again_at_once),
        PAIRED(a_bid_that_lands_after_its_replica_has_resigned_is_released),
        PAIRED(an_outage_of_any_length_changes_no_leader),
        PAIRED(a_leader_that_died_in_an_outage_is_replaced_soon_after_it),
        PAIRED(a_deleted_lease_is_put_back_by_its_holder),
        PAIRED(deleting_the_lease_of_a_cut_off_leader_does_not_shorten_the_wait),
        PAIRED(a_lapsed_leader_that_finds_no_lease_begins_a_new_term),
        PAIRED(a_released_lease_is_taken_at_once_and_tells_who_is_whole),
        PAIRED(a_restart_takes_its_own_lease_back_at_once),
        ALONE(the_best_data_goes_first),
        PAIRED(a_replica_that_cannot_be_reached_lets_others_go_first),
        PAIRED(a_replica_that_failed_to_lead_waits_before_it_bids_again),
        PAIRED(a_longer_lease_is_waited_out),
        PAIRED(only_a_renewal_sent_after_a_doubt_ends_it),
        PAIRED(news_of_a_later_term_ends_this_one),
        PAIRED(storms_never_give_two_holders_or_a_falling_epoch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
