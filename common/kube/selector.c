#include "common/kube/selector.h"

#include <string.h>

#include "common/base/text.h"
#include "common/kube/names.h"

enum {
    TEXT_LIMIT = 64 * 1024
};

static bool is_comparison(const char *relation)
{
    return text_equal(relation, "Gt") || text_equal(relation, "Lt");
}

static bool is_membership(const char *relation)
{
    return text_equal(relation, "In") || text_equal(relation, "NotIn");
}

static bool is_presence(const char *relation)
{
    return text_equal(relation, "Exists") || text_equal(relation, "DoesNotExist");
}

static bool is_missing(const json_t *value)
{
    return !value || json_is_null(value);
}

/* Matching */

/* False unless both are integers. */
static bool comparison_holds(const char *value, const char *relation, const char *bound)
{
    int64_t left;
    int64_t right;
    if (!text_to_integer(value, &left) || !text_to_integer(bound, &right))
        return false;
    return text_equal(relation, "Gt") ? left > right : left < right;
}

static bool requirement_holds(const json_t *requirement, const char *value)
{
    const char *relation = tree_string(requirement, "operator");
    const json_t *values = tree_get(requirement, "values");
    if (is_membership(relation))
        return (value && tree_contains_string(values, value)) == text_equal(relation, "In");
    if (is_presence(relation))
        return (value != NULL) == text_equal(relation, "Exists");
    return is_comparison(relation) &&
           comparison_holds(value, relation, tree_as_string(json_array_get(values, 0)));
}

static bool expressions_hold(const json_t *expressions, const json_t *labels)
{
    TREE_EACH_ITEM (requirement, expressions) {
        const json_t *value = json_object_get(labels, tree_string(requirement, "key"));
        if (!requirement_holds(requirement, json_string_value(value)))
            return false;
    }
    return true;
}

bool selector_has_labels(const json_t *wanted, const json_t *labels)
{
    TREE_EACH_MEMBER (key, value, wanted)
        if (!tree_equal(value, json_object_get(labels, key)))
            return false;
    return true;
}

bool selector_matches(const json_t *selector, const json_t *labels)
{
    return json_is_object(selector) &&
           selector_has_labels(tree_get(selector, "matchLabels"), labels) &&
           expressions_hold(tree_get(selector, "matchExpressions"), labels);
}

static bool term_holds(const json_t *term, const char *node_name, const json_t *labels)
{
    const json_t *expressions = tree_get(term, "matchExpressions");
    const json_t *fields = tree_get(term, "matchFields");
    if (json_array_size(expressions) + json_array_size(fields) == 0)
        return false;
    TREE_EACH_ITEM (requirement, fields)
        if (!requirement_holds(requirement, node_name))
            return false;
    return expressions_hold(expressions, labels);
}

bool selector_matches_node(const json_t *terms, const char *node_name, const json_t *labels)
{
    TREE_EACH_ITEM (term, terms)
        if (term_holds(term, node_name, labels))
            return true;
    return is_missing(terms);
}

static bool tolerates(const json_t *toleration, const json_t *taint)
{
    const char *effect = tree_string(toleration, "effect");
    const char *key = tree_string(toleration, "key");
    if ((*effect && !text_equal(effect, tree_string(taint, "effect"))) ||
        (*key && !text_equal(key, tree_string(taint, "key"))))
        return false;
    const char *relation = tree_string(toleration, "operator");
    const char *value = tree_string(toleration, "value");
    if (is_comparison(relation))
        return comparison_holds(tree_string(taint, "value"), relation, value);
    return text_equal(relation, "Exists") || text_equal(value, tree_string(taint, "value"));
}

bool selector_tolerates(const json_t *tolerations, const json_t *taint)
{
    TREE_EACH_ITEM (toleration, tolerations)
        if (tolerates(toleration, taint))
            return true;
    return text_equal(tree_string(taint, "effect"), "PreferNoSchedule");
}

const json_t *selector_untolerated_taint(const json_t *taints, const json_t *tolerations)
{
    TREE_EACH_ITEM (taint, taints)
        if (!selector_tolerates(tolerations, taint))
            return taint;
    return NULL;
}

