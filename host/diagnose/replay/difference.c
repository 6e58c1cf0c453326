#include "host/diagnose/replay/difference.h"

#include "core/memory.h"
#include "core/row_state.h"
#include "core/statistics.h"

#include <stdlib.h>

/* A row of nearly nothing would otherwise turn rounding into a large error. */
#define LEAST_SCALE_SHARE 0.1
/* The mean of fewer rows is too unsteady to be held against their own noise alone. */
#define STEADY_ROWS 8
/* One row is one sample, so it gets this much more room than a mean. */
#define WORST_ROW_ROOM 4
/* The share of a group's rows that near ties among experts leave alone. */
#define UNTIED_SHARE 0.75
/* A row counts as changed from this share of its squared error. Float32's rounding stays below. */
#define UNCHANGED_SQUARES 1e-5

static double sum_squares(const float *values, int64_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += (double)values[i] * values[i];
    return sum;
}

static double log_sum_exp(const float *values, int64_t count) {
    float top = -INFINITY;
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        top = fmaxf(top, values[i]);
    for (int64_t i = 0; i < count; i++)
        sum += expf(values[i] - top);
    return top + log(sum);
}

/* Over the tokens that neither side suppresses. Returns the size of the dump's row. */
static double subtract_logits(const lc_row_layout *layout, const float *own, int64_t own_width,
                              const float *dumped, float *difference) {
    double own_sum = 0, sum = 0, squares = 0, count = 0;
    for (int64_t i = 0; i < layout->width; i++) {
        if (!(dumped[i] > LC_SUPPRESSED) || own[i] <= LC_SUPPRESSED)
            continue;
        own_sum += own[i];
        sum += dumped[i];
        squares += (double)dumped[i] * dumped[i];
        count++;
    }
    const bool is_listed = layout->kind == LC_LOGPROB_VALUES;
    const double shift = is_listed ? log_sum_exp(own, own_width) : (own_sum - sum) / fmax(count, 1);
    for (int64_t i = 0; i < layout->width; i++)
        difference[i] = !(dumped[i] > LC_SUPPRESSED) || own[i] <= LC_SUPPRESSED
                            ? 0
                            : (float)((double)own[i] - dumped[i] - shift);
    return sqrt(is_listed ? count : fmax(squares - sum * sum / fmax(count, 1), 0));
}

bool lc_subtract_dump(const lc_row_layout *layout, const float *own, int64_t own_width,
                      const int64_t *own_rows, const float *dumped, float *difference) {
    const int64_t count = layout->count, width = layout->width;
    double *scales = lc_allocate(2 * count, sizeof *scales);
    if (!scales)
        return false;
    for (int64_t row = 0; row < count; row++) {
        const float *mine = own + own_rows[row] * own_width, *theirs = dumped + row * width;
        float *result = difference + row * width;
        if (layout->kind == LC_ACTIVATION_VALUES) {
            for (int64_t i = 0; i < width; i++)
                result[i] = mine[i] - theirs[i];
            scales[row] = sqrt(sum_squares(theirs, width));
        } else {
            scales[row] = subtract_logits(layout, mine, own_width, theirs, result);
        }
        scales[count + row] = scales[row];
    }
    const double least = LEAST_SCALE_SHARE * lc_upper_median(scales + count, count);
    for (int64_t row = 0; row < count; row++) {
        const double scale = fmax(scales[row], least);
        const float factor = (float)(1 / (scale > 0 ? scale : sqrt((double)width)));
        for (int64_t i = 0; i < width; i++)
            difference[row * width + i] *= factor;
    }
    free(scales);
    return true;
}

