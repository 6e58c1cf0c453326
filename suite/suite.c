#include "suite/suite.h"

#include "core/memory.h"
#include "suite/case_reader.h"
#include "suite/selection.h"

#define MAX_CASES 100000

static void add_case(const lc_case_source *source, lc_suite *suite) {
    if (suite->case_count == MAX_CASES)
        lc_yaml_refuse(source->yaml, source->layers[1].value, "more than the limit of %d cases",
                       MAX_CASES);
    lc_suite_case *cases = lc_grow(suite->cases, suite->case_count, sizeof *cases);
    if (!cases) {
        lc_yaml_out_of_memory(source->yaml);
        return;
    }
    suite->cases = cases;
    lc_read_case(source, &cases[suite->case_count++]);
}

static uint64_t hash_work(const lc_suite_case *each) {
    uint64_t hash = lc_hash_case(LC_HASH_START, each);
    for (size_t i = 0; i < each->images.count; i++)
        hash = lc_hash_text(hash, each->images.items[i]);
    return lc_hash_text(hash, each->needs.gpu_name ? each->needs.gpu_name : "");
}

/* The cases from `first` on are those of an axis's variants, as many of each. If all variants do
 * the same work, the report would claim a pass for settings that were never tried. */
static void mark_idle_axis(lc_suite *suite, size_t first, size_t variants, const char *axis) {
    const size_t stride = (suite->case_count - first) / variants;
    for (size_t i = first + stride; i < suite->case_count; i++)
        if (hash_work(&suite->cases[i]) != hash_work(&suite->cases[i - stride]))
            return;
    for (size_t i = first; i < suite->case_count; i++)
        lc_add_message(&suite->cases[i].idle_axes, "%s", axis);
}

/* Adds a case for each combination of the axes from source.axis_count on. */
static void expand_matrix(lc_case_source source, const lc_yaml_entry *matrix, lc_suite *suite) {
    lc_yaml *yaml = source.yaml;
    lc_yaml_entry axis, variant;
    if (!matrix->value || !lc_yaml_pair(yaml, matrix, source.axis_count, &axis)) {
        add_case(&source, suite);
        return;
    }
    if (source.axis_count == LC_MAX_MATRIX_AXES) {
        lc_yaml_refuse(yaml, axis.key_node, "more than the limit of %d axes", LC_MAX_MATRIX_AXES);
        return;
    }
    const bool has_keys = axis.value->type == YAML_MAPPING_NODE;
    source.axes[source.axis_count++] = axis.key;
    source.layer_count += has_keys;
    const size_t first = suite->case_count;
    bool any_has_keys = false;
    size_t count = 0;
    for (; (has_keys ? lc_yaml_pair : lc_yaml_item)(yaml, &axis, count, &variant); count++) {
        source.values[source.axis_count - 1] =
            has_keys ? variant.key : lc_yaml_text(yaml, &variant);
        if (has_keys)
            source.layers[source.layer_count - 1] = variant;
        any_has_keys |= has_keys && lc_yaml_pair(yaml, &variant, 0, &(lc_yaml_entry){0});
        expand_matrix(source, matrix, suite);
    }
    if (count > 1 && !any_has_keys && yaml->refusal.status == LC_OK)
        mark_idle_axis(suite, first, count, axis.key);
    if (!count)
        lc_yaml_refuse(yaml, axis.key_node,
                       "the axis '%s' has no variants, so the case would vanish", axis.key);
}

static void read_cases(lc_case_source source, const lc_yaml_entry *list, lc_suite *suite) {
    lc_yaml *yaml = source.yaml;
    for (size_t i = 0; lc_yaml_item(yaml, list, i, &source.layers[1]); i++) {
        lc_yaml_entry entry, matrix = {0};
        for (size_t key = 0; lc_yaml_pair(yaml, &source.layers[1], key, &entry); key++)
            matrix = lc_yaml_key_is(&entry, "matrix") ? entry : matrix;
        expand_matrix(source, &matrix, suite);
    }
}

