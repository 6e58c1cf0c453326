/* A record's activations, and the ways in which a port's tensor may hold a golden's rows. */
#ifndef LC_HOST_CASE_ACTIVATIONS_H
#define LC_HOST_CASE_ACTIVATIONS_H

#include "host/case/rows.h"

typedef struct lc_activations {
    const lc_tensor **items; /* for free(); in the order of execution, as far as that is known */
    int64_t count;
    bool has_order;
} lc_activations;

/* Those that `order`, a list of names or NULL, has come first, then the rest by name, and last what
 * enters the LM head. Tensors without a name are left out, and so are the golden's empty ones. */
lc_status lc_list_activations(const lc_sequence *sequence, int role, const char *order,
                              lc_activations *list, lc_error *error);

/* Whether two names differ only in their numbers, as one module's do from layer to layer. */
bool lc_are_one_kind(const char *name, const char *other);

static inline int64_t lc_row_width(const lc_tensor *tensor) {
    return tensor->shape.rank ? tensor->shape.sizes[tensor->shape.rank - 1] : 1;
}

static inline int64_t lc_row_count(const lc_tensor *tensor) {
    return lc_shape_count(&tensor->shape) / lc_row_width(tensor);
}

/* It depends only on the two shapes, so `port` has no source. */
typedef struct lc_arrangement {
    lc_matrix port;
    const lc_row_plan *plan;
} lc_arrangement;

typedef struct lc_arrangements {
    lc_arrangement items[LC_FORM_COUNT * LC_ROW_ORDER_COUNT];
    int count;
} lc_arrangements;

/* All that the shapes allow, the likeliest first. Only tensors that are known to belong together
 * may have rows that are cut anywhere. */
lc_status lc_list_arrangements(lc_planner *planner, const lc_tensor *golden, const lc_tensor *port,
                               bool belong_together, lc_arrangements *found, lc_error *error);

/* Such as "transposed"; NULL where the port's axes are in the golden's order. */
const char *lc_describe_arrangement(const lc_arrangement *arrangement);

/* What the port's tensor is held against: one of the golden's, or the sum or difference of two. */
typedef struct lc_expected {
    const lc_tensor *first, *second; /* the second may be NULL */
    float sign;
} lc_expected;

/* Each view has the plan's rows. */
void lc_view_golden(lc_view *view, const char *name, lc_expected expected,
                    const lc_arrangement *arrangement);
void lc_view_port(lc_view *view, const lc_tensor *port, const lc_arrangement *arrangement);

#endif
