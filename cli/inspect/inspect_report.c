#include "cli/inspect/inspect.h"

#include "core/dtype.h"
#include "host/report/json.h"
#include "host/report/terminal.h"

#include <inttypes.h>

enum {
    MAX_NAME_COLUMN = 72,
    MAX_SHOWN_VALUE = 100
};

static void show_tensor(lc_page *page, const lc_inspected_tensor *entry, int name_width,
                        int dtype_width) {
    const lc_tensor *tensor = entry->tensor;
    const lc_dtype dtype = tensor->source.dtype;
    lc_text_add(&page->text, "  ");
    lc_page_quote(page, tensor->name);
    lc_text_printf(&page->text, "%*s  %-*s  %s",
                   (int)lc_max(name_width - (int64_t)strlen(tensor->name), 0), "", dtype_width,
                   lc_dtype_name(dtype), lc_describe_shape(&tensor->shape).text);
    if (entry->real_dtype != dtype) {
        lc_page_style(page, LC_STYLE_CAUTION);
        lc_text_printf(&page->text, "  really %s", lc_dtype_name(entry->real_dtype));
        lc_page_style(page, LC_STYLE_PLAIN);
    }
    if (entry->encoding)
        lc_text_printf(&page->text, "  %s %s", dtype == LC_DTYPE_F32 ? "decoded from" : "codes of",
                       entry->encoding);
    if (lc_dtype_is_packed(dtype))
        lc_text_add(&page->text, "  the last axis counts bytes");
    lc_page_end_line(page);
}

static void show_metadata(lc_page *page, const lc_record *record) {
    for (size_t i = 0; i < record->metadata_count; i++) {
        const lc_metadata *item = &record->metadata[i];
        lc_text_add(&page->text, "  ");
        lc_page_quote(page, item->key);
        lc_text_add(&page->text, " = ");
        lc_page_cell(page, item->value, strlen(item->value), MAX_SHOWN_VALUE);
        lc_page_end_line(page);
    }
}

static void show_counts(lc_page *page, size_t cases, size_t tensors) {
    lc_text_printf(&page->text, "%zu case%s, %zu tensor%s", cases, lc_plural((int64_t)cases),
                   tensors, lc_plural((int64_t)tensors));
}

static lc_status render_inspection_text(const void *result, bool has_colour, char **text,
                                        lc_error *error) {
    const lc_inspection *inspection = result;
    const lc_dump *dump = inspection->dump;
    lc_page page = {.has_colour = has_colour};
    lc_page_quote(&page, dump->path);
    lc_text_printf(&page.text, ": %s, ", dump->format);
    show_counts(&page, dump->record_count, inspection->tensor_count);
    lc_page_end_line(&page);
    int64_t name_width = 0, dtype_width = 0;
    for (size_t i = 0; i < inspection->tensor_count; i++) {
        const lc_tensor *tensor = inspection->tensors[i].tensor;
        name_width = lc_max(name_width, lc_min((int64_t)strlen(tensor->name), MAX_NAME_COLUMN));
        dtype_width = lc_max(dtype_width, (int64_t)strlen(lc_dtype_name(tensor->source.dtype)));
    }
    for (size_t index = 0, next = 0; index < dump->record_count; index++) {
        if (dump->record_count > 1)
            lc_text_printf(&page.text, "case %zu\n", index);
        for (; next < inspection->tensor_count && inspection->tensors[next].record == index; next++)
            show_tensor(&page, &inspection->tensors[next], (int)name_width, (int)dtype_width);
        show_metadata(&page, &dump->records[index]);
    }
    lc_page_warnings(&page, &dump->notes);
    return lc_text_finish(&page.text, text, error);
}

static void add_tensor(lc_json list, const lc_inspected_tensor *entry) {
    const lc_json object = lc_json_object(list, NULL);
    const lc_tensor *tensor = entry->tensor;
    lc_json_string(object, "name", tensor->name);
    lc_json_string(object, "dtype", lc_dtype_name(tensor->source.dtype));
    lc_json_string(object, "real_dtype", lc_dtype_name(entry->real_dtype));
    lc_json_string(object, "encoding", entry->encoding);
    lc_json_integers(object, "shape", tensor->shape.sizes, (size_t)tensor->shape.rank);
}

/* A list, since two keys of invalid UTF-8 may be printed alike. */
static void add_metadata(lc_json list, const lc_record *record) {
    for (size_t i = 0; i < record->metadata_count; i++) {
        const lc_json object = lc_json_object(list, NULL);
        lc_json_string(object, "key", record->metadata[i].key);
        lc_json_string(object, "value", record->metadata[i].value);
    }
}

static lc_json start_json(const lc_dump *dump, bool *failed) {
    const lc_json root = lc_json_start(true, failed);
    lc_json_string(root, "path", dump->path);
    lc_json_string(root, "format", dump->format);
    lc_json_messages(root, "warnings", &dump->notes);
    lc_json_messages(root, "left_out", &dump->left_out);
    return root;
}

static lc_status render_inspection_json(const void *result, char **text, lc_error *error) {
    const lc_inspection *inspection = result;
    const lc_dump *dump = inspection->dump;
    bool failed;
    const lc_json root = start_json(dump, &failed);
    const lc_json cases = lc_json_list(root, "cases");
    for (size_t index = 0, next = 0; index < dump->record_count; index++) {
        const lc_json object = lc_json_object(cases, NULL);
        const lc_json tensors = lc_json_list(object, "tensors");
        for (; next < inspection->tensor_count && inspection->tensors[next].record == index; next++)
            add_tensor(tensors, &inspection->tensors[next]);
        add_metadata(lc_json_list(object, "metadata"), &dump->records[index]);
    }
    return lc_json_finish(root, text, error);
}

static lc_status render_conversion_text(const void *result, bool has_colour, char **text,
                                        lc_error *error) {
    const lc_conversion *conversion = result;
    lc_page page = {.has_colour = has_colour};
    lc_text_add(&page.text, "wrote ");
    lc_page_quote(&page, conversion->output_path);
    lc_text_add(&page.text, ": ");
    show_counts(&page, conversion->dump->record_count, conversion->tensor_count);
    lc_text_printf(&page.text, ", %" PRId64 " bytes of data\n", conversion->data_bytes);
    lc_page_warnings(&page, &conversion->dump->notes);
    return lc_text_finish(&page.text, text, error);
}

static lc_status render_conversion_json(const void *result, char **text, lc_error *error) {
    const lc_conversion *conversion = result;
    bool failed;
    const lc_json root = start_json(conversion->dump, &failed);
    lc_json_string(root, "output", conversion->output_path);
    lc_json_integer(root, "case_count", (int64_t)conversion->dump->record_count);
    lc_json_integer(root, "tensor_count", (int64_t)conversion->tensor_count);
    lc_json_integer(root, "data_bytes", conversion->data_bytes);
    return lc_json_finish(root, text, error);
}

const lc_renderers lc_inspection_renderers = {render_inspection_text, render_inspection_json, NULL};
const lc_renderers lc_conversion_renderers = {render_conversion_text, render_conversion_json, NULL};
