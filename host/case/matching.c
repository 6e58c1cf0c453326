/* Sorting all costs would take too long. Instead it follows a chain from each item to its cheapest
 * partner, along which the costs fall, until two choose each other. No cheaper pair can involve
 * either of those, and the rest of the chain stays valid, so the table is read only a few times. */
#include "host/case/matching.h"

#include "core/memory.h"

#include <stdlib.h>

/* Items are the rows, and then the columns. */
typedef struct table {
    const float *costs;
    int64_t rows, columns;
    float limit;
    bool *is_done;
} table;

static int64_t cheapest_partner(const table *self, int64_t item) {
    const bool is_row = item < self->rows;
    const int64_t first = is_row ? self->rows : 0, count = is_row ? self->columns : self->rows;
    const float *costs = self->costs + (is_row ? item * self->columns : item - self->rows);
    const int64_t step = is_row ? 1 : self->columns;
    int64_t best = -1;
    float least = self->limit;
    for (int64_t i = 0; i < count; i++) {
        if (!self->is_done[first + i] && costs[i * step] < least) {
            least = costs[i * step];
            best = first + i;
        }
    }
    return best;
}

static void follow_chain(const table *self, int64_t start, int64_t *chain, int64_t *partners) {
    chain[0] = start;
    for (int64_t length = 1; length > 0;) {
        const int64_t item = chain[length - 1], partner = cheapest_partner(self, item);
        if (partner >= 0 && (length < 2 || partner != chain[length - 2])) {
            chain[length++] = partner;
            continue;
        }
        self->is_done[chain[--length]] = true;
        if (partner < 0)
            continue;
        self->is_done[chain[--length]] = true;
        partners[lc_min(item, partner)] = lc_max(item, partner) - self->rows;
    }
}

lc_status lc_match_cheapest(const float *costs, int64_t rows, int64_t columns, float limit,
                            int64_t *partners, lc_error *error) {
    const table self = {costs, rows, columns, limit, lc_allocate(rows + columns, sizeof(bool))};
    int64_t *chain = lc_allocate(rows + columns, sizeof *chain);
    const bool has_memory = self.is_done && chain;
    for (int64_t row = 0; row < rows; row++)
        partners[row] = -1;
    for (int64_t row = 0; has_memory && row < rows; row++)
        if (!self.is_done[row])
            follow_chain(&self, row, chain, partners);
    free(self.is_done);
    free(chain);
    return has_memory ? LC_OK : lc_out_of_memory(error);
}
