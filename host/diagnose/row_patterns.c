#include "host/diagnose/row_patterns.h"

#include <inttypes.h>
#include <stdio.h>

/* Any but the padding. */
#define ANY_GROUP (-1)

/* Ratios of errors. Noise alone differs by up to 3 from row to row. */
#define STEP 3.0
#define SHARP 10.0

/* A step makes most of its rise, on a logarithmic scale, within this many rows; growth does not. */
#define NEAR_ROWS 4
#define NEAR_SHARE_OF_RISE 0.6

/* So many rows within the noise are no accident of what the prompt starts with. */
#define LONG_START 16
/* A shorter one must be this much better than what follows, which 16 bits cannot be. */
#define EXACT_START 1e3

/* Stands for the infinite error of a row that is not finite. */
#define HUGE_ERROR 1e3

static bool is_hit(const lc_row_errors *errors, int64_t row) {
    return errors->rows[row].error > errors->floor.typical;
}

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

/* The row count where there is none. */
static int64_t first_of_kind(const lc_row_errors *errors, lc_row_kind kind) {
    int64_t row = 0;
    while (row < errors->count && errors->rows[row].kind != kind)
        row++;
    return row;
}

/* Differences far below the floor mean nothing, and an exact row has no logarithm. */
static double log_error(const lc_row_errors *errors, int64_t row) {
    return log(fmin(fmax(errors->rows[row].error, 0.1 * errors->floor.typical), HUGE_ERROR));
}

static int64_t count_rows(const lc_row_errors *errors, int64_t begin, int64_t end) {
    int64_t count = 0;
    for (int64_t i = begin; i < end; i++)
        count += errors->rows[i].kind != LC_PADDING_ROW;
    return count;
}

/* The geometric mean, which one wild row does not move; NaN without rows. */
static double usual_error(const lc_row_errors *errors, int64_t begin, int64_t end) {
    begin = lc_max(begin, 0);
    end = lc_min(end, errors->count);
    double sum = 0;
    for (int64_t i = begin; i < end; i++)
        sum += errors->rows[i].kind == LC_PADDING_ROW ? 0 : log_error(errors, i);
    const int64_t count = count_rows(errors, begin, end);
    return count ? exp(sum / (double)count) : NAN;
}

static double rise_at(const lc_row_errors *errors, int64_t row, int64_t span) {
    return usual_error(errors, row, row + span) / usual_error(errors, row - span, row);
}

/* Whether the rows before `row` are right beyond doubt, compared with those from it on. */
static bool starts_sharply(const lc_row_errors *errors, int64_t row) {
    const bool is_long = count_rows(errors, 0, row) >= LONG_START;
    return share_hit_between(errors, ANY_GROUP, 0, row) == 0 &&
           (rise_at(errors, row, NEAR_ROWS) > SHARP ||
            (is_long && rise_at(errors, row, NEAR_ROWS) > STEP &&
             rise_at(errors, row, errors->count) > SHARP));
}

/* The row at which two levels fit the errors best. */
static int64_t best_cut(const lc_row_errors *errors) {
    const double count = (double)count_rows(errors, 0, errors->count),
                 mean = log(usual_error(errors, 0, errors->count));
    double before = 0, sum = 0, best = 0;
    int64_t cut = 0;
    for (int64_t i = 0; i < errors->count; i++) {
        if (errors->rows[i].kind == LC_PADDING_ROW)
            continue;
        const double gain = sum < 0 ? sum * sum / (before * (count - before)) : 0;
        cut = gain > best ? i : cut;
        best = fmax(best, gain);
        sum += log_error(errors, i) - mean;
        before++;
    }
    return cut;
}

/* A fault in the scores hardly touches the first few rows, which have few keys. That is no step. */
static bool steps_up_at(const lc_row_errors *errors, int64_t row) {
    const double near = rise_at(errors, row, NEAR_ROWS);
    return count_rows(errors, 0, row) >= NEAR_ROWS && count_rows(errors, row, errors->count) > 1 &&
           share_hit_between(errors, ANY_GROUP, row, errors->count) > 0.5 && near > STEP &&
           log(near) > NEAR_SHARE_OF_RISE * log(rise_at(errors, row, errors->count));
}

/* From the first row that is hit. Each quarter must add to the one before, and one step cannot
 * reach all three. */