static bool field_equals(const json_t *object, const char *path, const char *expected)
{
    SCOPED_FREE char *keys = text_copy(path);
    for (char *rest = keys; rest && object;)
        object = json_object_get(object, strsep(&rest, "."));
    if (!json_is_integer(object) && !json_is_boolean(object))
        return text_equal(tree_as_string(object), expected);
    SCOPED_FREE char *written = tree_dump(object);
    return text_equal(written, expected);
}

bool selector_matches_fields(const json_t *fields, const json_t *object)
{
    TREE_EACH_ITEM (field, fields)
        if (field_equals(object, tree_string(field, "path"), tree_string(field, "value")) !=
            text_equal(tree_string(field, "operator"), "="))
            return false;
    return true;
}

/* Validation */

typedef int item_check(const json_t *item, const char *path, struct error *error);

static int check_objects(const json_t *list, const char *path, const char *member,
                         item_check *check, struct error *error)
{
    SCOPED_FREE char *list_path = text_format("%s%s", path, member);
    if (!is_missing(list) && !json_is_array(list))
        return error_field(error, list_path, "must be a list");
    TREE_EACH_ITEM (item, list) {
        SCOPED_FREE char *item_path = text_format("%s[%zu]", list_path, item_index);
        if (!json_is_object(item))
            return error_field(error, item_path, "must be an object");
        if (check(item, item_path, error) < 0)
            return -1;
    }
    return 0;
}

static int check_key(const char *key, const char *path, struct error *error)
{
    const char *fault = name_fault(NAME_LABEL_KEY, key);
    return fault ? error_field(error, path, "key \"%.100s\" %s", key, fault) : 0;
}

static int check_value(const json_t *value, const char *path, struct error *error)
{
    if (!json_is_string(value))
        return error_field(error, path, "a value must be a string; put it in quotes");
    const char *text = json_string_value(value);
    const char *fault = name_fault(NAME_LABEL_VALUE, text);
    return fault ? error_field(error, path, "value \"%.100s\" %s", text, fault) : 0;
}

static int check_node_requirement(const json_t *requirement, const char *path, struct error *error)
{
    const char *relation = tree_string(requirement, "operator");
    const json_t *values = tree_get(requirement, "values");
    size_t count = json_array_size(values);
    if (check_key(tree_string(requirement, "key"), path, error) < 0)
        return -1;
    if (!is_missing(values) && !json_is_array(values))
        return error_field(error, path, "values must be a list");
    if (is_comparison(relation)) {
        int64_t bound;
        if (count != 1 || !text_to_integer(tree_as_string(json_array_get(values, 0)), &bound))
            return error_field(error, path, "%s needs one value, an integer in quotes", relation);
        return 0;
    }
    if (is_presence(relation))
        return count ? error_field(error, path, "%s takes no values", relation) : 0;
    if (!is_membership(relation))
        return error_field(error, path,
                           "operator \"%.40s\" is not In, NotIn, Exists, DoesNotExist or, for "
                           "nodes, Gt or Lt",
                           relation);
    if (count == 0)
        return error_field(error, path, "%s needs at least one value", relation);
    TREE_EACH_ITEM (value, values)
        if (check_value(value, path, error) < 0)
            return -1;
    return 0;
}

static int check_label_requirement(const json_t *requirement, const char *path, struct error *error)
{
    if (is_comparison(tree_string(requirement, "operator")))
        return error_field(error, path, "Gt and Lt apply only to node affinity");
    return check_node_requirement(requirement, path, error);
}

static int check_field_requirement(const json_t *requirement, const char *path, struct error *error)
{
    const json_t *values = tree_get(requirement, "values");
    if (!text_equal(tree_string(requirement, "key"), "metadata.name") ||
        !is_membership(tree_string(requirement, "operator")) || json_array_size(values) != 1 ||
        !json_is_string(json_array_get(values, 0)))
        return error_field(error, path, "must have key metadata.name, In or NotIn, and one value");
    return 0;
}

