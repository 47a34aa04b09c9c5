#include "worker-agent/kubernetes/attempt_start.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "worker-agent/kubernetes/attempt_calls.h"

enum {
    /* With the back-off, these take about 8 s. */
    DENIALS_AFTER_COMPANIONS = 5
};

/* The manifest */

/* New reference. */
static json_t *read_manifest(const struct attempt *attempt)
{
    return tree_parse_stored(attempt->manifest, strlen(attempt->manifest));
}

/* Takes over `manifest`. */
static void finish_manifest(struct attempt *attempt, json_t *manifest)
{
    const char *local_queue = attempt->set->options.local_queue;
    if (attempt->rights.lacks_resumption || attempt->rights.lacks_claims)
        tree_remove(manifest, "metadata", "annotations", ANNOTATION_FINISHED_WORK);
    if (!resumption_prepare(attempt->adapter, manifest) && local_queue)
        tree_set_string(manifest, local_queue, "metadata", "labels", LABEL_QUEUE);
    adapter_postpone_cleanup(attempt->adapter, manifest);
    companions_read(&attempt->companions, attempt->adapter, manifest);
    free(attempt->manifest);
    attempt->manifest = tree_dump(manifest);
    json_decref(manifest);
}

void attempt_prepare_mirror(struct attempt *attempt, const json_t *mirror)
{
    attempt->namesake = adapter_namesake(attempt->adapter, mirror);
    rights_plan(&attempt->rights, attempt->adapter, mirror);
    if (rights_are_known(&attempt->rights))
        finish_manifest(attempt, json_deep_copy(mirror));
    else
        attempt->manifest = tree_dump(mirror);
}

static void review_answered(void *context, const struct kube_reply *reply,
                            const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    if (!rights_answered(&attempt->rights, reply, failure))
        attempt_retry_later(attempt, "cannot create the job yet", failure->message);
    if (!rights_are_known(&attempt->rights) || !attempt->manifest)
        return;
    const char *lack = rights_describe_lack(&attempt->rights);
    if (lack)
        log_warning("%s/%s: %s", attempt->origin.namespace, attempt->origin.name, lack);
    json_t *manifest = read_manifest(attempt);
    if (!attempt->rights.lacks_claims)
        claims_plan(&attempt->claims, attempt->adapter, manifest);
    finish_manifest(attempt, manifest);
}

/* Creating */

static int64_t create_lifetime(const struct attempts *set)
{
    return set->options.create_timeout + set->options.create_timeout / 3;
}

/* An agent sends no create once it has seen the mirror. A second lifetime allows for the time that
 * it may have taken to see it, and for clocks that differ. */
static bool is_past_all_creates(const struct attempts *set, int64_t existed_at)
{
    return existed_at > 0 && existed_at < clock_now() - 2 * create_lifetime(set);
}

/* A mirror or a pod accounts for only one of an earlier agent's creates, so it rules out the others
 * only by its age. What became of this agent's own create says nothing of them. */
static bool may_inherit_create(const struct attempt *attempt)
{
    if (!attempt->existed && TAILQ_EMPTY(attempt->pods))
        return !attempt->refusal || attempt->is_inherited;
    if ((attempt->create_confirmed && !attempt->is_inherited) ||
        is_past_all_creates(attempt->set, attempt->existed_at))
        return false;
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (is_past_all_creates(attempt->set, pod->report.created_at))
            return false;
    return true;
}

int64_t attempt_creates_resolve_at(const struct attempt *attempt)
{
    int explained = attempt->uid && !attempt->create_confirmed ? 1 : 0;
    if (attempt->lost_creates > explained)
        return attempt->lost_until;
    return may_inherit_create(attempt) ? attempt->set->started + create_lifetime(attempt->set) : 0;
}

static bool is_refusal(const struct kube_reply *reply, const struct error *failure)
{
    return reply->code >= 400 && reply->code < 500 && reply->code != 408 &&
           failure->kind != ERROR_UNAUTHORIZED && failure->kind != ERROR_THROTTLED &&
           failure->kind != ERROR_CONFLICT && failure->kind != ERROR_TIMEOUT;
}

/* A webhook may look for a companion in a cache that has yet to hear of it. The next attempt would
 * bring a new companion, and lose the same race. */
static bool may_be_stale_denial(struct attempt *attempt, const struct error *failure)
{
    return attempt->companions.made > 0 && attempt_is_denial(failure) &&
           attempt->denials++ < DENIALS_AFTER_COMPANIONS;
}

static void create_failed(struct attempt *attempt, const struct kube_reply *reply,
                          const struct error *failure)
{
    if (attempt->existed)
        return;
    if (failure && is_refusal(reply, failure) && !may_be_stale_denial(attempt, failure))
        *attempt_refuse(attempt) = *failure;
    else
        attempt_retry_later(attempt, "cannot create the job",
                            failure ? failure->message : "the answer is not an object");
}

static void take_outcome(struct attempt *attempt, enum copier_outcome outcome,
                         const struct error *error)
{
    if (outcome == COPIER_RETRY)
        attempt_retry_later(attempt, "cannot create the job yet", error->message);
    else if (outcome == COPIER_REFUSED && !attempt->existed)
        *attempt_refuse(attempt) = *error;
}

/* One that belongs to a job of the mirror's own kind is left for the create to settle. */
static void namesake_read(void *context, const struct kube_reply *reply,
                          const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    const char *kind = adapter_kind(attempt->adapter)->kind;
    if (failure && reply->code != 403 && reply->code != 404)
        attempt_retry_later(attempt, "cannot create the job yet", failure->message);
    else if (failure || attempt->existed ||
             tree_find(tree_get(reply->object, "metadata", "ownerReferences"), "kind", kind))
        attempt->namesake = NULL;
    else
        error_record(attempt_refuse(attempt), ERROR_CONFLICT,
                     "a %s named %s/%s exists on the worker, perhaps of a finished job, and a %s "
                     "would take it for its own",
                     attempt->namesake->kind, attempt->origin.namespace, attempt->origin.name,
                     kind);
}