static bool grows(const lc_row_errors *errors, int64_t first) {
    const int64_t quarter = (errors->count - first) / 4;
    if (quarter < 2)
        return false;
    double levels[4];
    for (int i = 0; i < 4; i++)
        levels[i] = usual_error(errors, first + i * quarter,
                                i == 3 ? errors->count : first + (i + 1) * quarter);
    bool rises = levels[3] > 2 * levels[0];
    for (int i = 1; i < 4; i++)
        rises &= levels[i] - levels[i - 1] > 0.1 * (levels[3] - levels[0]);
    return rises;
}

static bool is_spared(const lc_row_errors *errors, int64_t row, double usual) {
    return errors->rows[row].kind != LC_PADDING_ROW && !is_hit(errors, row) &&
           SHARP * errors->rows[row].error < usual;
}

/* Whether the rows are the tokens', from the prompt's very first on. */
static bool holds_whole_prompt(const lc_walk *walk, const lc_row_errors *errors) {
    const lc_alignment *alignment = walk->alignment;
    if (errors->count != alignment->lengths[LC_GOLDEN] || alignment->first_rows[LC_GOLDEN])
        return false;
    int64_t start = 0;
    while (start < errors->count - 1 && alignment->places[start].kind == LC_PADDING_ROW)
        start++;
    return errors->rows[start].kind != LC_PADDING_ROW && !walk->options->compare->skip_first_token;
}

/* Without a causal mask, only a row that has no future is right: the last of each chunk of the
 * prefill, and those decoded one by one. A dump counts all chunks but the first as decoded. */
static bool spares_chunk_ends(const lc_walk *walk, const lc_row_errors *errors, int64_t first,
                              lc_row_pattern *pattern) {
    int64_t last = errors->count - 1;
    while (last > first && !is_hit(errors, last))
        last--;
    const double usual = usual_error(errors, first, last + 1);
    const int64_t size = count_rows(errors, 0, first),
                  decoded = first_of_kind(errors, LC_DECODED_ROW);
    if (last - first < NEAR_ROWS || size == 1 || (size && !starts_sharply(errors, first)) ||
        !(share_hit_between(errors, ANY_GROUP, first, last) > 0.7))
        return false;
    int64_t ends = 0, row = first - 1;
    while (size && row < last &&
           is_spared(errors, row = lc_min(row + size, errors->count - 1), usual))
        ends++;
    const bool has_chunks =
        row > last && is_spared(errors, row, usual) && (ends > 1 || row == first + size - 1);
    int64_t end = decoded;
    while (end > first && errors->rows[end - 1].kind == LC_PADDING_ROW)
        end--;
    if (!has_chunks && (last >= end || !is_spared(errors, end - 1, usual) ||
                        !(share_hit_between(errors, ANY_GROUP, first, end) > 0.7)))
        return false;
    /* The error of a window, or of attended padding, may fade in one row by chance. */
    *pattern =
        (lc_row_pattern){"spares-last-row", "it spares the prefill's last row", LC_HINT_FUTURE,
                         size ? has_chunks && ends > 1 : !walk->alignment->has_padding};
    if (has_chunks)
        snprintf(pattern->words, sizeof pattern->words,
                 "it spares the first chunk of %" PRId64 " rows, and the last row of each other",
                 size);
    return true;
}

static lc_row_pattern describe_step_up(const lc_row_errors *errors, int64_t row, bool has_tokens) {
    const bool is_sure =
        has_tokens && starts_sharply(errors, row) &&
        (count_rows(errors, 0, row) >= LONG_START || rise_at(errors, row, NEAR_ROWS) > EXACT_START);
    /* The first decoded row may still be right, as it reads only what the prefill has cached. */
    const int64_t decoded = first_of_kind(errors, LC_DECODED_ROW);
    if (row == decoded || row == decoded + 1)
        return (lc_row_pattern){"starts-at-decode", "it steps up with decoding", LC_HINT_DECODING,
                                is_sure};
    /* Within and after an image, M-RoPE's axes part, so any rotary fault may first show there. */
    lc_row_pattern pattern = {"starts-at-row", "", LC_HINT_ONSET,
                              is_sure && first_of_kind(errors, LC_IMAGE_ROW) > row + 1};
    snprintf(pattern.words, sizeof pattern.words, "it steps up at row %" PRId64, row);
    return pattern;
}

