#include "golden/json/json_array.h"
#include "golden/json/json_document.h"
#include "golden/reader.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* A read parses nothing outside its range, but fetches up to this much on either side. */
    MARK_SPACING = 32 << 10,
    BLOCK_BYTES = 512,
    UNKNOWN_SIZE = -1
};

typedef struct indexer {
    lc_json_cursor *cursor;
    lc_json_index *index;
    int64_t elements; /* that lie wholly behind the cursor */
    int64_t next_mark_offset;
    int64_t lists_done[LC_MAX_RANK];
    bool knows_rank, has_non_integer;
} indexer;

static lc_status add_mark(indexer *state, lc_error *error) {
    lc_json_index *index = state->index;
    lc_json_mark *marks = lc_grow(index->marks, index->mark_count, sizeof *marks);
    if (!marks)
        return lc_out_of_memory(error);
    const int64_t offset = lc_json_offset(state->cursor);
    index->marks = marks;
    marks[index->mark_count++] = (lc_json_mark){state->elements, offset};
    state->next_mark_offset = offset + MARK_SPACING;
    return LC_OK;
}

static bool is_mark_due(const indexer *state) {
    return lc_json_offset(state->cursor) >= state->next_mark_offset;
}

/* Both serve single bytes and vectors. Setting bit 5 turns a square bracket into a brace. */
#define IS_STRUCTURAL(byte) ((((byte) | 0x20) == '{') | (((byte) | 0x20) == '}') | ((byte) == '"'))
#define IS_NON_INTEGER(byte) (((byte) > '9') | ((byte) == '.'))

typedef int8_t byte_vector __attribute__((vector_size(16)));

/* For lanes that add up to less than 2^16. */
static int sum_lanes(byte_vector lanes) {
    uint64_t halves[2];
    memcpy(halves, &lanes, sizeof halves);
    const uint64_t even = 0x00ff00ff00ff00ff;
    const uint64_t pairs =
        (halves[0] & even) + (halves[0] >> 8 & even) + (halves[1] & even) + (halves[1] >> 8 & even);
    return (int)(pairs * 0x0001000100010001 >> 48);
}

/* Takes the next block if it holds only elements and commas. */
static bool take_plain_block(indexer *state) {
    lc_json_cursor *cursor = state->cursor;
    if (cursor->end - cursor->next < BLOCK_BYTES)
        return false;
    byte_vector commas = {0}, structural = {0}, non_integer = {0};
    for (size_t i = 0; i < BLOCK_BYTES; i += sizeof(byte_vector)) {
        byte_vector bytes;
        memcpy(&bytes, cursor->next + i, sizeof bytes);
        commas -= bytes == ','; /* a true lane is -1 */
        structural |= IS_STRUCTURAL(bytes);
        if (!state->has_non_integer)
            non_integer |= IS_NON_INTEGER(bytes);
    }
    if (sum_lanes(structural))
        return false;
    state->has_non_integer = state->has_non_integer || sum_lanes(non_integer);
    state->elements += sum_lanes(commas);
    cursor->next += BLOCK_BYTES;
    return true;
}

/* Counts the elements of an innermost list that is not empty, up to its closing bracket. */
static lc_status scan_elements(indexer *state, lc_error *error) {
    lc_json_cursor *cursor = state->cursor;
    while (lc_json_fill(cursor)) {
        if (!is_mark_due(state) && take_plain_block(state))
            continue;
        const char *const stop = cursor->next + lc_min(BLOCK_BYTES, cursor->end - cursor->next);
        while (cursor->next < stop) {
            const int8_t byte = (int8_t)*cursor->next;
            if (IS_STRUCTURAL(byte)) {
                state->elements++;
                return LC_OK;
            }
            cursor->next++;
            state->has_non_integer |= IS_NON_INTEGER(byte);
            state->elements += byte == ',';
            if (byte == ',' && is_mark_due(state)) {
                LC_TRY(add_mark(state, error));
                break;
            }
        }
    }
    return LC_OK;
}

