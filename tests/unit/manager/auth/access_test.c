#include "manager/auth/access.h"

#include "manager/auth/tokens.h"
#include "tests/unit/support.h"

static bool allows(struct token_row caller, struct access access)
{
    struct error error;
    if (access_check(&caller, &access, &error) == 0)
        return true;
    assert_int_equal(error.kind, ERROR_FORBIDDEN);
    return false;
}

static void each_role_keeps_to_its_routes(void **state)
{
    (void)state;
    const struct token_row admin = {ROLE_ADMIN, "admin"};
    const struct token_row agent = {ROLE_AGENT, "east"};
    const struct token_row stranger = {"auditor", "someone"};
    const struct access objects = {.verb = "list", .resource = "namespaces"};
    const struct access sessions = {.verb = "create", .path = "/agent/v1/sessions"};
    const struct access look_alike = {.verb = "get", .path = "/agent/v10/sessions"};

    assert_true(allows(admin, objects));
    assert_false(allows(admin, sessions));
    assert_true(allows(agent, sessions));
    assert_false(allows(agent, objects));
    assert_false(allows(agent, look_alike));
    assert_false(allows(stranger, objects));
    assert_false(allows(stranger, sessions));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_role_keeps_to_its_routes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
