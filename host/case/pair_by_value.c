/* Each round holds every free tensor of the golden against every free one of the port, and pairs
 * the nearest first. Rounds go from the surest evidence to the weakest, so that a faulty tensor
 * cannot take a healthy one's partner. */
#include "host/case/pair_by_value.h"

#include "core/dtype.h"
#include "host/case/likeness.h"
#include "host/case/matching.h"
#include "host/case/neighbours.h"
#include "host/case/residuals.h"

#include <stdlib.h>

/* The table then takes 400 MB. */
#define MAX_TABLE_SIZE ((int64_t)1 << 26)

/* What speaks against a pair by position, on the scale of one minus a cosine. The samples of
 * unrelated tensors have cosines of up to about 0.3. */
#define OUTSIDE_NEIGHBOURS 1.0F
#define KIND_NOT_DUMPED 0.4F
#define LAST_NOT_FIRST 0.1F

typedef enum round_kind {
    CLOSE,
    CLOSE_WITH_RESIDUAL,
    RELATED,
    LEFT_OVER,
    ROUND_COUNT
} round_kind;

/* One side's free tensors, as indices of its activations, with those of one shape together. */
typedef struct free_list {
    int64_t *indices, count;
    lc_sample *samples;
} free_list;

typedef struct choice {
    uint8_t arrangement, residual;
} choice;

typedef struct search {
    lc_pairing *pairing;
    round_kind round;
    free_list sides[LC_ROLE_COUNT];
    float *costs; /* [free goldens, free ports] */
    choice *choices;
    int64_t *partners;
} search;

/* The free tensors of one shape on each side. */
typedef struct block {
    int64_t begin[LC_ROLE_COUNT], end[LC_ROLE_COUNT];
} block;

static const lc_tensor *free_tensor(const search *self, int role, int64_t at) {
    return self->pairing->sides[role].items[self->sides[role].indices[at]];
}

static int by_shape(const void *a, const void *b, void *activations) {
    const int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    const lc_tensor **items = ((const lc_activations *)activations)->items;
    const lc_shape *one = &items[first]->shape, *other = &items[second]->shape;
    const int order = one->rank != other->rank ? one->rank - other->rank
                                               : memcmp(one->sizes, other->sizes,
                                                        (size_t)one->rank * sizeof *one->sizes);
    return order ? order : (first > second) - (first < second);
}

static void list_free(search *self, int role) {
    lc_activations *all = &self->pairing->sides[role];
    free_list *list = &self->sides[role];
    list->count = 0;
    for (int64_t i = 0; i < all->count; i++)
        if (lc_dtype_is_float(all->items[i]->source.dtype) &&
            !(role == LC_GOLDEN ? self->pairing->pairs[i].by != LC_UNPAIRED
                                : self->pairing->is_taken[i]))
            list->indices[list->count++] = i;
    qsort_r(list->indices, (size_t)list->count, sizeof *list->indices, by_shape, all);
}

static int64_t end_of_shape(const search *self, int role, int64_t begin) {
    int64_t end = begin;
    while (end < self->sides[role].count && lc_shapes_equal(&free_tensor(self, role, end)->shape,
                                                            &free_tensor(self, role, begin)->shape))
        end++;
    return end;
}

/* Holds one of the golden's against the sampled ports of a block. */
static lc_status fill_row(search *self, const block *part, int64_t row,
                          const lc_arrangement *arrangement, choice chosen, lc_error *error) {
    const lc_expected expected = lc_with_residual(
        &self->pairing->sides[LC_GOLDEN], self->sides[LC_GOLDEN].indices[row], chosen.residual);
    if (!expected.first)
        return LC_OK;
    lc_view view;
    lc_sample golden;
    lc_view_golden(&view, NULL, expected, arrangement);
    LC_TRY(lc_take_sample(&view, arrangement->plan, &golden, error));
    const free_list *ports = &self->sides[LC_PORT];
    /* Being equal to a later tensor may yet prove to be chance, so an equally close sum goes first.
     */
    const float weight = chosen.residual && !expected.second ? 1.1F : 1;
    for (int64_t column = part->begin[LC_PORT]; column < part->end[LC_PORT]; column++) {
        const float cost = self->round == LEFT_OVER
                               ? lc_sample_angle(&golden, &ports->samples[column])
                               : weight * lc_sample_distance(&golden, &ports->samples[column],
                                                             self->round < RELATED);
        if (cost < self->costs[row * ports->count + column]) {
            self->costs[row * ports->count + column] = cost;
            self->choices[row * ports->count + column] = chosen;
        }
    }
    return LC_OK;
}

