#include "manager/recovery/orphans.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/map.h"
#include "common/base/search_tree.h"
#include "common/base/text.h"
#include "manager/jobs/adoption.h"
#include "manager/jobs/reports.h"

enum {
    STEP_ADOPTIONS = 8
};

LIST_HEAD(namesakes, entry);
TAILQ_HEAD(line, entry);

struct entry {
    struct orphan orphan;
    const struct cluster *cluster;
    RB_ENTRY(entry) order_link;
    struct scheduler_attempt *charge; /* its room */
    int64_t session_number;           /* of the last session that reported it */
    bool has_warned;                  /* its job's owner */
    bool is_disowned;

    /* While it is adoptable: */
    struct attempt_report *report; /* the last */
    LIST_ENTRY(entry) namesake_link;
    struct line *line; /* `due`, `adopted` or NULL */
    TAILQ_ENTRY(entry) line_link;
};

static int compare_entries(const struct entry *left, const struct entry *right)
{
    int order = strcmp(left->cluster->facts.name, right->cluster->facts.name);
    return order ? order : strcmp(left->orphan.id, right->orphan.id);
}

RB_HEAD(ordered_entries, entry);
SEARCH_TREE_FUNCTIONS(ordered_entries, entry, order_link, compare_entries)

struct orphans {
    struct jobs *jobs;
    struct restore *restore;
    struct orphan_inquirer inquirer;
    struct map *by_cluster;         /* for each, a map of its entries by ID */
    struct map *by_origin;          /* the namesakes that are adoptable, by "namespace/name" */
    struct ordered_entries ordered; /* those of `by_cluster`, for a walk that can pause */
    struct line due;                /* whose jobs may be waiting */
    struct line adopted;            /* in the open transaction, and orphans again if that fails */
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static char *name_origin(const char *namespace, const char *name)
{
    return text_format("%s/%s", or_empty(namespace), or_empty(name));
}

static struct attempt_report copy_report(const struct attempt_report *report)
{
    json_auto_t *encoded = attempt_report_encode(report);
    return attempt_report_decode(encoded);
}

static void join_line(struct entry *entry, struct line *line)
{
    if (entry->line)
        TAILQ_REMOVE(entry->line, entry, line_link);
    entry->line = line;
    if (line)
        TAILQ_INSERT_TAIL(line, entry, line_link);
}

static void make_adoptable(struct orphans *orphans, struct entry *entry)
{
    SCOPED_FREE char *key = name_origin(entry->orphan.origin.namespace, entry->orphan.origin.name);
    struct namesakes *namesakes = map_get(orphans->by_origin, key);
    if (!namesakes) {
        namesakes = memory_allocate(sizeof *namesakes);
        map_put(orphans->by_origin, key, namesakes);
    }
    LIST_INSERT_HEAD(namesakes, entry, namesake_link);
    entry->orphan.is_adoptable = true;
    entry->report = memory_allocate(sizeof *entry->report);
    join_line(entry, &orphans->due);
}

void orphans_renounce(struct orphans *orphans, const struct orphan *orphan)
{
    struct entry *entry = (struct entry *)orphan;
    if (!orphan->is_adoptable)
        return;
    entry->orphan.is_adoptable = false;
    join_line(entry, NULL);
    attempt_report_release(entry->report);
    free(TAKE(entry->report));
    LIST_REMOVE(entry, namesake_link);
    SCOPED_FREE char *key = name_origin(orphan->origin.namespace, orphan->origin.name);
    if (LIST_EMPTY((struct namesakes *)map_get(orphans->by_origin, key)))
        free(map_remove(orphans->by_origin, key));
}

static void free_entry(struct orphans *orphans, struct entry *entry)
{
    orphans_renounce(orphans, &entry->orphan);
    report_origin_release(&entry->orphan.origin);
    free(entry->orphan.id);
    free(entry);
}

/* Lists the entry on its cluster, where it takes room. */
static void enter(struct orphans *orphans, struct entry *entry)
{
    char *name = entry->cluster->facts.name;
    if (!map_get(orphans->by_cluster, name))
        map_put(orphans->by_cluster, name, map_create());
    map_put(map_get(orphans->by_cluster, name), entry->orphan.id, entry);
    RB_INSERT(ordered_entries, &orphans->ordered, entry);
    /* Only the stamp tells of its pods' host ports and anti-affinity. */
    const char *text = or_empty(entry->orphan.origin.placement);
    json_auto_t *encoded = tree_parse(text, strlen(text), &(struct error){0});
    SCOPED(placement_release) struct placement stamp = placement_decode(encoded);
    const struct placement room = {
        .cluster = name, .pod_sets = stamp.pod_sets, .pod_set_count = stamp.pod_set_count};
    entry->charge = scheduler_attempt_add(jobs_scheduler(orphans->jobs), &room, 0, 0);
}

static void leave(struct orphans *orphans, struct entry *entry)
{
    const char *name = entry->cluster->facts.name;
    map_remove(map_get(orphans->by_cluster, name), entry->orphan.id);
    RB_REMOVE(ordered_entries, &orphans->ordered, entry);
    scheduler_attempt_remove(jobs_scheduler(orphans->jobs), TAKE(entry->charge));
    scheduler_touch_status(jobs_scheduler(orphans->jobs), name);
}

static void take_room(struct orphans *orphans, struct entry *entry,
                      const struct attempt_report *report)
{
    struct scheduler *scheduler = jobs_scheduler(orphans->jobs);
    SCOPED(pod_counts_release)
    struct pod_counts counts = report->pod_counts.known ? pod_counts_copy(&report->pod_counts)
                                                        : pod_counts_of(&report->pods);
    scheduler_attempt_set_pods(scheduler, entry->charge, counts.groups, counts.group_count);
    scheduler_touch_status(scheduler, entry->cluster->facts.name);
}

const struct orphan *orphans_find(const struct orphans *orphans, const char *cluster,
                                  const char *id)
{
    const struct map *entries = map_get(orphans->by_cluster, cluster);
    return entries ? map_get(entries, id) : NULL;
}

/* Only a cluster's first word after a start can tell of what a restored manager forgot. But a
 * deposed leader may have given an order at any time. */
static bool may_be_forgotten(const struct orphans *orphans, const struct cluster *cluster,
                             const struct attempt_report *report)
{
    if (strlen(report->id) >= ATTEMPT_ID_SIZE ||
        !text_equal(report->origin.manager, jobs_manager_id(orphans->jobs)))
        return false;
    return jobs_options(orphans->jobs)->attached ||
           (reports_read_mirror(report) != MIRROR_STOPPED && !cluster->facts.heard);
}

/* `is_stored` says that the attempt has a row, in which case it matters only while its pods live.
 */
static void note(struct orphans *orphans, const struct cluster *cluster,
                 const struct attempt_report *report, bool is_stored)
{
    struct entry *entry = (struct entry *)orphans_find(orphans, cluster->facts.name, report->id);
    if (report->quiet && (is_stored || report->mirror != PRESENCE_PRESENT)) {
        if (entry) {
            leave(orphans, entry);
            free_entry(orphans, entry);
        }
        return;
    }
    bool is_new = !entry;
    if (is_new) {
        entry = memory_allocate(sizeof *entry);
        *entry = (struct entry){.orphan.id = text_copy(report->id), .cluster = cluster};
    }
    if (report->has_origin && !entry->orphan.is_adoptable) {
        report_origin_release(&entry->orphan.origin);
        entry->orphan.origin = report_origin_copy(&report->origin);
    }
    if (is_new)
        enter(orphans, entry);
    if (is_new && !is_stored && may_be_forgotten(orphans, cluster, report))
        make_adoptable(orphans, entry);
    if (entry->report) {
        attempt_report_release(entry->report);
        *entry->report = copy_report(report);
    }
    entry->orphan.state = report->state;
    entry->session_number = cluster->session_number;
    take_room(orphans, entry, report);
}

static int hear(void *context, const struct cluster *cluster, const struct attempt *attempt,
                const struct attempt_report *report, struct error *error)
{
    (void)error;
    if (!attempt || !attempt->row.life.charged ||
        !text_equal(attempt->row.cluster, cluster->facts.name))
        note(context, cluster, report, attempt);
    return 0;
}

/* A cluster that has been forgotten has no session, and so no orphans. */
static void drop_unreported(void *context, const struct cluster *cluster)
{
    struct orphans *orphans = context;
    const struct map *entries = map_get(orphans->by_cluster, cluster->facts.name);
    if (!entries)
        return;
    MAP_EACH (struct entry, entry, entries)
        if (entry->session_number != cluster->session_number) {
            leave(orphans, entry);
            free_entry(orphans, entry);
        }
}

typedef int taker(struct jobs *jobs, int64_t origin_id, const char *cluster,
                  struct attempt_report *report, struct error *error);

static int take_back(struct orphans *orphans, struct entry *entry, int64_t origin_id, taker *take,
                     struct error *error)
{
    SCOPED(attempt_report_release) struct attempt_report report = copy_report(entry->report);
    report_origin_release(&report.origin);
    report.origin = report_origin_copy(&entry->orphan.origin);
    leave(orphans, entry);
    join_line(entry, &orphans->adopted);
    if (restore_note_adoption(orphans->restore, error) < 0)
        return -1;
    /* Its record may have come meanwhile. */
    SCOPED(attempt_index_close) struct attempt *known = NULL;
    if (attempt_index_open(jobs_attempts(orphans->jobs), report.id, &known, error) < 0 ||
        (!known &&
         take(orphans->jobs, origin_id, entry->cluster->facts.name, &report, error) < 0) ||
        (known && text_equal(known->row.cluster, entry->cluster->facts.name) &&
         reports_apply(orphans->jobs, known, &report, error) < 0))
        return -1;
    /* Whatever of it no attempt is charged for still takes room. */
    const struct attempt *attempt =
        attempt_index_find_owed(jobs_attempts(orphans->jobs), report.id);
    if (!attempt || !attempt->row.life.charged)
        note(orphans, entry->cluster, entry->report, true);
    return 0;
}

static bool names_origin(const struct report_origin *stamp)
{
    return stamp->api_version && stamp->kind && !text_is_empty(stamp->namespace) &&
           !text_is_empty(stamp->name) && !text_is_empty(stamp->uid);
}

/* For an orphan whose origin is not stored. An attached cluster may yet bring it. */
static int consider_stray(struct orphans *orphans, struct entry *entry, struct error *error)
{
    if (entry->is_disowned)
        return take_back(orphans, entry, 0, adoption_retire, error);
    join_line(entry, NULL);
    if (!jobs_options(orphans->jobs)->attached || !names_origin(&entry->orphan.origin))
        orphans_renounce(orphans, &entry->orphan);
    else if (orphans->inquirer.inquire)
        orphans->inquirer.inquire(orphans->inquirer.context, entry->cluster->facts.name,
                                  &entry->orphan);
    return 0;
}

static int consider(struct orphans *orphans, struct entry *entry, struct error *error)
{
    struct jobs *jobs = orphans->jobs;
    const struct report_origin *stamp = &entry->orphan.origin;
    SCOPED(object_release) struct object origin = {0};
    if (adoption_find_origin(jobs, stamp, &origin, error) < 0)
        return -1;
    if (!origin.body || !text_equal(tree_string(origin.body, "metadata", "uid"), stamp->uid))
        return consider_stray(orphans, entry, error);
    int is_past = attempt_index_find_owed(jobs_attempts(jobs), entry->orphan.id) != NULL;
    if (!is_past && jobs_options(jobs)->attached)
        is_past = adoption_is_superseded(jobs, origin.id, stamp, error);
    if (is_past != 0)
        return is_past < 0 ? -1 : take_back(orphans, entry, origin.id, adoption_retire, error);
    enum job_state state = JOB_PENDING;
    if (!jobs_find_state(jobs, origin.id, &state) ||
        reports_read_mirror(entry->report) == MIRROR_STOPPED) {
        orphans_renounce(orphans, &entry->orphan);
        return 0;
    }
    if (job_state_is_waiting(state))
        return take_back(orphans, entry, origin.id, adoption_adopt, error);
    /* A placed job may yet wait again: the backup may remember an attempt that has since gone. */
    join_line(entry, NULL);
    if (entry->has_warned)
        return 0;
    entry->has_warned = true;
    return adoption_warn(jobs, &origin, entry->cluster->facts.name, error);
}

void orphans_set_inquirer(struct orphans *orphans, struct orphan_inquirer inquirer)
{
    orphans->inquirer = inquirer;
}

bool orphans_have_work(const struct orphans *orphans)
{
    return !TAILQ_EMPTY(&orphans->due);
}

void orphans_disown(struct orphans *orphans, const struct orphan *orphan)
{
    struct entry *entry = (struct entry *)orphan;
    if (!orphan->is_adoptable)
        return;
    entry->is_disowned = true;
    join_line(entry, &orphans->due);
    rounds_wake(jobs_rounds(orphans->jobs));
}

static int adopt_those_due(void *context, int64_t *again, struct error *error)
{
    struct orphans *orphans = context;
    for (int count = 0; count < STEP_ADOPTIONS && !TAILQ_EMPTY(&orphans->due); count++)
        if (consider(orphans, TAILQ_FIRST(&orphans->due), error) < 0)
            return -1;
    if (!TAILQ_EMPTY(&orphans->due))
        *again = ROUNDS_AT_ONCE;
    return 0;
}

static int follow_change(void *context, const struct job_change *change, struct error *error)
{
    (void)error;
    struct orphans *orphans = context;
    if (map_size(orphans->by_origin) == 0 || change->type == JOB_WARNING ||
        change->type == JOB_ABANDONING)
        return 0;
    SCOPED_FREE char *key = name_origin(change->namespace, change->name);
    const struct namesakes *namesakes = map_get(orphans->by_origin, key);
    for (struct entry *entry = namesakes ? LIST_FIRST(namesakes) : NULL; entry;
         entry = LIST_NEXT(entry, namesake_link))
        if (!entry->line)
            join_line(entry, &orphans->due);
    return 0;
}

static void follow_commit(void *context, const struct error *failure)
{
    struct orphans *orphans = context;
    for (struct entry *entry = TAILQ_FIRST(&orphans->adopted), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, line_link);
        if (!failure) {
            free_entry(orphans, entry);
            continue;
        }
        struct entry *later =
            (struct entry *)orphans_find(orphans, entry->cluster->facts.name, entry->orphan.id);
        if (later) {
            leave(orphans, later);
            free_entry(orphans, later);
        }
        enter(orphans, entry);
        take_room(orphans, entry, entry->report);
        join_line(entry, &orphans->due);
    }
}

