/* One case on its way through the stages. Each stage either finds that it matches, blames itself
 * and tries its detectors, or adds itself to the untested ones. */
#ifndef LC_HOST_DIAGNOSE_WALK_H
#define LC_HOST_DIAGNOSE_WALK_H

#include "host/context.h"
#include "host/diagnose/result.h"
#include "host/tensors/keyed.h"
#include "preprocess/preset.h"

#include <logitcheck/preprocess.h>

/* Relative errors of the median row and of the worst one. */
typedef struct lc_error_level {
    double typical, worst;
} lc_error_level;

typedef struct lc_walk {
    lc_context *context;
    const lc_diagnose_options *options;
    const lc_record *sides[LC_ROLE_COUNT];  /* the port's under the reference's names */
    const lc_tensor *logits[LC_ROLE_COUNT]; /* either may be NULL */
    const lc_keyed_set *keys;               /* of both sides, without those that are ignored */
    const lc_keyed_set *floor;              /* NULL without --noise-floor */
    size_t first_compared_case;             /* its first among those of result->logits */

    /* From --model, else guessed from the golden; its vision ids follow the golden's metadata. */
    lc_model model;

    lc_prompt prompt;     /* the golden's, else the port's with the golden's mask; may be empty */
    int64_t mask_count;   /* the prompt may have a mask and no tokens */
    bool rows_align;      /* false where the two sides are padded differently */
    int64_t prefill_rows; /* 0 unless later rows were decoded */

    /* The largest errors tolerated so far. They widen the floors of all later stages. */
    lc_error_level carried;
    lc_error_level input_noise; /* the part of it that came before the model */
    int compared_stages, unmeasured_floors;
    lc_diagnosis *result;
} lc_walk;

static inline int64_t lc_walk_token_count(const lc_walk *walk) {
    return walk->prompt.batch * walk->prompt.length;
}

/* A batch in one record is several cases to `compare`. */
static inline size_t lc_compared_case_count(const lc_walk *walk) {
    const lc_tensor *logits = walk->logits[LC_GOLDEN];
    return logits && logits->shape.rank == 3 ? (size_t)logits->shape.sizes[0] : 1;
}

static inline bool lc_is_placeholder(const lc_walk *walk, int64_t token) {
    const int64_t *ids = walk->model.preset.vision_ids;
    return token >= 0 && (token == ids[LC_VISION_IMAGE] || token == ids[LC_VISION_VIDEO]);
}

/* Sets rows_align. */
lc_status lc_align_by_masks(lc_walk *walk, lc_error *error);

lc_status lc_diagnose_tokens(lc_walk *walk, lc_error *error);
lc_status lc_diagnose_pixels(lc_walk *walk, lc_error *error);
lc_status lc_diagnose_positions(lc_walk *walk, lc_error *error);
lc_status lc_diagnose_position_inputs(lc_walk *walk, lc_error *error);
lc_status lc_diagnose_activations(lc_walk *walk, lc_error *error);
lc_status lc_diagnose_logits(lc_walk *walk, lc_error *error);

#endif
