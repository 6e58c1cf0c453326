#include "core/decimal.h"
#include "core/dtype.h"
#include "golden/json/json_array.h"
#include "golden/json/json_document.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define MAX_EXCERPT 32

typedef struct json_array {
    const lc_file *file;
    lc_json_index index;
    bool forbids_rounding;
    char name[];
} json_array;

/* The text between two neighbouring marks. */
typedef struct segment {
    const json_array *array;
    const lc_json_mark *mark;
    const char *begin, *end;
} segment;

/* Brackets count as padding, since the index has checked where they stand. */
static const char *skip_padding(const char *at, const char *end, char bracket) {
    while (at < end && (*at == bracket || lc_is_json_space(*at)))
        at++;
    return at;
}

static const char *skip_word(const char *at, const char *end, const char *word) {
    const size_t length = strlen(word);
    return (size_t)(end - at) >= length && memcmp(at, word, length) == 0 ? at + length : NULL;
}

/* Returns the end of the value, or NULL when there is none. */
static const char *parse_value(const char *at, const char *end, lc_dtype dtype, void *value,
                               bool *was_rounded) {
    if (dtype == LC_DTYPE_I64)
        return lc_parse_integer(at, end, value);
    if (dtype == LC_DTYPE_BOOL) {
        const char *after_true = skip_word(at, end, "true");
        *(uint8_t *)value = after_true != NULL;
        return after_true ? after_true : skip_word(at, end, "false");
    }
    if (dtype == LC_DTYPE_F64)
        return lc_parse_double(at, end, value);
    double wide = 0;
    const char *after = lc_parse_double(at, end, &wide);
    *(float *)value = (float)wide;
    *was_rounded |= (float)wide != wide && !isnan(wide);
    return after;
}

static lc_status report_bad_element(const segment *text, const char *at, int64_t element,
                                    lc_error *error) {
    int length = 0;
    while (length < MAX_EXCERPT && at + length < text->end && at[length] >= ' ' &&
           at[length] <= '~' && at[length] != ',' && at[length] != ']')
        length++;
    if (skip_word(at, text->end, "null"))
        lc_set_error(error, LC_ERROR_FORMAT, "null where a number should be");
    else
        lc_set_error(error, LC_ERROR_FORMAT, "bad number '%.*s'", length, at);

    const json_array *array = text->array;
    const lc_shape *shape = &array->index.shape;
    const int64_t columns = shape->rank ? shape->sizes[shape->rank - 1] : 1;
    if (shape->rank > 1)
        lc_prefix_error(error, "'%s' row %" PRId64 ", column %" PRId64, array->name,
                        element / columns, element % columns);
    else
        lc_prefix_error(error, "'%s' entry %" PRId64, array->name, element);
    lc_json_prefix_place(array->file, text->mark->offset + (at - text->begin), error);
    return LC_ERROR_FORMAT;
}

/* Parses elements from `first` up to `stop`, all of which lie in the segment. */
static lc_status parse_segment(const segment *text, int64_t first, int64_t stop, char *values,
                               lc_error *error) {
    const lc_dtype dtype = text->array->index.dtype;
    const size_t size = lc_dtype_size(dtype);
    const char *at = text->begin, *const end = text->end;
    for (int64_t skipped = text->mark->element; skipped < first && at < end; skipped++) {
        const char *comma = memchr(at, ',', (size_t)(end - at));
        at = comma ? comma + 1 : end;
    }
    const bool is_strict = text->array->forbids_rounding;
    bool was_rounded = false;
    for (int64_t element = first; element < stop; element++) {
        if (dtype == LC_DTYPE_F32 && !is_strict) {
            element +=
                lc_parse_float_run(&at, end, stop - element, (float *)values + (element - first));
            if (element == stop)
                break;
        }
        const char *start = skip_padding(at, end, '[');
        at =
            parse_value(start, end, dtype, values + (size_t)(element - first) * size, &was_rounded);
        if (at)
            at = skip_padding(at, end, ']');
        if (!at || (at < end && *at++ != ','))
            return report_bad_element(text, start, element, error);
    }
    if (is_strict && was_rounded)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "'%s' has numbers that float32 cannot hold",
                       text->array->name);
    return LC_OK;
}

/* The last mark that is not past `element`. */
static const lc_json_mark *find_mark(const lc_json_index *index, int64_t element) {
    size_t low = 0, high = index->mark_count - 1;
    while (high - low > 1) {
        const size_t middle = low + (high - low) / 2;
        if (index->marks[middle].element <= element)
            low = middle;
        else
            high = middle;
    }
    return &index->marks[low];
}

static lc_status parse_range(const json_array *array, int64_t first, int64_t count, char *values,
                             lc_error *error) {
    const lc_json_index *index = &array->index;
    if (first < 0 || count > lc_shape_count(&index->shape) - first)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a read past the end of '%s'", array->name);
    const lc_json_mark *mark = find_mark(index, first);
    for (int64_t element = first; element < first + count; mark++) {
        const int64_t stop = lc_min(first + count, mark[1].element);
        const int64_t length = mark[1].offset - mark->offset;
        char *bytes;
        LC_TRY(lc_file_read_text(array->file, mark->offset, length, &bytes, error));
        const segment text = {array, mark, bytes, bytes + length};
        const lc_status status = parse_segment(&text, element, stop, values, error);
        free(bytes);
        LC_TRY(status);
        values += (size_t)(stop - element) * lc_dtype_size(index->dtype);
        element = stop;
    }
    return LC_OK;
}

static lc_status read_elements(const lc_source *source, int64_t first, int64_t count, void *buffer,
                               lc_error *error) {
    const json_array *array = source->state;
    const lc_status status = parse_range(array, first, count, buffer, error);
    if (status != LC_OK)
        lc_prefix_error(error, "%s", array->file->path);
    return status;
}

static void destroy_array(void *state) {
    json_array *array = state;
    free(array->index.marks);
    free(array);
}

static const lc_source_ops json_array_ops = {read_elements, NULL, NULL, destroy_array};

lc_status lc_open_json_source(const lc_file *file, const char *name, const lc_json_index *index,
                              lc_source *source, lc_error *error) {
    const size_t name_size = strlen(name) + 1;
    json_array *array = malloc(sizeof *array + name_size);
    if (!array) {
        free(index->marks);
        return lc_out_of_memory(error);
    }
    array->file = file;
    array->forbids_rounding = false;
    array->index = *index;
    memcpy(array->name, name, name_size);
    *source = (lc_source){index->dtype, NULL, LC_MEMORY_HOST, &json_array_ops, array};
    return LC_OK;
}

bool lc_is_json_float_source(const lc_source *source) {
    return source->ops == &json_array_ops && source->dtype == LC_DTYPE_F32;
}

void lc_json_source_forbid_rounding(lc_source *source) {
    json_array *array = source->state;
    array->forbids_rounding = true;
}

void lc_json_source_widen(lc_source *source) {
    json_array *array = source->state;
    source->dtype = array->index.dtype = LC_DTYPE_F64;
}
