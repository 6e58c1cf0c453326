/* How far the model's output lies from a dump's, and how much of that a change accounts for. */
#ifndef LC_HOST_DIAGNOSE_REPLAY_DIFFERENCE_H
#define LC_HOST_DIAGNOSE_REPLAY_DIFFERENCE_H

#include <logitcheck/base.h>

/* A fault may hit only one of these, and their noise differs. */
typedef enum lc_row_group {
    LC_OPENING_ROWS, /* the prompt's, up to any image */
    LC_IMAGE_ROWS,
    LC_LATER_ROWS,
    LC_DECODED_ROWS,
    LC_GROUP_COUNT
} lc_row_group;

typedef enum lc_values_kind {
    LC_ACTIVATION_VALUES,
    LC_LOGIT_VALUES,  /* a row may differ by a constant */
    LC_LOGPROB_VALUES /* of a few tokens */
} lc_values_kind;

/* The rows of a step that are compared. */
typedef struct lc_row_layout {
    int64_t count, width;
    lc_row_group *groups;
    lc_values_kind kind;
    bool may_hold_experts; /* so a few rows are far off in a healthy port too */
} lc_row_layout;

/* Means of the rows' relative errors. All are infinite where a value is not finite. */
typedef struct lc_levels {
    double groups[LC_GROUP_COUNT], all, worst;
    int64_t counts[LC_GROUP_COUNT];
    double squares; /* of all values */
} lc_levels;

/* Writes `own` less `dumped`, relative to the size of each of the dump's rows. Row i of the layout
 * is own's own_rows[i]. False without memory. */
bool lc_subtract_dump(const lc_row_layout *layout, const float *own, int64_t own_width,
                      const int64_t *own_rows, const float *dumped, float *difference);
double lc_error_of_row(const lc_row_layout *layout, const float *difference, int64_t row);
bool lc_measure_levels(const lc_row_layout *layout, const float *difference, lc_levels *levels);

/* A few sums of a few rows. They give the distance between two passes without keeping either. */
#define LC_SKETCH_ROWS 96 /* of each group */
#define LC_SKETCH_SUMS 32
typedef struct lc_sketch {
    int count;
    lc_row_group groups[LC_GROUP_COUNT * LC_SKETCH_ROWS];
    float sums[LC_GROUP_COUNT * LC_SKETCH_ROWS][LC_SKETCH_SUMS];
} lc_sketch;

void lc_draw_sketch(const lc_row_layout *layout, const float *difference, lc_sketch *sketch);
bool lc_measure_distance(const lc_row_layout *layout, const lc_sketch *one, const lc_sketch *other,
                         lc_levels *levels);

/* How many times the noise the errors are: in one group, and at most. */
double lc_group_ratio(const lc_levels *errors, const lc_levels *noise, lc_row_group group);
double lc_noise_ratio(const lc_levels *errors, const lc_levels *noise);

/* With e the error before a change, and c what the change takes away from it. */
typedef struct lc_projection {
    double cosine;
    double share, share_error; /* e·c / c·c, which is 1 for the right change; its standard error */
    double size;               /* of c, as the relative error of a typical row */
    int64_t rows;              /* that c changes. The cosine is over those */
} lc_projection;

bool lc_project(const lc_row_layout *layout, const float *before, const float *after,
                lc_projection *projection);

#endif
