/* Decides which port row answers each golden row. Only the golden can excuse a row. */
#ifndef LC_HOST_CASE_ALIGN_H
#define LC_HOST_CASE_ALIGN_H

#include "host/case/side.h"
#include "host/compare/result.h"

/* Sets the tokens and `port_row` of the case's rows. What is wrong with the port goes into the
 * case's failures; a golden that contradicts itself is an error. */
lc_status lc_align_rows(const lc_sequence *golden, const lc_sequence *port,
                        const lc_compare_options *options, lc_case *result, lc_messages *warnings,
                        lc_error *error);

/* Cuts the golden to its last row when the port is llama.cpp's dump of that row, and notes it. */
lc_status lc_cut_golden_to_last_row(lc_side *golden, lc_side *port, lc_error *error);

#endif
