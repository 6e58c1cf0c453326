#include "host/report/renderers.h"

#include "core/error.h"

lc_status lc_render(const lc_renderers *renderers, const void *result, lc_report_format format,
                    char **text, lc_error *error) {
    if (!result || !text)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a result and a place for the text are needed");
    *text = NULL;
    if (format == LC_REPORT_TEXT || format == LC_REPORT_COLOURED_TEXT)
        return renderers->text(result, format != LC_REPORT_TEXT, text, error);
    if (format == LC_REPORT_HTML && renderers->html)
        return renderers->html(result, text, error);
    if (format == LC_REPORT_JSON)
        return renderers->json(result, text, error);
    return lc_fail(error, LC_ERROR_ARGUMENT, "this result has no report in that format");
}
