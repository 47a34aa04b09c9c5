#include "common/kube/certificate.h"

#include "common/base/clock.h"
#include "tests/unit/support.h"

#define NOW (20000 * CLOCK_DAY)

static void make_authority(struct certificate *authority)
{
    struct error error;
    assert_succeeds(certificate_create_authority("ca", NOW, 100 * CLOCK_DAY, authority, &error),
                    &error);
}

static void issue(const struct certificate *authority, struct certificate *issued)
{
    struct error error;
    json_auto_t *hosts = test_json("['ferry.test','*.east.test','10.0.0.1','::1']");
    assert_succeeds(certificate_issue(authority, hosts, NOW, 10 * CLOCK_DAY, issued, &error),
                    &error);
}

static void names_exactly_its_hosts(void **state)
{
    (void)state;
    SCOPED(certificate_release) struct certificate authority = {0};
    SCOPED(certificate_release) struct certificate issued = {0};
    make_authority(&authority);
    issue(&authority, &issued);
    json_auto_t *hosts = certificate_hosts(issued.certificate);
    assert_json(hosts, "['ferry.test','*.east.test','10.0.0.1','::1']");
    assert_true(certificate_covers(issued.certificate, "a.east.test"));
    assert_true(certificate_covers(issued.certificate, "0:0::1"));
    assert_false(certificate_covers(issued.certificate, "10.0.0.2"));
    assert_false(certificate_covers(issued.certificate, "ferry"));
    assert_false(certificate_covers("not PEM", "ferry.test"));
}

static void is_trusted_only_under_its_authority_and_in_its_time(void **state)
{
    (void)state;
    SCOPED(certificate_release) struct certificate authority = {0};
    SCOPED(certificate_release) struct certificate other = {0};
    SCOPED(certificate_release) struct certificate issued = {0};
    make_authority(&authority);
    make_authority(&other);
    issue(&authority, &issued);
    const char *trusted = authority.certificate;
    struct error error;
    assert_succeeds(certificate_verify(issued.certificate, trusted, NOW - CLOCK_HOUR, &error),
                    &error);
    assert_int_equal(certificate_verify(issued.certificate, trusted, NOW + 11 * CLOCK_DAY, &error),
                     -1);
    assert_contains(error.message, "expired");
    assert_int_equal(certificate_verify(issued.certificate, other.certificate, NOW, &error), -1);
    assert_int_equal(certificate_verify(issued.certificate, "", NOW, &error), -1);

    struct certificate mixed = {issued.certificate, other.key};
    assert_int_equal(certificate_check_pair(&mixed, &error), -1);
    assert_contains(error.message, "does not match");
}

static void refuses_a_host_that_is_not_one(void **state)
{
    (void)state;
    SCOPED(certificate_release) struct certificate authority = {0};
    make_authority(&authority);
    json_auto_t *bad = test_json("['','a,DNS:b','https://a','a:443','a..b','a b','*']");
    TREE_EACH_ITEM (host, bad) {
        json_auto_t *hosts = json_pack("[O]", host);
        struct certificate issued = {0};
        struct error error;
        assert_int_equal(certificate_issue(&authority, hosts, NOW, CLOCK_DAY, &issued, &error), -1);
        assert_contains(error.message, "neither a host name nor an IP address");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_exactly_its_hosts),
        cmocka_unit_test(is_trusted_only_under_its_authority_and_in_its_time),
        cmocka_unit_test(refuses_a_host_that_is_not_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
