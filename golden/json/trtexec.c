#include "golden/json/trtexec.h"

#include "core/decimal.h"
#include "golden/names.h"
#include "golden/reader.h"

#include <string.h>

#define LONGEST_REMARK 256

static bool is_output(const lc_record *record) {
    return record->tensor_count == 1 && lc_record_tensor(record, "values") &&
           lc_record_metadata(record, "name") && lc_record_metadata(record, "dimensions");
}

/* A scalar has no dimensions. */
static bool parse_dimensions(const char *at, lc_shape *shape) {
    const char *const end = at + strlen(at);
    *shape = (lc_shape){0};
    while (at != end) {
        int64_t size;
        if (shape->rank && *at++ != 'x')
            return false;
        at = lc_parse_integer(at, end, &size);
        if (!at || size < 0 || lc_add_axis(shape, size, NULL) != LC_OK)
            return false;
    }
    return true;
}

static lc_status move_output(lc_record *output, lc_record *joined, lc_error *error) {
    const char *name = lc_record_metadata(output, "name"),
               *dimensions = lc_record_metadata(output, "dimensions");
    const lc_tensor values = output->tensors[0];
    lc_shape shape;
    if (!parse_dimensions(dimensions, &shape) ||
        !lc_stored_shape_is_valid(&shape, values.source.dtype) ||
        lc_shape_count(&shape) != lc_shape_count(&values.shape))
        return lc_fail(error, LC_ERROR_FORMAT, "the values of '%s' are %s, which is not '%s'", name,
                       lc_describe_shape(&values.shape).text, dimensions);
    output->tensors[0].source.ops = NULL;
    return lc_record_add_tensor(joined, name, &shape, &values.source, error);
}

lc_status lc_join_trtexec_outputs(lc_dump *dump, lc_error *error) {
    for (size_t i = 0; i < dump->record_count; i++)
        if (!is_output(&dump->records[i]))
            return LC_OK;
    lc_record joined = {0};
    lc_status status = LC_OK;
    for (size_t i = 0; i < dump->record_count; i++) {
        if (status == LC_OK)
            status = move_output(&dump->records[i], &joined, error);
        lc_record_free(&dump->records[i]);
    }
    dump->records[0] = joined;
    dump->record_count = 1;
    LC_TRY(status);
    LC_TRY(lc_record_add_metadata(dump->records, LC_PRINTED_DIGITS_KEY, "6", error));
    return lc_check_record_names(dump->records, error);
}

bool lc_skip_trtexec_remark(lc_json_cursor *cursor) {
    static const char first[] = "Final shape is ", last[] = "by the output allocator.";
    const int64_t start = lc_json_offset(cursor);
    if (lc_json_take(cursor, '[') && lc_json_peek(cursor) == *first) {
        lc_json_look_ahead(cursor, LONGEST_REMARK);
        const size_t length = (size_t)lc_min(cursor->end - cursor->next, LONGEST_REMARK);
        const char *found = memmem(cursor->next, length, last, strlen(last));
        if (found && memcmp(cursor->next, first, strlen(first)) == 0) {
            cursor->next = found + strlen(last);
            return true;
        }
    }
    lc_json_seek(cursor, start);
    return false;
}