int selector_validate(const json_t *selector, const char *path, struct error *error)
{
    if (is_missing(selector))
        return 0;
    if (!json_is_object(selector))
        return error_field(error, path, "must be an object with matchLabels or matchExpressions");
    /* Ignoring a stray member would turn the selector into {}, which matches everything. */
    TREE_EACH_MEMBER (key, member, selector)
        if (!text_equal(key, "matchLabels") && !text_equal(key, "matchExpressions"))
            return error_field(error, path,
                               "has \"%.100s\"; expected matchLabels or matchExpressions", key);
    const json_t *labels = tree_get(selector, "matchLabels");
    SCOPED_FREE char *labels_path = text_format("%s.matchLabels", path);
    if (!is_missing(labels) && !json_is_object(labels))
        return error_field(error, labels_path, "must be a map of labels");
    TREE_EACH_MEMBER (key, value, labels)
        if (check_key(key, labels_path, error) < 0 || check_value(value, labels_path, error) < 0)
            return -1;
    return check_objects(tree_get(selector, "matchExpressions"), path, ".matchExpressions",
                         check_label_requirement, error);
}

static int check_term(const json_t *term, const char *path, struct error *error)
{
    if (check_objects(tree_get(term, "matchExpressions"), path, ".matchExpressions",
                      check_node_requirement, error) < 0)
        return -1;
    return check_objects(tree_get(term, "matchFields"), path, ".matchFields",
                         check_field_requirement, error);
}

int selector_validate_node_terms(const json_t *terms, const char *path, struct error *error)
{
    if (json_is_array(terms) && json_array_size(terms) == 0)
        return error_field(error, path, "needs at least one term");
    return check_objects(terms, path, "", check_term, error);
}

static int check_taint_parts(const json_t *item, const char *path, struct error *error)
{
    const char *key = tree_string(item, "key");
    const char *effect = tree_string(item, "effect");
    const json_t *value = tree_get(item, "value");
    if (*effect && !text_equal(effect, "NoSchedule") && !text_equal(effect, "PreferNoSchedule") &&
        !text_equal(effect, "NoExecute"))
        return error_field(error, path,
                           "effect \"%.40s\" is not NoSchedule, PreferNoSchedule or NoExecute",
                           effect);
    if (*key && check_key(key, path, error) < 0)
        return -1;
    return is_missing(value) ? 0 : check_value(value, path, error);
}

static int check_taint(const json_t *taint, const char *path, struct error *error)
{
    if (!*tree_string(taint, "key") || !*tree_string(taint, "effect"))
        return error_field(error, path, "needs a key and an effect");
    return check_taint_parts(taint, path, error);
}

static int check_toleration(const json_t *toleration, const char *path, struct error *error)
{
    const char *relation = tree_string(toleration, "operator");
    if (text_equal(relation, "Exists")) {
        if (*tree_string(toleration, "value"))
            return error_field(error, path, "operator Exists takes no value");
    } else if (*relation && !text_equal(relation, "Equal")) {
        return error_field(error, path, "operator \"%.40s\" is not Equal or Exists", relation);
    } else if (!*tree_string(toleration, "key")) {
        return error_field(error, path, "needs a key, or operator Exists to tolerate every taint");
    }
    return check_taint_parts(toleration, path, error);
}

int selector_validate_taints(const json_t *taints, const char *path, struct error *error)
{
    return check_objects(taints, path, "", check_taint, error);
}

int selector_validate_tolerations(const json_t *tolerations, const char *path, struct error *error)
{
    return check_objects(tolerations, path, "", check_toleration, error);
}

/* The text forms. Each reader advances `*rest` past what it read. */

static bool skip(const char **rest, const char *token)
{
    *rest += strspn(*rest, " \t\r\n");
    if (!text_starts_with(*rest, token))
        return false;
    *rest += strlen(token);
    return true;
}

static bool at_end(const char **rest)
{
    skip(rest, "");
    return !**rest;
}

static json_t *read_word(const char **rest)
{
    skip(rest, "");
    size_t length = strcspn(*rest, " \t\r\n,=!<>()");
    SCOPED_FREE char *word = text_copy_part(*rest, length);
    *rest += length;
    return tree_new_string(word);
}

