#include "golden/quant/encoding.h"

#include "core/error.h"

#include <string.h>

/* Decodes the start of a range into `values`, and says how much of it that was. */
static lc_status read_piece(const lc_decoder *self, int64_t first, int64_t count, float *values,
                            int64_t *done, lc_error *error) {
    const int64_t row = first / self->row_length, column = first % self->row_length;
    const int64_t skipped = column % LC_DECODED_UNIT, rest = self->row_length - column;
    *done = lc_min(lc_min(count, rest), LC_MAX_DECODED);
    *done -= *done == rest ? 0 : *done % LC_DECODED_UNIT;
    if (!skipped && *done)
        return self->decode(self, row, column, *done, values, error);
    float unit[LC_DECODED_UNIT];
    const int64_t length = lc_min(rest + skipped, LC_DECODED_UNIT);
    LC_TRY(self->decode(self, row, column - skipped, length, unit, error));
    *done = lc_min(count, length - skipped);
    memcpy(values, unit + skipped, (size_t)*done * sizeof *values);
    return LC_OK;
}

static lc_status read_decoded(const lc_source *source, int64_t first, int64_t count, void *buffer,
                              lc_error *error) {
    for (int64_t at = 0, done = 0; at < count; at += done)
        LC_TRY(
            read_piece(source->state, first + at, count - at, (float *)buffer + at, &done, error));
    return LC_OK;
}

static void destroy_decoder(void *state) {
    ((lc_decoder *)state)->destroy(state);
}

static const lc_source_ops decoded_ops = {.read = read_decoded, .destroy = destroy_decoder};

lc_source lc_decoded_source(lc_decoder *decoder) {
    return (lc_source){.dtype = LC_DTYPE_F32, .ops = &decoded_ops, .state = decoder};
}

const lc_encoding *lc_encoding_of(const lc_source *source) {
    const lc_decoder *decoder = source->ops == &decoded_ops ? source->state : NULL;
    return decoder && decoder->encoding.name ? &decoder->encoding : NULL;
}

lc_dtype lc_stored_dtype(const lc_source *source) {
    const lc_decoder *decoder = source->ops == &decoded_ops ? source->state : NULL;
    return decoder && !decoder->encoding.name ? decoder->encoding.stored : source->dtype;
}
