#include "manager/scheduler/fit/grades.h"

int grade_compare(struct grade left, struct grade right)
{
    if (left.major != right.major)
        return left.major < right.major ? -1 : 1;
    return (left.minor > right.minor) - (left.minor < right.minor);
}

bool grade_is_ideal(struct grade grade)
{
    return grade.major == 0 && grade.minor == 0;
}

struct marks {
    enum upheaval upheaval;
    int height;
};

/* What is graded. */
struct grading {
    const struct search *search;
    const struct plan *plan;
    enum upheaval upheaval; /* for what is contested, unless it evicts the queue's own */
    bool only_lacks_room;
};

static bool evicts_own_for(const struct grading *grading, const struct quota *quota)
{
    ARRAY_EACH (victim, grading->plan->victims) {
        if (admitted_entry(*victim)->queue != grading->search->queue)
            continue;
        ARRAY_EACH (charge, admitted_booking(*victim)->charges)
            if (grading->only_lacks_room || charge->quota == quota)
                return true;
    }
    return false;
}

static struct marks mark(const struct grading *grading, const struct quota_charge *charge)
{
    int height = account_height(quota_lender(charge->quota, charge->amount));
    struct marks marks = {.height = (int)tally_min(height, grading->plan->height)};
    if (grading->only_lacks_room || charge->amount > quota_available(charge->quota))
        marks.upheaval =
            evicts_own_for(grading, charge->quota) ? UPHEAVAL_EVICTS_OWN : grading->upheaval;
    return marks;
}

static struct grade by_preference(const struct queue_rules *rules, struct marks marks)
{
    return rules->prefer_preemption ? (struct grade){marks.height, (int)marks.upheaval}
                                    : (struct grade){(int)marks.upheaval, marks.height};
}

static struct grade grade_choice(const struct grading *grading, size_t choice)
{
    const struct search *search = grading->search;
    const struct queue_rules *rules = search->rules;
    struct marks worst = {0};
    ARRAY_EACH (charge, *search->charges) {
        if (!flavors_choice_uses(search->flavors, choice, charge->quota))
            continue;
        struct marks marks = mark(grading, charge);
        if (grade_compare(by_preference(rules, marks), by_preference(rules, worst)) > 0)
            worst = marks;
    }
    bool may_stop = (worst.upheaval == UPHEAVAL_NONE || rules->stop_at_preemption) &&
                    (worst.height == 0 || !rules->search_past_borrowing);
    return may_stop ? (struct grade){0} : by_preference(rules, worst);
}

static struct grade add_up(const struct search *search, const struct plan *plan,
                           enum upheaval upheaval)
{
    const struct grading grading = {search, plan, upheaval, charge_list_fits(search->charges)};
    struct grade sum = {0};
    for (size_t i = 0; i < flavors_count_choices(search->flavors); i++) {
        struct grade grade = grade_choice(&grading, i);
        sum.major += grade.major;
        sum.minor += grade.minor;
        *search->grounds.work += 5 * (int64_t)search->charges->count;
    }
    return sum;
}

struct grade grade_plan(const struct search *search, const struct plan *plan)
{
    if (plan->waits)
        return add_up(search, plan, plan->victims.count ? UPHEAVAL_EVICTS_OTHERS : UPHEAVAL_WAITS);
    return plan->borrows && search->rules->search_past_borrowing
               ? add_up(search, plan, UPHEAVAL_NONE)
               : (struct grade){0};
}

struct grade grade_at_best(const struct search *search, enum upheaval least)
{
    return add_up(search, &(struct plan){0}, least);
}
