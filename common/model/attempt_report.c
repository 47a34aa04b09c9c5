#include <stdlib.h>
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/model/abridge.h"
#include "common/model/members.h"
#include "common/model/report.h"

static const char *const presence_names[] = {[PRESENCE_UNKNOWN] = "unknown",
                                             [PRESENCE_PRESENT] = "present",
                                             [PRESENCE_ABSENT] = "absent",
                                             [PRESENCE_REFUSED] = "refused"};

void report_origin_release(struct report_origin *origin)
{
    free(origin->api_version);
    free(origin->kind);
    free(origin->namespace);
    free(origin->name);
    free(origin->uid);
    free(origin->manager);
    free(origin->placement);
    *origin = (struct report_origin){0};
}

struct report_origin report_origin_copy(const struct report_origin *origin)
{
    return (struct report_origin){.api_version = text_copy(origin->api_version),
                                  .kind = text_copy(origin->kind),
                                  .namespace = text_copy(origin->namespace),
                                  .name = text_copy(origin->name),
                                  .uid = text_copy(origin->uid),
                                  .manager = text_copy(origin->manager),
                                  .number = origin->number,
                                  .placement = text_copy(origin->placement)};
}

json_t *report_origin_encode(const struct report_origin *origin)
{
    json_t *encoded = json_object();
    member_put_filled_text(encoded, "apiVersion", origin->api_version);
    member_put_filled_text(encoded, "kind", origin->kind);
    member_put_filled_text(encoded, "namespace", origin->namespace);
    member_put_filled_text(encoded, "name", origin->name);
    member_put_filled_text(encoded, "uid", origin->uid);
    member_put_filled_text(encoded, "manager", origin->manager);
    member_put_nonzero(encoded, "number", origin->number);
    member_put_filled_text(encoded, "placement", origin->placement);
    return encoded;
}

struct report_origin report_origin_decode(const json_t *encoded)
{
    return (struct report_origin){.api_version = member_filled_text(encoded, "apiVersion"),
                                  .kind = member_filled_text(encoded, "kind"),
                                  .namespace = member_filled_text(encoded, "namespace"),
                                  .name = member_filled_text(encoded, "name"),
                                  .uid = member_filled_text(encoded, "uid"),
                                  .manager = member_filled_text(encoded, "manager"),
                                  .number = tree_integer(encoded, 0, "number"),
                                  .placement = member_filled_text(encoded, "placement")};
}

void report_tail_release(struct report_tail *tail)
{
    free(tail->pod);
    free(tail->pod_set);
    free(tail->container);
    buffer_release(&tail->text);
    *tail = (struct report_tail){0};
}

void attempt_report_release(struct attempt_report *report)
{
    free(report->id);
    report_origin_release(&report->origin);
    free(report->reason);
    free(report->message);
    json_decref(report->status);
    pod_list_release(&report->pods);
    pod_counts_release(&report->pod_counts);
    worker_warnings_release(&report->warnings);
    for (size_t index = 0; index < report->tail_count; index++)
        report_tail_release(&report->tails[index]);
    free(report->tails);
    *report = (struct attempt_report){0};
}

static void abridge_pod(struct pod_status *pod)
{
    abridge_text(&pod->reason);
    abridge_text(&pod->message);
    for (size_t index = 0; index < pod->container_count; index++)
        for (struct container_run *run = pod->containers[index].run; run; run = run->previous)
            abridge_text(&run->reason);
}

void attempt_report_abridge(struct attempt_report *report)
{
    abridge_text(&report->reason);
    abridge_text(&report->message);
    abridge_status(&report->status);
    for (size_t index = 0; index < report->pods.count; index++)
        abridge_pod(&report->pods.items[index]);
}

static json_t *encode_tails(const struct attempt_report *report)
{
    json_t *tails = json_array();
    for (size_t index = 0; index < report->tail_count; index++) {
        const struct report_tail *tail = &report->tails[index];
        SCOPED_FREE char *text = crypto_base64_encode(buffer_text(&tail->text), tail->text.length);
        json_t *encoded = json_object();
        member_put_name(encoded, "name", tail->pod);
        member_put_name(encoded, "podSet", tail->pod_set);
        member_put_nonzero(encoded, "createdAt", tail->created_at);
        member_put_name(encoded, "container", tail->container);
        member_put_name(encoded, "text", text);
        json_array_append_new(tails, encoded);
    }
    return tails;
}

/* Passes over one whose text is damaged. */
static void decode_tails(const json_t *tails, struct attempt_report *report)
{
    report->has_tails = tails != NULL;
    size_t capacity = 0;
    TREE_EACH_ITEM (tail, tails) {
        struct buffer text = {0};
        if (!crypto_base64_decode(tree_string(tail, "text"), &text)) {
            buffer_release(&text);
            continue;
        }
        report->tails =
            memory_reserve(report->tails, &capacity, report->tail_count + 1, sizeof *report->tails);
        report->tails[report->tail_count++] =
            (struct report_tail){.pod = member_name(tail, "name"),
                                 .pod_set = member_name(tail, "podSet"),
                                 .created_at = tree_integer(tail, 0, "createdAt"),
                                 .container = member_name(tail, "container"),
                                 .text = text};
    }
}