static void copy_answered(void *context, const struct kube_reply *reply,
                          const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    struct error error;
    take_outcome(attempt, copier_answered(&attempt->copier, reply, failure, &error), &error);
}

static void claim_answered(void *context, const struct kube_reply *reply,
                           const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    struct error error;
    take_outcome(attempt, claims_answered(&attempt->claims, reply, failure, &error), &error);
}

static void companion_created(void *context, const struct kube_reply *reply,
                              const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    if (!failure || failure->kind == ERROR_ALREADY_EXISTS)
        attempt->companions.made++;
    else
        create_failed(attempt, reply, failure);
}

/* An older operator's CRD drops a field that it lacks, and this is the only sign of it. */
static void pass_on_warnings(const struct attempt *attempt, const json_t *texts)
{
    SCOPED(buffer_release) struct buffer message = {0};
    TREE_EACH_ITEM (text, texts)
        buffer_format(&message, "%s%s", text_index > 0 ? "; " : "", tree_as_string(text));
    log_warning("%s/%s: the worker says: %s", attempt->origin.namespace, attempt->origin.name,
                buffer_text(&message));
    struct worker_warning warning = {
        .reason = WORKER_WARNING_ACCEPTED, .count = 1, .last_at = clock_now()};
    text_store(warning.kind, sizeof warning.kind, attempt->origin.kind);
    text_store(warning.name, sizeof warning.name, attempt->origin.name);
    text_store(warning.message, sizeof warning.message, buffer_text(&message));
    worker_warnings_add(pod_groups_warnings(inventory_groups(attempt->set->options.inventory),
                                            attempt->origin.namespace, attempt->id),
                        &warning);
}

static void create_answered(void *context, const struct kube_reply *reply,
                            const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    bool is_created = !failure && *tree_string(reply->object, "metadata", "uid");
    if (reply->outcome_unknown || (!failure && !is_created)) {
        attempt->lost_creates += reply->is_doubly_unknown ? 2 : 1;
        attempt->lost_until = clock_monotonic() + create_lifetime(attempt->set);
    }
    if (is_created) {
        log_info("created %s/%s for attempt %s", attempt->origin.namespace, attempt->origin.name,
                 attempt->id);
        if (reply->warnings)
            pass_on_warnings(attempt, reply->warnings);
        attempt->create_confirmed = true;
        attempt_note_progress(attempt);
        attempt_observe(attempt, reply->object);
        return;
    }
    create_failed(attempt, reply, failure);
}

void attempt_create_mirror(struct attempt *attempt)
{
    int64_t timeout = attempt->set->options.create_timeout;
    SCOPED(buffer_release) struct buffer path = {0};
    if (!rights_are_known(&attempt->rights)) {
        attempt_start_call(attempt, rights_next(&attempt->rights), review_answered);
        return;
    }
    if (attempt->namesake) {
        kube_path(&path, attempt->namesake->api_version, attempt->namesake->plural,
                  attempt->origin.namespace, attempt->origin.name);
        attempt_start_call(attempt, (struct kube_request){.path = path.bytes}, namesake_read);
        return;
    }
    if (!copier_is_done(&attempt->copier)) {
        attempt_start_call(attempt, copier_next(&attempt->copier, &path), copy_answered);
        return;
    }
    if (!claims_are_made(&attempt->claims)) {
        attempt_start_call(attempt, claims_next(&attempt->claims, &path), claim_answered);
        return;
    }
    if (!companions_are_made(&attempt->companions)) {
        attempt_start_call(attempt, companions_next_create(&attempt->companions, &path),
                           companion_created);
        return;
    }
    attempt_mirror_path(&path, attempt, NULL);
    buffer_format(&path, "?fieldManager=ferry&timeout=%lldms", (long long)timeout);
    attempt_start_call(attempt,
                       (struct kube_request){.method = "POST",
                                             .path = path.bytes,
                                             .raw_body = attempt->manifest,
                                             .raw_length = strlen(attempt->manifest),
                                             .content_type = "application/json",
                                             .timeout = create_lifetime(attempt->set)},
                       create_answered);
}

/* Skipping finished work */

static void resumption_answered(void *context, const struct kube_reply *reply,
                                const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    if (failure) {
        /* Its operator has yet to make that Job, or the collector to remove the last one. */
        bool is_early = reply->code == 404 || (reply->code == 422 && !attempt_is_denial(failure));
        if (is_early && attempt->backoff < ATTEMPT_LONGEST_BACKOFF_MS)
            attempt_back_off(attempt);
        else
            attempt_retry_later(attempt, "cannot mark the job's finished work", failure->message);
        return;
    }
    attempt_note_progress(attempt);
    if (resumption_succeeded(&attempt->resumption) && reply->object)
        attempt_observe(attempt, reply->object);
}

bool attempt_must_resume(const struct attempt *attempt)
{
    return attempt->goal == GOAL_RUN && attempt->mirror == PRESENCE_PRESENT &&
           !attempt->disturbance && !job_state_is_finished(attempt->state) &&
           resumption_is_due(&attempt->resumption);
}

void attempt_resume(struct attempt *attempt)
{
    SCOPED(buffer_release) struct buffer path = {0};
    const struct resumption_target target = {
        attempt->adapter,     attempt->id,  attempt->origin.namespace,
        attempt->origin.name, attempt->uid, attempt->set->options.local_queue};
    attempt_start_call(attempt, resumption_next(&attempt->resumption, &target, &path),
                       resumption_answered);
}