size_t orphans_count(const struct orphans *orphans, const char *cluster)
{
    const struct map *entries = map_get(orphans->by_cluster, cluster);
    return entries ? map_size(entries) : 0;
}

json_t *orphans_describe(struct orphans *orphans, const char *cluster, const char *after,
                         size_t limit)
{
    json_t *list = json_array();
    const struct cluster place = {.facts.name = (char *)cluster};
    struct entry start = {.orphan.id = (char *)after, .cluster = &place};
    for (struct entry *entry = RB_NFIND(ordered_entries, &orphans->ordered, &start);
         entry && text_equal(entry->cluster->facts.name, cluster) && json_array_size(list) < limit;
         entry = RB_NEXT(ordered_entries, &orphans->ordered, entry)) {
        const struct orphan *orphan = &entry->orphan;
        const struct report_origin *origin = &orphan->origin;
        if (text_equal(orphan->id, after))
            continue;
        json_array_append_new(
            list, json_pack("{ss ss ss ss ss ss sb}", "attempt", orphan->id, "kind",
                            or_empty(origin->kind), "namespace", or_empty(origin->namespace),
                            "name", or_empty(origin->name), "state", job_state_name(orphan->state),
                            "manager", or_empty(origin->manager), "foreign",
                            !text_equal(origin->manager, jobs_manager_id(orphans->jobs))));
    }
    return list;
}

