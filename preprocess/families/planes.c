/* What the families share whose encoders take colour planes of one size. */
#include "core/memory.h"
#include "preprocess/families/family.h"

#include <math.h>

void lc_require_plain_resize(lc_settings *settings) {
    lc_require_switch(settings, "do_center_crop", false);
    lc_require_switch(settings, "do_pad", false);
}

void lc_read_fixed_size(lc_settings *settings, lc_pixel_rules *rules) {
    if (lc_setting(settings, "size") &&
        !(lc_setting(settings, "size.height") && lc_setting(settings, "size.width")))
        lc_refuse_setting(settings, "size", "must give height and width");
    lc_setting_integer(settings, "size.height", 1, INT32_MAX, &rules->height);
    lc_setting_integer(settings, "size.width", 1, INT32_MAX, &rules->width);
}

lc_status lc_choose_fixed_size(const lc_pixel_rules *rules, lc_size source, int64_t frames,
                               lc_size *target, lc_error *error) {
    (void)source, (void)frames, (void)error;
    *target = (lc_size){rules->height, rules->width};
    return LC_OK;
}

int64_t lc_place_tiles(lc_pixel_plan *plan) {
    int64_t count = 0;
    for (size_t i = 0; i < plan->visual_count; i++) {
        plan->visuals[i].offset = count * lc_layout_values(&plan->visuals[i].layout);
        count += plan->tilings ? lc_tile_count(&plan->tilings[i]) : 1;
    }
    return count;
}

lc_status lc_add_tiles(lc_pixel_plan *plan, lc_output_sink sink, void **values, lc_error *error) {
    const lc_pixel_rules *rules = &plan->model.pixels;
    return sink.add(sink.arrays, lc_name_text(LC_NAME_PIXELS), LC_DTYPE_F32,
                    (lc_shape){4, {lc_place_tiles(plan), 3, rules->height, rules->width}}, values,
                    error);
}

/* Most vision models take colour planes, so those alone show nothing. */
lc_evidence lc_find_planes(const lc_pixel_rules *rules, const lc_record *record,
                           const lc_tensor *pixels) {
    (void)rules, (void)record;
    return lc_size_from_end(pixels, 2) == 3 ? LC_POSSIBLE : LC_RULED_OUT;
}

lc_grid lc_square_grid(const lc_pixel_rules *rules, lc_grid patches) {
    (void)patches;
    const int64_t side = lc_max(1, llround(sqrt((double)rules->soft_tokens)));
    return (lc_grid){1, side, side};
}
