#include "host/case/rows.h"

#include <stdlib.h>

/* The positions that a tensor has rows for, in each entry. */
typedef struct span {
    int64_t first, count; /* a count of 0 where it has no rows for tokens */
} span;

static span find_span(const lc_alignment *alignment, int role, int64_t rows) {
    const lc_sequence *sequence = alignment->sides[role];
    const int64_t length = alignment->lengths[role], first_row = alignment->first_rows[role];
    if (sequence->own_rows)
        return (span){lc_max(length - sequence->own_row_count, 0),
                      rows == sequence->record_row_count ? sequence->own_row_count : 0};
    const int64_t count = rows % sequence->entry_count ? 0 : rows / sequence->entry_count;
    if (count == length - first_row)
        return (span){first_row, count};
    /* A port may pad its logits and not its layers, and generation leaves a token without a row. */
    return (span){0, count == length || (count == sequence->token_count && !first_row) ? count : 0};
}

bool lc_are_token_rows(const lc_alignment *alignment, int role, int64_t rows) {
    return find_span(alignment, role, rows).count > 0;
}

/* `index` counts within the span. */
static int64_t stored_row(const lc_sequence *sequence, span own, int64_t index, int64_t head,
                          int64_t heads, bool is_by_head) {
    if (is_by_head)
        return (sequence->entry * heads + head) * own.count + index;
    return (sequence->own_rows ? sequence->own_rows[index] : sequence->entry * own.count + index) *
               heads +
           head;
}

int64_t lc_row_of_position(const lc_alignment *alignment, int role, int64_t rows,
                           int64_t position) {
    const span own = find_span(alignment, role, rows);
    if (position < own.first || position >= own.first + own.count)
        return -1;
    return stored_row(alignment->sides[role], own, position - own.first, 0, 1, false);
}

static bool allocate_rows(lc_row_plan *plan, int64_t count) {
    plan->count = count;
    plan->kinds = lc_allocate(count, sizeof *plan->kinds);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        plan->rows[role] = lc_allocate(count, sizeof *plan->rows[role]);
    plan->shared = lc_allocate(count, sizeof *plan->shared);
    return plan->kinds && plan->shared && plan->rows[LC_GOLDEN] && plan->rows[LC_PORT];
}

static int64_t count_heads(const lc_alignment *alignment, int64_t rows) {
    const lc_sequence *golden = alignment->sides[LC_GOLDEN];
    const int64_t computed = alignment->lengths[LC_GOLDEN] - alignment->first_rows[LC_GOLDEN];
    const int64_t tokens =
        golden->own_rows ? golden->record_row_count : golden->entry_count * computed;
    if (lc_are_token_rows(alignment, LC_GOLDEN, rows))
        return 1;
    return tokens > 0 && rows % tokens == 0 ? rows / tokens : 0;
}

/* False only for lack of memory. A plan that does not fit is left without rows. */
static bool plan_by_token(const lc_alignment *alignment, lc_row_plan *plan) {
    const int64_t heads = count_heads(alignment, plan->stored_rows[LC_GOLDEN]);
    const bool is_by_head[] = {plan->order == LC_GOLDEN_BY_HEAD || plan->order == LC_BOTH_BY_HEAD,
                               plan->order == LC_PORT_BY_HEAD || plan->order == LC_BOTH_BY_HEAD};
    span spans[LC_ROLE_COUNT];
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        if (!heads || plan->stored_rows[role] % heads ||
            (is_by_head[role] && (heads == 1 || alignment->sides[role]->own_rows)))
            return true;
        spans[role] = find_span(alignment, role, plan->stored_rows[role] / heads);
        if (!spans[role].count)
            return true;
    }
    const span golden = spans[LC_GOLDEN], port = spans[LC_PORT];
    const int64_t positions = lc_min(golden.count, alignment->lengths[LC_GOLDEN] - golden.first);
    if (!allocate_rows(plan, positions * heads))
        return false;
    plan->has_token_rows = heads == 1;
    plan->heads = heads;
    plan->first_position = golden.first;
    for (int64_t i = 0; i < plan->count; i++) {
        const lc_place *place = &alignment->places[golden.first + i / heads];
        const int64_t indices[] = {i / heads, place->port_position - port.first};
        const bool is_shared = place->port_position >= port.first && indices[LC_PORT] < port.count;
        plan->kinds[i] = is_shared ? place->kind : LC_PADDING_ROW;
        for (int role = 0; role < LC_ROLE_COUNT; role++)
            plan->rows[role][i] =
                is_shared ? stored_row(alignment->sides[role], spans[role], indices[role],
                                       i % heads, heads, is_by_head[role])
                          : -1;
    }
    return true;
}

