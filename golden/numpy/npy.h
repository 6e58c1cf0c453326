/* What .npz archives and pickles share with .npy files. */
#ifndef LC_GOLDEN_NUMPY_NPY_H
#define LC_GOLDEN_NUMPY_NPY_H

#include "golden/archive/stored_array.h"

/* Parses a .npy file that fills `range`. When only its dtype cannot be read, it fails and also
 * sets *is_unsupported. */
lc_status lc_parse_npy(const lc_file_range *range, lc_stored_array *array, bool *is_unsupported,
                       lc_error *error);

/* For a code without its byte order, such as "f4". */
bool lc_find_numpy_dtype(const char *code, lc_dtype *dtype);

#endif
