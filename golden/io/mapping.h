/* A read-only mapping of a whole file, of which only the ranges in use stay resident. */
#ifndef LC_GOLDEN_IO_MAPPING_H
#define LC_GOLDEN_IO_MAPPING_H

#include <logitcheck/base.h>

typedef struct lc_mapping lc_mapping;

/* NULL when the file cannot be mapped, which is no error: it can still be read. */
lc_mapping *lc_mapping_open(int descriptor, int64_t size);

const char *lc_mapping_bytes(const lc_mapping *mapping);

/* Bracket the use of a range, from any thread. */
void lc_mapping_acquire(lc_mapping *mapping, int64_t offset, int64_t size);
void lc_mapping_release(lc_mapping *mapping, int64_t offset, int64_t size);

/* Drops the pages that were released but kept for a while. */
void lc_mapping_drop_idle(lc_mapping *mapping);

/* Closing NULL is harmless. */
void lc_mapping_close(lc_mapping *mapping);

#endif
