#include "host/case/dump_pixels.h"

#include <math.h>
#include <stdlib.h>

/* The span of values under ImageNet's normalisation, the widest of the usual ones. */
#define WIDEST_SPAN (1 / 0.224)

lc_status lc_read_pixels(const lc_model *model, const lc_record *record, const lc_tensor *tensor,
                         lc_layout plane_layout, lc_dump_pixels *pixels, lc_error *error) {
    *pixels = (lc_dump_pixels){.is_video = lc_is_video(tensor)};
    const lc_pixel_source source = {model, record, tensor, plane_layout};
    if (lc_shape_count(&tensor->shape) == 0)
        return lc_refuse_pixel_shape(&source, error);
    LC_TRY(lc_pixel_family(model)->find_visuals(&source, pixels, error));
    return lc_tensor_read_floats(tensor, &pixels->values, error);
}

void lc_scale_to_range(const float *values, int64_t count, lc_pixel_rules *rules) {
    double least = 0, peak = 0;
    for (int64_t i = 0; i < count; i++) {
        if (isfinite(values[i])) {
            least = fmin(least, values[i]);
            peak = fmax(peak, fabsf(values[i]));
        }
    }
    const double span = peak <= 1.001         ? (least < 0 ? 2 : 1)
                        : peak <= WIDEST_SPAN ? WIDEST_SPAN
                        : least < 0           ? 2 * peak
                                              : fmax(peak, 255);
    rules->rescales = rules->normalises = true;
    rules->rescale_factor = 1.0 / 255;
    for (int channel = 0; channel < 3; channel++) {
        rules->mean[channel] = least < 0 ? 0.5 : 0;
        rules->std[channel] = 1 / span;
    }
}

void lc_free_pixels(lc_dump_pixels *pixels) {
    free(pixels->values);
    free(pixels->visuals);
    *pixels = (lc_dump_pixels){0};
}
