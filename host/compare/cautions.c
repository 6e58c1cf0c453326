#include "host/compare/cautions.h"

#include "host/case/suspicions.h"

#include <string.h>

static void caution_on_precision(lc_comparison *result, int role) {
    uint32_t bits = 0;
    for (const lc_case *each = result->cases; each < result->cases + result->case_count; each++)
        for (int64_t i = 0; i < each->row_count; i++)
            if (each->rows[i].measure && each->sides[role].dtype == LC_DTYPE_F32)
                bits |= each->rows[i].measure->sides[role].bits;
    if (lc_precision_of_bits(bits) != LC_DTYPE_F32)
        lc_add_message(&result->warnings, "the %s's float32 logits are really %s%s",
                       lc_role_name(role), lc_dtype_name(lc_precision_of_bits(bits)),
                       role == LC_GOLDEN ? "; check the dtype that the reference was loaded in"
                                         : "");
}

void lc_caution_on_noise_floor(const lc_sides *sides, lc_messages *warnings) {
    const char *origin = lc_shared_origin(&sides->floor, &sides->port);
    if (origin)
        lc_add_message(
            warnings,
            "the noise floor and the port are the same %s, so the port set its own limits", origin);
}

/* What `logitcheck golden` records. The dtype is left out, since ports often differ in it. */
static void caution_on_origins(const lc_side sides[LC_ROLE_COUNT], size_t case_count,
                               lc_messages *warnings) {
    static const char *const keys[] = {"model",         "model_revision", "transformers_version",
                                       "torch_version", "pillow_version", "processor_settings",
                                       "image_sha256"};
    for (size_t key = 0; key < LC_COUNT_OF(keys); key++) {
        for (size_t i = 0; i < case_count && i < sides[LC_PORT].sequence_count; i++) {
            const lc_record *golden = sides[LC_GOLDEN].sequences[i].record,
                            *port = sides[LC_PORT].sequences[i].record;
            const char *ours = lc_record_metadata(golden, keys[key]);
            const char *theirs = lc_record_metadata(port, keys[key]);
            /* A model that was loaded from a folder has no revision to disagree on. */
            if (!ours || !theirs || strcmp(ours, theirs) == 0 || strcmp(ours, "local") == 0 ||
                strcmp(theirs, "local") == 0)
                continue;
            size_t same = 0;
            while (ours[same] == theirs[same])
                same++;
            const size_t from = same > 60 ? same - 30 : 0;
            lc_add_message(warnings, "the two sides record a different %s: '%.70s' and '%.70s'",
                           keys[key], ours + from, theirs + from);
            break;
        }
    }
}

/* Quantised weights move every row a little, from the first on, and keep most top tokens. So do
 * many faults, which is why this is a way to find out and no excuse. */
static bool looks_quantised(const lc_side *golden, const lc_comparison *result) {
    const lc_overall *all = &result->overall;
    if (result->passed || result->is_inconclusive ||
        lc_record_metadata(golden->sequences->record, "weights"))
        return false;
    for (const lc_case *each = result->cases; each < result->cases + result->case_count; each++)
        if (each->is_misaligned || each->onset_row)
            return false;
    return all->mean_kl > 1e-4 && all->mean_kl < 1 && all->p50 > all->mean_kl / 10 &&
           all->top_1_agreement >= 50;
}

void lc_caution_on_extra_cases(const lc_side *golden, const lc_side *port, lc_messages *warnings) {
    if (port->sequence_count > golden->sequence_count)
        lc_add_message(warnings, "the port has %zu cases and the golden %zu; the rest were ignored",
                       port->sequence_count, golden->sequence_count);
}

void lc_add_cautions(const lc_side sides[LC_ROLE_COUNT], const lc_compare_options *options,
                     bool is_merged, lc_comparison *result) {
    lc_messages *warnings = &result->warnings;
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        lc_add_messages(warnings, "", &sides[role].dump->notes);
        caution_on_precision(result, role);
    }
    caution_on_origins(sides, result->case_count, warnings);
    if (looks_quantised(&sides[LC_GOLDEN], result))
        result->advice = "if the port is quantised, this may be what that costs. To find out, make "
                         "the golden on the port's weights: logitcheck golden --weights";
    if (!is_merged)
        lc_warn_of_shared_origin(lc_shared_origin(&sides[LC_GOLDEN], &sides[LC_PORT]), warnings);
    lc_caution_on_extra_cases(&sides[LC_GOLDEN], &sides[LC_PORT], warnings);
    const double added_mass = options->clip_logits_epsilon * (double)result->cases[0].vocab;
    if (added_mass > 0.1)
        lc_add_message(warnings,
                       "clipping adds up to %.3g of probability to each row, which shrinks the KL",
                       added_mass);
}
