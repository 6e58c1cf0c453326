/* Tells the result which activations were paired, how, and which were not. */
#ifndef LC_HOST_DIAGNOSE_PAIR_NOTES_H
#define LC_HOST_DIAGNOSE_PAIR_NOTES_H

#include "host/case/pairing.h"
#include "host/diagnose/row_errors.h"

bool lc_is_paired_by_rule(const lc_walk *walk, const lc_pair *pair);

/* `excused` is the error of a pair that differs and is not blamed; else NULL. */
void lc_note_pair(const lc_walk *walk, const lc_pair *pair, const lc_row_errors *excused);

void lc_warn_of_pairing(const lc_walk *walk, const lc_pairing *pairing);

#endif
