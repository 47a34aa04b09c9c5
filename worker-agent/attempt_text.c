#include "worker-agent/attempt_text.h"

#include "common/base/crypto.h"
#include "common/base/text.h"

enum {
    SAMPLE_LIMIT = 1000,
    /* Of any one sort of trouble, so that it hides neither the others nor the first ranks. */
    TROUBLED_LIMIT = 150
};

static void drop_runs(struct attempt_report *report)
{
    for (size_t index = 0; index < report->pods.count; index++) {
        struct pod_status *pod = &report->pods.items[index];
        for (size_t container = 0; container < pod->container_count; container++)
            container_run_destroy(TAKE(pod->containers[container].run));
    }
}

enum trouble {
    TROUBLE_STRANDED,
    TROUBLE_FAILED,
    TROUBLE_WAITING,
    TROUBLE_OTHER,
    TROUBLE_NONE
};

static enum trouble trouble_of(const struct pod_status *pod)
{
    if (pod_status_is_stranded(pod))
        return TROUBLE_STRANDED;
    if (pod->disrupted || pod->device_problem || (pod->exit_code != 0 && !pod->terminating))
        return TROUBLE_FAILED;
    if (pod_status_is_waiting(pod))
        return TROUBLE_WAITING;
    return text_is_empty(pod->message) ? TROUBLE_NONE : TROUBLE_OTHER;
}

static void count_pods(struct attempt_report *report)
{
    SCOPED(pod_list_release) struct pod_list all = report->pods;
    report->lists_all_pods = false;
    report->pod_counts = pod_counts_of(&all);
    report->pods = (struct pod_list){0};
    size_t seen[TROUBLE_NONE + 1] = {0};
    size_t others = 0;
    for (size_t index = 0; index < all.count; index++) {
        enum trouble trouble = trouble_of(&all.items[index]);
        if ((trouble != TROUBLE_NONE && seen[trouble]++ < TROUBLED_LIMIT) ||
            others++ < SAMPLE_LIMIT - TROUBLE_NONE * TROUBLED_LIMIT)
            pod_list_add(&report->pods, pod_status_copy(&all.items[index]));
    }
}

static void drop_sample(struct attempt_report *report)
{
    pod_list_release(&report->pods);
}

static void drop_groups(struct attempt_report *report)
{
    pod_counts_drop_groups(&report->pod_counts);
}

static void append_report(struct buffer *body, const struct attempt_report *report)
{
    json_auto_t *encoded = attempt_report_encode(report);
    tree_append(body, encoded);
}

/* Appends all that the digest stands for, and sets the digest. */
static void append_content(struct buffer *body, struct attempt_report *report)
{
    size_t start = body->length;
    bool has_origin = report->has_origin;
    attempt_report_abridge(report);
    report->has_origin = false;
    report->digest[0] = '\0';
    append_report(body, report);
    report->has_origin = has_origin;
    char digest[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(body->bytes + start, body->length - start, digest);
    text_store(report->digest, sizeof report->digest, digest);
}

size_t attempt_text_digest(struct attempt_report *report)
{
    SCOPED(buffer_release) struct buffer content = {0};
    append_content(&content, report);
    return content.length;
}

void attempt_text_append(struct buffer *body, struct attempt_report *report, size_t limit)
{
    size_t start = body->length;
    append_content(body, report);
    /* The rest goes in before the closing brace, so that the content is encoded only once. */
    buffer_truncate(body, body->length - 1);
    buffer_append_text(body, ",\"digest\":\"");
    buffer_append_text(body, report->digest);
    buffer_append_text(body, "\"");
    if (report->has_origin) {
        json_auto_t *origin = report_origin_encode(&report->origin);
        buffer_append_text(body, ",\"origin\":");
        tree_append(body, origin);
    }
    buffer_append_text(body, "}");

    static void (*const steps[])(struct attempt_report *) = {drop_runs, count_pods, drop_sample,
                                                             drop_groups};
    for (size_t step = 0; step < COUNT_OF(steps) && body->length - start > limit; step++) {
        steps[step](report);
        buffer_truncate(body, start);
        append_report(body, report);
    }
}