static int64_t count_placeholders(const lc_vision_ids *vision, lc_vision_token slot,
                                  const lc_sequence *sequence) {
    int64_t count = 0;
    for (int64_t i = 0; i < sequence->token_count; i++)
        count += lc_kind_of_token(vision, sequence->tokens[i]) == LC_IMAGE_ROW &&
                 (slot == LC_VISION_TOKEN_COUNT || sequence->tokens[i] == vision->slots[slot]);
    return count;
}

bool lc_find_share(const lc_alignment *alignment, int role, lc_vision_token slot, int64_t total,
                   int64_t *first, int64_t *count) {
    const lc_sequence *own = alignment->sides[role];
    *first = 0;
    *count = total;
    if (own->entry_count == 1)
        return true;
    int64_t before = 0, all = 0;
    for (const lc_sequence *each = own - own->entry; each < own - own->entry + own->entry_count;
         each++) {
        before = each == own ? all : before;
        all += count_placeholders(&alignment->vision, slot, each);
    }
    const int64_t share = count_placeholders(&alignment->vision, slot, own);
    if (!all || total > INT64_MAX / all || total * before % all || total * share % all)
        return false;
    *first = total * before / all;
    *count = total * share / all;
    return true;
}

static bool plan_own_rows(const lc_alignment *alignment, lc_row_plan *plan) {
    int64_t firsts[LC_ROLE_COUNT], counts[LC_ROLE_COUNT];
    bool has_shares = true;
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        has_shares &= lc_find_share(alignment, role, LC_VISION_TOKEN_COUNT, plan->stored_rows[role],
                                    &firsts[role], &counts[role]);
    /* Where the entries' shares are unknown, two like batches can still be compared whole. */
    if (!has_shares) {
        if (alignment->sides[LC_GOLDEN]->entry_count != alignment->sides[LC_PORT]->entry_count)
            return true;
        firsts[LC_GOLDEN] = firsts[LC_PORT] = 0;
        memcpy(counts, plan->stored_rows, sizeof counts);
    }
    if (counts[LC_GOLDEN] != counts[LC_PORT])
        return true;
    if (!allocate_rows(plan, counts[LC_GOLDEN]))
        return false;
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        for (int64_t i = 0; i < plan->count; i++)
            plan->rows[role][i] = firsts[role] + i;
    return true;
}

static void free_rows(lc_row_plan *plan) {
    free(plan->rows[LC_GOLDEN]);
    free(plan->rows[LC_PORT]);
    free(plan->kinds);
    free(plan->shared);
}

lc_status lc_plan_rows(lc_planner *planner, int64_t golden_rows, int64_t port_rows,
                       lc_row_order order, const lc_row_plan **found, lc_error *error) {
    for (*found = planner->plans; *found; *found = (*found)->next)
        if ((*found)->stored_rows[LC_GOLDEN] == golden_rows &&
            (*found)->stored_rows[LC_PORT] == port_rows && (*found)->order == order)
            return LC_OK;
    lc_row_plan made = {{golden_rows, port_rows}, order, .next = planner->plans};
    const bool has_memory =
        (order == LC_OWN_ROWS ? plan_own_rows : plan_by_token)(planner->alignment, &made);
    if (has_memory && !made.kinds)
        return LC_OK;
    lc_row_plan *plan = has_memory ? lc_allocate(1, sizeof *plan) : NULL;
    if (!plan) {
        free_rows(&made);
        return lc_out_of_memory(error);
    }
    for (int64_t i = 0; i < made.count; i++)
        if (made.kinds[i] != LC_PADDING_ROW)
            made.shared[made.shared_count++] = i;
    *plan = made;
    *found = planner->plans = plan;
    return LC_OK;
}

void lc_free_plans(lc_planner *planner) {
    while (planner->plans) {
        lc_row_plan *plan = planner->plans;
        planner->plans = plan->next;
        free_rows(plan);
        free(plan);
    }
}
