#include "manager/scheduler/charges/run_times.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/sorting.h"
#include "common/base/text.h"
#include "common/kube/names.h"
#include "manager/scheduler/support/tally.h"

/* Longer times count as this, so that no sum of them overflows. */
#define LONGEST_RUN (3650 * CLOCK_DAY)

enum {
    SAMPLES_KEPT = 32,
    SAMPLES_NEEDED = 3,
    DOUBLINGS = 12, /* of pods or of devices; all larger jobs are alike */
    SIZE_CLASSES = 2 * DOUBLINGS,
    /* What a LocalQueue's jobs overrun comes back to them twice over, so a lie costs more than it
     * gains. */
    HANDICAP_FACTOR = 2,
    TIME_CLASSES =
        14, /* of declared times: each is four times as long as the last, from a second */
    RECORDS_KEPT = 10000,
};

struct samples {
    int64_t latest[SAMPLES_KEPT];
    size_t count; /* of all time */
    int64_t sum;
    int64_t median;
    int64_t excess; /* the mean of what they are above that */
};

/* Of attempts that declared a time. */
struct lateness {
    struct samples overruns; /* 0 for one that kept to it */
    int64_t overdue_attempts;
    tally overdue_total;
};

struct run_record {
    struct run_times *times;
    char *key;
    size_t users;
    struct samples *lengths[SIZE_CLASSES];
    struct lateness lateness;
    /* So that a few who declare a minute for a day's work cannot hide among the honest. */
    struct lateness *by_time[TIME_CLASSES];
};

struct run_times {
    struct map *records;
};

struct run_times *run_times_create(void)
{
    struct run_times *times = memory_allocate(sizeof(*times));
    times->records = map_create();
    return times;
}

static void record_destroy(void *value)
{
    struct run_record *record = value;
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        free(record->lengths[i]);
    for (size_t i = 0; i < TIME_CLASSES; i++)
        free(record->by_time[i]);
    free(record->key);
    free(record);
}

void run_times_destroy(struct run_times *times)
{
    map_destroy(times->records, record_destroy);
    free(times);
}

struct run_record *run_times_use(struct run_times *times, const char *namespace, const char *queue)
{
    SCOPED_FREE char *key = text_format("%s/%s", namespace ? namespace : "", queue ? queue : "");
    struct run_record *record = map_get(times->records, key);
    if (!record) {
        record = memory_allocate(sizeof(*record));
        record->times = times;
        record->key = TAKE(key);
        map_put(times->records, record->key, record);
    }
    record->users++;
    return record;
}

static bool has_learned(const struct run_record *record)
{
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        if (record->lengths[i])
            return true;
    return false;
}

void run_record_let_go(struct run_record *record)
{
    struct map *records = record->times->records;
    if (--record->users == 0 && (!has_learned(record) || map_size(records) > RECORDS_KEPT))
        record_destroy(map_remove(records, record->key));
}

/* Size classes */

struct size {
    tally pods;
    tally devices;
};

static void add_pods(struct size *size, int64_t pods, const struct requests *requests)
{
    size->pods += pods;
    for (size_t i = 0; i < requests->count; i++)
        if (name_is_extended_resource(requests->items[i].resource))
            size->devices += (tally)pods * requests->items[i].amount;
}

static uint8_t class_of(struct size size)
{
    uint8_t doublings = 0;
    for (tally left = size.devices ? size.devices : size.pods;
         left > 1 && doublings < DOUBLINGS - 1; left /= 2)
        doublings++;
    return doublings + (size.devices ? DOUBLINGS : 0);
}

uint8_t run_times_class_of(const struct demand *demand)
{
    struct size size = {0};
    for (size_t i = 0; i < demand->pod_set_count; i++)
        add_pods(&size, demand->pod_sets[i].count, &demand->pod_sets[i].requests);
    return class_of(size);
}

static size_t time_class_of(int64_t declared)
{
    size_t class = 0;
    for (int64_t left = declared / CLOCK_SECOND; left >= 4 && class < TIME_CLASSES - 1; left /= 4)
        class ++;
    return class;
}

/* Learning */

