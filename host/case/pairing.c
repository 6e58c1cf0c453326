#include "host/case/pairing.h"

#include "core/dtype.h"
#include "host/case/likeness.h"
#include "host/case/neighbours.h"
#include "host/case/pair_by_value.h"
#include "host/case/residuals.h"

#include <stdlib.h>

/* Another arrangement must be this much nearer than the likeliest one, so that chance cannot
 * choose it for a faulty tensor. */
#define CLEARLY_NEARER 0.5F

static lc_status choose_arrangement(lc_pairing *self, lc_pair *pair, float *distance,
                                    lc_error *error) {
    lc_arrangements all;
    LC_TRY(lc_list_arrangements(&self->planner, pair->golden, pair->port, true, &all, error));
    *distance = INFINITY;
    for (int i = 0; i < all.count && *distance >= LC_CLOSE_DISTANCE; i++) {
        lc_pair tried = *pair;
        float own;
        tried.arrangement = all.items[i];
        LC_TRY(lc_pair_distance(&tried, tried.expected, &own, error));
        if (i == 0 || own < CLEARLY_NEARER * *distance) {
            *pair = tried;
            *distance = own;
        }
    }
    return LC_OK;
}

static void add_residual(lc_pairing *self, lc_pair *pair, int way) {
    pair->residual = way;
    pair->expected = lc_with_residual(&self->sides[LC_GOLDEN], pair - self->pairs, way);
}

static lc_status line_up(lc_pairing *self, lc_pair *pair, lc_error *error) {
    float plain;
    LC_TRY(choose_arrangement(self, pair, &plain, error));
    if (!pair->arrangement.plan || !lc_dtype_is_float(pair->golden->source.dtype))
        return LC_OK;
    float nearest = fminf(CLEARLY_NEARER * plain, LC_CLOSE_DISTANCE);
    for (int way = 1; way < LC_RESIDUAL_WAYS && plain >= LC_RELATED_DISTANCE; way++) {
        bool has;
        float distance = INFINITY;
        LC_TRY(lc_has_residual(self, pair, way, &has, error));
        if (has)
            LC_TRY(lc_pair_distance(
                pair, lc_with_residual(&self->sides[LC_GOLDEN], pair - self->pairs, way), &distance,
                error));
        if (distance < nearest)
            add_residual(self, pair, way);
        nearest = fminf(nearest, distance);
    }
    return LC_OK;
}

static int by_name(const void *a, const void *b, void *activations) {
    const lc_tensor **items = ((const lc_activations *)activations)->items;
    return strcmp(items[*(const int64_t *)a]->name, items[*(const int64_t *)b]->name);
}

/* `sorted` has room for the indices of both sides' activations. */
static void match_names(lc_pairing *self, int64_t *sorted) {
    int64_t *const lists[] = {sorted, sorted + self->sides[LC_GOLDEN].count};
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        for (int64_t i = 0; i < self->sides[role].count; i++)
            lists[role][i] = i;
        qsort_r(lists[role], (size_t)self->sides[role].count, sizeof *sorted, by_name,
                &self->sides[role]);
    }
    for (int64_t g = 0, p = 0;
         g < self->sides[LC_GOLDEN].count && p < self->sides[LC_PORT].count;) {
        lc_pair *pair = &self->pairs[lists[LC_GOLDEN][g]];
        const int64_t index = lists[LC_PORT][p];
        const lc_tensor *port = self->sides[LC_PORT].items[index];
        const int order = strcmp(pair->golden->name, port->name);
        if (order == 0) {
            *pair = (lc_pair){pair->golden, port, index, LC_BY_NAME,
                              .expected = {.first = pair->golden}};
            self->is_taken[index] = true;
        }
        g += order <= 0;
        p += order >= 0;
    }
}

static lc_status pair_by_name(lc_pairing *self, lc_error *error) {
    const int64_t count = self->sides[LC_GOLDEN].count;
    int64_t *sorted = lc_allocate(count + self->sides[LC_PORT].count, sizeof *sorted);
    if (!sorted)
        return lc_out_of_memory(error);
    match_names(self, sorted);
    free(sorted);
    bool has_residuals = false;
    for (lc_pair *pair = self->pairs; pair < self->pairs + count; pair++) {
        if (pair->by)
            LC_TRY(line_up(self, pair, error));
        has_residuals |= pair->residual != 0;
    }
    /* A faulty tensor is close to nothing, but was dumped like the others of its kind. */
    for (lc_pair *pair = self->pairs; has_residuals && pair < self->pairs + count; pair++) {
        const int way = pair->arrangement.plan && !pair->residual
                            ? lc_usual_residual(self, pair - self->pairs)
                            : 0;
        float plain = 0;
        if (way)
            LC_TRY(lc_pair_distance(pair, pair->expected, &plain, error));
        if (plain >= LC_RELATED_DISTANCE)
            add_residual(self, pair, way);
    }
    return LC_OK;
}

static const char *order_of(const lc_alignment *alignment, int role) {
    const char *order = lc_record_metadata(alignment->sides[role]->record, "order");
    return order || role == LC_PORT
               ? order
               : lc_record_metadata(alignment->sides[LC_PORT]->record, "order");
}

static lc_status start_pairing(const lc_alignment *alignment, const char *golden_order,
                               lc_pairing *pairing, lc_error *error) {
    pairing->planner.alignment = alignment;
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        LC_TRY(lc_list_activations(alignment->sides[role], role,
                                   role == LC_GOLDEN ? golden_order : order_of(alignment, role),
                                   &pairing->sides[role], error));
    pairing->pairs = lc_allocate(pairing->sides[LC_GOLDEN].count, sizeof *pairing->pairs);
    pairing->is_taken = lc_allocate(pairing->sides[LC_PORT].count, sizeof *pairing->is_taken);
    if (!pairing->pairs || !pairing->is_taken)
        return lc_out_of_memory(error);
    for (int64_t i = 0; i < pairing->sides[LC_GOLDEN].count; i++)
        pairing->pairs[i].golden = pairing->sides[LC_GOLDEN].items[i];
    return pair_by_name(pairing, error);
}

lc_status lc_pair_activations(const lc_alignment *alignment, lc_pairing *pairing, lc_error *error) {
    LC_TRY(start_pairing(alignment, order_of(alignment, LC_GOLDEN), pairing, error));
    return lc_pair_by_value(pairing, error);
}

lc_status lc_pair_names_like(const lc_pairing *model, const lc_alignment *alignment,
                             lc_pairing *pairing, lc_error *error) {
    return start_pairing(alignment, order_of(model->planner.alignment, LC_GOLDEN), pairing, error);
}

void lc_free_pairing(lc_pairing *pairing) {
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        free(pairing->sides[role].items);
    free(pairing->pairs);
    free(pairing->is_taken);
    lc_free_plans(&pairing->planner);
}
