/* A JSON number array that stays in its file. One pass finds its shape and leaves marks; reads
 * then parse only the text between the marks around them.
 *
 * However the lists nest, exactly one comma separates two neighbouring elements, so counting
 * commas from a mark finds any element. The index checks brackets and lengths; a read checks the
 * numbers that it returns. */
#ifndef LC_GOLDEN_JSON_JSON_ARRAY_H
#define LC_GOLDEN_JSON_JSON_ARRAY_H

#include "core/tensor.h"
#include "golden/json/json_cursor.h"

/* Before `element` and after the comma that leads to it. */
typedef struct lc_json_mark {
    int64_t element, offset;
} lc_json_mark;

typedef struct lc_json_index {
    lc_shape shape;
    lc_dtype dtype;      /* I64, F32 or BOOL, as the text suggests */
    lc_json_mark *marks; /* ascending, from element 0 to the end of the array; for free() */
    size_t mark_count;
} lc_json_index;

/* Indexes the array, or the single number, at the cursor. Free the marks even when it fails. */
lc_status lc_index_json_array(lc_json_cursor *cursor, lc_json_index *index, lc_error *error);

/* The same for a list whose opening bracket has been taken. */
lc_status lc_index_opened_json_list(lc_json_cursor *cursor, lc_json_index *index, lc_error *error);

/* Takes over the marks, also when it fails. Messages about the array will say `name`. */
lc_status lc_open_json_source(const lc_file *file, const char *name, const lc_json_index *index,
                              lc_source *source, lc_error *error);

/* Whether `source` is JSON text that is rounded to float32 as it is read. */
bool lc_is_json_float_source(const lc_source *source);

/* For such a source. After the first, reading a number that float32 cannot hold fails with
 * LC_ERROR_INCOMPARABLE. The second makes it a source of float64. */
void lc_json_source_forbid_rounding(lc_source *source);
void lc_json_source_widen(lc_source *source);

#endif
