#include "manager/api/cluster_user.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/api/handlers.h"
#include "manager/attach/reviewer.h"
#include "manager/auth/tokens.h"

/* A cluster does not announce that a token or a right has ended, so a stream cannot last. */
#define LONGEST_REQUEST (30 * CLOCK_MINUTE)

struct inquiry {
    struct call call;
    json_t *user;      /* a UserInfo */
    json_t *questions; /* the rights still to be asked about; all are needed */
    void (*proceed)(struct call *call);
    json_t *note;
    void (*answer)(const struct call *call, json_t *note, const struct error *refusal);
};

static void add_question(json_t *questions, const struct access *access)
{
    const char *const names[] = {"verb",        "path",      "group", "resource",
                                 "subresource", "namespace", "name"};
    const char *const values[] = {access->verb,     access->path,        access->group,
                                  access->resource, access->subresource, access->namespace,
                                  access->name};
    const char *form = text_is_empty(access->path) ? "resourceAttributes" : "nonResourceAttributes";
    json_t *question = json_object();
    for (size_t index = 0; index < COUNT_OF(names); index++)
        if (!text_is_empty(values[index]))
            tree_set_string(question, values[index], form, names[index]);
    json_array_append_new(questions, question);
}

/* Puts a request in the terms that a cluster's own roles use. */
static json_t *questions_for(const struct access *access)
{
    json_t *questions = json_array();
    if (access_is_open(access))
        return questions;
    if (!text_is_empty(access->path)) {
        add_question(questions, &(struct access){.verb = access->verb, .path = access->path});
        return questions;
    }
    struct access asked = access_underlying(access);
    const struct resource *resource = resource_find(asked.group, NULL, asked.resource);
    if (!resource && text_equal(access->group, FERRY_GROUP) &&
        !text_equal(access->resource, AUDIT_PLURAL) && !text_equal(access->resource, USAGE_PLURAL))
        /* Ferry's own tokens reach all that the manager can, whoever issued them. */
        asked = (struct access){.verb = "*", .group = "*", .resource = "*"};
    if (resource && !resource->namespaced)
        asked.namespace = text_equal(resource->key, "namespaces") ? access->name : NULL;
    bool is_job = resource && resource->adapter;
    bool is_log = is_job && text_equal(access->subresource, "log");
    if (is_log || (is_job && text_equal(access->subresource, "details")))
        asked.subresource = NULL;
    add_question(questions, &asked);
    if (is_log)
        add_question(questions, &(struct access){.verb = "get",
                                                 .resource = "pods",
                                                 .subresource = "log",
                                                 .namespace = access->namespace});
    return questions;
}

static void conclude(struct inquiry *inquiry, const struct error *refusal)
{
    if (inquiry->answer)
        inquiry->answer(&inquiry->call, inquiry->note, refusal);
    else if (refusal)
        http_reply_error(inquiry->call.request, refusal);
    else
        inquiry->proceed(&inquiry->call);
    json_decref(inquiry->user);
    json_decref(inquiry->questions);
    free(inquiry);
}

static void ask_next(struct inquiry *inquiry);

static void on_access_reviewed(void *context, const json_t *status, const struct error *failure)
{
    struct inquiry *inquiry = context;
    if (failure) {
        conclude(inquiry, failure);
        return;
    }
    if (tree_is_true(status, "allowed")) {
        json_array_remove(inquiry->questions, 0);
        ask_next(inquiry);
        return;
    }
    const json_t *question = json_array_get(inquiry->questions, 0);
    struct access access = review_read_access(question);
    struct error refusal;
    access_refuse(inquiry->call.caller.subject, &access, "the attached cluster does not allow it",
                  &refusal);
    conclude(inquiry, &refusal);
}

static void ask_next(struct inquiry *inquiry)
{
    json_auto_t *spec = json_copy(json_array_get(inquiry->questions, 0));
    if (!spec) {
        conclude(inquiry, NULL);
        return;
    }
    json_object_set(spec, "user", tree_get(inquiry->user, "username"));
    const char *const members[] = {"uid", "groups", "extra"};
    for (size_t index = 0; index < COUNT_OF(members); index++)
        tree_set(spec, json_incref(tree_get(inquiry->user, members[index])), members[index]);
    reviewer_ask(inquiry->call.api->reviewer, REVIEW_ACCESS, spec, on_access_reviewed, inquiry);
}

static void on_token_reviewed(void *context, const json_t *status, const struct error *failure)
{
    struct inquiry *inquiry = context;
    const char *name = tree_string(status, "user", "username");
    if (!tree_is_true(status, "authenticated") || !*name || text_equal(name, "system:anonymous")) {
        struct error refusal;
        error_record(&refusal, ERROR_UNAUTHORIZED,
                     "Unauthorized: neither this manager nor its cluster accepts the token");
        conclude(inquiry, failure ? failure : &refusal);
        return;
    }
    struct call *call = &inquiry->call;
    inquiry->user = json_incref(tree_get(status, "user"));
    call->cluster_user = inquiry->user;
    call->caller = (struct token_row){.role = ROLE_CLUSTER_USER};
    text_store(call->caller.subject, sizeof call->caller.subject, name);
    http_lease(call->request, "", clock_now() + LONGEST_REQUEST);
    ask_next(inquiry);
}

void cluster_user_admit(const struct call *call, const char *token, const struct access *access,
                        void (*proceed)(struct call *call))
{
    struct inquiry *inquiry = memory_allocate(sizeof *inquiry);
    *inquiry =
        (struct inquiry){.call = *call, .questions = questions_for(access), .proceed = proceed};
    /* The cluster would create a missing object, and it sees only the manager's rights. */
    if (text_equal(access->verb, "patch") &&
        call_has_media_type(call, "application/apply-patch+yaml")) {
        struct access creation = *access;
        creation.verb = "create";
        json_auto_t *more = questions_for(&creation);
        json_array_extend(inquiry->questions, more);
    }
    json_auto_t *spec = json_pack("{so}", "token", tree_new_string(token));
    reviewer_ask(call->api->reviewer, REVIEW_TOKEN, spec, on_token_reviewed, inquiry);
}

void cluster_user_check(const struct call *call, const struct access *access, json_t *note,
                        void (*answer)(const struct call *call, json_t *note,
                                       const struct error *refusal))
{
    struct inquiry *inquiry = memory_allocate(sizeof *inquiry);
    *inquiry = (struct inquiry){.call = *call,
                                .user = json_incref(call->cluster_user),
                                .questions = questions_for(access),
                                .note = note,
                                .answer = answer};
    ask_next(inquiry);
}
