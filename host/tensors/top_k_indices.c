/* The rule for top-k indices. Two correct kernels round their scores differently, so they may order
 * near ties differently, and one may take an index that the other ranks just beyond k. Only the
 * reference's scores can excuse such a difference: the port's would agree with its own mistake.
 * The reference has no score for an index beyond k, so those are judged by how often they occur. */
#include "host/tensors/judge.h"

#include "core/statistics.h"

#include <inttypes.h>
#include <stdlib.h>

/* Wider than the rounding of any 16-bit type. */
#define TIE_TOLERANCE 1.6e-2

/* From this many rows on, most of them cannot tie with an index beyond the k by chance. */
#define MIN_ROWS_TO_COUNT 16

/* Even among a million rows, no more than these come in from beyond the k by chance. */
#define MAX_CHANCE_INDICES 3

/* Sorting hides part of a row's errors, so it is allowed this many times the median row's. */
#define USUAL_ERROR_FACTOR 4

typedef struct placed_id {
    double id;
    int64_t place;
} placed_id;

/* One row along the last axis. */
typedef struct ranking {
    double *ids, *scores;
    placed_id *by_id;
} ranking;

typedef struct rankings {
    int64_t k, rows;
    ranking reference, port;
    double *row_errors; /* the largest difference between the two sides' scores in each row */
    double usual_error; /* what any row is allowed, however small its own */
    int64_t out_of_order, repeated;
    int64_t misplaced;     /* the reference's scores rule the index out */
    int64_t untied;        /* they do not tie, but the port's errors could reorder them */
    int64_t foreign;       /* the reference lacks the index, and so has no score for it */
    int64_t unlikely_rows; /* with a foreign index, and nothing that looks like a tie */
} rankings;

