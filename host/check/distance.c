#include "host/check/distance.h"

#include "host/tensors/result.h"

/* One row's KL differs by about this factor between two runs in one precision. */
#define ROW_SPREAD 2

double lc_mean_kl_of(const lc_comparison *comparison) {
    for (size_t i = 0; comparison && i < comparison->case_count; i++)
        if (comparison->cases[i].is_misaligned)
            return NAN;
    return comparison ? comparison->overall.mean_kl : NAN;
}

/* *result stays NULL for dumps that cannot be lined up. */
static lc_status compare(lc_context *context, const char *golden, const char *port,
                         lc_comparison **result, lc_error *error) {
    const lc_logits sides[] = {lc_file_logits(golden), lc_file_logits(port)};
    const lc_status status = lc_compare(context, &sides[0], &sides[1], NULL, result, error);
    return status == LC_ERROR_INCOMPARABLE ? LC_OK : status;
}

lc_status lc_measure_mean_kl(lc_context *context, const char *golden, const char *port, double *kl,
                             lc_error *error) {
    lc_comparison *comparison = NULL;
    LC_TRY(compare(context, golden, port, &comparison, error));
    *kl = lc_mean_kl_of(comparison);
    lc_comparison_free(&comparison);
    return LC_OK;
}

/* Of the first compared row from *row on; NaN without one. */
static lc_status measure_first_row(lc_context *context, const char *golden, const char *port,
                                   int64_t *row, double *kl, lc_error *error) {
    lc_comparison *comparison = NULL;
    LC_TRY(compare(context, golden, port, &comparison, error));
    const lc_case *first = comparison ? comparison->cases : &(lc_case){0};
    while (*row < first->row_count && !lc_row_is_compared(&first->rows[*row]))
        ++*row;
    *kl = *row < first->row_count ? first->rows[*row].measure->kl : NAN;
    lc_comparison_free(&comparison);
    return LC_OK;
}

/* Whether an engine quantises its activations depends on the kernel that it picks for a batch, and
 * that noise is larger than many faults. The first token attends only to itself, so no fault of
 * positions, masks or the cache reaches it. If it is exact, the others have to be. */
lc_status lc_choose_floor(lc_context *context, const char *reference, const lc_probe *probe,
                          const char **floor, lc_error *error) {
    *floor = probe->quantised_floor ? probe->quantised_floor : probe->floor;
    if (!probe->floor || !probe->quantised_floor)
        return LC_OK;
    int64_t row = 0;
    double port, fine, coarse;
    LC_TRY(measure_first_row(context, reference, probe->port, &row, &port, error));
    LC_TRY(measure_first_row(context, reference, probe->floor, &row, &fine, error));
    LC_TRY(measure_first_row(context, reference, probe->quantised_floor, &row, &coarse, error));
    if (port < fmin(ROW_SPREAD * fine, sqrt(fine * coarse)))
        *floor = probe->floor;
    return LC_OK;
}

static lc_status measure_pixels(lc_context *context, const char *golden, const char *port,
                                double *distance, lc_error *error) {
    lc_messages names = {0};
    lc_add_message(&names, "%s:pixel_values", golden);
    lc_add_message(&names, "%s:pixel_values", port);
    lc_tensor_comparison *comparison = NULL;
    lc_status status = names.failed ? lc_out_of_memory(error) : LC_OK;
    if (status == LC_OK) {
        const lc_tensor_set sides[] = {lc_file_tensors(names.items[0]),
                                       lc_file_tensors(names.items[1])};
        status = lc_compare_tensors(context, &sides[0], &sides[1], NULL, &comparison, error);
    }
    *distance = comparison && comparison->tensor_count && comparison->tensors->was_compared
                    ? comparison->tensors->relative_l2
                    : NAN;
    lc_tensor_comparison_free(&comparison);
    lc_messages_free(&names);
    return status;
}

lc_status lc_find_nearest_dump(lc_context *context, const char *port, const char *const *dumps,
                               size_t count, bool by_pixels, size_t *index, lc_error *error) {
    if (!port || !dumps || !count || !index)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "a port, dumps and a place for the index are needed");
    *index = 0;
    double least = INFINITY;
    for (size_t i = 0; i < count && count > 1; i++) {
        double distance;
        LC_TRY((by_pixels ? measure_pixels : lc_measure_mean_kl)(context, dumps[i], port, &distance,
                                                                 error));
        if (distance < least) {
            least = distance;
            *index = i;
        }
    }
    return LC_OK;
}
