/* The engine's weights come first. The reference is then run on them, so a conversion's mistake
 * would be in both sides of every probe. */
#include "host/check/result.h"
#include "host/tensors/result.h"

#include <stdio.h>

static void blame(lc_engine_check *result, const lc_tensor_comparison *weights) {
    lc_cause cause = {.value = NAN,
                      .place = lc_keep_check_text(result, weights->port_label),
                      .advice = "convert the model again; `logitcheck tensors` lists every tensor"};
    const lc_messages *keys = weights->missing.count ? &weights->missing
                              : weights->extra.count ? &weights->extra
                                                     : &weights->unreadable;
    const char *kind = weights->missing.count ? "missing"
                       : weights->extra.count ? "extra"
                                              : "unreadable";
    if (weights->failed_count) {
        const lc_tensor_result *worst = weights->tensors;
        cause.id = worst->mistake.id;
        cause.value = cause.id ? worst->mistake.value : NAN;
        snprintf(cause.evidence, sizeof cause.evidence,
                 "wrong tensors: %zu of %zu. The worst is %.120s: %s", weights->failed_count,
                 weights->tensor_count, worst->name,
                 cause.id ? worst->mistake.text : worst->reason);
    } else {
        snprintf(cause.evidence, sizeof cause.evidence, "%s tensors: %zu, such as %.200s", kind,
                 keys->count, keys->count ? keys->items[0] : "");
    }
    result->weights.have_failed = true;
    lc_add_finding(result, &cause, "weights", NULL);
}

lc_status lc_engine_check_add_weights(lc_engine_check *result, lc_context *context,
                                      const char *original, const char *path, bool *differ,
                                      lc_error *error) {
    if (!result || !differ || result->probe_count)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "weights need a check without probes, and a place for the answer");
    const lc_tensor_set reference = lc_file_tensors(original), port = lc_file_tensors(path);
    lc_tensor_comparison *weights;
    LC_TRY(lc_compare_tensors(context, &reference, &port, NULL, &weights, error));
    *differ = false;
    bool has_moved_scales = false;
    for (size_t i = 0; i < weights->tensor_count; i++) {
        *differ |= weights->tensors[i].state.diff_squares != 0 || !weights->tensors[i].passed;
        result->weights.quantised += weights->tensors[i].port_encoding != NULL;
        has_moved_scales |= weights->tensors[i].method == LC_RESCALED;
    }
    if (has_moved_scales && !lc_is_set(result->options.max_quantisation_kl))
        lc_engine_check_add_remark(
            result, LC_REMARK_OBSTACLE,
            "whether the scales that were moved between tensors cancel. If not, that counts as "
            "quantisation, so give --max-quantisation-kl",
            NULL);
    result->weights.count += weights->tensor_count;
    /* Where the other file is not given, the reference keeps its own, so probes would show a fault.
     */
    for (size_t i = 0; i < weights->warnings.count; i++)
        if (!strstr(weights->warnings.items[i], LC_TWO_FILES))
            lc_add_message(&result->warnings, "weights: %s", weights->warnings.items[i]);
    if (!weights->passed)
        blame(result, weights);
    lc_tensor_comparison_free(&weights);
    return lc_check_memory(result, error);
}
