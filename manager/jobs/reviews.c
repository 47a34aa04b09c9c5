#include "manager/jobs/reviews.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/jobs/manifests.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/roster.h"
#include "manager/jobs/sizing.h"

/* Shapes are stored, so this goes up whenever the same manifest would be given another one. */
#define SHAPE_RULES "3"
#define SETTING_SHAPE_RULES "shape-rules"

/* The work of a step is counted in entries looked at. Sizing a job costs as much as many. */
enum {
    STEP_WORK = 4096,
    SIZING_WORK = 256
};

struct review {
    char *namespace;
    unsigned reasons;
    int64_t after;         /* the ID that this pass has got to */
    unsigned next_reasons; /* of edits since it began, which call for another pass */
    unsigned stored;       /* the reasons in its row */
};

struct reviews {
    struct jobs *jobs;
    struct map *under_way; /* by namespace, with the next to take a step first */
    bool has_stepped;      /* in the open transaction */
};

static void free_review(void *value)
{
    struct review *review = value;
    free(review->namespace);
    free(review);
}

static struct review *add_review(struct reviews *reviews, const char *namespace)
{
    struct review *review = memory_allocate(sizeof *review);
    review->namespace = text_copy(namespace);
    map_put(reviews->under_way, namespace, review);
    return review;
}

static bool applies(unsigned reasons, const struct roster_entry *entry)
{
    return (reasons & REVIEW_ALL) || ((reasons & REVIEW_NEEDS) && entry->shape->has_needs) ||
           ((reasons & REVIEW_GATED) && entry->has_gate) ||
           ((reasons & REVIEW_AWAITING) && entry->awaits_cluster);
}

static bool is_outstanding(const struct review *review, const struct roster_entry *entry)
{
    return review &&
           applies(review->next_reasons | (entry->id > review->after ? review->reasons : 0), entry);
}

bool reviews_cover(const struct reviews *reviews, int64_t job_id)
{
    if (map_size(reviews->under_way) == 0)
        return false;
    const struct roster_entry *entry = roster_find(reviews->jobs->roster, job_id);
    return entry && (is_outstanding(map_get(reviews->under_way, ""), entry) ||
                     is_outstanding(map_get(reviews->under_way, entry->shape->namespace), entry));
}

static int review_job(struct jobs *jobs, int64_t id, unsigned reasons, struct error *error)
{
    SCOPED(roster_close) struct job *job = NULL;
    SCOPED(object_release) struct object origin = {0};
    if (roster_open(jobs->roster, id, &job, error) < 0)
        return -1;
    if (job->row.awaited_cluster)
        roster_requeue(job);
    if (reasons == REVIEW_AWAITING)
        return 0;
    if (manifests_read(jobs->manifests, job->row.origin_id, &origin, error) < 0)
        return -1;
    return sizing_refresh(jobs, job, origin.body, error) < 0 ? -1 : 0;
}

static int advance(struct jobs *jobs, struct review *review, struct error *error)
{
    for (int work = 0; work < STEP_WORK; work++) {
        const struct roster_entry *entry = roster_next(jobs->roster, review->after);
        if (!entry) {
            review->reasons = review->next_reasons;
            review->after = review->next_reasons = 0;
            return 0;
        }
        review->after = entry->id;
        if (!applies(review->reasons, entry) ||
            (*review->namespace && !text_equal(review->namespace, entry->shape->namespace)))
            continue;
        work += SIZING_WORK;
        if (review_job(jobs, entry->id, review->reasons, error) < 0)
            return -1;
    }
    return 0;
}

/* Afterwards the review is last in line, or has been freed. */
static int take_step(struct reviews *reviews, struct review *review, struct error *error)
{
    reviews->has_stepped = true;
    if (advance(reviews->jobs, review, error) < 0)
        return -1;
    unsigned left = review->reasons | review->next_reasons;
    if (left != review->stored &&
        review_table_save(reviews->jobs->store, review->namespace, left, error) < 0)
        return -1;
    review->stored = left;
    map_remove(reviews->under_way, review->namespace);
    if (left)
        map_put(reviews->under_way, review->namespace, review);
    else
        free_review(review);
    return 0;
}

int reviews_request(struct reviews *reviews, const char *namespace, unsigned reasons,
                    struct error *error)
{
    if (roster_count_gated(reviews->jobs->roster) == 0)
        reasons &= ~(unsigned)REVIEW_GATED;
    if (roster_count_awaiting(reviews->jobs->roster) == 0)
        reasons &= ~(unsigned)REVIEW_AWAITING;
    if (!reasons)
        return 0;
    struct review *review = map_get(reviews->under_way, namespace);
    review = review ? review : add_review(reviews, namespace);
    *(review->after ? &review->next_reasons : &review->reasons) |= reasons;
    rounds_wake(reviews->jobs->rounds);
    return take_step(reviews, review, error);
}

static int do_duty(void *context, int64_t *again, struct error *error)
{
    struct reviews *reviews = context;
    struct map_cursor cursor = map_begin(reviews->under_way);
    struct review *first = map_next(&cursor);
    if (!first)
        return 0;
    *again = ROUNDS_AT_ONCE;
    return take_step(reviews, first, error);
}

static void resume(void *context, const char *namespace, unsigned reasons)
{
    struct review *review = add_review(context, namespace);
    review->reasons = review->stored = reasons;
}

/* Jobs that a failed transaction had sized have their old shapes again. */
static void follow_commit(void *context, const struct error *failure)
{
    struct reviews *reviews = context;
    bool is_undone = failure && reviews->has_stepped;
    reviews->has_stepped = false;
    if (!is_undone)
        return;
    map_destroy(reviews->under_way, free_review);
    reviews->under_way = map_create();
    struct error error;
    if (review_table_scan(reviews->jobs->store, resume, reviews, &error) < 0)
        objects_give_up(&error);
}

int reviews_load(struct reviews *reviews, struct error *error)
{
    struct store *store = reviews->jobs->store;
    SCOPED_FREE char *rules = NULL;
    if (store_get_setting(store, SETTING_SHAPE_RULES, &rules, error) < 0)
        return -1;
    if (!text_equal(rules, SHAPE_RULES) &&
        (review_table_save(store, "", REVIEW_ALL, error) < 0 ||
         store_set_setting(store, SETTING_SHAPE_RULES, SHAPE_RULES, error) < 0))
        return -1;
    return review_table_scan(store, resume, reviews, error);
}

struct reviews *reviews_create(struct jobs *jobs)
{
    struct reviews *reviews = memory_allocate(sizeof *reviews);
    *reviews = (struct reviews){jobs, .under_way = map_create()};
    rounds_add(jobs->rounds, (struct duty){DUTY_UPKEEP, do_duty, reviews});
    store_on_commit(jobs->store, follow_commit, reviews);
    return reviews;
}

void reviews_destroy(struct reviews *reviews)
{
    store_forget(reviews->jobs->store, reviews);
    map_destroy(reviews->under_way, free_review);
    free(reviews);
}