static lc_status fill_block(search *self, const block *part, lc_error *error) {
    lc_arrangements all;
    LC_TRY(lc_list_arrangements(
        &self->pairing->planner, free_tensor(self, LC_GOLDEN, part->begin[LC_GOLDEN]),
        free_tensor(self, LC_PORT, part->begin[LC_PORT]), false, &all, error));
    for (int index = 0; index < all.count; index++) {
        const lc_arrangement *arrangement = &all.items[index];
        for (int64_t column = part->begin[LC_PORT]; column < part->end[LC_PORT]; column++) {
            lc_view view;
            lc_view_port(&view, free_tensor(self, LC_PORT, column), arrangement);
            LC_TRY(lc_take_sample(&view, arrangement->plan, &self->sides[LC_PORT].samples[column],
                                  error));
        }
        for (int64_t row = part->begin[LC_GOLDEN]; row < part->end[LC_GOLDEN]; row++) {
            const int first =
                self->round == CLOSE ? 0
                : self->round == CLOSE_WITH_RESIDUAL
                    ? 1
                    : lc_usual_residual(self->pairing, self->sides[LC_GOLDEN].indices[row]);
            const int end = self->round == CLOSE_WITH_RESIDUAL ? LC_RESIDUAL_WAYS : first + 1;
            for (int way = first; way < end; way++)
                LC_TRY(fill_row(self, part, row, arrangement,
                                (choice){(uint8_t)index, (uint8_t)way}, error));
        }
    }
    return LC_OK;
}

static lc_status fill_table(search *self, lc_error *error) {
    const int64_t rows = self->sides[LC_GOLDEN].count, columns = self->sides[LC_PORT].count;
    for (int64_t i = 0; i < rows * columns; i++)
        self->costs[i] = INFINITY;
    for (block part = {0}; (part.begin[LC_GOLDEN] = part.end[LC_GOLDEN]) < rows;) {
        part.end[LC_GOLDEN] = end_of_shape(self, LC_GOLDEN, part.begin[LC_GOLDEN]);
        for (part.end[LC_PORT] = 0; (part.begin[LC_PORT] = part.end[LC_PORT]) < columns;) {
            part.end[LC_PORT] = end_of_shape(self, LC_PORT, part.begin[LC_PORT]);
            LC_TRY(fill_block(self, &part, error));
        }
    }
    return LC_OK;
}

static void weigh_neighbours(search *self) {
    const lc_pairing *pairing = self->pairing;
    const int64_t count = pairing->sides[LC_GOLDEN].count, columns = self->sides[LC_PORT].count;
    const bool is_in_order = lc_is_port_in_order(pairing);
    for (int64_t row = 0; row < self->sides[LC_GOLDEN].count; row++) {
        const int64_t index = self->sides[LC_GOLDEN].indices[row];
        const lc_neighbours near = lc_find_neighbours(pairing, index);
        const float own = (near.is_kind_dumped ? 0 : KIND_NOT_DUMPED) +
                          LAST_NOT_FIRST * (float)index / (float)count;
        for (int64_t column = 0; column < columns; column++) {
            const int64_t port = self->sides[LC_PORT].indices[column];
            const bool is_outside = is_in_order && (port < near.before || port > near.after);
            self->costs[row * columns + column] += own + (is_outside ? OUTSIDE_NEIGHBOURS : 0);
        }
    }
}

/* The residual stream changes little from layer to layer, so being near one of its tensors proves
 * nothing if another is about as near. Equal distances come from one tensor under two names. */
