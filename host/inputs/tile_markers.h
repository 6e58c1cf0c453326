/* Writes the marker tokens of the families that mark each tile in the prompt. */
#ifndef LC_HOST_INPUTS_TILE_MARKERS_H
#define LC_HOST_INPUTS_TILE_MARKERS_H

#include "preprocess/families/family.h"

/* The plan's tokens, with markers and one placeholder a tile in place of each bare placeholder.
 * Tokens that have their markers stay. *marked is for free(), whatever this returns. */
lc_status lc_mark_tiles(const lc_pixel_plan *plan, int64_t **marked, size_t *count,
                        lc_error *error);

#endif
