/* One run of the model, with a dump's tensors in place of its own. */
#ifndef LC_HOST_DIAGNOSE_REPLAY_RUN_H
#define LC_HOST_DIAGNOSE_REPLAY_RUN_H

#include "host/diagnose/replay/session.h"

/* A mistake, as it is made in a run. */
typedef struct lc_change {
    const char *key;
    double value;
    int64_t *sites; /* by index */
    int site_count;
} lc_change;

/* What the model gave at one site. */
typedef struct lc_output {
    lc_site *site;
    float *difference; /* from the dump. A visitor may take it, and leave NULL */
    lc_levels levels;
    const cJSON *margins; /* see channel.h; may be NULL */
} lc_output;

typedef struct lc_run {
    int role;             /* whose inputs and tensors */
    bool is_noisy;        /* it computes in the port's precision, and not in float32 */
    bool is_survey;       /* the model learns from it what lies between the sites */
    bool is_free;         /* only the logits are looked at, and nothing is put in */
    const lc_site *until; /* the only one that is visited; NULL for all */
    const lc_change *changes;
    int change_count;
    int remaining; /* trials, for the progress bar */

    /* With the golden's, a visitor may unhook the site. False without memory. */
    bool (*visit)(lc_session *session, lc_output *output, void *state);
    void *state;
} lc_run;

/* Unhooks a site whose module runs twice, or gives another shape. */
lc_status lc_run_model(lc_session *self, const lc_run *run, lc_error *error);

#endif
