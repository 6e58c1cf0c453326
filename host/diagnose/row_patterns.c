#include "host/diagnose/row_patterns.h"

#include <inttypes.h>

/* Any but the padding. */
#define ANY_GROUP (-1)

static double share_hit_between(const lc_row_errors *errors, int group, int64_t begin,
                                int64_t end) {
    double rows = 0, hit = 0;
    for (const lc_row_error *row = errors->rows + begin; row < errors->rows + end; row++) {
        const bool counts =
            group == ANY_GROUP ? row->kind != LC_PADDING_ROW : (int)row->kind == group;
        rows += counts;
        hit += counts && row->error > errors->floor.typical;
    }
    return rows ? hit / rows : NAN;
}

double lc_share_hit(const lc_row_errors *errors, lc_row_kind group) {
    return share_hit_between(errors, (int)group, 0, errors->count);
}

static double mean_error(const lc_row_errors *errors, int64_t begin, int64_t end) {
    double sum = 0;
    for (int64_t i = begin; i < end; i++)
        sum += errors->rows[i].error;
    return sum / (double)(end - begin);
}

/* Gives the words, and sets *id where the pattern has one. */
static const char *describe_rows(const lc_row_errors *errors, const char **id) {
    int64_t first_image = 0;
    while (first_image < errors->count && errors->rows[first_image].kind != LC_IMAGE_ROW)
        first_image++;
    const double text = lc_share_hit(errors, LC_TEXT_ROW),
                 image = lc_share_hit(errors, LC_IMAGE_ROW);
    const int64_t quarter = errors->count / 4;
    if (lc_share_hit(errors, LC_DECODED_ROW) > 0.5 && text < 0.1 && !(image >= 0.1))
        return *id = "starts-at-decode", "it starts at the first decoded row";
    if (image > 0.5 && text < 0.1)
        return *id = "image-rows-only", "it hits the image rows only";
    if (image > 0.5 && share_hit_between(errors, ANY_GROUP, 0, first_image) == 0)
        return *id = "starts-at-image", "it starts at the image";
    if (share_hit_between(errors, ANY_GROUP, 0, errors->count) < 0.1)
        return *id = "few-rows", "it hits few rows";
    if (quarter >= 2 &&
        mean_error(errors, 3 * quarter, errors->count) > 2 * mean_error(errors, 0, quarter) &&
        mean_error(errors, 2 * quarter, 3 * quarter) > mean_error(errors, quarter, 2 * quarter))
        return *id = "grows-with-position", "it grows with position";
    return "it is spread over the rows";
}

void lc_blame_step(lc_walk *walk, const char *name, const lc_row_errors *errors) {
    int64_t first = 0, hit = 0;
    for (int64_t i = errors->count - 1; i >= 0; i--) {
        hit += errors->rows[i].error > errors->floor.typical;
        first = errors->rows[i].error > errors->floor.typical ? i : first;
    }
    const char *words = describe_rows(errors, &walk->result->pattern);
    lc_blame_stage(walk->result, name,
                   "the typical row is off by %.2g and the worst by %.2g, where %s explains %.2g "
                   "and %.2g; %s (%" PRId64 " of %" PRId64 ", first row %" PRId64 ")",
                   errors->level.typical, errors->level.worst,
                   walk->floor ? "the measured noise" : lc_dtype_name(errors->precision),
                   errors->floor.typical, errors->floor.worst, words, hit, errors->count, first);
}
