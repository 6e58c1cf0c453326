/* The outcome of an engine's check, as data. Renderers read it and decide nothing. */
#ifndef LC_HOST_CHECK_RESULT_H
#define LC_HOST_CHECK_RESULT_H

#include "host/diagnose/result.h"

#include <logitcheck/engine_check.h>

typedef enum lc_kl_part {
    LC_KL_TOTAL,
    LC_KL_QUANTISATION,
    LC_KL_PREPROCESSING,
    LC_KL_ARITHMETIC,
    LC_KL_PART_COUNT
} lc_kl_part;

typedef struct lc_probe_result {
    const char *name;
    const char *stage; /* the first that is wrong, or NULL */
    const char *floor; /* the coarsest type whose noise was allowed for; may be NULL */
    bool is_lower_bound, is_inconclusive;
    double kl[LC_KL_PART_COUNT]; /* means; NaN where the part cannot be told */
    /* Against the original, for the engine's tokens and pixels, or NULL; and against the reference
     * on those. */
    lc_diagnosis *inputs, *arithmetic;
} lc_probe_result;

/* Something that is wrong, once for all probes that show it. */
typedef struct lc_finding {
    lc_cause cause; /* without an id where none was found; the advice may then be NULL */
    const char *stage;
    lc_messages probes;
} lc_finding;

struct lc_engine_check {
    lc_engine_check_options options;
    const char *engine, *version, *precision;
    struct {
        size_t count, quantised;
        bool have_failed;
    } weights;
    lc_probe_result *probes;
    size_t probe_count;
    lc_finding *findings;
    size_t finding_count;
    lc_messages notes, untested, obstacles, warnings;
    lc_messages texts; /* owns all strings above that no diagnosis does */
};

/* A copy that lasts as long as the result; NULL for NULL, and "" without memory. */
const char *lc_keep_check_text(lc_engine_check *result, const char *text);

/* Adds a copy, unless the list has it. */
void lc_add_message_once(lc_messages *messages, const char *text);

/* Joins it with an earlier one of its id. One without an id is dropped where its stage has any
 * other. `probe` may be NULL. */
void lc_add_finding(lc_engine_check *result, const lc_cause *cause, const char *stage,
                    const char *probe);

/* LC_ERROR_MEMORY if any of the above has failed. */
lc_status lc_check_memory(const lc_engine_check *result, lc_error *error);

#endif
