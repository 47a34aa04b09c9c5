#include "manager/move/remains.h"

#include "common/base/text.h"
#include "manager/move/cargo.h"
#include "manager/store/attempt_table.h"
#include "manager/store/job_table.h"
#include "manager/store/work_table.h"

struct walk {
    struct store *store;
    struct objects *objects;
    const struct move_options *options;
};

struct past {
    struct object job;
    bool is_finished;
    struct attempt_ids attempts;
};

static void release_past(struct past *past)
{
    object_release(&past->job);
    attempt_ids_release(&past->attempts);
}

static void remark(const struct walk *walk, const struct past *past, const char *words)
{
    SCOPED_FREE char *title = cargo_title(&past->job);
    SCOPED_FREE char *text = text_format("%s %s", title, words);
    walk->options->remark(walk->options->context, text);
}

static bool is_kept(const struct attempt_row *attempt)
{
    return !attempt->life.charged && attempt->life.order == ORDER_STOP;
}

/* A mirror on Kubernetes holds its job's name. With no job left to delete, nobody could free that
 * for a new one. */
static int can_spare(const struct walk *walk, const struct attempt_row *attempt,
                     struct error *error)
{
    SCOPED(object_release) struct object cluster = {0};
    if (objects_find(walk->objects, resource_by_key("workerclusters.ferry.dev"), "",
                     attempt->cluster, &cluster, error) < 0)
        return -1;
    const char *backend = tree_string(cluster.body, "status", "backend");
    return text_equal(backend, "process") || text_equal(backend, "simulated");
}

static void add_loss(json_t *losses, const char *what, const char *cluster)
{
    SCOPED_FREE char *text = text_format("its %s on cluster %s", what, cluster);
    json_object_set_new(losses, text, json_true());
}

/* Its keys say what would be lost. New reference. */
static json_t *find_losses(const struct walk *walk, const struct past *past, struct error *error)
{
    json_auto_t *losses = json_object();
    json_auto_t *work = work_table_read(walk->store, past->job.id, error);
    if (!work)
        return NULL;
    if (!past->is_finished && json_object_size(work) > 0)
        json_object_set_new(losses, "its finished work", json_true());
    for (size_t index = 0; index < past->attempts.count; index++) {
        SCOPED(attempt_row_release) struct attempt_row attempt = {0};
        if (attempt_table_find(walk->store, past->attempts.items[index], &attempt, error) < 0)
            return NULL;
        int is_safe = is_kept(&attempt) ? can_spare(walk, &attempt, error) : 1;
        if (is_safe < 0)
            return NULL;
        if (!is_safe)
            add_loss(losses, "mirror and logs", attempt.cluster);
        if (attempt.placement.claims_owner)
            add_loss(losses, "own volume claims", attempt.cluster);
    }
    return json_incref(losses);
}

static int check_job(const struct walk *walk, const struct past *past, struct error *error)
{
    json_auto_t *losses = find_losses(walk, past, error);
    if (json_object_size(losses) == 0)
        return losses ? 0 : -1;
    SCOPED(buffer_release) struct buffer words = {0};
    TREE_EACH_MEMBER (loss, value, losses)
        buffer_format(&words, "%s %s", words.length > 0 ? ", and" : "would lose", loss);
    buffer_format(&words, "; %s, or accept that with --start-over",
                  past->is_finished ? "save what you need and delete the job" : "let it finish");
    remark(walk, past, buffer_text(&words));
    return 1;
}

static int spare_job(const struct walk *walk, const struct past *past, struct error *error)
{
    for (size_t index = 0; index < past->attempts.count; index++) {
        SCOPED(attempt_row_release) struct attempt_row attempt = {0};
        if (attempt_table_find(walk->store, past->attempts.items[index], &attempt, error) < 0)
            return -1;
        int spares = is_kept(&attempt) ? can_spare(walk, &attempt, error) : 0;
        if (spares < 0 || (spares && attempt_table_disown(walk->store, attempt.id, error) < 0))
            return -1;
        if (!spares || past->is_finished)
            continue;
        SCOPED_FREE char *words =
            text_format("starts again from attempt 1; the files and logs of its old attempt %lld "
                        "stay on cluster %s for their usual time, in attempts/%s",
                        (long long)attempt.number, attempt.cluster, attempt.id);
        remark(walk, past, words);
    }
    return 0;
}

static bool add_name(void *names, const struct objects_row *row)
{
    json_array_append_new(names,
                          json_pack("{ss ss}", "namespace", row->namespace, "name", row->name));
    return true;
}

static int read_past(const struct walk *walk, const struct resource *resource, const json_t *name,
                     struct past *past, struct error *error)
{
    if (objects_require(walk->objects, resource, tree_string(name, "namespace"),
                        tree_string(name, "name"), &past->job, error) < 0 ||
        attempt_table_of_job(walk->store, past->job.id, &past->attempts, error) < 0)
        return -1;
    SCOPED(job_row_release) struct job_row row = {0};
    int is_unfinished = job_table_find(walk->store, past->job.id, &row, error);
    past->is_finished = is_unfinished == 0;
    return is_unfinished < 0 ? -1 : 0;
}

/* Returns the sum of what the visits do. */
static int visit_jobs(const struct walk *walk,
                      int (*visit)(const struct walk *walk, const struct past *past,
                                   struct error *error),
                      struct error *error)
{
    int sum = 0;
    for (size_t index = 0; index < resource_count(); index++) {
        struct objects_query query = {.resource = resource_at(index)};
        json_auto_t *names = json_array();
        if (query.resource->adapter &&
            objects_scan(walk->objects, &query, add_name, names, error) < 0)
            return -1;
        TREE_EACH_ITEM (name, names) {
            SCOPED(release_past) struct past past = {0};
            int result = read_past(walk, query.resource, name, &past, error) < 0
                             ? -1
                             : visit(walk, &past, error);
            if (result < 0)
                return -1;
            sum += result;
        }
    }
    return sum;
}

int remains_check(struct store *store, struct objects *objects, const struct move_options *options,
                  struct error *error)
{
    return visit_jobs(&(struct walk){store, objects, options}, check_job, error);
}

int remains_spare(struct store *store, struct objects *objects, const struct move_options *options,
                  struct error *error)
{
    return visit_jobs(&(struct walk){store, objects, options}, spare_job, error);
}
