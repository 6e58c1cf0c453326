/* A model that is neither stated nor shown by its dump. It claims nothing, but pixels that have
 * the shape of pictures are pictures. */
#include "preprocess/families/family.h"

const lc_family lc_unknown_family = {
    .name = "unknown", .arrangement = LC_PLANES, .find_visuals = lc_find_pictures};

lc_model lc_unknown_model(void) {
    return (lc_model){.preset = {.name = lc_unknown_family.name,
                                 .vision_ids = {LC_NO_TOKEN, LC_NO_TOKEN, LC_NO_TOKEN, LC_NO_TOKEN},
                                 .family = &lc_unknown_family,
                                 .positions = LC_POSITIONS_UNKNOWN},
                      .pixels = {.patch = 1, .merge = 1, .temporal = 1},
                      .lacks_pixel_rules = true};
}
