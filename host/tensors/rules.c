/* Reads a rules file. */
#include "host/tensors/rules.h"

#include "core/memory.h"
#include "golden/yaml/yaml_document.h"

const char *lc_rule_name(lc_rule_kind kind) {
    static const char *const names[] = {"allclose", "ulp", "int8-lsb", "top-k", "relative"};
    return names[kind];
}

static lc_tensor_rule empty_rule(void) {
    return (lc_tensor_rule){LC_RULE_ALLCLOSE, LC_UNSET, LC_UNSET, LC_UNSET, LC_UNSET,
                            LC_UNSET,         LC_UNSET, LC_UNSET, 0,        NULL};
}

static lc_rule_kind read_kind(lc_yaml *yaml, const lc_yaml_entry *field) {
    const char *name = lc_yaml_text(yaml, field);
    for (int kind = 0; kind < LC_RULE_KIND_COUNT; kind++)
        if (strcmp(name, lc_rule_name((lc_rule_kind)kind)) == 0)
            return (lc_rule_kind)kind;
    lc_yaml_refuse(yaml, field->value,
                   "unknown rule '%s'; there are allclose, ulp, int8-lsb, top-k and relative",
                   name);
    return LC_RULE_ALLCLOSE;
}

static void read_field(lc_yaml *yaml, const lc_yaml_entry *field, lc_tensor_rule *rule) {
    const struct {
        const char *name;
        double *value;
    } numbers[] = {{"atol", &rule->atol},
                   {"rtol", &rule->rtol},
                   {"max_error_ratio", &rule->max_error_ratio},
                   {"threshold", &rule->threshold},
                   {"cap", &rule->cap}};
    for (size_t i = 0; i < LC_COUNT_OF(numbers); i++) {
        if (lc_yaml_key_is(field, numbers[i].name)) {
            *numbers[i].value = lc_yaml_number(yaml, field);
            return;
        }
    }
    if (lc_yaml_key_is(field, "rule"))
        rule->kind = read_kind(yaml, field);
    else if (lc_yaml_key_is(field, "max_ulp"))
        rule->max_ulp = lc_yaml_integer(yaml, field, 0);
    else if (lc_yaml_key_is(field, "valid_rows"))
        rule->valid_rows = lc_yaml_integer(yaml, field, 0);
    else if (lc_yaml_key_is(field, "axis"))
        rule->axis = lc_yaml_integer(yaml, field, -LC_MAX_RANK);
    else if (lc_yaml_key_is(field, "scores"))
        rule->scores = lc_yaml_keep(yaml, lc_yaml_text(yaml, field));
    else
        lc_yaml_refuse(yaml, field->key_node, "unknown field '%s'", field->key);
}

/* A field that its rule would pass over is a mistake, since the user expects it to act. */
static const char *find_fault(const lc_tensor_rule *rule) {
    const lc_rule_kind kind = rule->kind;
    if (!lc_rule_takes_tolerances(kind) &&
        (rule->atol >= 0 || rule->rtol >= 0 || rule->max_ulp >= 0))
        return "atol, rtol and max_ulp go with the rules allclose and ulp";
    if (kind == LC_RULE_RELATIVE ? !(rule->threshold > 0) : rule->threshold >= 0 || rule->cap >= 0)
        return "the rule relative needs a threshold above 0, and no other takes threshold or cap";
    if ((kind == LC_RULE_TOP_K) != (rule->scores != NULL))
        return "the rule top-k needs scores, and no other takes them";
    if ((kind == LC_RULE_TOP_K || kind == LC_RULE_INT8_LSB) && rule->max_error_ratio >= 0)
        return "the rules top-k and int8-lsb take no max_error_ratio";
    if (kind == LC_RULE_TOP_K && rule->valid_rows >= 0)
        return "the rule top-k takes no valid_rows";
    if (rule->axis != 0 && rule->valid_rows < 0)
        return "axis goes with valid_rows";
    return rule->max_error_ratio >= 1 ? "max_error_ratio is a share, and must be below 1" : NULL;
}

