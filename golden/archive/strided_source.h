/* A source that gathers its elements from a file as they are read. */
#ifndef LC_GOLDEN_ARCHIVE_STRIDED_SOURCE_H
#define LC_GOLDEN_ARCHIVE_STRIDED_SOURCE_H

#include "core/tensor.h"
#include "golden/io/binary_source.h"

typedef struct lc_strided_layout {
    lc_binary_layout origin;      /* of element 0 */
    lc_shape shape;               /* not empty */
    int64_t strides[LC_MAX_RANK]; /* in elements, not negative */
    bool flips_sign[2];           /* of the even and of the odd elements; for floats only */
} lc_strided_layout;

/* Whether the axes from `first_axis` on lie in the file as they are, with no gap or change of sign.
 */
bool lc_is_dense_from(const lc_strided_layout *layout, int first_axis, bool in_fortran_order);

/* The caller has checked that every element lies in the file. */
lc_status lc_open_strided_source(const lc_strided_layout *layout, lc_source *source,
                                 lc_error *error);

#endif
