#include "host/compare/options.h"

#include "core/memory.h"

#include <float.h>
#include <strings.h>

static lc_status check_numbers(const lc_compare_options *options, lc_error *error) {
    const struct {
        const char *name;
        double value;
    } limits[] = {{"max-kl-div", options->max_kl_div},
                  {"max-mean-kl", options->max_mean_kl},
                  {"atol", options->atol},
                  {"rtol", options->rtol},
                  {"logit-scale", options->logit_scale},
                  {"soft-cap", options->soft_cap}};
    for (size_t i = 0; i < LC_COUNT_OF(limits); i++)
        if (lc_is_set(limits[i].value) && !(limits[i].value >= 0 && limits[i].value <= FLT_MAX))
            return lc_fail(error, LC_ERROR_ARGUMENT, "--%s must be finite and not negative, not %g",
                           limits[i].name, limits[i].value);
    const double epsilon = options->clip_logits_epsilon;
    if (lc_is_set(epsilon) && !(epsilon >= 0 && epsilon < 1))
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "--clip-logits-epsilon must be at least 0 and below 1, not %g", epsilon);
    if (options->token_size != LC_UNSET && options->token_size < 1)
        return lc_fail(error, LC_ERROR_ARGUMENT, "--token-size must be at least 1");
    if (options->top_k < 0 || options->top_k > LC_MAX_TOP_K)
        return lc_fail(error, LC_ERROR_ARGUMENT, "--top-k must be from 0 to %d", LC_MAX_TOP_K);
    return LC_OK;
}

bool lc_parse_precision(const char *name, lc_dtype *precision) {
    static const struct {
        const char *names[3];
        lc_dtype dtype;
    } known[] = {{{"float32", "f32", "fp32"}, LC_DTYPE_F32},
                 {{"bfloat16", "bf16", "bf16"}, LC_DTYPE_BF16},
                 {{"float16", "f16", "fp16"}, LC_DTYPE_F16}};
    for (size_t i = 0; name && i < 3 * LC_COUNT_OF(known); i++) {
        if (strcasecmp(name, known[i / 3].names[i % 3]) == 0) {
            *precision = known[i / 3].dtype;
            return true;
        }
    }
    return false;
}

static const char *find_conflict(const lc_compare_options *options) {
    lc_dtype precision;
    if (options->precision && !lc_parse_precision(options->precision, &precision))
        return "--precision takes float32, bfloat16 or float16";
    if (options->skip_masked && lc_is_set(options->atol))
        return "--skip-masked cannot go with --atol, which also judges the masked rows";
    if (lc_is_set(options->rtol) && !lc_is_set(options->atol))
        return "--rtol needs --atol; use --atol 0 for a purely relative gate";
    if ((lc_is_set(options->logit_scale) || lc_is_set(options->soft_cap)) && !options->lm_head &&
        !options->port_lm_head)
        return "--logit-scale and --soft-cap need --lm-head";
    if (options->no_mask && options->mask_id_count)
        return "--no-mask cannot go with --mask-ids";
    if ((options->mask_id_count && !options->mask_ids) ||
        (options->token_count && !options->tokens))
        return "a list has a count but no pointer";
    for (size_t i = 0; i < options->mask_id_count; i++)
        if (options->mask_ids[i] < 0)
            return "--mask-ids must not be negative";
    return NULL;
}

lc_status lc_settle_compare_options(const lc_compare_options *given, lc_compare_options *options,
                                    lc_gates *gates, lc_error *error) {
    *options = lc_default_compare_options();
    if (given)
        LC_TRY(lc_adopt_struct(options, sizeof *options, given, "lc_compare_options", error));
    LC_TRY(check_numbers(options, error));
    const char *conflict = find_conflict(options);
    if (conflict)
        return lc_fail(error, LC_ERROR_ARGUMENT, "%s", conflict);

    *gates = (lc_gates){.max_kl = options->max_kl_div,
                        .max_mean_kl = options->max_mean_kl,
                        .atol = options->atol,
                        .rtol = options->rtol};
    if (lc_is_set(gates->atol) && !lc_is_set(gates->rtol))
        gates->rtol = LC_DEFAULT_RTOL;
    if (!lc_is_set(gates->max_kl) && !lc_is_set(gates->max_mean_kl) && !lc_is_set(gates->atol)) {
        gates->max_kl = LC_DEFAULT_MAX_KL;
        gates->is_default = true;
    }
    return LC_OK;
}

lc_status lc_settle_shard_options(const lc_compare_options *given, lc_compare_options *options,
                                  lc_gates *gates, lc_error *error) {
    LC_TRY(lc_settle_compare_options(given, options, gates, error));
    if (options->clip_logits_epsilon > 0 || options->skip_masked || options->lm_head ||
        options->port_lm_head || options->noise_floor || options->noise_floor_set)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "shards take no clip_logits_epsilon, skip_masked, LM head or noise_floor");
    return LC_OK;
}
