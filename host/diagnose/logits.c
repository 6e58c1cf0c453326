/* The last stage. Whatever `compare` fails with the same flags fails here too. Unless the user has
 * given a gate or a mask, so do rows that are over their floor. */
#include "host/diagnose/activation_causes.h"
#include "host/diagnose/floors.h"
#include "host/diagnose/logit_causes.h"
#include "host/diagnose/logit_rows.h"
#include "host/diagnose/row_patterns.h"

#include <inttypes.h>
#include <stdlib.h>

static void list_candidates(const lc_walk *walk, bool has_leapt) {
    static const char *const by_pattern[][2] = {
        {"starts-at-decode", "the KV cache, or a rope delta that is lost in decoding"},
        {"starts-at-row", "a sliding window, or a chunk of the prefill, that ends at that row"},
        {"starts-at-image", "the pixels, the vision tower, deepstack features or M-RoPE"},
        {"image-rows-only", "the pixels, the vision tower, deepstack features or M-RoPE"},
        {"grows-with-position", "the rotary base, scaling or precision, or a sliding window"},
    };
    lc_diagnosis *result = walk->result;
    const bool saw_layers = result->step_count > 1;
    for (size_t i = 0; i < LC_COUNT_OF(by_pattern); i++)
        if (result->pattern && strcmp(result->pattern, by_pattern[i][0]) == 0)
            lc_add_message(&result->candidates, "%s", by_pattern[i][1]);
    if (result->stage && strcmp(result->stage, "logits") != 0) {
        lc_add_message(&result->candidates,
                       "a small fault in that module, which later ones repeat or amplify");
        lc_list_module_candidates(result);
        result->next_dump = "the same in float32, or pass --noise-floor";
        return;
    }
    if (saw_layers && !has_leapt) {
        lc_add_message(&result->candidates,
                       "a small fault in many layers, or noise that the gate does not allow for: "
                       "the head's input is already as far off");
        result->next_dump = "the same in float32, or pass --noise-floor";
        return;
    }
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

static void report_match(lc_walk *walk, bool has_floor) {
    lc_diagnosis *result = walk->result;
    const lc_case *compared = lc_compared_case(walk);
    /* A port's top tokens can prove it wrong, but never right. */
    if (!compared || !compared->passed) {
        lc_add_message(has_floor ? &result->matched : &result->untested,
                       has_floor ? "logits: within their floor" : "logits");
        return;
    }
    walk->compared_stages++;
    lc_add_message(&result->matched, "logits: %s; the largest %s is %.2g",
                   has_floor                          ? "within their floor"
                   : result->logits->gates.is_default ? "under the default gate"
                                                      : "under the gates",
                   compared->is_lower_bound ? "lower bound on the KL" : "KL",
                   compared->max_kl.value);
}

static lc_status judge_logits(lc_walk *walk, const lc_logit_rows *rows, lc_error *error) {
    lc_diagnosis *result = walk->result;
    const lc_case *compared = lc_compared_case(walk);
    const bool fails_gates = compared && compared->failures.count;
    /* A port that lacks rows can only be judged together with its comparison. */
    const bool has_floor = rows->shared_count && (compared ? fails_gates || !walk->has_given_gates
                                                           : !walk->alignment->lacks_rows);
    if (has_floor && !lc_is_within_floor(&rows->errors))
        lc_blame_step(walk, "logits", &rows->errors);
    if (has_floor)
        LC_TRY(lc_explain_logits(walk, &rows->errors, error));
    if (compared && !result->cause_count)
        check_vocabulary(walk, compared);
    if (fails_gates)
        lc_blame_stage(result, "logits", "%s", compared->failures.items[0]);
    if (result->cause_count)
        lc_blame_stage(result, "logits",
                       "most rows are within the noise, but one cause explains what is left");
    if (!result->stage)
        report_match(walk, has_floor);
    if (!result->stage || result->cause_count)
        return LC_OK;
    if (has_floor && !walk->alignment->lacks_rows)
        lc_blame_the_jump(walk, &rows->errors);
    if (has_floor && !fails_gates)
        lc_suggest_noise(walk, &rows->errors);
    if (walk->alignment->lacks_rows)
        lc_add_message(&result->candidates, "a dump that keeps only some rows, such as the last");
    list_candidates(walk, !has_floor || lc_has_leapt(walk, &rows->errors));
    return LC_OK;
}

lc_status lc_diagnose_logits(lc_walk *walk, lc_error *error) {
    lc_logit_rows rows = {0};
    lc_status status = lc_measure_logit_rows(walk, &rows, error);
    if (status == LC_OK && rows.shared_count)
        lc_add_step(walk, "logits", lc_step_of(&rows.errors));
    walk->compared_stages += rows.shared_count > 0;
    if (status == LC_OK && !walk->result->stage)
        status = judge_logits(walk, &rows, error);
    else if (!rows.shared_count)
        lc_add_message(&walk->result->untested, "logits");
    lc_diagnosis *result = walk->result;
    if (result->stage && !result->cause_count && walk->measured_steps && result->logits &&
        result->logits->advice)
        lc_add_message(&result->candidates, "no fault: %s", result->logits->advice);
    lc_free_logit_rows(&rows);
    return status;
}