static void read_rule(lc_yaml *yaml, const lc_yaml_entry *entry, lc_tensor_rule *rule) {
    lc_yaml_entry field;
    for (size_t i = 0; lc_yaml_pair(yaml, entry, i, &field); i++)
        read_field(yaml, &field, rule);
    if (find_fault(rule))
        lc_yaml_refuse(yaml, entry->key_node, "'%s': %s", entry->key, find_fault(rule));
}

/* NULL after a failure. */
static lc_pattern *add_pattern(lc_yaml *yaml, lc_patterns *patterns, const char *text,
                               const yaml_node_t *node) {
    lc_pattern *items = lc_grow(patterns->items, patterns->count, sizeof *items);
    if (!items) {
        lc_yaml_out_of_memory(yaml);
        return NULL;
    }
    patterns->items = items;
    items[patterns->count] = (lc_pattern){
        .text = lc_yaml_keep(yaml, text), .line = lc_yaml_line(node), .rule = empty_rule()};
    return &items[patterns->count++];
}

static size_t count_stars(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == '*';
    return count;
}

static void read_renaming(lc_yaml *yaml, const lc_yaml_entry *entry, lc_pattern *pattern) {
    const char *replacement = lc_yaml_text(yaml, entry);
    pattern->replacement = lc_yaml_keep(yaml, replacement);
    if (count_stars(replacement) != count_stars(entry->key))
        lc_yaml_refuse(yaml, entry->key_node, "'%s' and '%s' need equally many '*'", entry->key,
                       replacement);
}

static void read_section(lc_yaml *yaml, const lc_yaml_entry *section, lc_tensor_rules *rules) {
    const bool is_renaming = lc_yaml_key_is(section, "rename");
    lc_yaml_entry entry;
    if (lc_yaml_key_is(section, "default")) {
        read_rule(yaml, section, &rules->fallback);
    } else if (lc_yaml_key_is(section, "ignore")) {
        for (size_t i = 0; lc_yaml_item(yaml, section, i, &entry); i++)
            add_pattern(yaml, &rules->ignored, lc_yaml_text(yaml, &entry), entry.value);
    } else if (is_renaming || lc_yaml_key_is(section, "rules")) {
        for (size_t i = 0; lc_yaml_pair(yaml, section, i, &entry); i++) {
            lc_pattern *pattern = add_pattern(yaml, is_renaming ? &rules->renamings : &rules->rules,
                                              entry.key, entry.key_node);
            if (pattern && is_renaming)
                read_renaming(yaml, &entry, pattern);
            else if (pattern)
                read_rule(yaml, &entry, &pattern->rule);
        }
    } else {
        lc_yaml_refuse(yaml, section->key_node,
                       "unknown field '%s'; there are default, rules, rename and ignore",
                       section->key);
    }
}

lc_status lc_load_tensor_rules(const char *path, lc_tensor_rules *rules, lc_error *error) {
    *rules = (lc_tensor_rules){.path = path, .fallback = empty_rule()};
    if (!path)
        return LC_OK;
    lc_yaml yaml;
    lc_yaml_entry root = {.key = "the file"}, section;
    LC_TRY(lc_yaml_open(path, &yaml, &root.value, error));
    for (size_t i = 0; lc_yaml_pair(&yaml, &root, i, &section); i++)
        read_section(&yaml, &section, rules);
    LC_TRY(lc_yaml_close(&yaml, error));
    lc_sort_patterns(&rules->rules);
    lc_sort_patterns(&rules->renamings);
    lc_sort_patterns(&rules->ignored);
    return LC_OK;
}

static void free_patterns(lc_patterns *patterns) {
    for (size_t i = 0; i < patterns->count; i++) {
        free(patterns->items[i].text);
        free(patterns->items[i].replacement);
        free(patterns->items[i].rule.scores);
    }
    free(patterns->items);
}

void lc_free_tensor_rules(lc_tensor_rules *rules) {
    free_patterns(&rules->rules);
    free_patterns(&rules->renamings);
    free_patterns(&rules->ignored);
    free(rules->fallback.scores);
    *rules = (lc_tensor_rules){0};
}
