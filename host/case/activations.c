#include "host/case/activations.h"

#include "golden/names.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct ranked_tensor {
    const lc_tensor *tensor;
    int64_t rank;
} ranked_tensor;

static int by_name(const void *a, const void *b) {
    return strverscmp(((const ranked_tensor *)a)->tensor->name,
                      ((const ranked_tensor *)b)->tensor->name);
}

static int by_rank(const void *a, const void *b) {
    const int64_t first = ((const ranked_tensor *)a)->rank,
                  second = ((const ranked_tensor *)b)->rank;
    return first == second ? by_name(a, b) : first < second ? -1 : 1;
}

static bool is_activation(const lc_sequence *sequence, const lc_tensor *tensor) {
    if (lc_name_of(tensor->name) == LC_NAME_HIDDEN_STATES)
        return tensor != sequence->tensor || sequence->content == LC_HIDDEN_STATES;
    return *tensor->name && lc_kind_of(tensor->name) == LC_KIND_ACTIVATION &&
           tensor != sequence->tensor;
}

static void rank_by_order(char *order, ranked_tensor *ranked, lc_activations *list) {
    qsort(ranked, (size_t)list->count, sizeof *ranked, by_name);
    for (int64_t rank = 0; order; rank++) {
        const lc_tensor named = {.name = strsep(&order, ",")};
        ranked_tensor *found = bsearch(&(ranked_tensor){.tensor = &named}, ranked,
                                       (size_t)list->count, sizeof *ranked, by_name);
        if (found)
            found->rank = lc_min(found->rank, rank);
        list->has_order |= found != NULL;
    }
    qsort(ranked, (size_t)list->count, sizeof *ranked, by_rank);
}

lc_status lc_list_activations(const lc_sequence *sequence, int role, const char *order,
                              lc_activations *list, lc_error *error) {
    const lc_record *record = sequence->record;
    *list = (lc_activations){
        .items = lc_allocate((int64_t)record->tensor_count, sizeof(const lc_tensor *))};
    ranked_tensor *ranked = lc_allocate((int64_t)record->tensor_count, sizeof *ranked);
    char *names = strdup(order ? order : "");
    const bool has_memory = list->items && ranked && names;
    for (size_t i = 0; has_memory && i < record->tensor_count; i++) {
        const lc_tensor *tensor = &record->tensors[i];
        const bool is_last = lc_name_of(tensor->name) == LC_NAME_HIDDEN_STATES;
        if (is_activation(sequence, tensor) && (role == LC_PORT || lc_shape_count(&tensor->shape)))
            ranked[list->count++] = (ranked_tensor){tensor, INT64_MAX - !is_last};
    }
    if (has_memory)
        rank_by_order(names, ranked, list);
    for (int64_t i = 0; has_memory && i < list->count; i++)
        list->items[i] = ranked[i].tensor;
    free(ranked);
    free(names);
    return has_memory ? LC_OK : lc_out_of_memory(error);
}

bool lc_are_one_kind(const char *name, const char *other) {
    for (;; name++, other++) {
        while (isdigit((unsigned char)*name))
            name++;
        while (isdigit((unsigned char)*other))
            other++;
        if (*name != *other || !*name)
            return *name == *other;
    }
}

/* Counting from the last, which is 1. An axis that the tensor lacks has a size of 0. */
static int64_t size_from_end(const lc_tensor *tensor, int axis) {
    return axis <= tensor->shape.rank ? tensor->shape.sizes[tensor->shape.rank - axis] : 0;
}

/* False where the port's shape cannot have that form. */
static bool describe_form(const lc_tensor *port, int64_t width, lc_form form, bool belong_together,
                          lc_matrix *matrix) {
    const int64_t last = lc_row_width(port), before = size_from_end(port, 2);
    *matrix = (lc_matrix){.form = form, .width = width, .stride = width};
    if (form == LC_AS_STORED)
        return lc_shape_count(&port->shape) % width == 0 &&
               (belong_together || port->shape.rank < 2 || last % width == 0 ||
                last * before == width);
    matrix->block_rows = form == LC_TRANSPOSED ? last : before;
    matrix->head_width = form == LC_TRANSPOSED ? 1 : last;
    const int64_t heads = form == LC_TRANSPOSED ? before : size_from_end(port, 3);
    return heads > 1 && matrix->block_rows > 1 && heads * matrix->head_width == width;
}

