/* What a report says of a replay. */
#ifndef LC_HOST_DIAGNOSE_REPLAY_WORDING_H
#define LC_HOST_DIAGNOSE_REPLAY_WORDING_H

#include "host/diagnose/replay/mistake.h"

/* Names the sites of a change together, as in "every text layer's attention". */
const char *lc_describe_place(const lc_session *self, const lc_change *change);

lc_cause lc_describe_cause(const lc_session *self, const lc_site *site, const lc_proof *proof);

/* Keeps a sentence for as long as the report. */
const char *lc_say(lc_replay_report *report, const char *format, ...) LC_PRINTF(2);

/* With no more digits than a fit can know, such as "10,000" or "0.97". */
typedef struct lc_figure {
    char text[40];
} lc_figure;
lc_figure lc_round_figure(double value, int digits);

#endif
