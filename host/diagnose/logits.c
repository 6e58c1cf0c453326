/* The last stage. Whatever `compare` fails at its default gate fails here too. */
#include "host/diagnose/floors.h"
#include "host/diagnose/logit_causes.h"
#include "host/diagnose/row_patterns.h"

#include <inttypes.h>
#include <stdlib.h>

static void list_candidates(const lc_walk *walk) {
    static const char *const by_pattern[][2] = {
        {"starts-at-decode", "the KV cache, or a rope delta that is lost in decoding"},
        {"starts-at-image", "the pixels, the vision tower, deepstack features or M-RoPE"},
        {"image-rows-only", "the pixels, the vision tower, deepstack features or M-RoPE"},
        {"grows-with-position", "the rotary base, scaling or precision, or a sliding window"},
    };
    lc_diagnosis *result = walk->result;
    const bool saw_layers = result->step_count > 1;
    for (size_t i = 0; i < LC_COUNT_OF(by_pattern); i++)
        if (result->pattern && strcmp(result->pattern, by_pattern[i][0]) == 0)
            lc_add_message(&result->candidates, "%s", by_pattern[i][1]);
    lc_add_message(&result->candidates, "%s",
                   saw_layers
                       ? "the LM head, or whatever follows the last activation that was dumped"
                       : "any weight or layer: the logits alone do not say which");
    result->next_dump = saw_layers ? "the LM head's weights, for `logitcheck tensors`"
                                   : "pixel_values, position_ids and each layer's output; "
                                     "logitcheck.capture() records them all";
}

static void check_vocabulary(const lc_walk *walk, const lc_case *compared) {
    lc_diagnosis *result = walk->result;
    const double padding = compared->sides[LC_PORT].cut_mass.value,
                 lost = compared->sides[LC_GOLDEN].cut_mass.value;
    const int64_t golden = compared->sides[LC_GOLDEN].vocab, port = compared->sides[LC_PORT].vocab;
    if (port > golden && padding > LC_MAX_PADDING_MASS)
        lc_add_cause(result, LC_CAUSE("padded-vocabulary", padding),
                     "the port's %" PRId64 " extra columns hold up to %.3g of its probability",
                     port - golden, padding);
    if (golden > port && lost > LC_MAX_CUT_MASS)
        lc_add_cause(result, LC_CAUSE("vocabulary-cut", lost),
                     "the port lacks %" PRId64
                     " columns, which hold up to %.3g of the golden's probability",
                     golden - port, lost);
}

static void add_comparison(const lc_walk *walk, bool has_floor) {
    lc_diagnosis *result = walk->result;
    const lc_comparison *comparison = result->logits;
    const size_t end = walk->first_compared_case + lc_compared_case_count(walk);
    /* The last record answers for all that are left, so that none can go unjudged. */
    const bool is_last = result->case_index + 1 == result->case_count;
    double max_kl = 0;
    for (size_t i = walk->first_compared_case;
         comparison && i < comparison->case_count && (i < end || is_last); i++) {
        const lc_case *compared = &comparison->cases[i];
        if (!result->cause_count)
            check_vocabulary(walk, compared);
        if (compared->failures.count && !compared->is_inconclusive)
            lc_blame_stage(result, "logits", "%s", compared->failures.items[0]);
        max_kl = fmax(max_kl, compared->max_kl.value);
    }
    if (result->cause_count)
        lc_blame_stage(result, "logits",
                       "most rows are within the noise, but one cause explains what is left");
    if (result->stage)
        return;
    if (!comparison || comparison->is_lower_bound)
        lc_add_message(has_floor ? &result->matched : &result->untested,
                       has_floor ? "logits: within their floor" : "logits");
    else
        lc_add_message(&result->matched, "logits: %s; the largest KL is %.2g",
                       has_floor ? "within their floor" : "under the default gate", max_kl);
}

static lc_status compare_rows(lc_walk *walk, lc_row_errors *errors, lc_error *error) {
    const bool was_blamed = walk->result->stage;
    LC_TRY(lc_measure_step(walk, "logits", errors, error));
    if (was_blamed)
        return LC_OK;
    if (!lc_is_within_floor(errors))
        lc_blame_step(walk, "logits", errors);
    return lc_explain_logits(walk, errors, error);
}

lc_status lc_diagnose_logits(lc_walk *walk, lc_error *error) {
    lc_diagnosis *result = walk->result;
    const lc_tensor *golden = walk->logits[LC_GOLDEN], *port = walk->logits[LC_PORT];
    const bool was_blamed = result->stage;
    if (!golden || !port) {
        /* A port's top tokens can prove it wrong, but never right. */
        if (was_blamed)
            lc_add_message(&result->untested, "logits");
        else
            add_comparison(walk, false);
        if (!was_blamed && result->stage && !result->cause_count)
            list_candidates(walk);
        return LC_OK;
    }
    /* Extra rows at the end of one prompt are let through, but may hide a shift. */
    const bool has_extra_rows = lc_row_count(port) > lc_row_count(golden) &&
                                lc_row_count(golden) > 1 && walk->prompt.batch == 1 &&
                                golden->shape.rank == 2;
    lc_row_errors errors = {.tensors = {golden, port}, .is_logits = true};
    lc_status status = LC_OK;
    const bool has_floor =
        walk->rows_align && (lc_row_count(golden) == lc_row_count(port) || has_extra_rows);
    if (has_floor)
        status = compare_rows(walk, &errors, error);
    else if (!was_blamed)
        lc_add_message(&result->warnings, "the two sides' rows are laid out differently, so the "
                                          "logits were judged by their KL alone");
    free(errors.rows);
    walk->compared_stages += result->logits != NULL;
    if (status == LC_OK && !was_blamed)
        add_comparison(walk, has_floor);
    if (was_blamed || !result->stage || result->cause_count)
        return status;
    if (walk->rows_align && lc_row_count(port) < lc_row_count(golden))
        lc_add_message(&result->candidates, "a dump that keeps only some rows, such as the last");
    list_candidates(walk);
    return status;
}