/* Whether an axis counts one entry's tokens, or all of the record's. */
static bool counts_tokens(const lc_alignment *alignment, int role, const lc_tensor *tensor,
                          int axis) {
    const int64_t size = size_from_end(tensor, axis);
    return size > 0 &&
           (lc_are_token_rows(alignment, role, size) ||
            lc_are_token_rows(alignment, role, size * alignment->sides[role]->entry_count));
}

/* With several rows for each token, the golden's shape says how its own are ordered. The port's
 * shape only says which to try first, as it may have as many heads as tokens. */
static int list_orders(const lc_alignment *alignment, const lc_tensor *golden,
                       const lc_tensor *port, lc_row_order *orders) {
    const bool has_token_rows = lc_are_token_rows(alignment, LC_GOLDEN, lc_row_count(golden));
    const bool is_port_by_head =
        lc_row_width(port) == lc_row_width(golden) && counts_tokens(alignment, LC_PORT, port, 2);
    int count = 0;
    if (has_token_rows)
        orders[count++] = LC_BY_TOKEN;
    for (int i = 0; i < 2 && !has_token_rows && counts_tokens(alignment, LC_GOLDEN, golden, 2); i++)
        orders[count++] = is_port_by_head == !i ? LC_BOTH_BY_HEAD : LC_GOLDEN_BY_HEAD;
    for (int i = 0; i < 2 && !has_token_rows && counts_tokens(alignment, LC_GOLDEN, golden, 3); i++)
        orders[count++] = is_port_by_head == !i ? LC_PORT_BY_HEAD : LC_BY_TOKEN;
    orders[count++] = LC_OWN_ROWS;
    return count;
}

lc_status lc_list_arrangements(lc_planner *planner, const lc_tensor *golden, const lc_tensor *port,
                               bool belong_together, lc_arrangements *found, lc_error *error) {
    const int64_t width = lc_row_width(golden);
    found->count = 0;
    for (lc_form form = 0; form < LC_FORM_COUNT; form++) {
        lc_arrangement next;
        if (!describe_form(port, width, form, belong_together, &next.port))
            continue;
        lc_row_order orders[LC_ROW_ORDER_COUNT];
        const int before = found->count,
                  count = list_orders(planner->alignment, golden, port, orders);
        /* Rows are a tensor's own only where they cannot be the tokens'. */
        for (int i = 0; i < count && !(orders[i] == LC_OWN_ROWS && found->count > before); i++) {
            LC_TRY(lc_plan_rows(planner, lc_row_count(golden), lc_shape_count(&port->shape) / width,
                                orders[i], &next.plan, error));
            if (next.plan)
                found->items[found->count++] = next;
        }
    }
    /* A port that is not as wide as the golden has more likely turned its axes than recut them. */
    if (found->count == 2 && found->items[1].port.form != LC_AS_STORED &&
        lc_row_width(port) != width) {
        const lc_arrangement stored = found->items[0];
        found->items[0] = found->items[1];
        found->items[1] = stored;
    }
    return LC_OK;
}

const char *lc_describe_arrangement(const lc_arrangement *arrangement) {
    if (arrangement->port.form == LC_TRANSPOSED)
        return "transposed";
    if (arrangement->port.form == LC_HEADS_FIRST || arrangement->plan->order == LC_PORT_BY_HEAD)
        return "heads first";
    return arrangement->plan->order == LC_GOLDEN_BY_HEAD ? "tokens first" : NULL;
}

void lc_view_golden(lc_view *view, const char *name, lc_expected expected,
                    const lc_arrangement *arrangement) {
    const int64_t width = arrangement->port.width;
    const lc_matrix matrix = {&expected.first->source, .width = width, .stride = width,
                              .addend = expected.second ? &expected.second->source : NULL,
                              .sign = expected.sign};
    lc_open_view(view, name, &matrix, arrangement->plan->rows[LC_GOLDEN], arrangement->plan->count);
}

void lc_view_port(lc_view *view, const lc_tensor *port, const lc_arrangement *arrangement) {
    lc_matrix matrix = arrangement->port;
    matrix.source = &port->source;
    lc_open_view(view, port->name, &matrix, arrangement->plan->rows[LC_PORT],
                 arrangement->plan->count);
}
