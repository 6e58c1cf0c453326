#include "preprocess/geometry.h"

#include "core/error.h"
#include "core/memory.h"
#include "preprocess/codec/picture.h"
#include "preprocess/families/family.h"

#include <math.h>

lc_status lc_target_size(const lc_model *model, lc_size source, int64_t frames, lc_size *target,
                         lc_error *error) {
    LC_TRY(model->preset.family->choose_size(&model->pixels, source, frames, target, error));
    const lc_status status = lc_check_picture_size(target->height, target->width, error);
    if (status != LC_OK)
        lc_prefix_error(error, "once resized");
    return status;
}

int64_t lc_sample_frames(const lc_pixel_rules *rules, int64_t total, double fps, int64_t *indices) {
    int64_t count = total;
    if (rules->samples_frames) {
        const double wanted = fmin((double)total / fps * rules->sample_fps, (double)total);
        count =
            lc_min(lc_max((int64_t)wanted, rules->min_frames), lc_min(rules->max_frames, total));
    }
    const double step = count > 1 ? (double)(total - 1) / (double)(count - 1) : 0;
    for (int64_t i = 0; i < count; i++)
        indices[i] = (int64_t)nearbyint((double)i * step);
    return count;
}
