#include "host/inputs/check_pixels.h"

#include "core/dtype.h"
#include "host/case/dump_pixels.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct search {
    const lc_pixel_request *request;
    const lc_model *model;
    const lc_tensor *golden;
    lc_tensor repeated;
    float *golden_values;
    lc_dtype precision; /* the coarsest type that holds them all */
    lc_shape our_shape;
} search;

static lc_shape without_leading_ones(lc_shape shape) {
    while (shape.rank > 1 && shape.sizes[0] == 1)
        memmove(shape.sizes, shape.sizes + 1, (size_t)--shape.rank * sizeof shape.sizes[0]);
    return shape;
}

static float rounded_to(lc_dtype dtype, float value) {
    if (dtype == LC_DTYPE_BF16)
        return lc_bf16_to_float(lc_float_to_bf16(value));
    return dtype == LC_DTYPE_F16 ? lc_f16_to_float(lc_float_to_f16(value)) : value;
}

static bool differs_at(const search *self, const float *ours, int64_t at) {
    return lc_float_bits(rounded_to(self->precision, ours[at])) !=
           lc_float_bits(self->golden_values[at]);
}

static void find_worst(const search *self, const lc_dump_pixels *ours, size_t image,
                       lc_pixel_match *match) {
    const lc_visual *visual = &ours->visuals[image];
    const lc_pixel_layout *layout = &visual->layout;
    const float *values = ours->tensor->source.data;
    for (int64_t line = 0; line < layout->frames * layout->height; line++) {
        for (int64_t i = 0; i < 3 * layout->width; i++) {
            const lc_pixel pixel = {line / layout->height, line % layout->height, i / 3, i % 3};
            const int64_t at = visual->offset + lc_pixel_offset(layout, pixel);
            if (!differs_at(self, values, at))
                continue;
            const lc_pixel_rules *rules = &self->model->pixels;
            const double gap =
                fabs(lc_level_of_value(rules, pixel.channel, values[at]) -
                     lc_level_of_value(rules, pixel.channel, self->golden_values[at]));
            if (!(gap <= match->max_levels) && !isinf(match->max_levels)) {
                match->max_levels = isnan(gap) ? INFINITY : gap;
                match->worst_image = image;
                match->worst = pixel;
            }
        }
    }
}

static lc_status measure(search *self, const lc_record *record, lc_pixel_match *match,
                         lc_error *error) {
    const lc_tensor *tensor = &record->tensors[0];
    const lc_shape ours = without_leading_ones(tensor->shape),
                   theirs = without_leading_ones(self->golden->shape);
    self->our_shape = tensor->shape;
    if (!lc_shapes_equal(&ours, &theirs))
        return LC_OK;
    match->values = lc_shape_count(&ours);
    const float *values = tensor->source.data;
    for (int64_t i = 0; i < match->values; i++) {
        match->differing += differs_at(self, values, i);
        match->needs_rounding |= values[i] != self->golden_values[i];
    }
    if (!match->differing)
        return LC_OK;
    lc_dump_pixels pixels;
    const lc_status status =
        lc_find_pixels(self->model, record, tensor, LC_LAYOUT_MAXTEXT, &pixels, error);
    for (size_t i = 0; status == LC_OK && i < pixels.visual_count; i++)
        find_worst(self, &pixels, i, match);
    lc_free_pixels(&pixels);
    return status;
}

static lc_status try_options(search *self, const lc_preprocess_options *options,
                             lc_pixel_match *best, lc_error *error) {
    const lc_pixel_request *request = self->request;
    lc_arrays *arrays;
    LC_TRY(lc_preprocess(request->context, request->images, request->image_count, options, &arrays,
                         error));
    lc_pixel_match match = {.backend = options->backend};
    const lc_status status = measure(self, &arrays->record, &match, error);
    lc_arrays_free(&arrays);
    /* The backends' values differ by rounding even where their levels agree. */
    const bool is_closer = fabs(match.max_levels - best->max_levels) < 0.5
                               ? match.differing < best->differing
                               : match.max_levels < best->max_levels;
    if (match.values && (!best->values || is_closer))
        *best = match;
    return status;
}

static lc_status try_backends_and_layouts(search *self, bool exif, lc_pixel_match *best,
                                          lc_error *error) {
    lc_preprocess_options options = self->request->options;
    const bool has_planes =
        self->model->preset.family->takes_layout_and_bounds && lc_has_plane_shape(self->golden);
    options.exif = exif;
    options.token_count = 0;
    const int backends = options.video ? 1 : LC_IMAGE_BACKEND_PIL13 + 1;
    for (int i = 0; i < backends; i++) {
        options.backend =
            (lc_image_backend)((lc_max(self->request->options.backend, 0) + i) % backends);
        for (int layout = 0; layout <= has_planes && !lc_is_exact(best); layout++) {
            options.layout = !has_planes ? LC_LAYOUT_PATCHES
                             : layout    ? LC_LAYOUT_CTHW
                                         : LC_LAYOUT_MAXTEXT;
            LC_TRY(try_options(self, &options, best, error));
        }
    }
    return LC_OK;
}

