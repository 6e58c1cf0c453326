#include "host/compare/case_rows.h"

#include "host/compare/listed.h"

#include <inttypes.h>

/* A port could hide any row by calling it a vision row. Those before a gated one still reach that
 * through attention, but nothing would check the last ones. */
static void limit_ports_mask(lc_case *result) {
    int64_t masked = 0, unmasked = 0;
    bool gated_row_follows = false;
    for (int64_t i = result->row_count - 1; i >= 0; i--) {
        lc_row *row = &result->rows[i];
        if (row->port_row < 0)
            continue;
        gated_row_follows |= !row->masked;
        unmasked += !gated_row_follows;
        row->masked &= gated_row_follows;
        masked += row->masked;
    }
    if (masked)
        lc_add_message(&result->warnings,
                       "the golden holds no tokens, so the port's own decided which rows "
                       "are masked; --tokens would check them");
    if (unmasked)
        lc_add_message(&result->warnings,
                       "only the port says that the last rows are vision rows, so they were gated "
                       "(%" PRId64 " of them); --tokens would mask them",
                       unmasked);
}

static void mark_segments(lc_case *result, bool no_mask) {
    lc_segment text = LC_TEXT_BEFORE;
    bool has_tokens = false;
    for (lc_row *row = result->rows; row < result->rows + result->row_count; row++) {
        const bool is_vision = lc_kind_of_token(&result->vision, row->token) != LC_TEXT_ROW;
        row->segment = is_vision ? LC_IMAGE : text;
        row->masked = is_vision && !no_mask;
        row->is_marker &= !is_vision && !no_mask;
        text = is_vision ? LC_TEXT_AFTER : text;
        has_tokens |= row->token >= 0;
    }
    if (no_mask) {
        result->vision.source = "none";
        result->vision.count = 0;
    }
    if (result->vision.count && !has_tokens)
        lc_add_message(&result->warnings, "no row was masked because the inputs hold no tokens; "
                                          "give them with --tokens");
}

void lc_fill_case_rows(lc_alignment *alignment, bool no_mask, lc_case *result) {
    const lc_sequence *port = alignment->sides[LC_PORT];
    lc_add_messages(&result->failures, "", &alignment->failures);
    lc_add_messages(&result->warnings, "", &alignment->warnings);
    result->is_misaligned = alignment->failures.count > 0;
    result->vision = alignment->vision;
    alignment->vision.ids = NULL;
    result->padding_rows = alignment->padding_rows;
    result->is_lower_bound = port->content == LC_LISTED_TOKENS && !port->lists_every_token;
    int64_t unlisted = 0;
    for (int64_t position = 0; position < alignment->lengths[LC_GOLDEN]; position++) {
        const lc_place *place = &alignment->places[position];
        const bool is_unlisted = port->content == LC_LISTED_TOKENS && place->port_row >= 0 &&
                                 !lc_listed_count(&port->logits, place->port_row);
        unlisted += is_unlisted;
        if (place->row >= 0)
            result->rows[place->row] = (lc_row){
                place->token,
                .next_token =
                    place->next_token <= INT32_MAX ? (int32_t)lc_max(place->next_token, -1) : -1,
                .port_row = is_unlisted ? -1 : place->port_row,
                .is_marker = place->kind == LC_MARKER_ROW, .onset = place->onset};
    }
    if (unlisted)
        lc_add_message(&result->warnings,
                       "the reply has no entry for %" PRId64 " rows, which were not compared",
                       unlisted);
    mark_segments(result, no_mask);
    if (!alignment->sides[LC_GOLDEN]->tokens)
        limit_ports_mask(result);
}
