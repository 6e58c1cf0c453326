#include "golden/yaml/yaml_document.h"

#include "core/decimal.h"
#include "core/memory.h"
#include "core/text.h"
#include "golden/io/file.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

static lc_status refuse_syntax(const yaml_parser_t *parser, lc_error *error) {
    if (parser->error == YAML_READER_ERROR)
        return lc_fail(error, LC_ERROR_FORMAT, "byte %zu: %s", parser->problem_offset,
                       parser->problem);
    if (!parser->problem)
        return lc_out_of_memory(error);
    if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t')
        return lc_fail(error, LC_ERROR_FORMAT, "line %zu: a tab, where YAML needs spaces",
                       parser->problem_mark.line + 1);
    return lc_fail(error, LC_ERROR_FORMAT, "line %zu: %s%s%s", parser->problem_mark.line + 1,
                   parser->problem, parser->context ? " " : "",
                   parser->context ? parser->context : "");
}

/* libyaml needs time quadratic in the nesting, and would load only the first document. */
static lc_status check_structure(yaml_parser_t *parser, lc_yaml *yaml, lc_error *error) {
    (void)yaml;
    int depth = 0, documents = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return refuse_syntax(parser, error);
        type = event.type;
        const size_t line = event.start_mark.line + 1;
        yaml_event_delete(&event);
        depth += (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT) -
                 (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
        if (depth > LC_MAX_NESTING)
            return lc_fail(error, LC_ERROR_LIMIT, "line %zu: over the nesting limit of %d", line,
                           LC_MAX_NESTING);
        if (type == YAML_DOCUMENT_START_EVENT && ++documents > 1)
            return lc_fail(error, LC_ERROR_FORMAT, "line %zu: a second YAML document", line);
    }
    return documents ? LC_OK : lc_fail(error, LC_ERROR_FORMAT, "the file is empty");
}

static lc_status load(yaml_parser_t *parser, lc_yaml *yaml, lc_error *error) {
    return yaml_parser_load(parser, &yaml->document) ? LC_OK : refuse_syntax(parser, error);
}

static lc_status parse(const char *text, size_t length,
                       lc_status (*pass)(yaml_parser_t *, lc_yaml *, lc_error *), lc_yaml *yaml,
                       lc_error *error) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return lc_out_of_memory(error);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
    const lc_status status = pass(&parser, yaml, error);
    yaml_parser_delete(&parser);
    return status;
}

lc_status lc_yaml_open(const char *path, lc_yaml *yaml, const yaml_node_t **root, lc_error *error) {
    *yaml = (lc_yaml){.path = path};
    lc_file *file = NULL;
    char *text = NULL;
    lc_status status = lc_file_open(path, &file, error);
    if (status == LC_OK)
        status = lc_file_read_text(file, 0, file->size, &text, error);
    if (status == LC_OK)
        status = parse(text, (size_t)file->size, check_structure, yaml, error);
    if (status == LC_OK)
        status = parse(text, (size_t)file->size, load, yaml, error);
    free(text);
    lc_file_close(file);
    if (status != LC_OK) {
        lc_prefix_error(error, "%s", path);
        return status;
    }
    *root = yaml_document_get_root_node(&yaml->document);
    if ((*root)->type != YAML_MAPPING_NODE)
        lc_yaml_refuse(yaml, *root, "the file must be a mapping of keys to values");
    return LC_OK;
}

lc_status lc_yaml_close(lc_yaml *yaml, lc_error *error) {
    yaml_document_delete(&yaml->document);
    if (yaml->refusal.status == LC_OK)
        return LC_OK;
    return lc_fail(error, yaml->refusal.status, "%s: %s", yaml->path, yaml->refusal.message);
}

void lc_yaml_refuse(lc_yaml *yaml, const yaml_node_t *node, const char *format, ...) {
    if (yaml->refusal.status != LC_OK)
        return;
    char message[sizeof yaml->refusal.message];
    va_list arguments;
    va_start(arguments, format);
    lc_format_into(message, sizeof message, format, arguments);
    va_end(arguments);
    lc_set_error(&yaml->refusal, LC_ERROR_FORMAT, "line %zu: %s", lc_yaml_line(node), message);
}

