/* The measures of release 0.1's shards, which had no flatness and were not packed. */
#include "host/compare/shard.h"

typedef struct measure_v1 {
    double kl;
    struct {
        double value;
        int32_t column;
    } abs_diff, rel_diff;
    struct {
        double log_sum, next_logprob, cut_mass, top_logit;
        int32_t top, non_finite;
        uint32_t bits;
        int32_t fault, fault_column;
    } sides[LC_ROLE_COUNT];
    int32_t not_close, lost_column;
    double covered_mass;
    bool is_lower_bound, redone;
} measure_v1;

size_t lc_v1_measure_size(void) {
    return sizeof(measure_v1);
}

lc_row_measure lc_read_v1_measure(const void *bytes) {
    measure_v1 old;
    memcpy(&old, bytes, sizeof old);
    lc_row_measure measure = {.kl = old.kl,
                              .abs_diff = {old.abs_diff.value, old.abs_diff.column},
                              .rel_diff = {old.rel_diff.value, old.rel_diff.column},
                              .not_close = old.not_close,
                              .lost_column = old.lost_column,
                              .redone = old.redone};
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        measure.sides[role] =
            (lc_side_measure){old.sides[role].log_sum,     old.sides[role].next_logprob,
                              old.sides[role].cut_mass,    old.sides[role].top_logit,
                              old.sides[role].top,         old.sides[role].non_finite,
                              old.sides[role].bits,        (lc_row_fault)old.sides[role].fault,
                              old.sides[role].fault_column};
    return measure;
}