static bool is_ambiguous(const search *self, int64_t row, int64_t column) {
    const int64_t columns = self->sides[LC_PORT].count;
    const float own = self->costs[row * columns + column];
    for (int64_t other = 0; other < self->sides[LC_GOLDEN].count; other++)
        if (self->costs[other * columns + column] != own &&
            self->costs[other * columns + column] < 2 * own)
            return true;
    return false;
}

static lc_status take_partner(search *self, int64_t row, int64_t column, lc_error *error) {
    lc_pairing *pairing = self->pairing;
    const int64_t index = self->sides[LC_GOLDEN].indices[row];
    const choice chosen = self->choices[row * self->sides[LC_PORT].count + column];
    lc_pair *pair = &pairing->pairs[index];
    const lc_pair unpaired = *pair;
    lc_arrangements all;
    LC_TRY(lc_list_arrangements(&pairing->planner, pair->golden, free_tensor(self, LC_PORT, column),
                                false, &all, error));
    const bool is_sure =
        self->round < RELATED || (self->round == RELATED && !is_ambiguous(self, row, column));
    *pair = (lc_pair){pair->golden,
                      free_tensor(self, LC_PORT, column),
                      self->sides[LC_PORT].indices[column],
                      is_sure ? LC_BY_VALUE : LC_BY_POSITION,
                      all.items[chosen.arrangement],
                      chosen.residual,
                      lc_with_residual(&pairing->sides[LC_GOLDEN], index, chosen.residual)};
    bool holds = is_sure || self->round == LEFT_OVER;
    if (self->round == CLOSE_WITH_RESIDUAL)
        LC_TRY(lc_has_residual(pairing, pair, chosen.residual, &holds, error));
    pairing->is_taken[pair->port_index] = holds;
    *pair = holds ? *pair : unpaired;
    return LC_OK;
}

static lc_status run_rounds(search *self, lc_error *error) {
    static const float limits[ROUND_COUNT] = {LC_CLOSE_DISTANCE, LC_CLOSE_DISTANCE,
                                              LC_RELATED_DISTANCE, INFINITY};
    for (; self->round < ROUND_COUNT && self->sides[LC_GOLDEN].count && self->sides[LC_PORT].count;
         self->round++) {
        LC_TRY(fill_table(self, error));
        if (self->round == LEFT_OVER)
            weigh_neighbours(self);
        LC_TRY(lc_match_cheapest(self->costs, self->sides[LC_GOLDEN].count,
                                 self->sides[LC_PORT].count, limits[self->round], self->partners,
                                 error));
        for (int64_t row = 0; row < self->sides[LC_GOLDEN].count; row++)
            if (self->partners[row] >= 0)
                LC_TRY(take_partner(self, row, self->partners[row], error));
        if (self->round == RELATED)
            lc_move_strays(self->pairing);
        for (int role = 0; role < LC_ROLE_COUNT; role++)
            list_free(self, role);
    }
    if (self->round <= RELATED)
        lc_move_strays(self->pairing);
    return LC_OK;
}

static lc_status start_search(search *self, lc_error *error) {
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        if (!(self->sides[role].indices =
                  lc_allocate(self->pairing->sides[role].count, sizeof(int64_t))))
            return lc_out_of_memory(error);
        list_free(self, role);
    }
    const int64_t rows = self->sides[LC_GOLDEN].count, columns = self->sides[LC_PORT].count;
    self->pairing->are_too_many = rows * columns > MAX_TABLE_SIZE;
    if (self->pairing->are_too_many)
        return LC_OK;
    self->costs = lc_allocate(rows * columns, sizeof *self->costs);
    self->choices = lc_allocate(rows * columns, sizeof *self->choices);
    self->partners = lc_allocate(rows, sizeof *self->partners);
    self->sides[LC_PORT].samples = lc_allocate(columns, sizeof(lc_sample));
    return self->costs && self->choices && self->partners && self->sides[LC_PORT].samples
               ? run_rounds(self, error)
               : lc_out_of_memory(error);
}

lc_status lc_pair_by_value(lc_pairing *pairing, lc_error *error) {
    search self = {.pairing = pairing};
    const lc_status status = start_search(&self, error);
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        free(self.sides[role].indices);
        free(self.sides[role].samples);
    }
    free(self.costs);
    free(self.choices);
    free(self.partners);
    return status;
}
