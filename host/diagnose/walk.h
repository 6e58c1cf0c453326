/* One case on its way through the stages. Each stage either finds that it matches, blames itself
 * and tries its detectors, or adds itself to the untested ones. */
#ifndef LC_HOST_DIAGNOSE_WALK_H
#define LC_HOST_DIAGNOSE_WALK_H

#include "host/case/align.h"
#include "host/diagnose/result.h"

#include <logitcheck/preprocess.h>

/* Relative errors of the median row and of the worst one. */
typedef struct lc_error_level {
    double typical, worst;
} lc_error_level;

/* The steps that have a row for each token, or the others. A vision tower is far noisier in single
 * rows than what it hands on, so neither may set the other's floors. */
typedef struct lc_tower {
    bool has_own_rows;
    int step_count;
    double entry;           /* the typical error that came into it */
    lc_error_level carried; /* the largest errors that it has tolerated */
    lc_error_level noise;   /* as much of those as rounding can cause at that depth */
} lc_tower;

typedef struct lc_walk {
    lc_context *context;
    const lc_diagnose_options *options; /* with settled ones for `compare` */
    bool has_given_gates;               /* or masks, which then decide on the logits alone */
    const lc_alignment *alignment;
    const lc_messages *stored_names; /* of the port's tensors, before --rules; NULL without */
    const lc_alignment *floor;       /* of the golden with --noise-floor; NULL without */
    const char *floor_label;

    /* The pixels, grids and position ids of this case alone: see lc_model_inputs. */
    const lc_record *sides[LC_ROLE_COUNT];
    lc_prompt prompt; /* may have no tokens */
    const lc_prompt *port_grids;
    lc_model model; /* with the case's vision ids */

    lc_error_level input_noise; /* what was tolerated before the model */
    lc_tower tower, other_tower;
    lc_error_level last; /* the noise of the latest step that passed */
    double unit;         /* of the coarsest precision among those steps */
    struct {
        const char *name; /* the step within its floor whose error leapt; or NULL */
        double from, to, ratio;
    } jump;
    bool has_passed_experts; /* or a step that may hold some */
    bool has_seen_near_ties; /* a few rows that may have chosen other experts */
    int compared_stages, measured_steps, unmeasured_floors;
    lc_diagnosis *result;
} lc_walk;

static inline int64_t lc_walk_token_count(const lc_walk *walk) {
    return walk->prompt.tokens ? walk->prompt.length : 0;
}

/* NULL where the logits were not compared. */
static inline const lc_case *lc_compared_case(const lc_walk *walk) {
    return walk->result->logits ? &walk->result->logits->cases[walk->result->case_index] : NULL;
}

/* What the user or the port's dump says that the port computes in; NULL where neither does. */
static inline const char *lc_stated_precision(const lc_walk *walk) {
    const char *given = walk->options->compare->precision;
    return given ? given : lc_record_metadata(walk->sides[LC_PORT], "precision");
}

static inline bool lc_is_placeholder(const lc_walk *walk, int64_t token) {
    return lc_kind_of_token(&walk->alignment->vision, token) == LC_IMAGE_ROW;
}

/* A brief walk takes only the tokens and the logits. */
lc_status lc_walk_stages(lc_walk *walk, bool is_brief, lc_error *error);

lc_status lc_diagnose_tokens(const lc_walk *walk, lc_error *error);
lc_status lc_diagnose_pixels(lc_walk *walk, lc_error *error);
lc_status lc_diagnose_positions(lc_walk *walk, lc_error *error);
lc_status lc_diagnose_position_inputs(lc_walk *walk, lc_error *error);
lc_status lc_diagnose_activations(lc_walk *walk, lc_error *error);
lc_status lc_diagnose_logits(lc_walk *walk, lc_error *error);

#endif
