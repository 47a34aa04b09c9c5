#include "manager/attach/reviewer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/attach/upstream.h"

#define CONSENT_LIFETIME (5 * CLOCK_SECOND)
#define REFUSAL_LIFETIME (2 * CLOCK_SECOND) /* also of a failure to ask */
#define PATIENCE (10 * CLOCK_SECOND)

enum {
    ANSWER_LIMIT = 4096,
    QUESTION_LIMIT = 64
};

static const struct {
    const char *path, *api_version, *kind, *consent;
} kinds[] = {
    [REVIEW_TOKEN] = {"/apis/authentication.k8s.io/v1/tokenreviews", "authentication.k8s.io/v1",
                      "TokenReview", "authenticated"},
    [REVIEW_ACCESS] = {"/apis/authorization.k8s.io/v1/subjectaccessreviews",
                       "authorization.k8s.io/v1", "SubjectAccessReview", "allowed"},
};

struct asker {
    STAILQ_ENTRY(asker) others;
    reviewer_callback *callback;
    void *context;
};

struct question {
    struct reviewer *reviewer;
    enum review_kind kind;
    char key[CRYPTO_SHA256_SIZE];
    struct kube_call *call;
    STAILQ_HEAD(, asker) askers;
};

struct answer {
    json_t *status; /* NULL if the cluster could not be asked */
    int64_t expires_at;
};

/* Both maps are by the digest of the question, so no token is kept. */
struct reviewer {
    struct upstream *upstream;
    struct map *questions;
    struct map *answers;
};

struct reviewer *reviewer_create(struct attach *attach)
{
    struct reviewer *reviewer = memory_allocate(sizeof *reviewer);
    *reviewer = (struct reviewer){attach_upstream(attach), map_create(), map_create()};
    return reviewer;
}

static void free_answer(void *value)
{
    struct answer *answer = value;
    if (answer)
        json_decref(answer->status);
    free(answer);
}

/* The asker may be a stranger, so the cause goes only to the log. */
static void tell(reviewer_callback *callback, void *context, const json_t *status)
{
    struct error failure;
    error_record(&failure, ERROR_UNAVAILABLE,
                 "the attached cluster could not be asked about this token; see the manager's log");
    callback(context, status, status ? NULL : &failure);
}

static void close_question(struct question *question, const json_t *status)
{
    for (struct asker *asker = STAILQ_FIRST(&question->askers), *next; asker; asker = next) {
        next = STAILQ_NEXT(asker, others);
        tell(asker->callback, asker->context, status);
        free(asker);
    }
    free(question);
}

static void remember(const struct question *question, json_t *status)
{
    struct map *answers = question->reviewer->answers;
    int64_t now = clock_monotonic();
    free_answer(map_remove(answers, question->key));
    MAP_EACH (struct answer, oldest, answers) {
        if (oldest->expires_at > now && map_size(answers) < ANSWER_LIMIT)
            break;
        free_answer(map_remove(answers, oldest_cursor.key));
    }
    bool consents = tree_is_true(status, kinds[question->kind].consent);
    struct answer *answer = memory_allocate(sizeof *answer);
    *answer = (struct answer){json_incref(status),
                              now + (consents ? CONSENT_LIFETIME : REFUSAL_LIFETIME)};
    map_put(answers, question->key, answer);
}

static void on_reply(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct question *question = context;
    json_t *status = failure ? NULL : tree_get(reply->object, "status");
    if (!status)
        log_warning("a %s failed on the attached cluster: %s", kinds[question->kind].kind,
                    failure ? failure->message : "the reply has no status");
    map_remove(question->reviewer->questions, question->key);
    remember(question, status);
    close_question(question, status);
}

static struct question *open_question(struct reviewer *reviewer, enum review_kind kind,
                                      const char *key, const json_t *review)
{
    struct question *question = memory_allocate(sizeof *question);
    *question = (struct question){.reviewer = reviewer, .kind = kind};
    STAILQ_INIT(&question->askers);
    text_store(question->key, sizeof question->key, key);
    const struct kube_request request = {.method = "POST",
                                         .path = kinds[kind].path,
                                         .body = review,
                                         .timeout = PATIENCE,
                                         .context = question,
                                         .done = on_reply};
    question->call = kube_call_start(upstream_client(reviewer->upstream), &request);
    map_put(reviewer->questions, key, question);
    return question;
}

void reviewer_ask(struct reviewer *reviewer, enum review_kind kind, const json_t *spec,
                  reviewer_callback *callback, void *context)
{
    json_auto_t *review = json_pack("{ss ss sO}", "apiVersion", kinds[kind].api_version, "kind",
                                    kinds[kind].kind, "spec", spec);
    SCOPED_FREE char *text = tree_dump_canonical(review);
    char key[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(text, strlen(text), key);

    /* The users of another cluster at the same address are not ours. */
    if (upstream_is_foreign(reviewer->upstream)) {
        tell(callback, context, NULL);
        return;
    }
    const struct answer *answer = map_get(reviewer->answers, key);
    if (answer && answer->expires_at > clock_monotonic()) {
        tell(callback, context, answer->status);
        return;
    }
    struct question *question = map_get(reviewer->questions, key);
    if (!question && map_size(reviewer->questions) >= QUESTION_LIMIT) {
        struct error busy;
        error_record(&busy, ERROR_THROTTLED,
                     "the attached cluster is already being asked about %d tokens and requests",
                     QUESTION_LIMIT);
        callback(context, NULL, &busy);
        return;
    }
    if (!question)
        question = open_question(reviewer, kind, key, review);
    struct asker *asker = memory_allocate(sizeof *asker);
    *asker = (struct asker){.callback = callback, .context = context};
    STAILQ_INSERT_TAIL(&question->askers, asker, others);
}

static void abandon_question(void *value)
{
    struct question *question = value;
    kube_call_cancel(question->call);
    close_question(question, NULL);
}

void reviewer_destroy(struct reviewer *reviewer)
{
    if (!reviewer)
        return;
    map_destroy(reviewer->questions, abandon_question);
    map_destroy(reviewer->answers, free_answer);
    free(reviewer);
}
