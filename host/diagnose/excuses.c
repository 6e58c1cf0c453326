#include "host/diagnose/excuses.h"

#include "host/case/activations.h"

/* A small branch can lose a factor of a hundred on its way into a large residual stream. */
#define LEAST_SHARE_PASSED_ON 1e-3

/* A fault in q leaves k and v and their norms alone, so a few healthy steps prove nothing. */
#define STEPS_OFF_THE_PATH 5

static bool differs(const lc_later_step *later) {
    return !(later->step.error <= later->step.floor &&
             later->step.worst <= later->step.worst_floor);
}

/* Whether the error is missing from all later steps, up to the logits. */
static lc_excuse stops_here(const lc_later_step *steps, int64_t count,
                            const lc_later_step *logits) {
    const double least = LEAST_SHARE_PASSED_ON * steps->step.worst;
    if (!isfinite(least))
        return LC_NOT_EXCUSED;
    /* After the last attention an error stays in its row, and the logits may hold only some rows.
     * So a later activation must have them all. */
    bool are_rows_seen = false;
    for (const lc_later_step *later = steps + 1; later < steps + count; later++) {
        if (!later->name || !later->is_sure)
            continue;
        /* One that is dumped differently too shows nothing. The next step then answers for both. */
        if (!(later->step.worst < least) && !(differs(later) && later->step.worst > 100 * least))
            return LC_NOT_EXCUSED;
        are_rows_seen |=
            !differs(later) && (!steps->has_token_rows ||
                                (later->has_token_rows && later->row_count >= steps->row_count));
    }
    if (!are_rows_seen)
        return LC_NOT_EXCUSED;
    if (!logits)
        return LC_ASK_THE_LOGITS;
    return logits->name && logits->step.worst < least && !differs(logits) ? LC_EXCUSED
                                                                          : LC_NOT_EXCUSED;
}

/* Whether the steps that follow are healthy, so that a tensor paired by position is an extra. */
static lc_excuse is_an_extra(const lc_later_step *steps, int64_t count,
                             const lc_later_step *logits) {
    int healthy = 0;
    bool last_differs = false;
    for (const lc_later_step *later = steps + 1; later < steps + count; later++) {
        if (!later->name)
            continue;
        last_differs = differs(later);
        if (last_differs && later->is_sure)
            return LC_NOT_EXCUSED;
        if (!last_differs &&
            (++healthy > STEPS_OFF_THE_PATH || lc_are_one_kind(later->name, steps->name)))
            return LC_EXCUSED;
    }
    if (!logits)
        return LC_ASK_THE_LOGITS;
    return (logits->name ? differs(logits) : last_differs) ? LC_NOT_EXCUSED : LC_EXCUSED;
}

lc_excuse lc_find_excuse(const lc_later_step *steps, int64_t count, const lc_later_step *logits) {
    return (steps->is_sure ? stops_here : is_an_extra)(steps, count, logits);
}
