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
    int clean = 0;
    for (const lc_later_step *later = steps + 1; later < steps + count; later++) {
        if (!later->name || !later->is_sure)
            continue;
        /* An error in the tokens' rows shows within a layer, so this is a fault of its own. One in
         * a side branch may join much later. */
        if (differs(later) && !lc_are_one_kind(later->name, steps->name) && steps->has_token_rows &&
            clean > STEPS_OFF_THE_PATH)
            return LC_EXCUSED;
        /* One that is dumped differently too shows nothing. The next step then answers for both. */
        if (!(later->step.worst < least) && !(differs(later) && later->step.worst > 100 * least))
            return LC_NOT_EXCUSED;
        clean +=
            !differs(later) && (!steps->has_token_rows ||
                                (later->has_token_rows && later->row_count >= steps->row_count));
    }
    if (!clean)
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
    bool any_differs = false;
    for (const lc_later_step *later = steps + 1; later < steps + count; later++) {
        if (!later->name)
            continue;
        /* Then the later step gets the blame, as the port has not dumped this module before. */
        if (differs(later) && later->is_sure)
            return steps->expectation == LC_UNEXPECTED ? LC_EXCUSED : LC_NOT_EXCUSED;
        if (!differs(later) &&
            (++healthy > STEPS_OFF_THE_PATH || lc_are_one_kind(later->name, steps->name)))
            return LC_EXCUSED;
        any_differs |= differs(later);
    }
    if (!logits)
        return LC_ASK_THE_LOGITS;
    if (logits->name)
        return differs(logits) && steps->expectation != LC_UNEXPECTED ? LC_NOT_EXCUSED : LC_EXCUSED;
    /* Nothing speaks for it, unless the port is seen to have extras. */
    const bool may_be_extra = steps->port_has_spares || steps->expectation == LC_UNEXPECTED;
    return may_be_extra && !any_differs && isfinite(steps->step.worst) ? LC_EXCUSED
                                                                       : LC_NOT_EXCUSED;
}

lc_excuse lc_find_excuse(const lc_later_step *steps, int64_t count, const lc_later_step *logits) {
    return (steps->is_sure ? stops_here : is_an_extra)(steps, count, logits);
}
