/* One case under replay. The model gets the port's tensor in place of each module's output, so
 * every module works on the port's own input, and only its own error is left. */
#ifndef LC_HOST_DIAGNOSE_REPLAY_SESSION_H
#define LC_HOST_DIAGNOSE_REPLAY_SESSION_H

#include "host/case/pairing.h"
#include "host/diagnose/replay/channel.h"
#include "host/diagnose/replay/difference.h"
#include "host/diagnose/walk.h"

/* A module is at fault from this many times its noise. */
#define LC_FAULT_RATIO 2.5
/* Over many layers, healthy ports differ more from the noise that one run shows. */
#define LC_DEEP_FAULT_RATIO 4

/* A step that the port dumped. */
typedef struct lc_site {
    const char *name;
    lc_row_layout layout;
    lc_view views[LC_ROLE_COUNT];
    bool has_golden;
    int64_t *view_rows;                  /* for each row of the layout: its row in the views, */
    int64_t *model_rows;                 /* and in the model's output, */
    int64_t model_row_count;             /* which has this many */
    int64_t *stored_rows[LC_ROLE_COUNT]; /* behind the views of the logits */

    bool is_hooked; /* the model has such a module, and it gives what the golden holds */
    int calls;      /* in the run that is under way */
    bool is_vision;
    char part[64]; /* of a layer, such as "attention"; "" outside the layers */

    uint32_t bits[LC_ROLE_COUNT]; /* of all its values, which show their precision */
    lc_levels miss;               /* of the model against the golden */
    lc_levels errors, noise;
    double untied_worst[2]; /* of the rows whose experts are beyond doubt: in float32, and in 16
                               bits */
    lc_sketch *sketch;      /* from the pass with the port's tensors until the one for the noise */
    double ratio;
    bool was_suspect;          /* and was tried with every mistake */
    bool is_deep;              /* a search has found several layers before it */
    bool is_settled, is_named; /* a fault has taken it in; one with a cause has */
} lc_site;

typedef struct lc_session {
    lc_walk *walk;
    lc_channel channel;
    double *seconds_left; /* for trials; the cases share them */
    lc_replay_report *report;

    /* Of the golden with the port, or with itself where the port's inputs cannot be run. */
    const lc_alignment *alignment;
    lc_alignment twins[LC_ROLE_COUNT];  /* of a side with itself */
    lc_pairing pairings[LC_ROLE_COUNT]; /* of a side's activations with the port's */
    lc_sequence widened;                /* the port, if it lists its top tokens */

    /* The model runs the golden's real tokens, after the port's left padding. */
    int64_t length, padding, prefill;
    int64_t *tokens, *positions; /* the golden's position of each row; -1 for padding */
    lc_row_group *groups;
    int64_t *rows_of_port; /* for each of the port's positions; -1 for none */
    int64_t *logit_rows;

    lc_site *sites;
    int site_count;
    lc_site *logits;  /* NULL where the port has none */
    lc_site **judged; /* in the order of execution */
    int judged_count;
    int skip; /* how much of the model a trial leaves out */
} lc_session;

static inline int lc_site_index(const lc_session *session, const lc_site *site) {
    return (int)(site - session->sites);
}

/* What the floor's run has rounded the inputs of its products to, or NULL. */
static inline const char *lc_activation_type(const lc_session *session) {
    const lc_alignment *floor = session->walk->floor;
    return floor ? lc_record_metadata(floor->sides[LC_PORT]->record, "activation_type") : NULL;
}

/* Its place in `judged`, and in the report; -1 for none. */
static inline int lc_step_of_site(const lc_session *session, const lc_site *site) {
    int step = session->judged_count - 1;
    while (step >= 0 && session->judged[step] != site)
        step--;
    return step;
}

/* Finds the model's rows and the sites. Close the session whatever this returns. */
lc_status lc_open_sites(lc_session *self, bool has_usable_inputs, lc_error *error);
void lc_close_sites(lc_session *self);

/* Whether the port's pixels, grids and tokens fit where the golden's go. */
bool lc_can_run_port_inputs(const lc_walk *walk);

/* Tells the model of the sites, and gives it both sides' inputs. */
lc_status lc_send_case(lc_session *self, lc_error *error);

/* A pass with the golden's tensors, which fails unless the model reproduces them; one with the
 * port's; and one for the noise. Sets `judged`, and each one's ratio. */
lc_status lc_measure_sites(lc_session *self, lc_error *error);

/* The type that a run for the noise computes in, and the port's noise from what that run shows. */
lc_dtype lc_noise_dtype(const lc_session *self);
lc_levels lc_port_noise(const lc_session *self, lc_levels measured);
double lc_port_unit(const lc_session *self);

/* Adds the faults to the report. */
lc_status lc_find_faults(lc_session *session, lc_error *error);

/* Merges the report into the verdict that the dumps alone gave. */
void lc_merge_verdicts(const lc_session *self);

#endif