static int by_id_and_place(const void *left, const void *right) {
    const placed_id *a = left, *b = right;
    const int order = lc_order_doubles(&a->id, &b->id);
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

static void sort_ids(const ranking *row, int64_t k) {
    for (int64_t i = 0; i < k; i++)
        row->by_id[i] = (placed_id){row->ids[i], i};
    qsort(row->by_id, (size_t)k, sizeof *row->by_id, by_id_and_place);
}

static int64_t count_before(const ranking *row, int64_t k, placed_id key) {
    int64_t begin = 0;
    for (int64_t end = k; begin < end;) {
        const int64_t middle = begin + (end - begin) / 2;
        if (by_id_and_place(&row->by_id[middle], &key) < 0)
            begin = middle + 1;
        else
            end = middle;
    }
    return begin;
}

/* Sets *last to the last place that has the id, if one does. */
static int64_t occurrences(const ranking *row, int64_t k, double id, int64_t *last) {
    const int64_t begin = count_before(row, k, (placed_id){id, 0}),
                  end = count_before(row, k, (placed_id){id, k});
    if (end > begin)
        *last = row->by_id[end - 1].place;
    return end - begin;
}

/* Whether the kernel's errors can exchange two places. A score near 0 is a sum of larger terms, so
 * it is taken to be rounded as coarsely as the row's first. */
static bool may_swap(const rankings *self, int64_t row, int64_t place, int64_t other) {
    const double *scores = self->reference.scores;
    const double size = fmax(isfinite(scores[0]) ? fabs(scores[0]) : 0,
                             fmin(fabs(scores[place]), fabs(scores[other])));
    return scores[place] == scores[other] ||
           fabs(scores[place] - scores[other]) <=
               TIE_TOLERANCE * size + 2 * fmax(self->row_errors[row], self->usual_error);
}

/* A foreign index has tied with the reference's last. In the last place nothing shows that, but
 * the gap before it is about as wide as the one after. */
static bool looks_tied(const rankings *self, int64_t row, int64_t place) {
    const double *scores = self->reference.scores;
    const int64_t last = self->k - 1, other = place < last ? place : last - 1;
    return other >= 0 && (scores[other] == scores[last] ||
                          fabs(scores[other] - scores[last]) <= 2 * self->row_errors[row]);
}

/* Returns whether the index is foreign without looking tied. */
static bool judge_index(rankings *self, int64_t row, int64_t i) {
    const ranking *reference = &self->reference, *port = &self->port;
    const int64_t k = self->k;
    const double sign = reference->scores[0] < reference->scores[k - 1] ? -1 : 1;
    const double score = sign * port->scores[i];
    self->out_of_order += isnan(score) || (i > 0 && !(sign * port->scores[i - 1] >= score)) ||
                          (i + 1 < k && !(score >= sign * port->scores[i + 1]));
    /* An index that the reference lacks can only have tied with its last one. */
    int64_t place = k - 1, unused = 0;
    const int64_t expected = occurrences(reference, k, port->ids[i], &place);
    self->repeated += occurrences(port, k, port->ids[i], &unused) > lc_max(expected, 1);
    const double own = reference->scores[place], taken = reference->scores[i];
    /* Kernels fill the places that they have no candidate for with negative numbers. */
    const bool is_missing =
        !expected && !(port->ids[i] >= 0) && taken > LC_SUPPRESSED && isfinite(taken);
    self->misplaced += is_missing || !may_swap(self, row, place, i);
    self->untied += expected && own != taken && !(fabs(own - taken) <= TIE_TOLERANCE * fabs(taken));
    self->foreign += !expected;
    return !expected && !looks_tied(self, row, i);
}

static void judge_row(rankings *self, int64_t row) {
    sort_ids(&self->reference, self->k);
    sort_ids(&self->port, self->k);
    int64_t unlikely = 0;
    for (int64_t i = 0; i < self->k; i++)
        if (self->port.ids[i] != self->reference.ids[i])
            unlikely += judge_index(self, row, i);
    self->unlikely_rows += unlikely > 0;
    if (unlikely > lc_max(self->k / 2, MAX_CHANCE_INDICES))
        self->misplaced += unlikely;
}

static lc_status read_rows(const rankings *self, lc_tensor_pair pair, int64_t row,
                           double *reference, double *port, lc_error *error) {
    LC_TRY(
        lc_source_read_doubles(&pair.reference->source, row * self->k, self->k, reference, error));
    return lc_source_read_doubles(&pair.port->source, row * self->k, self->k, port, error);
}

/* The median keeps an outlier among the scores from excusing other rows. */
static lc_status measure_scores(rankings *self, lc_tensor_pair scores, lc_error *error) {
    const ranking *reference = &self->reference, *port = &self->port;
    double *sorted = self->row_errors + self->rows;
    for (int64_t row = 0; row < self->rows; row++) {
        LC_TRY(read_rows(self, scores, row, reference->scores, port->scores, error));
        for (int64_t i = 0; i < self->k; i++) {
            const double difference = fabs(port->scores[i] - reference->scores[i]);
            if (reference->scores[i] > LC_SUPPRESSED && isfinite(difference))
                self->row_errors[row] = fmax(self->row_errors[row], difference);
        }
        sorted[row] = self->row_errors[row];
    }
    lc_sort_doubles(sorted, self->rows);
    self->usual_error =
        fmin(USUAL_ERROR_FACTOR * sorted[(self->rows - 1) / 2], sorted[self->rows - 1]);
    return LC_OK;
}

static lc_status judge_rows(rankings *self, lc_tensor_pair indices, lc_tensor_pair scores,
                            lc_error *error) {
    const ranking *reference = &self->reference, *port = &self->port;
    LC_TRY(measure_scores(self, scores, error));
    for (int64_t row = 0; row < self->rows; row++) {
        LC_TRY(read_rows(self, indices, row, reference->ids, port->ids, error));
        if (memcmp(reference->ids, port->ids, (size_t)self->k * sizeof *port->ids) == 0)
            continue;
        LC_TRY(read_rows(self, scores, row, reference->scores, port->scores, error));
        judge_row(self, row);
    }
    return LC_OK;
}

static void give_verdict(const rankings *self, lc_tensor_result *result, lc_messages *warnings) {
    if (self->out_of_order)
        lc_fail_tensor(result,
                       "%" PRId64 " indices differ where the port's scores are out of order",
                       self->out_of_order);
    if (self->repeated)
        lc_fail_tensor(result, "%" PRId64 " indices are repeated within their row", self->repeated);
    if (self->misplaced)
        lc_fail_tensor(result,
                       "%" PRId64 " indices differ in a way that the reference's scores rule out",
                       self->misplaced);
    if (self->rows >= MIN_ROWS_TO_COUNT && 2 * self->unlikely_rows > self->rows)
        lc_fail_tensor(result,
                       "%" PRId64 " of %" PRId64
                       " rows have an index that the reference lacks, without a tie",
                       self->unlikely_rows, self->rows);
    if (result->passed && self->untied + self->foreign)
        lc_add_message(warnings,
                       "'%s' passes the top-k rule, but %" PRId64
                       " of its indices differ in a way that the reference's scores cannot confirm",
                       result->name, self->untied + self->foreign);
    const int64_t faults = self->out_of_order + self->repeated + self->misplaced +
                           (result->passed ? 0 : self->unlikely_rows);
    result->allowed_bad = lc_max(result->state.bad - faults, 0);
}

lc_status lc_judge_top_k(lc_tensor_pair indices, lc_tensor_pair scores, lc_tensor_result *result,
                         lc_messages *warnings, lc_error *error) {
    if (!result->state.bad)
        return LC_OK;
    const int64_t k = result->shape.rank ? result->shape.sizes[result->shape.rank - 1] : 1;
    double *values = lc_allocate(k, 4 * sizeof *values);
    placed_id *sorted = lc_allocate(k, 2 * sizeof *sorted);
    const int64_t rows = lc_shape_count(&result->shape) / k;
    double *row_errors = lc_allocate(rows, 2 * sizeof *row_errors);
    lc_status status = values && sorted && row_errors ? LC_OK : lc_out_of_memory(error);
    if (status == LC_OK) {
        rankings self = {.k = k,
                         .rows = rows,
                         .row_errors = row_errors,
                         .reference = {values, values + k, sorted},
                         .port = {values + 2 * k, values + 3 * k, sorted + k}};
        status = judge_rows(&self, indices, scores, error);
        give_verdict(&self, result, warnings);
    }
    free(values);
    free(sorted);
    free(row_errors);
    return status;
}
