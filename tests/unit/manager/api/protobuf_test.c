#include "manager/api/protobuf.h"

#include <openssl/crypto.h>
#include <string.h>

#include "adapters/adapter.h"
#include "tests/unit/support.h"

/* What kubectl 1.34 sends for `create job j --image=i -- echo hi` and `create namespace team`. */
static const char job_body[] =
    "6b3873000a0f0a0862617463682f763112034a6f62127c0a110a016a12001a0022002a00320038004200125d325b"
    "0a100a0012001a0022002a00320038004200124712240a016a1201691a046563686f1a0268692a0042006a007200"
    "800100880100900100a201001a054e65766572320042004a0052005800600068008201008a01009a0100c201001a"
    "082000280030003a001a002200";
static const char namespace_body[] =
    "6b3873000a0f0a02763112094e616d657370616365121c0a140a047465616d12001a0022002a0032003800420012"
    "001a020a001a002200";

#define BATCH_TYPE "6b3873000a0f0a0862617463682f763112034a6f62"
#define NAMESPACE_TYPE "6b3873000a0f0a02763112094e616d657370616365"

static json_t *decode(const char *hex, struct error *error)
{
    long length = 0;
    unsigned char *bytes = OPENSSL_hexstr2buf(hex, &length);
    assert_non_null(bytes);
    json_t *object = protobuf_decode((const char *)bytes, (size_t)length, error);
    OPENSSL_free(bytes);
    return object;
}

static void reads_what_kubectl_sends(void **state)
{
    (void)state;
    struct error error;
    json_auto_t *job = decode(job_body, &error);
    assert_json(job, "{'apiVersion':'batch/v1','kind':'Job','metadata':{'name':'j'},'spec':{"
                     "'template':{'metadata':{},'spec':{'restartPolicy':'Never','containers':[{"
                     "'name':'j','image':'i','command':['echo','hi'],'resources':{}}]}}}}");
    json_auto_t *namespace = decode(namespace_body, &error);
    assert_json(namespace, "{'apiVersion':'v1','kind':'Namespace','metadata':{'name':'team'}}");
}

/* Any other would be read with the wrong field numbers. */
static void reads_no_other_job_kind(void **state)
{
    (void)state;
    for (size_t index = 0; index < adapter_count(); index++) {
        const struct adapter_kind *kind = adapter_kind(adapter_at(index));
        int version_length = (int)strlen(kind->api_version);
        int kind_length = (int)strlen(kind->kind);
        SCOPED(buffer_release) struct buffer body = {0};
        buffer_append(&body, "k8s", 4);
        buffer_format(&body, "\x0a%c\x0a%c%s\x12%c%s", version_length + kind_length + 4,
                      version_length, kind->api_version, kind_length, kind->kind);
        buffer_append(&body, "\x12", 2);
        struct error error;
        json_auto_t *object = protobuf_decode(body.bytes, body.length, &error);
        if (strcmp(kind->kind, "Job") == 0 && strcmp(kind->api_version, "batch/v1") == 0)
            assert_non_null(object);
        else
            assert_true(!object && error.kind == ERROR_UNSUPPORTED_MEDIA);
    }
}

static void keeps_a_zero_that_was_set(void **state)
{
    (void)state;
    struct error error;
    json_auto_t *job = decode(BATCH_TYPE "1206120438005000", &error);
    assert_json(tree_get(job, "spec"), "{'backoffLimit':0,'suspend':false}");
}

static void reads_maps(void **state)
{
    (void)state;
    struct error error;
    json_auto_t *namespace =
        decode(NAMESPACE_TYPE "12110a0f5a060a01611201625a050a01631200", &error);
    assert_json(tree_get(namespace, "metadata", "labels"), "{'a':'b','c':''}");
}

static void refuses_what_it_would_drop_or_misread(void **state)
{
    (void)state;
    static const struct {
        const char *hex;
        enum error_kind kind;
        const char *message;
    } cases[] = {
        {BATCH_TYPE "120412022800", ERROR_UNSUPPORTED_MEDIA, "field 5 of spec"},
        {BATCH_TYPE "1206120422020a00", ERROR_UNSUPPORTED_MEDIA, "field 4 of spec"},
        {"6b3873000a090a0276311203506f641200", ERROR_UNSUPPORTED_MEDIA, "\"Pod\""},
        {"7b7d", ERROR_BAD_REQUEST, "does not start"},
        {NAMESPACE_TYPE, ERROR_BAD_REQUEST, "lacks"},
        {NAMESPACE_TYPE "12ffffffffffffffffff01", ERROR_BAD_REQUEST, "cut short"},
        {NAMESPACE_TYPE "12020801", ERROR_BAD_REQUEST, "wrong encoding"},
        {NAMESPACE_TYPE "12050a030a01ff", ERROR_BAD_REQUEST, "UTF-8"},
        {NAMESPACE_TYPE "12050a030a0100", ERROR_BAD_REQUEST, "UTF-8"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct error error;
        assert_null(decode(cases[index].hex, &error));
        assert_contains(error.message, cases[index].message);
        assert_int_equal(error.kind, cases[index].kind);
    }
}

/* The sanitizers watch for a read past the end. */
static void gives_an_object_or_an_error_for_any_damaged_byte(void **state)
{
    (void)state;
    long length = 0;
    unsigned char *bytes = OPENSSL_hexstr2buf(job_body, &length);
    for (long position = 0; position < length; position++) {
        unsigned char original = bytes[position];
        for (int value = 0; value < 256; value += 5) {
            bytes[position] = (unsigned char)value;
            struct error error = {0};
            json_auto_t *object = protobuf_decode((const char *)bytes, (size_t)length, &error);
            assert_true(json_is_object(object) != (*error.message != '\0'));
        }
        bytes[position] = original;
    }
    OPENSSL_free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_kubectl_sends),
        cmocka_unit_test(reads_no_other_job_kind),
        cmocka_unit_test(keeps_a_zero_that_was_set),
        cmocka_unit_test(reads_maps),
        cmocka_unit_test(refuses_what_it_would_drop_or_misread),
        cmocka_unit_test(gives_an_object_or_an_error_for_any_damaged_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
