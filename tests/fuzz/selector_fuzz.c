/* Input: a label or field selector as text, or as JSON a LabelSelector, node selector terms, taints
 * or tolerations. */
#include "common/kube/selector.h"
#include "tests/fuzz/support.h"

static void check_text(const char *text, const json_t *node)
{
    struct error error;
    json_auto_t *selector = selector_parse(text, &error);
    if (selector) {
        fuzz_require_storable(selector);
        selector_matches(selector, tree_get(node, "metadata", "labels"));
        selector_matches(selector, NULL);
    }
    json_auto_t *fields = selector_parse_fields(text, &error);
    if (fields) {
        fuzz_require_storable(fields);
        selector_matches_fields(fields, node);
    }
}

static void check_tree(const json_t *tree, const json_t *node)
{
    struct error error;
    const json_t *labels = tree_get(node, "metadata", "labels");
    if (selector_validate(tree, "selector", &error) == 0)
        selector_matches(tree, labels);
    if (selector_validate_node_terms(tree, "terms", &error) == 0)
        selector_matches_node(tree, "n", labels);
    if (selector_validate_tolerations(tree, "tolerations", &error) == 0)
        selector_untolerated_taint(tree_get(node, "spec", "taints"), tree);
    if (selector_validate_taints(tree, "taints", &error) == 0)
        REQUIRE(!selector_untolerated_taint(tree, tree_get(node, "tolerateAll")), "taints");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static json_t *node;
    if (!node)
        node = fuzz_constant("{'metadata':{'name':'n','labels':{'a':'b','c':'','g':'7'}},"
                             "'spec':{'taints':[{'key':'a','value':'b','effect':'NoSchedule'}],"
                             "'count':3,'on':true},'tolerateAll':[{'operator':'Exists'}]}");
    SCOPED_FREE char *text = fuzz_text(data, size);
    check_text(text, node);
    json_auto_t *tree = fuzz_tree(data, size);
    if (tree)
        check_tree(tree, node);
    return 0;
}
