#include "host/diagnose/near_ties.h"

#include "host/case/experts.h"

#define LARGEST_SHARE 0.1

/* Other experts give an unrelated row, which is off by 1.4, and no larger one. */
#define LARGEST_ERROR 2.0

/* Rounding alone leaves no row this many times as far off as the typical one. */
#define TIED_OVER_TYPICAL 10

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

bool lc_may_follow_near_ties(const lc_walk *walk, const lc_row_errors *errors) {
    return walk->has_passed_experts && errors->precision != LC_DTYPE_F32 &&
           walk->tower.carried.worst > TIED_OVER_TYPICAL * walk->tower.carried.typical &&
           lc_has_experts(walk->alignment->sides[LC_GOLDEN]->record);
}