static struct lateness *use_lateness(struct run_record *record, int64_t declared)
{
    struct lateness **lateness = &record->by_time[time_class_of(declared)];
    if (!*lateness)
        *lateness = memory_allocate(sizeof(**lateness));
    return *lateness;
}

static size_t count_kept(const struct samples *samples)
{
    return samples->count < SAMPLES_KEPT ? samples->count : SAMPLES_KEPT;
}

static void add_sample(struct samples *samples, int64_t value)
{
    int64_t *oldest = &samples->latest[samples->count++ % SAMPLES_KEPT];
    samples->sum += value - *oldest;
    *oldest = value;
    int64_t sorted[SAMPLES_KEPT];
    size_t kept = count_kept(samples);
    memcpy(sorted, samples->latest, sizeof(sorted));
    sorting_order_numbers(sorted, kept);
    samples->median = sorted[kept / 2];
    samples->excess = 0;
    for (size_t i = kept / 2; i < kept; i++)
        samples->excess += (sorted[i] - samples->median) / (int64_t)kept;
}

void run_times_learn(struct run_times *times, const struct placement *placement, int64_t ran_for)
{
    struct size size = {0};
    for (size_t i = 0; i < placement->pod_set_count; i++) {
        const struct pod_set_placement *set = &placement->pod_sets[i];
        add_pods(&size, set->count - set->grown, &set->requests);
    }
    struct run_record *record = run_times_use(times, placement->namespace, placement->queue);
    struct samples **lengths = &record->lengths[class_of(size)];
    int64_t length = (int64_t)tally_min(tally_max(ran_for, 1), LONGEST_RUN);
    if (!*lengths)
        *lengths = memory_allocate(sizeof(**lengths));
    add_sample(*lengths, length);
    if (placement->run_time.basis == RUN_DECLARED) {
        int64_t overrun = (int64_t)tally_max(0, length - placement->run_time.length);
        add_sample(&record->lateness.overruns, overrun);
        add_sample(&use_lateness(record, placement->run_time.length)->overruns, overrun);
    }
    run_record_let_go(record);
}

void run_record_count_overdue(struct run_record *record, int64_t declared, int attempts,
                              int64_t overrun)
{
    struct lateness *both[] = {&record->lateness, use_lateness(record, declared)};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        both[i]->overdue_attempts += attempts;
        both[i]->overdue_total += overrun;
    }
}

/* Estimating */

/* Accepts NULL. */
static int64_t handicap_for(const struct lateness *lateness)
{
    tally overrun = lateness ? lateness->overruns.sum + lateness->overdue_total : 0;
    if (overrun <= 0)
        return 0;
    tally attempts = (tally)count_kept(&lateness->overruns) + lateness->overdue_attempts;
    return (int64_t)tally_min(HANDICAP_FACTOR * overrun / attempts, LONGEST_RUN);
}

int64_t run_record_handicap(const struct run_record *record)
{
    return handicap_for(&record->lateness);
}

struct run_estimate run_record_estimate(const struct run_record *record, uint8_t size_class,
                                        struct run_terms terms)
{
    struct run_time stated = run_time_of_terms(terms);
    const struct samples *lengths = record->lengths[size_class];
    if (stated.basis == RUN_UNKNOWN && lengths && lengths->count >= SAMPLES_NEEDED)
        stated = (struct run_time){lengths->median, RUN_LEARNED};
    stated.length = (int64_t)tally_min(stated.length, LONGEST_RUN);
    struct run_estimate estimate = {stated, stated, stated.length};
    if (lengths && stated.basis == RUN_LEARNED)
        estimate.ranked += HANDICAP_FACTOR * lengths->excess;
    if (stated.basis != RUN_DECLARED)
        return estimate;
    int64_t least = run_record_handicap(record);
    int64_t handicap =
        (int64_t)tally_max(least, handicap_for(record->by_time[time_class_of(stated.length)]));
    estimate.judged = run_time_of_terms((struct run_terms){stated.length + handicap, terms.limit});
    estimate.ranked = (int64_t)tally_max(stated.length, estimate.judged.length - least);
    return estimate;
}