/* `errors` has room for as many again. */
static lc_levels summarise(double *errors, const lc_row_group *groups, int64_t count,
                           bool may_hold_experts) {
    lc_levels levels = {0};
    double *members = errors + count;
    for (int group = 0; group < LC_GROUP_COUNT; group++) {
        int64_t size = 0;
        for (int64_t row = 0; row < count; row++)
            if ((int)groups[row] == group)
                members[size++] = isfinite(errors[row]) ? errors[row] : INFINITY;
        if (!(levels.counts[group] = size))
            continue;
        lc_sort_doubles(members, size);
        const bool is_trimmed = may_hold_experts && isfinite(members[size - 1]);
        const double cap = members[(int64_t)((is_trimmed ? UNTIED_SHARE : 1) * (double)(size - 1))];
        for (int64_t i = 0; i < size; i++) {
            levels.groups[group] += fmin(members[i], cap) / (double)size;
            levels.squares += fmin(members[i], cap) * fmin(members[i], cap);
        }
        levels.all += levels.groups[group] * (double)size / (double)count;
        levels.worst = fmax(levels.worst, cap);
    }
    return levels;
}

bool lc_measure_levels(const lc_row_layout *layout, const float *difference, lc_levels *levels) {
    double *errors = lc_allocate(2 * layout->count, sizeof *errors);
    if (!errors)
        return false;
    for (int64_t row = 0; row < layout->count; row++)
        errors[row] = lc_error_of_row(layout, difference, row);
    *levels = summarise(errors, layout->groups, layout->count, layout->may_hold_experts);
    free(errors);
    return true;
}

double lc_error_of_row(const lc_row_layout *layout, const float *difference, int64_t row) {
    return sqrt(sum_squares(difference + row * layout->width, layout->width));
}

/* With signs at random, the sums keep a row's length on average. */
static void sketch_row(const float *values, int64_t width, float *sums) {
    memset(sums, 0, LC_SKETCH_SUMS * sizeof *sums);
    for (int64_t i = 0; i < width; i++) {
        uint32_t mixed = (uint32_t)i * 0x9E3779B1U;
        mixed = (mixed ^ mixed >> 15) * 0x85EBCA6BU;
        sums[i % LC_SKETCH_SUMS] += mixed >> 31 ? values[i] : -values[i];
    }
}

void lc_draw_sketch(const lc_row_layout *layout, const float *difference, lc_sketch *sketch) {
    int64_t sizes[LC_GROUP_COUNT] = {0}, seen[LC_GROUP_COUNT] = {0};
    for (int64_t row = 0; row < layout->count; row++)
        sizes[layout->groups[row]]++;
    sketch->count = 0;
    for (int64_t row = 0; row < layout->count; row++) {
        const lc_row_group group = layout->groups[row];
        if (seen[group]++ % ((sizes[group] + LC_SKETCH_ROWS - 1) / LC_SKETCH_ROWS))
            continue;
        sketch->groups[sketch->count] = group;
        sketch_row(difference + row * layout->width, layout->width, sketch->sums[sketch->count++]);
    }
}

bool lc_measure_distance(const lc_row_layout *layout, const lc_sketch *one, const lc_sketch *other,
                         lc_levels *levels) {
    double *errors = lc_allocate(2 * (int64_t)one->count, sizeof *errors);
    if (!errors)
        return false;
    for (int row = 0; row < one->count; row++) {
        float gaps[LC_SKETCH_SUMS];
        for (int i = 0; i < LC_SKETCH_SUMS; i++)
            gaps[i] = one->sums[row][i] - other->sums[row][i];
        errors[row] = sqrt(sum_squares(gaps, LC_SKETCH_SUMS));
    }
    *levels = summarise(errors, one->groups, one->count, layout->may_hold_experts);
    free(errors);
    return true;
}

double lc_group_ratio(const lc_levels *errors, const lc_levels *noise, lc_row_group group) {
    const double own = noise->groups[group];
    if (!errors->counts[group])
        return 0;
    return errors->groups[group] /
           (errors->counts[group] < STEADY_ROWS ? fmax(own, noise->all) : own);
}

double lc_noise_ratio(const lc_levels *errors, const lc_levels *noise) {
    double ratio = errors->worst / (WORST_ROW_ROOM * noise->worst);
    for (int group = 0; group < LC_GROUP_COUNT; group++)
        ratio = fmax(ratio, lc_group_ratio(errors, noise, (lc_row_group)group));
    return ratio;
}