struct orphans *orphans_create(struct jobs *jobs, struct clusters *clusters,
                               struct restore *restore)
{
    struct orphans *orphans = memory_allocate(sizeof *orphans);
    *orphans =
        (struct orphans){jobs, restore, .by_cluster = map_create(), .by_origin = map_create()};
    TAILQ_INIT(&orphans->due);
    TAILQ_INIT(&orphans->adopted);
    clusters_add_listener(clusters,
                          (struct cluster_listener){orphans, hear, .synced = drop_unreported});
    stream_subscribe(jobs_stream(jobs),
                     (struct stream_subscriber){orphans, .record = follow_change});
    rounds_add(jobs_rounds(jobs), (struct duty){DUTY_BEFORE_PLACING, adopt_those_due, orphans});
    store_on_commit(jobs_store(jobs), follow_commit, orphans);
    return orphans;
}

void orphans_destroy(struct orphans *orphans)
{
    if (!orphans)
        return;
    stream_unsubscribe(jobs_stream(orphans->jobs), orphans);
    rounds_remove(jobs_rounds(orphans->jobs), orphans);
    store_forget(jobs_store(orphans->jobs), orphans);
    follow_commit(orphans, NULL);
    MAP_EACH (struct map, entries, orphans->by_cluster) {
        MAP_EACH (struct entry, entry, entries)
            free_entry(orphans, entry);
        map_destroy(entries, NULL);
    }
    map_destroy(orphans->by_cluster, NULL);
    map_destroy(orphans->by_origin, NULL);
    free(orphans);
}