static lc_status check_length(indexer *state, int axis, int64_t length, lc_error *error) {
    int64_t *size = &state->index->shape.sizes[axis];
    if (*size != UNKNOWN_SIZE && *size != length)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "ragged: %s %" PRId64 " has %" PRId64 " entries, but the first has %" PRId64,
                       axis == state->index->shape.rank - 1 ? "row" : "block",
                       state->lists_done[axis], length, *size);
    *size = length;
    state->lists_done[axis]++;
    return LC_OK;
}

static void guess_dtype(indexer *state, int first_byte) {
    if (first_byte == 't' || first_byte == 'f')
        state->index->dtype = LC_DTYPE_BOOL;
}

/* From just after the opening bracket. It recurses no deeper than the rank limit. */
static lc_status scan_list(indexer *state, int axis, lc_error *error) {
    lc_json_cursor *cursor = state->cursor;
    lc_shape *shape = &state->index->shape;
    const int first_byte = lc_json_peek(cursor);
    if (!state->knows_rank) {
        LC_TRY(lc_add_axis(shape, UNKNOWN_SIZE, error));
        state->knows_rank = first_byte != '[';
        guess_dtype(state, first_byte);
    }
    const bool is_innermost = state->knows_rank && axis == shape->rank - 1;
    int64_t length = 0;
    if (first_byte != ']' && is_innermost) {
        const int64_t before = state->elements;
        LC_TRY(scan_elements(state, error));
        length = state->elements - before;
    } else if (first_byte != ']') {
        do {
            if (length > 0 && is_mark_due(state))
                LC_TRY(add_mark(state, error));
            if (!lc_json_take(cursor, '['))
                return lc_json_unexpected(cursor, "another row (a ragged array?)", error);
            LC_TRY(scan_list(state, axis + 1, error));
            length++;
        } while (lc_json_take(cursor, ','));
    }
    if (is_innermost && lc_json_peek(cursor) == '[')
        return lc_fail(error, LC_ERROR_FORMAT, "ragged: row %" PRId64 " holds a list",
                       state->lists_done[axis]);
    if (!lc_json_take(cursor, ']'))
        return lc_json_unexpected(cursor, is_innermost ? "a number or ']'" : "',' or ']'", error);
    return check_length(state, axis, length, error);
}

static lc_status scan_scalar(indexer *state, lc_error *error) {
    lc_json_cursor *cursor = state->cursor;
    const int first_byte = lc_json_peek(cursor);
    if (first_byte <= 0 || !strchr("-0123456789NItf", first_byte))
        return lc_json_unexpected(cursor, "a value", error);
    guess_dtype(state, first_byte);
    for (; lc_json_fill(cursor); cursor->next++) {
        const int8_t byte = (int8_t)*cursor->next;
        if (byte == ',' || IS_STRUCTURAL(byte) || lc_is_json_space(byte))
            break;
        state->has_non_integer |= IS_NON_INTEGER(byte);
    }
    state->elements = 1;
    return LC_OK;
}

static lc_status index_array(lc_json_cursor *cursor, bool is_opened, lc_json_index *index,
                             lc_error *error) {
    *index = (lc_json_index){.dtype = LC_DTYPE_I64};
    indexer state = {.cursor = cursor, .index = index};
    LC_TRY(add_mark(&state, error));
    LC_TRY(is_opened || lc_json_take(cursor, '[') ? scan_list(&state, 0, error)
                                                  : scan_scalar(&state, error));
    if (state.has_non_integer && index->dtype != LC_DTYPE_BOOL)
        index->dtype = LC_DTYPE_F32;
    return add_mark(&state, error);
}

lc_status lc_index_json_array(lc_json_cursor *cursor, lc_json_index *index, lc_error *error) {
    return index_array(cursor, false, index, error);
}

lc_status lc_index_opened_json_list(lc_json_cursor *cursor, lc_json_index *index, lc_error *error) {
    return index_array(cursor, true, index, error);
}