/* 0 where none is. */
static int64_t first_hit(const lc_row_errors *errors) {
    for (int64_t row = 0; row < errors->count; row++)
        if (is_hit(errors, row))
            return row;
    return 0;
}

lc_row_pattern lc_find_row_pattern(const lc_walk *walk, const lc_row_errors *errors) {
    const int64_t first = first_hit(errors), before = count_rows(errors, 0, first);
    const double text = lc_share_hit(errors, LC_TEXT_ROW),
                 image = lc_share_hit(errors, LC_IMAGE_ROW),
                 all = share_hit_between(errors, ANY_GROUP, 0, errors->count);
    const bool is_sharp = starts_sharply(errors, first),
               has_tokens = holds_whole_prompt(walk, errors);
    const bool spares_first = before == 1 && is_sharp;
    lc_row_pattern pattern;
    if (has_tokens && !(image > 0.5 && text < 0.1) &&
        spares_chunk_ends(walk, errors, first, &pattern))
        return pattern;
    if (lc_share_hit(errors, LC_DECODED_ROW) > 0.5 && text < 0.1 && !(image >= 0.1))
        return (lc_row_pattern){"starts-at-decode", "it starts with decoding", LC_HINT_DECODING,
                                is_sharp && errors->rows[first].kind == LC_DECODED_ROW};
    if (image > 0.5 && text < 0.1)
        return (lc_row_pattern){"image-rows-only", .words = "it hits the image rows only"};
    if (image > 0.5 &&
        share_hit_between(errors, ANY_GROUP, 0, first_of_kind(errors, LC_IMAGE_ROW)) == 0)
        return (lc_row_pattern){"starts-at-image", .words = "it starts at the image"};
    const int64_t cut = is_sharp && before >= NEAR_ROWS ? first : best_cut(errors);
    if (!spares_first && steps_up_at(errors, cut))
        return describe_step_up(errors, cut, has_tokens);
    if (all < 0.1)
        return (lc_row_pattern){"few-rows", .words = "it hits few rows"};
    if (grows(errors, first))
        return (lc_row_pattern){"grows-with-position", "it grows with position",
                                before ? LC_HINT_SCORES : LC_NO_HINT, spares_first};
    if (before && before < NEAR_ROWS && all > 0.5)
        return (lc_row_pattern){"all-but-first-row", "it spares the first row", LC_HINT_SCORES,
                                spares_first};
    if (has_tokens && !before && all > 0.5)
        return (lc_row_pattern){"first-row-too", "it hits most rows, and the first one too",
                                LC_HINT_VALUES,
                                errors->rows[first].error > STEP * errors->floor.typical};
    return (lc_row_pattern){.words = "it is spread over the rows"};
}

bool lc_may_attend_to_padding(const lc_diagnosis *result) {
    return !result->cause_count && result->pattern &&
           (strcmp(result->pattern, "first-row-too") == 0 ||
            strcmp(result->pattern, "spares-last-row") == 0);
}

void lc_blame_padding(lc_diagnosis *result) {
    const size_t used = strlen(result->finding);
    snprintf(result->finding + used, sizeof result->finding - used,
             "; a prompt of this batch without padding passes");
    result->pattern = "padded-prompt-only";
    lc_messages_free(&result->candidates);
    lc_add_message(&result->candidates,
                   "the padding is attended to: its mask does not reach attention");
    lc_add_message(&result->candidates,
                   "positions that count the padding, or rows of another entry of the batch");
    lc_add_message(&result->candidates, "something that only this prompt has, such as a picture");
    result->next_dump = "this prompt alone, without padding";
}

void lc_blame_step(lc_walk *walk, const char *name, const lc_row_errors *errors) {
    const lc_row_pattern pattern = lc_find_row_pattern(walk, errors);
    int64_t hit = 0;
    for (int64_t i = 0; i < errors->count; i++)
        hit += is_hit(errors, i);
    walk->result->pattern = pattern.id;
    lc_blame_stage(walk->result, name,
                   "the typical row is off by %.2g and the worst by %.2g, where %s explains %.2g "
                   "and %.2g; %s (%" PRId64 " of %" PRId64 ", first row %" PRId64 ")",
                   errors->level.typical, errors->level.worst,
                   walk->floor ? "the measured noise" : lc_dtype_name(errors->precision),
                   errors->floor.typical, errors->floor.worst, pattern.words, hit, errors->count,
                   first_hit(errors));
}
