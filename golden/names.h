/* The names that mean something in a dump. Any other tensor is an activation. Readers give their
 * arrays these names, and host/case/ works out what they say. */
#ifndef LC_GOLDEN_NAMES_H
#define LC_GOLDEN_NAMES_H

#include "golden/dump.h"

typedef enum lc_name {
    LC_NAME_LOGITS,
    LC_NAME_HIDDEN_STATES,
    LC_NAME_TOP_LOGPROBS,
    LC_NAME_TOP_IDS,
    LC_NAME_TOKENS,
    LC_NAME_ATTENTION_MASK,
    LC_NAME_VISION_TOKEN_IDS,
    LC_NAME_POSITION_IDS,
    LC_NAME_ROPE_DELTA,
    LC_NAME_PIXELS,
    LC_NAME_IMAGE_GRIDS,
    LC_NAME_IMAGE_POSITION_IDS,
    LC_NAME_VIDEO_PIXELS,
    LC_NAME_VIDEO_GRIDS,
    LC_NAME_SECONDS_PER_GRID,
    LC_NAME_COUNT /* and stands for a name that is not reserved */
} lc_name;

typedef enum lc_name_kind {
    LC_KIND_OUTPUT,   /* what `compare` measures */
    LC_KIND_PROMPT,   /* whole numbers that say which rows are which */
    LC_KIND_POSITION, /* derived from the prompt */
    LC_KIND_IMAGE,
    LC_KIND_VIDEO,
    LC_KIND_ACTIVATION /* of any name that is not reserved */
} lc_name_kind;

/* Metadata by which a reader tells host/case/ what its format cannot hold. */
#define LC_FIRST_ROW_KEY "first_row"           /* the position of row 0 */
#define LC_PROMPT_TOKENS_KEY "prompt_tokens"   /* the engine chose the tokens after so many */
#define LC_LOGPROB_RANGE_KEY "logprob_range"   /* -inf stands for this far below the top, or more */
#define LC_SOFTMAX_KEY "softmax"               /* "float32": summed without compensation */
#define LC_PRINTED_DIGITS_KEY "printed_digits" /* the significant digits of each float */

/* The spelling that we write. */
const char *lc_name_text(lc_name name);

/* The other spelling that we read, or NULL. */
const char *lc_name_alias(lc_name name);

/* Of any spelling. */
lc_name lc_name_of(const char *text);
lc_name_kind lc_kind_of(const char *text);

/* Under our spelling, else under its alias. NULL when the record has neither. */
const lc_tensor *lc_record_named(const lc_record *record, lc_name name);

/* How far, relative to their size, the record's floats may be from those that were printed. */
double lc_printing_error(const lc_record *record);

#endif
