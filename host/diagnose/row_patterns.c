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
    double sum = 0, count = 0;
    for (int64_t i = begin; i < end; i++) {
        sum += errors->rows[i].error;
        count += errors->rows[i].kind != LC_PADDING_ROW;
    }
    return sum / count;
}

/* From the first row that is hit, or a step up from nothing would count as growth. */
static bool grows(const lc_row_errors *errors, int64_t first) {
    const int64_t quarter = (errors->count - first) / 4;
    double means[4];
    for (int i = 0; i < 4 && quarter >= 2; i++)
        means[i] = mean_error(errors, first + i * quarter,
                              i == 3 ? errors->count : first + (i + 1) * quarter);
    return quarter >= 2 && means[3] > 2 * means[0] && means[2] > means[1];
}

/* How many rows come before the first that is hit, if they are far below it; else 0. */
static int64_t count_clean_start(const lc_row_errors *errors, int64_t first) {
    int64_t clean = 0;
    for (int64_t i = 0; i < first; i++) {
        if (errors->rows[i].error > 0.1 * errors->rows[first].error)
            return 0;
        clean += errors->rows[i].kind != LC_PADDING_ROW;
    }
    return share_hit_between(errors, ANY_GROUP, first, errors->count) > 0.9 ? clean : 0;
}

/* Gives the words, and sets *id where the pattern has one. */
static const char *describe_rows(const lc_row_errors *errors, int64_t first, const char **id) {
    int64_t first_image = 0;
    while (first_image < errors->count && errors->rows[first_image].kind != LC_IMAGE_ROW)
        first_image++;
    const double text = lc_share_hit(errors, LC_TEXT_ROW),
                 image = lc_share_hit(errors, LC_IMAGE_ROW);
    const int64_t clean = count_clean_start(errors, first);
    if (lc_share_hit(errors, LC_DECODED_ROW) > 0.5 && text < 0.1 && !(image >= 0.1))
        return *id = "starts-at-decode", "it starts at the first decoded row";
    if (image > 0.5 && text < 0.1)
        return *id = "image-rows-only", "it hits the image rows only";
    if (image > 0.5 && share_hit_between(errors, ANY_GROUP, 0, first_image) == 0)
        return *id = "starts-at-image", "it starts at the image";
    if (share_hit_between(errors, ANY_GROUP, 0, errors->count) < 0.1)
        return *id = "few-rows", "it hits few rows";
    if (clean > 1)
        return *id = "starts-at-row", "it sets in at one row";
    if (grows(errors, first))
        return *id = "grows-with-position", "it grows with position";
    if (clean == 1)
        return *id = "all-but-first-row", "it spares the first row";
    return "it is spread over the rows";
}

void lc_blame_step(lc_walk *walk, const char *name, const lc_row_errors *errors) {
    int64_t first = 0, hit = 0;
    for (int64_t i = errors->count - 1; i >= 0; i--) {
        hit += errors->rows[i].error > errors->floor.typical;
        first = errors->rows[i].error > errors->floor.typical ? i : first;
    }
    const char *words = describe_rows(errors, first, &walk->result->pattern);
    lc_blame_stage(walk->result, name,
                   "the typical row is off by %.2g and the worst by %.2g, where %s explains %.2g "
                   "and %.2g; %s (%" PRId64 " of %" PRId64 ", first row %" PRId64 ")",
                   errors->level.typical, errors->level.worst,
                   walk->floor ? "the measured noise" : lc_dtype_name(errors->precision),
                   errors->floor.typical, errors->floor.worst, words, hit, errors->count, first);
}
