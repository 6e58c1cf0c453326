/* Rows whose KL is known in closed form, for checking a backend on the user's own machine. */
#ifndef LC_HOST_KNOWN_ROW_H
#define LC_HOST_KNOWN_ROW_H

#include "core/backend.h"

/* From index 0 until NULL. */
const char *lc_known_row_name(size_t index);

/* Measures one of them, stored in the given types, and fails when it is off the contract. */
lc_status lc_check_known_row(lc_backend *backend, size_t index, lc_dtype golden_dtype,
                             lc_dtype port_dtype, lc_error *error);

/* The quick check that a device passes before its first use. */
lc_status lc_check_known_answer(lc_backend *backend, lc_error *error);

#endif
