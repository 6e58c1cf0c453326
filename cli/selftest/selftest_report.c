#include "cli/selftest/selftest_report.h"

#include "host/report/json.h"
#include "host/report/terminal.h"

static lc_status render_json(const void *given, char **text, lc_error *error) {
    const lc_selftest *result = given;
    bool failed;
    const lc_json root = lc_json_start(result->passed, &failed);
    lc_json_messages(root, "warnings", &result->warnings);
    const lc_json list = lc_json_list(root, "backends");
    for (size_t i = 0; i < result->backend_count; i++) {
        const lc_backend_check *check = &result->backends[i];
        const lc_json object = lc_json_object(list, NULL);
        lc_json_string(object, "device", check->device);
        lc_json_string(object, "description", check->description);
        lc_json_bool(object, "passed", check->failures.count == 0);
        lc_json_integer(object, "checks", check->check_count);
        lc_json_messages(object, "failures", &check->failures);
    }
    return lc_json_finish(root, text, error);
}

static lc_status render_text(const void *given, bool has_colour, char **text, lc_error *error) {
    const lc_selftest *result = given;
    lc_page page = {.has_colour = has_colour};
    for (size_t i = 0; i < result->backend_count; i++) {
        const lc_backend_check *check = &result->backends[i];
        lc_page_verdict(&page, check->failures.count == 0);
        lc_text_printf(&page.text, "  %s (%s): %d of %d known answers\n", check->device,
                       check->description, check->check_count - (int)check->failures.count,
                       check->check_count);
        lc_page_failures(&page, &check->failures);
    }
    lc_page_warnings(&page, &result->warnings);
    return lc_text_finish(&page.text, text, error);
}

const lc_renderers lc_selftest_renderers = {render_text, render_json};