/* NULL unless the node is a scalar without a NUL inside. */
static const char *scalar_text(const yaml_node_t *node) {
    if (node->type != YAML_SCALAR_NODE)
        return NULL;
    const char *text = (const char *)node->data.scalar.value;
    return strlen(text) == node->data.scalar.length ? text : NULL;
}

static bool is_null(const yaml_node_t *node) {
    const char *text = scalar_text(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
}

static int by_text_and_line(const void *left, const void *right) {
    const yaml_node_t *a = *(const yaml_node_t *const *)left,
                      *b = *(const yaml_node_t *const *)right;
    const int order = strcmp(scalar_text(a), scalar_text(b));
    return order ? order
                 : (lc_yaml_line(a) > lc_yaml_line(b)) - (lc_yaml_line(a) < lc_yaml_line(b));
}

static void check_keys(lc_yaml *yaml, const yaml_node_pair_t *pairs, size_t count) {
    const yaml_node_t **keys = lc_allocate((int64_t)count, sizeof(const yaml_node_t *));
    if (!keys) {
        lc_yaml_out_of_memory(yaml);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        keys[i] = yaml_document_get_node(&yaml->document, pairs[i].key);
        if (!scalar_text(keys[i]))
            lc_yaml_refuse(yaml, keys[i], "a key must be text");
    }
    if (yaml->refusal.status == LC_OK)
        qsort(keys, count, sizeof(const yaml_node_t *), by_text_and_line);
    for (size_t i = 1; i < count && yaml->refusal.status == LC_OK; i++)
        if (strcmp(scalar_text(keys[i - 1]), scalar_text(keys[i])) == 0)
            lc_yaml_refuse(yaml, keys[i], "'%s' occurs twice", scalar_text(keys[i]));
    free(keys);
}

static size_t pair_count(const yaml_node_t *mapping) {
    return (size_t)(mapping->data.mapping.pairs.top - mapping->data.mapping.pairs.start);
}

static yaml_node_pair_t *find_pair(lc_yaml *yaml, const yaml_node_t *mapping, const char *key) {
    for (yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++)
        if (strcmp(scalar_text(yaml_document_get_node(&yaml->document, pair->key)), key) == 0)
            return pair;
    return NULL;
}

/* Both mappings are given by their ids in the document. */
static void add_missing_pairs(lc_yaml *yaml, int target, int source) {
    yaml_document_t *document = &yaml->document;
    const yaml_node_t *from = yaml_document_get_node(document, source);
    for (size_t i = 0; i < pair_count(from) && yaml->refusal.status == LC_OK; i++) {
        const yaml_node_pair_t pair = from->data.mapping.pairs.start[i];
        const char *key = scalar_text(yaml_document_get_node(document, pair.key));
        if (!find_pair(yaml, yaml_document_get_node(document, target), key) &&
            !yaml_document_append_mapping_pair(document, target, pair.key, pair.value))
            lc_yaml_out_of_memory(yaml);
    }
}

/* Checks a mapping's keys, and replaces its merge key `<<`, which libyaml leaves to us, by the
 * pairs that it brings. The mapping's own keys win, and then those of the earlier source. The key
 * goes before its sources are visited, so mappings that merge each other come to an end. */
static void prepare_mapping(lc_yaml *yaml, int id, int depth) {
    yaml_node_t *node = yaml_document_get_node(&yaml->document, id);
    if (node->type != YAML_MAPPING_NODE)
        lc_yaml_refuse(yaml, node, "'<<' takes a mapping, or a list of mappings");
    else if (depth > LC_MAX_NESTING)
        lc_yaml_refuse(yaml, node, "'<<' is over the nesting limit of %d", LC_MAX_NESTING);
    else
        check_keys(yaml, node->data.mapping.pairs.start, pair_count(node));
    yaml_node_pair_t *merge = yaml->refusal.status == LC_OK ? find_pair(yaml, node, "<<") : NULL;
    if (!merge || yaml_document_get_node(&yaml->document, merge->key)->data.scalar.style !=
                      YAML_PLAIN_SCALAR_STYLE)
        return;
    const int value_id = merge->value;
    memmove(merge, merge + 1, (size_t)(--node->data.mapping.pairs.top - merge) * sizeof *merge);
    const yaml_node_t *value = yaml_document_get_node(&yaml->document, value_id);
    const bool is_list = value->type == YAML_SEQUENCE_NODE;
    const int *source = is_list ? value->data.sequence.items.start : &value_id;
    const int *const end = is_list ? value->data.sequence.items.top : source + 1;
    for (; source < end && yaml->refusal.status == LC_OK; source++) {
        prepare_mapping(yaml, *source, depth + 1);
        if (yaml->refusal.status == LC_OK)
            add_missing_pairs(yaml, id, *source);
    }
}

bool lc_yaml_pair(lc_yaml *yaml, const lc_yaml_entry *mapping, size_t index, lc_yaml_entry *entry) {
    const yaml_node_t *node = mapping->value;
    if (node->type != YAML_MAPPING_NODE && !is_null(node))
        lc_yaml_refuse(yaml, node, "'%s' must be a mapping of keys to values", mapping->key);
    if (yaml->refusal.status != LC_OK || node->type != YAML_MAPPING_NODE)
        return false;
    /* An empty mapping may be the caller's own, which has no id in the document. */
    if (index == 0 && pair_count(node))
        prepare_mapping(yaml, (int)(node - yaml->document.nodes.start) + 1, 0);
    if (index >= pair_count(node))
        return false;
    const yaml_node_pair_t *pairs = node->data.mapping.pairs.start;
    entry->key_node = yaml_document_get_node(&yaml->document, pairs[index].key);
    entry->value = yaml_document_get_node(&yaml->document, pairs[index].value);
    entry->key = scalar_text(entry->key_node);
    return yaml->refusal.status == LC_OK;
}

bool lc_yaml_item(lc_yaml *yaml, const lc_yaml_entry *list, size_t index, lc_yaml_entry *entry) {
    const yaml_node_t *node = list->value;
    *entry = *list;
    if (node->type == YAML_MAPPING_NODE)
        lc_yaml_refuse(yaml, node, "'%s' must be a list", list->key);
    if (yaml->refusal.status != LC_OK || node->type != YAML_SEQUENCE_NODE)
        return yaml->refusal.status == LC_OK && index == 0 && !is_null(node);
    const yaml_node_item_t *items = node->data.sequence.items.start;
    if (index >= (size_t)(node->data.sequence.items.top - items))
        return false;
    entry->key_node = entry->value = yaml_document_get_node(&yaml->document, items[index]);
    return true;
}

const char *lc_yaml_text(lc_yaml *yaml, const lc_yaml_entry *entry) {
    const char *text = scalar_text(entry->value);
    if (text && !is_null(entry->value))
        return text;
    lc_yaml_refuse(yaml, entry->value, "'%s' needs a single value", entry->key);
    return "";
}

double lc_yaml_number(lc_yaml *yaml, const lc_yaml_entry *entry) {
    const char *text = lc_yaml_text(yaml, entry), *end = text + strlen(text);
    double value = 0, divisor = 1;
    const char *after = lc_parse_double(text, end, &value);
    if (after && *after == '/')
        after = lc_parse_double(after + 1, end, &divisor);
    if (after == end && value / divisor >= 0 && isfinite(value / divisor))
        return value / divisor;
    lc_yaml_refuse(yaml, entry->value,
                   "'%s' must be a finite number that is not negative, not '%s'", entry->key, text);
    return 0;
}

int64_t lc_yaml_integer(lc_yaml *yaml, const lc_yaml_entry *entry, int64_t min) {
    const char *text = lc_yaml_text(yaml, entry), *end = text + strlen(text);
    int64_t value;
    if (lc_parse_integer(text, end, &value) == end && value >= min)
        return value;
    lc_yaml_refuse(yaml, entry->value, "'%s' must be a whole number of at least %d, not '%s'",
                   entry->key, (int)min, text);
    return 0;
}

void lc_yaml_out_of_memory(lc_yaml *yaml) {
    (void)lc_out_of_memory(&yaml->refusal);
}

char *lc_yaml_keep(lc_yaml *yaml, const char *text) {
    char *copy = strdup(text);
    if (!copy)
        lc_yaml_out_of_memory(yaml);
    return copy;
}

bool lc_yaml_key_is(const lc_yaml_entry *entry, const char *name) {
    const char *key = entry->key;
    while (*key && (*key == *name || (*key == '-' && *name == '_'))) {
        key++;
        name++;
    }
    return !*key && !*name;
}