static void encode_pods(const struct attempt_report *report, json_t *encoded)
{
    if (report->lists_all_pods) {
        member_put(encoded, "pods", pod_list_encode(&report->pods));
    } else if (report->pod_counts.known) {
        member_put(encoded, "podCounts", pod_counts_encode(&report->pod_counts));
        if (report->pods.count > 0)
            member_put(encoded, "somePods", pod_list_encode(&report->pods));
    }
}

static void decode_pods(const json_t *encoded, struct attempt_report *report)
{
    const json_t *pods = json_object_get(encoded, "pods");
    const json_t *counts = json_object_get(encoded, "podCounts");
    report->lists_all_pods = json_is_array(pods) && !json_is_object(counts);
    report->pods = pod_list_decode(pods ? pods : json_object_get(encoded, "somePods"));
    report->pod_counts = pod_counts_decode(counts);
}

json_t *attempt_report_encode(const struct attempt_report *report)
{
    json_t *encoded = json_object();
    member_put_name(encoded, "id", report->id);
    member_put_name(encoded, "mirror", presence_names[report->mirror]);
    member_put_name(encoded, "state", job_state_name(report->state));
    member_put(encoded, "quiet", json_boolean(report->quiet));
    member_put_filled_text(encoded, "reason", report->reason);
    member_put_filled_text(encoded, "message", report->message);
    if (report->permanent || report->mirror == PRESENCE_REFUSED)
        member_put(encoded, "permanent", json_boolean(report->permanent));
    member_put_flag(encoded, "denied", report->denied);
    member_put_flag(encoded, "outputLost", report->output_lost);
    member_put_flag(encoded, "disturbed", report->disturbed);
    member_put_flag(encoded, "lost", report->lost);
    member_put_flag(encoded, "noMorePods", report->no_more_pods && !report->quiet);
    member_put_flag(encoded, "stalled", report->stalled);
    member_put_nonzero(encoded, "generation", report->generation);
    member_put(encoded, "status", json_incref(report->status));
    encode_pods(report, encoded);
    member_put(encoded, "firstFailure", pod_failure_encode(&report->first_failure));
    member_put(encoded, "warnings", worker_warnings_encode(&report->warnings));
    member_put(encoded, "tails", report->has_tails ? encode_tails(report) : NULL);
    member_put_filled_text(encoded, "digest", report->digest);
    member_put(encoded, "origin",
               report->has_origin ? report_origin_encode(&report->origin) : NULL);
    return encoded;
}

static enum mirror_presence parse_presence(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(presence_names); index++)
        if (text_equal(name, presence_names[index]))
            return (enum mirror_presence)index;
    return PRESENCE_UNKNOWN;
}

static enum job_state parse_state(const char *name)
{
    enum job_state state = JOB_PLACED;
    job_state_parse(name, &state);
    return state == JOB_RUNNING || job_state_is_finished(state) ? state : JOB_PLACED;
}

struct attempt_report attempt_report_decode(const json_t *encoded)
{
    const json_t *origin = json_object_get(encoded, "origin");
    const json_t *warnings = json_object_get(encoded, "warnings");
    struct attempt_report report = {
        .id = member_name(encoded, "id"),
        .has_origin = json_is_object(origin),
        .origin = report_origin_decode(origin),
        .mirror = parse_presence(tree_string(encoded, "mirror")),
        .state = parse_state(tree_string(encoded, "state")),
        .quiet = tree_is_true(encoded, "quiet"),
        .reason = member_filled_text(encoded, "reason"),
        .message = member_filled_text(encoded, "message"),
        .permanent = tree_is_true(encoded, "permanent"),
        .denied = tree_is_true(encoded, "denied"),
        .output_lost = tree_is_true(encoded, "outputLost"),
        .disturbed = tree_is_true(encoded, "disturbed"),
        .lost = tree_is_true(encoded, "lost"),
        .no_more_pods = tree_is_true(encoded, "noMorePods"),
        .stalled = tree_is_true(encoded, "stalled"),
        .generation = tree_integer(encoded, 0, "generation"),
        .status = member_document(encoded, "status", JSON_OBJECT),
        .first_failure = pod_failure_decode(json_object_get(encoded, "firstFailure")),
        .has_warnings = warnings != NULL};
    decode_pods(encoded, &report);
    worker_warnings_decode(&report.warnings, warnings);
    decode_tails(json_object_get(encoded, "tails"), &report);
    /* One that was cut to fit could pass for another. */
    const char *digest = tree_string(encoded, "digest");
    if (strlen(digest) < sizeof report.digest)
        text_store(report.digest, sizeof report.digest, digest);
    attempt_report_abridge(&report);
    return report;
}

json_t *attempt_brief_encode(const struct attempt_brief *brief)
{
    json_t *encoded = json_object();
    member_put_name(encoded, "id", brief->id);
    member_put_name(encoded, "digest", brief->digest);
    member_put_flag(encoded, "holdsRun", brief->holds_run_order);
    return encoded;
}

struct attempt_brief attempt_brief_decode(const json_t *encoded)
{
    return (struct attempt_brief){.id = tree_string(encoded, "id"),
                                  .digest = tree_string(encoded, "digest"),
                                  .holds_run_order = tree_is_true(encoded, "holdsRun")};
}
