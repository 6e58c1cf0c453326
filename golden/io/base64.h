#ifndef LC_GOLDEN_IO_BASE64_H
#define LC_GOLDEN_IO_BASE64_H

#include <logitcheck/base.h>

/* Turns groups of four letters into three bytes each, in place. False when one is no letter of
 * the standard alphabet, which padding is not. */
bool lc_decode_base64(uint8_t *letters, int64_t groups);

#endif
