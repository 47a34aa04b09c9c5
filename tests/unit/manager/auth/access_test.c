#include "manager/auth/access.h"

#include "manager/auth/tokens.h"
#include "manager/resources/resource.h"
#include "tests/unit/support.h"

static const struct token_row admin = {.role = ROLE_ADMIN, .subject = "admin"};
static const struct token_row agent = {.role = ROLE_AGENT, .subject = "east"};
static const struct token_row viewer = {.role = ROLE_VIEWER, .subject = "vera"};
static const struct token_row submitter = {
    .role = ROLE_SUBMITTER, .subject = "alice", .namespaces = "vision,speech"};

static bool allows(const struct token_row *caller, struct access access)
{
    struct error error;
    if (access_check(caller, &access, &error) == 0)
        return true;
    assert_int_equal(error.kind, ERROR_FORBIDDEN);
    return false;
}

static void each_role_keeps_to_its_routes(void **state)
{
    (void)state;
    const struct token_row stranger = {.role = "auditor", .subject = "someone"};
    const struct access objects = {.verb = "list", .group = "", .resource = "namespaces"};
    const struct access sessions = {.verb = "create", .path = "/agent/v1/sessions"};
    const struct access look_alike = {.verb = "get", .path = "/agent/v10/sessions"};

    assert_true(allows(&admin, objects));
    assert_false(allows(&admin, sessions));
    assert_true(allows(&agent, sessions));
    assert_false(allows(&agent, objects));
    assert_false(allows(&agent, look_alike));
    assert_false(allows(&stranger, objects));
    assert_false(allows(&stranger, sessions));
    assert_false(allows(&submitter, sessions));
}

static void a_namespace_must_match_whole(void **state)
{
    (void)state;
    struct access access = {.verb = "list", .group = "batch", .resource = "jobs"};
    const char *const others[] = {NULL, "", "vis", "vision2", "vision,speech", "peech", ","};
    for (size_t index = 0; index < COUNT_OF(others); index++) {
        access.namespace = others[index];
        assert_false(allows(&submitter, access));
    }
    access.namespace = "vision";
    assert_true(allows(&submitter, access));
    access.namespace = "speech";
    assert_true(allows(&submitter, access));
}

static void only_admins_change_what_is_not_a_job_or_its_data(void **state)
{
    (void)state;
    const char *const verbs[] = {"create", "update", "patch", "delete", "deletecollection"};
    for (size_t index = 0; index < resource_count() * COUNT_OF(verbs); index++) {
        const struct resource *resource = resource_at(index / COUNT_OF(verbs));
        struct access access = {.verb = verbs[index % COUNT_OF(verbs)],
                                .group = resource->group,
                                .resource = resource->plural,
                                .namespace = "vision",
                                .name = "vision"};
        bool theirs = resource->adapter || resource == resource_by_key("secrets") ||
                      resource == resource_by_key("configmaps");
        assert_int_equal(allows(&submitter, access), theirs);
        assert_false(allows(&viewer, access));
        access.subresource = "status";
        assert_false(allows(&submitter, access));
    }
}

static void an_unknown_route_is_closed(void **state)
{
    (void)state;
    const struct access routes[] = {
        {.verb = "get", .path = "/something"},
        {.verb = "get", .path = "/apis2"},
        {.verb = "list", .group = "ferry.dev", .resource = "tokens"},
        {.verb = "get",
         .group = "batch",
         .resource = "jobs",
         .subresource = "exec",
         .namespace = "vision"},
    };
    for (size_t index = 0; index < COUNT_OF(routes); index++) {
        assert_false(allows(&submitter, routes[index]));
        assert_false(allows(&viewer, routes[index]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_role_keeps_to_its_routes),
        cmocka_unit_test(a_namespace_must_match_whole),
        cmocka_unit_test(only_admins_change_what_is_not_a_job_or_its_data),
        cmocka_unit_test(an_unknown_route_is_closed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
