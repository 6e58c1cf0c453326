#include "host/diagnose/near_ties.h"

#include "host/case/experts.h"

#include <inttypes.h>

#define LARGEST_SHARE 0.1

/* Other experts give an unrelated row, which is off by 1.4, and no larger one. */
#define LARGEST_ERROR 2.0

/* Rounding alone leaves no row this many times as far off as the typical one. */
#define TIED_OVER_TYPICAL 5

bool lc_may_hold_a_router(const char *name) {
    const char *dot = strrchr(name, '.'), *last = dot ? dot : name;
    return !strcasestr(last, "att") && !strcasestr(last, "norm") && !strcasestr(last, "embed");
}

bool lc_may_be_near_ties(const lc_walk *walk, const lc_row_errors *errors) {
    if (errors->has_own_rows || !(errors->level.typical <= errors->floor.typical) ||
        !(errors->level.worst < LARGEST_ERROR) ||
        (errors->precision == LC_DTYPE_F32 && !walk->floor) ||
        !lc_has_experts(walk->alignment->sides[LC_GOLDEN]->record))
        return false;
    if (!walk->has_passed_experts && !lc_may_hold_a_router(errors->tensors[LC_GOLDEN]->name))
        return false;
    double count = 0, off = 0;
    for (const lc_row_error *row = errors->rows; row < errors->rows + errors->count; row++) {
        count += row->kind != LC_PADDING_ROW;
        off += row->error > errors->floor.worst;
    }
    return off > 0 && off <= fmax(LARGEST_SHARE * count, 1);
}

void lc_note_near_ties(lc_walk *walk, const lc_row_errors *errors) {
    const char *name = errors->tensors[LC_GOLDEN]->name;
    if (walk->has_seen_near_ties || errors->has_own_rows || errors->precision == LC_DTYPE_F32 ||
        !lc_may_hold_a_router(name) || !(errors->level.typical <= errors->floor.typical) ||
        !lc_has_experts(walk->alignment->sides[LC_GOLDEN]->record))
        return;
    int64_t count = 0;
    for (const lc_row_error *row = errors->rows; row < errors->rows + errors->count; row++)
        count += row->error > TIED_OVER_TYPICAL * errors->level.typical;
    walk->has_seen_near_ties = count > 0 && errors->level.typical > 0;
    if (walk->has_seen_near_ties && walk->floor && !walk->result->stage && !walk->options->replay)
        lc_add_message(&walk->result->untested,
                       "%" PRId64 " of the rows of '%s', taken for near ties among experts. One "
                       "wrong expert looks the same, and --replay tells them apart",
                       count, name);
}
