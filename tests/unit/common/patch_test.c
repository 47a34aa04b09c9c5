#include "common/document/patch.h"
#include "tests/unit/support.h"

struct example {
    const char *object;
    const char *patch;
    const char *result; /* or, if it is not JSON, part of the error */
};

typedef json_t *patcher(const json_t *object, const json_t *patch, struct error *error);

static void check_examples(patcher *run, const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        json_auto_t *object = test_json("%s", examples[i].object);
        json_auto_t *patch = test_json("%s", examples[i].patch);
        struct error error = {0};
        json_auto_t *result = run(object, patch, &error);
        if (examples[i].result[0] == '{' || examples[i].result[0] == '[') {
            assert_succeeds(result ? 0 : -1, &error);
            assert_json(result, examples[i].result);
        } else {
            assert_null(result);
            assert_contains(error.message, examples[i].result);
        }
        assert_json(object, examples[i].object);
        assert_json(patch, examples[i].patch);
    }
}

static json_t *merge(const json_t *object, const json_t *patch, struct error *error)
{
    (void)error;
    return patch_merge(object, patch);
}

static void merge_patches(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"{'a':1,'b':{'c':2,'d':3}}", "{'a':null,'b':{'c':4}}", "{'b':{'c':4,'d':3}}"},
        {"{'a':[1,2]}", "{'a':[null]}", "{'a':[null]}"},
        {"{'a':1}", "{'a':{'b':{'c':null}}}", "{'a':{'b':{}}}"},
        {"{'a':1}", "[2]", "[2]"},
    };
    check_examples(merge, examples, COUNT_OF(examples));
}

static void json_patches(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"{'a':[1,3]}",
         "[{'op':'add','path':'/a/1','value':2},{'op':'add','path':'/a/-','value':4}]",
         "{'a':[1,2,3,4]}"},
        {"{'a/b':1,'c~':2}",
         "[{'op':'remove','path':'/a~1b'},{'op':'replace','path':'/c~0','value':null}]",
         "{'c~':null}"},
        {"{'a':[1,2,3]}", "[{'op':'move','from':'/a/0','path':'/a/2'}]", "{'a':[2,3,1]}"},
        {"{'a':{}}", "[{'op':'copy','from':'/a','path':'/b'},{'op':'add','path':'/b/c','value':1}]",
         "{'a':{},'b':{'c':1}}"},
        {"{'a':1}", "[{'op':'test','path':'/a','value':1.0},{'op':'replace','path':'','value':{}}]",
         "{}"},
        {"{'a':1}", "[{'op':'remove','path':'/a'},{'op':'test','path':'/a','value':1}]",
         "operation 2: the test of /a failed"},
        {"{}", "[{'op':'add','path':'/a/b','value':1}]", "the parent of /a/b does not exist"},
        {"{}", "[{'op':'replace','path':'/a','value':1}]", "/a does not exist"},
        {"{'a':[]}", "[{'op':'add','path':'/a/1','value':1}]", "not a position"},
        {"{'a':[1,2]}", "[{'op':'remove','path':'/a/01'}]", "does not exist"},
        {"{'a':{}}", "[{'op':'move','from':'/a','path':'/a/b'}]", "into itself"},
        {"{}", "[{'op':'remove','path':''}]", "whole object"},
        {"{}", "[{'op':'add','path':'/~','value':1}]", "followed by 0 or 1"},
        {"{}", "[{'op':'add','path':'a','value':1}]", "must be a pointer"},
        {"{}", "[{'op':'add','path':'/a'}]", "needs a"},
        {"{}", "[7]", "must be add"},
        {"{}", "{}", "list of operations"},
    };
    check_examples(patch_json, examples, COUNT_OF(examples));
}

static void expect_too_large(const char *operation, int times, const char *cause)
{
    json_auto_t *object = test_json("{'a':[1],'b':{}}");
    json_auto_t *one = test_json("%s", operation);
    json_auto_t *operations = json_array();
    for (int i = 0; i < times; i++)
        json_array_append(operations, one);
    struct error error;
    assert_null(patch_json(object, operations, &error));
    assert_int_equal(error.kind, ERROR_TOO_LARGE);
    assert_contains(error.message, cause);
}

static void json_patch_bombs_are_refused(void **state)
{
    (void)state;
    expect_too_large("{'op':'copy','from':'/a','path':'/a/-'}", 60, "copies more than");
    expect_too_large("{'op':'copy','from':'/b','path':'/b/b'}", 200, "nest deeper");
    expect_too_large("{'op':'add','path':'/c','value':1}", PATCH_OPERATION_LIMIT + 1, "at most");
}

#define POD(members) "{'spec':{" members "}}"
#define VOLUMES(items) POD("'volumes':[" items "]")

static void strategic_patches(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"{'x':[" POD("'initContainers':[{'name':'a'}]") "]}", "{'x':[]}", "{'x':[]}"},
        {"{'x':" POD("'initContainers':[{'name':'a','env':[{'name':'A'}],'args':['1']}]") "}",
         "{'x':" POD("'initContainers':[{'name':'a','env':[{'name':'B'}],'args':['2']}]") "}",
         "{'x':" POD(
             "'initContainers':[{'name':'a','env':[{'name':'B'},{'name':'A'}],'args':['2']}]") "}"},
        {VOLUMES("{'name':'a'},{'name':'b'}"), VOLUMES("{'name':'a','$patch':'delete'}"),
         VOLUMES("{'name':'b'}")},
        {VOLUMES("{'name':'a'}"), VOLUMES("{'name':'b'},{'$patch':'replace'}"),
         VOLUMES("{'name':'b'}")},
        {VOLUMES("{'name':'a','emptyDir':{}}"),
         VOLUMES("{'name':'a','nfs':{},'$retainKeys':['name','nfs']}"),
         VOLUMES("{'name':'a','nfs':{}}")},
        {VOLUMES("{'name':'a'},{'name':'x'},{'name':'b'}"),
         POD("'$setElementOrder/volumes':[{'name':'b'},{'name':'a'}]"),
         VOLUMES("{'name':'x'},{'name':'b'},{'name':'a'}")},
        {POD(""), VOLUMES("{'name':'a','nfs':null},{'name':'b','$patch':'delete'}"),
         VOLUMES("{'name':'a'}")},
        {"{'metadata':{'finalizers':['a','b']}}",
         "{'metadata':{'finalizers':['c'],'$deleteFromPrimitiveList/finalizers':['a']}}",
         "{'metadata':{'finalizers':['c','b']}}"},
        {"{'a':{'b':1},'c':{'d':1}}", "{'a':{'$patch':'replace','e':2},'c':{'$patch':'delete'}}",
         "{'a':{'e':2},'c':{}}"},
        {VOLUMES("{'name':'a'}"), VOLUMES("{'nfs':{}}"), "lacks its merge key"},
        {POD(""), POD("'$patch':'shuffle'"), "must be replace or delete"},
        {POD(""), POD("'$retainKeys':'a'"), "must be a list"},
        {"{}", "[]", "must be an object"},
    };
    check_examples(patch_strategic, examples, COUNT_OF(examples));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merge_patches),
        cmocka_unit_test(json_patches),
        cmocka_unit_test(json_patch_bombs_are_refused),
        cmocka_unit_test(strategic_patches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