static void report_exact(const search *self, lc_input_check *check) {
    const char *backend = lc_image_backend_name(check->pixels.backend), *name = self->golden->name;
    const bool is_rounded =
        check->pixels.needs_rounding || self->golden->source.dtype != LC_DTYPE_F32;
    const lc_image_backend asked = self->request->options.backend;
    if (self->request->requires_backend && check->pixels.backend != asked)
        lc_add_message(&check->failures,
                       "%s does not match the %s backend, but is bit-exact with the %s backend",
                       name, lc_image_backend_name(asked), backend);
    else
        lc_add_message(&check->matches, "%s is bit-exact with the %s backend%s%s", name, backend,
                       is_rounded ? ", once rounded to " : "",
                       is_rounded ? lc_dtype_name(self->precision) : "");
    if (self->model->pixels.filter == LC_FILTER_LANCZOS &&
        check->pixels.backend == LC_IMAGE_BACKEND_TORCHVISION && !self->request->requires_backend)
        lc_add_message(&check->warnings,
                       "%s was resized with bicubic, as by torchvision before 0.27, but the model "
                       "asks for Lanczos",
                       name);
}

static void report_mismatch(const search *self, lc_input_check *check) {
    const lc_pixel_match *match = &check->pixels;
    if (!match->values) {
        lc_add_message(
            &check->failures,
            "%s is %s, but the image gives %s; check --model, --min-pixels and --max-pixels",
            self->golden->name, lc_describe_shape(&self->golden->shape).text,
            lc_describe_shape(&self->our_shape).text);
        return;
    }
    lc_add_message(&check->failures,
                   "%s matches no backend: %" PRId64 " of %" PRId64
                   " values differ from %s's, by up to %.3g levels of 255, at image %zu, frame %d, "
                   "y %d, x %d, channel %c",
                   self->golden->name, match->differing, match->values,
                   lc_image_backend_name(match->backend), match->max_levels, match->worst_image,
                   (int)match->worst.frame, (int)match->worst.y, (int)match->worst.x,
                   "RGB"[match->worst.channel]);
}

/* Engines that cut the patches inside the model dump a plain [3, height, width]. Repeating it
 * gives the layout `cthw`, which `picture` then describes. */
static lc_status repeat_picture(search *self, lc_tensor *picture, lc_error *error) {
    const lc_shape shape = without_leading_ones(self->golden->shape);
    if (!self->model->preset.family->takes_layout_and_bounds || shape.rank != 3 ||
        shape.sizes[0] != 3 || self->request->options.video)
        return LC_OK;
    const int64_t frames = self->model->pixels.temporal, area = shape.sizes[1] * shape.sizes[2];
    float *values = lc_allocate_unfilled(3 * frames * area, sizeof *values);
    if (!values)
        return lc_out_of_memory(error);
    for (int64_t i = 0; i < 3 * frames; i++)
        memcpy(values + i * area, self->golden_values + i / frames * area,
               (size_t)area * sizeof *values);
    free(self->golden_values);
    self->golden_values = values;
    *picture = *self->golden;
    picture->shape = (lc_shape){4, {3, frames, shape.sizes[1], shape.sizes[2]}};
    self->golden = picture;
    return LC_OK;
}

static lc_status run(search *self, lc_input_check *check, lc_error *error) {
    const bool exif = self->request->options.exif;
    LC_TRY(lc_tensor_read_floats(self->golden, &self->golden_values, error));
    /* Engines save float32 whatever they compute in, so the values tell more than the stored type.
     */
    const lc_dtype stored = self->golden->source.dtype;
    lc_pixel_survey survey;
    LC_TRY(lc_survey_pixels(self->golden, &survey, error));
    self->precision = stored == LC_DTYPE_F16 ? stored : survey.precision;
    LC_TRY(repeat_picture(self, &self->repeated, error));
    LC_TRY(try_backends_and_layouts(self, exif, &check->pixels, error));
    if (lc_is_exact(&check->pixels)) {
        report_exact(self, check);
        return LC_OK;
    }
    report_mismatch(self, check);
    lc_pixel_match turned = {0};
    if (try_backends_and_layouts(self, !exif, &turned, NULL) == LC_OK && lc_is_exact(&turned))
        lc_add_message(&check->failures, "it would match the %s backend %s --exif",
                       lc_image_backend_name(turned.backend), exif ? "without" : "with");
    return LC_OK;
}

lc_status lc_match_pixels(const lc_pixel_request *request, const lc_model *model,
                          const lc_tensor *golden, lc_input_check *check, lc_error *error) {
    search self = {.request = request, .model = model, .golden = golden};
    const lc_status status = run(&self, check, error);
    free(self.golden_values);
    return status;
}
