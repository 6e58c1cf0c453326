/* Judges an engine by several probes, and splits each one's error into quantisation, preprocessing
 * and arithmetic. The caller runs the engine and the reference, and gives their dumps. */
#ifndef LOGITCHECK_ENGINE_CHECK_H
#define LOGITCHECK_ENGINE_CHECK_H

#include "diagnose.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lc_engine_check_options {
    size_t size;
    const char *model;          /* what reports call it */
    double max_quantisation_kl; /* for a probe's mean; LC_UNSET only reports it */
    bool accept_lower_bound;
} lc_engine_check_options;

static inline lc_engine_check_options lc_default_engine_check_options(void) {
    lc_engine_check_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.max_quantisation_kl = LC_UNSET;
    return options;
}

/* One prompt, as paths of dumps. All but the first three may be NULL. */
typedef struct lc_probe {
    size_t size;
    const char *name;
    const char *port;
    const char *golden;     /* the reference as it was published */
    const char *on_weights; /* the reference on the engine's weights, where those differ */
    const char *on_pixels;  /* and on the engine's pixels and tokens too, where it shows them */

    /* The last of those runs again, in the engine's precision; and with its activations quantised
     * too. Given both, the port's first row chooses. */
    const char *floor, *quantised_floor;

    const char *model_folder; /* for the preprocessing; only with pictures */
    const char *image;        /* the picture, if there is only one */
    const char *reading;      /* where engines may differ, what `golden` does: "applies EXIF" */
    const lc_replay_options *replay; /* with the engine's weights */
} lc_probe;

typedef enum lc_remark {
    LC_REMARK_NOTE,
    LC_REMARK_UNTESTED,
    LC_REMARK_OBSTACLE /* untested, and without it there is no pass */
} lc_remark;

typedef struct lc_engine_check lc_engine_check;

/* On LC_OK the caller owns *result. Until a probe is added, it is inconclusive. */
LC_API lc_status lc_engine_check_open(const lc_engine_check_options *options,
                                      lc_engine_check **result, lc_error *error);

/* Frees the result and nulls the pointer. */
LC_API void lc_engine_check_free(lc_engine_check **result);

LC_API lc_status lc_engine_check_describe(lc_engine_check *result, const char *name,
                                          const char *version, const char *precision,
                                          lc_error *error);

/* Holds one of the engine's checkpoints against the original. Call it before adding probes.
 * *differ says whether the reference has to be run on them. */
LC_API lc_status lc_engine_check_add_weights(lc_engine_check *result, lc_context *context,
                                             const char *original, const char *path, bool *differ,
                                             lc_error *error);

LC_API lc_status lc_engine_check_add_probe(lc_engine_check *result, lc_context *context,
                                           const lc_probe *probe, lc_error *error);

LC_API lc_status lc_engine_check_add_remark(lc_engine_check *result, lc_remark kind,
                                            const char *text, lc_error *error);

/* Which of the dumps is the nearest to the port: by its pixel_values, or else by its logits. The
 * first wins a tie. */
LC_API lc_status lc_find_nearest_dump(lc_context *context, const char *port,
                                      const char *const *dumps, size_t count, bool by_pixels,
                                      size_t *index, lc_error *error);

/* False for NULL. */
LC_API bool lc_engine_check_passed(const lc_engine_check *result);

/* Why it has neither passed nor failed; NULL when it has. */
LC_API const char *lc_engine_check_obstacle(const lc_engine_check *result);

/* What --strict does: LC_ERROR_INCOMPARABLE for a pass that carries a warning, else LC_OK. */
LC_API lc_status lc_engine_check_check_strict(const lc_engine_check *result, lc_error *error);

/* It has LC_REPORT_HTML too. Release *text with lc_free(). */
LC_API lc_status lc_engine_check_report(const lc_engine_check *result, lc_report_format format,
                                        char **text, lc_error *error);

#ifdef __cplusplus
}
#endif
#endif