static void read_suite(lc_yaml *yaml, const lc_yaml_entry *root, lc_flag_probe probe,
                       lc_suite *suite) {
    static const yaml_node_t no_keys = {.type = YAML_MAPPING_NODE};
    lc_case_source source = {
        yaml, probe, {{.key = "defaults", .value = &no_keys}}, .layer_count = 2};
    lc_yaml_entry entry, cases = {0};
    for (size_t i = 0; lc_yaml_pair(yaml, root, i, &entry); i++) {
        if (lc_yaml_key_is(&entry, "name"))
            suite->name = lc_yaml_keep(yaml, lc_yaml_text(yaml, &entry));
        else if (lc_yaml_key_is(&entry, "defaults"))
            source.layers[0] = entry;
        else if (lc_yaml_key_is(&entry, "cases"))
            cases = entry;
        else
            lc_yaml_refuse(yaml, entry.key_node,
                           "unknown key '%s'; there are name, defaults and cases", entry.key);
    }
    size_t default_count = 0;
    while (lc_yaml_pair(yaml, &source.layers[0], default_count, &entry))
        default_count++;
    if (!(source.used_defaults = lc_allocate((int64_t)default_count, sizeof(bool)))) {
        lc_yaml_out_of_memory(yaml);
        return;
    }
    if (cases.value)
        read_cases(source, &cases, suite);
    if (!suite->case_count)
        lc_yaml_refuse(yaml, root->value, "the suite has no cases");
    for (size_t i = 0; lc_yaml_pair(yaml, &source.layers[0], i, &entry); i++)
        if (!source.used_defaults[i])
            lc_yaml_refuse(yaml, entry.key_node, "unknown key '%s': no case's check takes it",
                           entry.key);
    free(source.used_defaults);
}

static int by_name_and_line(const void *left, const void *right) {
    const lc_suite_case *a = *(const lc_suite_case *const *)left,
                        *b = *(const lc_suite_case *const *)right;
    const int order = strcmp(a->name, b->name);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static lc_status check_names(const lc_suite *suite, lc_error *error) {
    const lc_suite_case **sorted = lc_allocate((int64_t)suite->case_count, sizeof(lc_suite_case *));
    if (!sorted)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < suite->case_count; i++)
        sorted[i] = &suite->cases[i];
    qsort(sorted, suite->case_count, sizeof(lc_suite_case *), by_name_and_line);
    lc_status status = LC_OK;
    for (size_t i = 1; i < suite->case_count && status == LC_OK; i++)
        if (strcmp(sorted[i - 1]->name, sorted[i]->name) == 0)
            status = lc_fail(error, LC_ERROR_FORMAT,
                             "%s: line %zu: duplicate name '%s', also on line %zu", suite->path,
                             sorted[i]->line, sorted[i]->name, sorted[i - 1]->line);
    free(sorted);
    return status;
}

lc_status lc_load_suite(const char *path, lc_flag_probe probe, lc_suite *suite, lc_error *error) {
    const char *slash = strrchr(path, '/');
    *suite = (lc_suite){.path = path,
                        .folder = slash ? strndup(path, (size_t)(slash - path) + 1) : strdup("./")};
    lc_yaml yaml;
    lc_yaml_entry root = {.key = "the suite"};
    LC_TRY(lc_yaml_open(path, &yaml, &root.value, error));
    read_suite(&yaml, &root, probe, suite);
    LC_TRY(lc_yaml_close(&yaml, error));
    if (!suite->name)
        suite->name = strdup(slash ? slash + 1 : path);
    return suite->name && suite->folder ? check_names(suite, error) : lc_out_of_memory(error);
}

void lc_free_suite(lc_suite *suite) {
    for (size_t i = 0; i < suite->case_count; i++)
        lc_free_case(&suite->cases[i]);
    free(suite->cases);
    free(suite->name);
    free(suite->folder);
}

char *lc_suite_path(const lc_suite *suite, const char *path) {
    lc_text joined = {0};
    lc_text_printf(&joined, "%s%s", lc_folder_before(suite, path), path);
    char *result = NULL;
    lc_text_finish(&joined, &result, NULL);
    return result;
}