/* Gives the LabelSelector operator, or NULL if there is none here. */
static const char *read_relation(const char **rest, json_t *values)
{
    static const char *const signs[][2] = {
        {"==", "In"}, {"=", "In"}, {"!=", "NotIn"}, {">", "Gt"}, {"<", "Lt"}};
    if (at_end(rest) || **rest == ',')
        return "Exists";
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (skip(rest, signs[i][0])) {
            json_array_append_new(values, read_word(rest));
            return signs[i][1];
        }
    }
    const char *relation = skip(rest, "in") ? "In" : skip(rest, "notin") ? "NotIn" : NULL;
    if (!relation || !skip(rest, "("))
        return NULL;
    do
        json_array_append_new(values, read_word(rest));
    while (skip(rest, ","));
    return skip(rest, ")") ? relation : NULL;
}

static int read_requirements(const char *rest, json_t *requirements, struct error *error)
{
    if (at_end(&rest))
        return 0;
    do {
        bool negated = skip(&rest, "!");
        json_auto_t *key = read_word(&rest);
        json_auto_t *values = json_array();
        const char *relation = negated ? "DoesNotExist" : read_relation(&rest, values);
        if (json_string_length(key) == 0)
            return error_set(error, ERROR_BAD_REQUEST, "a label's key is missing");
        if (!relation)
            return error_set(error, ERROR_BAD_REQUEST,
                             "expected =, !=, >, <, in (...) or notin (...) after \"%.100s\"",
                             json_string_value(key));
        json_t *requirement =
            json_pack("{s:O,s:s,s:O}", "key", key, "operator", relation, "values", values);
        json_array_append_new(requirements, requirement);
        SCOPED_FREE char *place = text_format("part %zu", json_array_size(requirements));
        struct error cause;
        if (check_node_requirement(requirement, place, &cause) < 0)
            return error_set(error, ERROR_BAD_REQUEST, "%s", cause.message);
    } while (skip(&rest, ","));
    if (!at_end(&rest))
        return error_set(error, ERROR_BAD_REQUEST, "expected a comma before \"%.40s\"", rest);
    return 0;
}

static json_t *read_text(const char *text, const char *what,
                         int (*read)(const char *, json_t *, struct error *), struct error *error)
{
    json_auto_t *parts = json_array();
    if (text_is_empty(text))
        return TAKE(parts);
    if (strlen(text) > TEXT_LIMIT)
        error_set(error, ERROR_BAD_REQUEST, "longer than %d bytes", TEXT_LIMIT);
    else if (read(text, parts, error) == 0)
        return TAKE(parts);
    error_wrap(error, "invalid %s selector \"%.200s\"", what, text);
    return NULL;
}

json_t *selector_parse(const char *text, struct error *error)
{
    json_t *requirements = read_text(text, "label", read_requirements, error);
    return requirements ? json_pack("{s:o}", "matchExpressions", requirements) : NULL;
}

static int read_field_value(const char **rest, struct buffer *value, struct error *error)
{
    for (; **rest && **rest != ','; ++*rest) {
        if (**rest == '=')
            return error_set(error, ERROR_BAD_REQUEST, "write = in a value as \\=");
        if (**rest == '\\' && (!*++*rest || !strchr("\\,=", **rest)))
            return error_set(error, ERROR_BAD_REQUEST, "a backslash must come before \\ , or =");
        buffer_append(value, *rest, 1);
    }
    return 0;
}

static int read_fields(const char *rest, json_t *fields, struct error *error)
{
    while (!at_end(&rest)) {
        if (skip(&rest, ","))
            continue;
        json_auto_t *path = read_word(&rest);
        bool negated = skip(&rest, "!=");
        if (json_string_length(path) == 0 || !(negated || skip(&rest, "==") || skip(&rest, "=")))
            return error_set(error, ERROR_BAD_REQUEST, "expected FIELD=VALUE or FIELD!=VALUE");
        SCOPED(buffer_release) struct buffer value = {0};
        if (read_field_value(&rest, &value, error) < 0)
            return -1;
        json_array_append_new(fields, json_pack("{s:O,s:s,s:o}", "path", path, "operator",
                                                negated ? "!=" : "=", "value",
                                                tree_new_string(buffer_text(&value))));
    }
    return 0;
}

json_t *selector_parse_fields(const char *text, struct error *error)
{
    return read_text(text, "field", read_fields, error);
}
