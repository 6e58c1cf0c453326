/* Tries the usual mistakes on one module, until one reproduces the port's output. */
#ifndef LC_HOST_DIAGNOSE_REPLAY_MISTAKE_H
#define LC_HOST_DIAGNOSE_REPLAY_MISTAKE_H

#include "host/diagnose/replay/run.h"

#define LC_MAX_PROBES 16

/* As the model lists it; see Mistake and Fit in python/logitcheck/reference/. */
typedef struct lc_mistake {
    const char *key, *id, *words, *advice;
    bool is_small, is_unlikely;
    lc_row_group first_rows; /* that it changes */

    int probe_count; /* 0 where there is no value to fit */
    double probes[LC_MAX_PROBES], right, least_change, lowest;
    enum {
        LC_LOG_SCALE,
        LC_LINEAR_SCALE,
        LC_WHOLE_SCALE
    } scale;
} lc_mistake;

/* One run of the module with a mistake. */
typedef struct lc_trial {
    double value;
    float *difference; /* for free(); NULL where the run failed */
    lc_levels left;
    lc_projection projection;
} lc_trial;

typedef struct lc_search {
    lc_session *session;
    const lc_site *site;
    bool is_deep;   /* several layers lie between the site and the one before */
    bool is_faint;  /* the site is within its noise, so only small mistakes are tried */
    lc_trial plain; /* without a mistake */
    int remaining;  /* mistakes */
} lc_search;

/* A mistake that fails in the model gives a trial with infinite errors, and a warning. */
lc_status lc_try_mistake(const lc_search *search, const lc_mistake *mistake, double value,
                         bool is_noisy, lc_trial *trial, lc_error *error);

/* The trial that leaves least, among the probes and the values that they lead to. */
lc_status lc_fit_mistake(const lc_search *search, const lc_mistake *mistake, lc_trial *best,
                         lc_error *error);

/* A mistake that reproduces the port. Its strings belong to the report. */
typedef struct lc_proof {
    const char *key, *id, *words, *advice; /* all NULL where none does */
    double value;                          /* NaN where none was fitted */
    double left_ratio;                     /* of the error that it leaves, to the noise */
    bool is_deep;                          /* as above; it is set even where none does */
    bool is_probable;                      /* a mistake that was not tried might do better */
    lc_levels left, noise;
    lc_projection projection;
} lc_proof;

/* A site that is no suspect is tried with the small mistakes alone. */
lc_status lc_search_site(lc_session *session, const lc_site *site, bool is_suspect, lc_proof *proof,
                         lc_error *error);

#endif
