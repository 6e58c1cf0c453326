/* Files without a header: those that the user or trtexec's name for them describes, and llama.cpp's
 * logit dumps, which are known by the NAME-tokens.bin that lies beside NAME.bin. */
#ifndef LC_GOLDEN_RAW_RAW_H
#define LC_GOLDEN_RAW_RAW_H

#include "golden/reader.h"

/* Raw data can start with any bytes, and so pass for a format with a short signature. */
typedef enum lc_rawness {
    LC_RAW_NEVER,   /* no layout is known, or the file is clearly of a format, damaged or not */
    LC_RAW_PERHAPS, /* raw unless a reader can make sense of it */
    LC_RAW_SURELY
} lc_rawness;

lc_status lc_judge_rawness(const lc_file *file, const lc_read_options *options, lc_rawness *rawness,
                           lc_error *error);

/* Reads dump->files[0]. */
lc_status lc_read_raw(lc_dump *dump, const lc_read_options *options, lc_error *error);

#endif
