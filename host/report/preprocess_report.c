#include "host/report/preprocess_report.h"

#include "core/dtype.h"
#include "host/report/json.h"
#include "host/report/terminal.h"

enum {
    SHOWN_VALUES = 9,
    MAX_JSON_VALUES = 4096
};

static double value_at(const lc_tensor *tensor, int64_t index) {
    double value;
    lc_source_read_doubles(&tensor->source, index, 1, &value, NULL);
    return value;
}

static void show_array(lc_page *page, const lc_tensor *tensor) {
    const int64_t count = lc_shape_count(&tensor->shape);
    lc_text_printf(&page->text, "%-26s%-9s%-20s", tensor->name, lc_dtype_name(tensor->source.dtype),
                   lc_describe_shape(&tensor->shape).text);
    for (int64_t i = 0; i < count && count <= SHOWN_VALUES; i++)
        lc_text_printf(&page->text, " %.9g", value_at(tensor, i));
    lc_page_end_line(page);
}

static void show_lines(lc_page *page, const char *label, char *const *lines, size_t count) {
    for (size_t i = 0; i < count; i++) {
        lc_text_add(&page->text, label);
        lc_page_quote(page, lines[i]);
        lc_page_end_line(page);
    }
}

static void show_check(lc_page *page, const lc_input_check *check) {
    lc_page_verdict(page, lc_input_check_passed(check));
    lc_page_end_line(page);
    lc_page_failures(page, &check->failures);
    show_lines(page, "  ", check->matches.items, check->matches.count);
    show_lines(page, "  not checked, for lack of it or of tokens: ", check->untested.items,
               check->untested.count);
    lc_page_warnings(page, &check->warnings);
    lc_page_end_line(page);
}

static void show_path(lc_page *page, const char *path) {
    if (!path)
        return;
    lc_text_add(&page->text, "wrote ");
    lc_page_quote(page, path);
    lc_text_add(&page->text,
                lc_has_suffix(path, ".npy") ? ", which holds the first array only\n" : "\n");
}

static lc_status render_text(const void *result, bool has_colour, char **text, lc_error *error) {
    const lc_preprocess_report *report = result;
    lc_page page = {.has_colour = has_colour};
    if (report->check)
        show_check(&page, report->check);
    if (report->arrays) {
        const char *backend = lc_arrays_metadata(report->arrays, "image_backend");
        lc_text_printf(&page.text, "%s%s%s\n", lc_arrays_metadata(report->arrays, "preset"),
                       backend ? ", backend " : "", backend ? backend : "");
        for (size_t i = 0; i < lc_arrays_count(report->arrays); i++)
            show_array(&page, &report->arrays->record.tensors[i]);
        lc_page_warnings(&page, &report->arrays->warnings);
    }
    show_path(&page, report->output_path);
    show_path(&page, report->preview_path);
    return lc_text_finish(&page.text, text, error);
}

static void add_array(lc_json list, const lc_tensor *tensor) {
    const lc_json entry = lc_json_object(list, NULL);
    const int64_t count = lc_shape_count(&tensor->shape);
    lc_json_string(entry, "name", tensor->name);
    lc_json_string(entry, "dtype", lc_dtype_name(tensor->source.dtype));
    lc_json_integers(entry, "shape", tensor->shape.sizes, (size_t)tensor->shape.rank);
    if (count > MAX_JSON_VALUES)
        return;
    const lc_json values = lc_json_list(entry, "values");
    for (int64_t i = 0; i < count; i++)
        lc_json_number(values, NULL, value_at(tensor, i));
}

static void add_check(lc_json entry, const lc_input_check *check) {
    const lc_pixel_match *match = &check->pixels;
    lc_json_string(entry, "backend",
                   lc_is_exact(match) ? lc_image_backend_name(match->backend) : NULL);
    if (match->values) {
        lc_json_number(entry, "max_levels", match->max_levels);
        lc_json_integer(entry, "differing_values", match->differing);
    }
    if (match->differing) {
        const lc_json worst = lc_json_object(entry, "worst");
        lc_json_integer(worst, "image", (int64_t)match->worst_image);
        lc_json_integer(worst, "frame", match->worst.frame);
        lc_json_integer(worst, "y", match->worst.y);
        lc_json_integer(worst, "x", match->worst.x);
        lc_json_integer(worst, "channel", match->worst.channel);
    }
    lc_json_messages(entry, "matches", &check->matches);
    lc_json_messages(entry, "failures", &check->failures);
    lc_json_messages(entry, "untested", &check->untested);
}

static lc_status render_json(const void *result, char **text, lc_error *error) {
    const lc_preprocess_report *report = result;
    bool failed;
    const lc_json root =
        lc_json_start(!report->check || lc_input_check_passed(report->check), &failed);
    const lc_json warnings = lc_json_list(root, "warnings"), arrays = lc_json_list(root, "arrays");
    for (size_t i = 0; lc_arrays_warning(report->arrays, i); i++)
        lc_json_string(warnings, NULL, lc_arrays_warning(report->arrays, i));
    for (size_t i = 0; report->check && i < report->check->warnings.count; i++)
        lc_json_string(warnings, NULL, report->check->warnings.items[i]);
    for (size_t i = 0; i < lc_arrays_count(report->arrays); i++)
        add_array(arrays, &report->arrays->record.tensors[i]);
    lc_json_string(root, "preset", lc_arrays_metadata(report->arrays, "preset"));
    if (report->check)
        add_check(lc_json_object(root, "check"), report->check);
    return lc_json_finish(root, text, error);
}

const lc_renderers lc_preprocess_renderers = {render_text, render_json, NULL};