typedef struct products {
    double ee, ec, cc, values;
    double weight;
} products;

static products multiply(const float *before, const float *after, int64_t width) {
    double ee = 0, ec = 0, cc = 0, values = 0;
#pragma omp simd reduction(+ : ee, ec, cc, values)
    for (int64_t i = 0; i < width; i++) {
        const double e = before[i], c = e - after[i];
        ee += e * e;
        ec += e * c;
        cc += c * c;
        values += e != 0 || c != 0;
    }
    /* A row that the change leaves alone says nothing about it, and many would drown a few others.
     */
    return (products){ee, ec, cc, values, !(cc <= UNCHANGED_SQUARES * ee)};
}

/* The smallest change can tip the near tie that the port tipped, and would then seem to explain the
 * whole error. So no row counts for more than the middle one. */
static void level_rows(products *rows, int64_t count, double *spare) {
    double *errors = spare, *changes = spare + count;
    int64_t changed = 0;
    for (const products *row = rows; row < rows + count; row++) {
        errors[changed] = row->ee;
        changes[changed] = row->cc;
        changed += row->weight > 0;
    }
    const double error = lc_upper_median(errors, changed),
                 change = lc_upper_median(changes, changed);
    for (products *row = rows; row < rows + count; row++)
        row->weight *= fmin(fmin(error / row->ee, change / row->cc), changed >= STEADY_ROWS / 2);
}

/* Rounding is alike within a row, which shares its input, and within a column, which shares its
 * weights. So the error of the share is the largest of three: by values, by rows and by columns. */
static lc_projection project(const lc_row_layout *layout, const products *rows, const float *before,
                             const float *after, double *columns) {
    products sums = {0};
    int64_t changed = 0;
    for (const products *row = rows; row < rows + layout->count; row++) {
        changed += row->weight > 0;
        sums = (products){sums.ee + row->weight * row->ee, sums.ec + row->weight * row->ec,
                          sums.cc + row->weight * row->cc,
                          sums.values + (row->weight > 0) * row->values, 0};
    }
    if (!isfinite(sums.ee + sums.cc) || !(sums.ee > 0))
        return (lc_projection){.share_error = INFINITY};
    const int64_t width = layout->width;
    const double share = sums.ec / sums.cc;
    double by_rows = 0, by_columns = 0;
    for (int64_t row = 0; row < layout->count; row++) {
        const double weight = rows[row].weight,
                     sum = weight * (rows[row].ec - share * rows[row].cc);
        by_rows += sum * sum;
        for (int64_t i = 0; i < width; i++) {
            const double e = before[row * width + i], c = e - after[row * width + i];
            columns[i] += weight * (e - share * c) * c;
        }
    }
    for (int64_t i = 0; i < width; i++)
        by_columns += columns[i] * columns[i];
    const double by_values = fmax(sums.ee - share * sums.ec, 0) / sums.values * sums.cc;
    return (lc_projection){sums.ec / sqrt(sums.ee * sums.cc), share,
                           sqrt(fmax(by_values, fmax(by_rows, by_columns))) / sums.cc,
                           sqrt(sums.cc / (double)layout->count), changed};
}

bool lc_project(const lc_row_layout *layout, const float *before, const float *after,
                lc_projection *projection) {
    const int64_t count = layout->count, width = layout->width;
    products *rows = lc_allocate(count, sizeof *rows);
    double *spare = lc_allocate(width + 2 * count, sizeof *spare);
    const bool has_memory = rows && spare;
    for (int64_t row = 0; row < count && has_memory; row++)
        rows[row] = multiply(before + row * width, after + row * width, width);
    if (has_memory && layout->may_hold_experts)
        level_rows(rows, count, spare + width);
    if (has_memory)
        *projection = project(layout, rows, before, after, spare);
    free(rows);
    free(spare);
    return has_memory;
}
