/* Turns an alignment into the rows of a result, and decides which of them the gates pass over. */
#ifndef LC_HOST_COMPARE_CASE_ROWS_H
#define LC_HOST_COMPARE_CASE_ROWS_H

#include "host/case/align.h"
#include "host/compare/result.h"

/* `result` has its rows already, none of them compared. It takes the vision ids over.
 */
void lc_fill_case_rows(lc_alignment *alignment, bool no_mask, lc_case *result);

#endif
