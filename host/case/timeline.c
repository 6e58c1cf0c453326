#include "host/case/timeline.h"

lc_timeline lc_lay_out(const lc_sequence *sequence, int64_t first_row, int64_t whole_length) {
    const int64_t rows = sequence->logits.count;
    const int64_t listed = sequence->tokens ? sequence->token_count : sequence->mask_count;
    lc_timeline line = {.sequence = sequence, .first_row = first_row};
    /* Without logits a list shows that it starts there only by being too short otherwise. */
    const bool lists_own_rows = rows ? listed < first_row + rows && listed <= rows + 1
                                     : listed <= first_row || first_row + listed == whole_length;
    line.token_start = lists_own_rows ? first_row : 0;
    line.token_end = line.token_start + sequence->token_count;
    /* A lone row beside a whole prompt is the prediction after its last token. */
    line.holds_last_row_only =
        rows == 1 && sequence->token_count > 1 && first_row == 0 && !sequence->prompt_tokens;
    line.length = line.holds_last_row_only ? sequence->token_count
                  : rows                   ? first_row + rows
                  : listed                 ? line.token_start + listed
                                           : 0;
    return line;
}

bool lc_is_real(const lc_timeline *line, int64_t position) {
    const int64_t at = position - line->token_start;
    const int64_t *mask = line->sequence->attention_mask;
    return !mask || at < 0 || at >= line->sequence->mask_count || mask[at] != 0;
}

int64_t lc_count_real(const lc_timeline *line) {
    int64_t count = 0;
    for (int64_t position = 0; position < line->length; position++)
        count += lc_is_real(line, position);
    return count;
}

int64_t lc_token_at_position(const lc_timeline *line, int64_t position) {
    const int64_t at = position - line->token_start;
    return at >= 0 && at < line->sequence->token_count ? line->sequence->tokens[at] : -1;
}

lc_status lc_list_real(lc_timeline *line, lc_timeline padded_like, lc_error *error) {
    const int64_t end = lc_max(line->length, line->token_end);
    line->real = lc_allocate(end + 1, sizeof *line->real);
    if (!line->real)
        return lc_out_of_memory(error);
    int64_t listed = 0;
    for (int64_t position = 0; position < end; position++) {
        if (!lc_is_real(&padded_like, position))
            continue;
        line->real[listed++] = position;
        line->count += position < line->length;
    }
    for (; listed <= end; listed++)
        line->real[listed] = INT64_MAX;
    return LC_OK;
}

int64_t lc_token_at(const lc_timeline *line, int64_t index) {
    return index <= line->count ? lc_token_at_position(line, line->real[index]) : -1;
}

int64_t lc_row_at(const lc_timeline *line, int64_t index) {
    if (index >= line->count || !line->sequence->logits.count)
        return -1;
    if (line->holds_last_row_only)
        return index == line->count - 1 ? 0 : -1;
    const int64_t row = line->real[index] - line->first_row;
    return row < line->sequence->logits.count ? lc_max(row, -1) : -1;
}
