#include "preprocess/visuals.h"

#include "core/error.h"
#include "core/memory.h"

bool lc_has_plane_shape(const lc_tensor *tensor) {
    const lc_shape *shape = &tensor->shape;
    return (shape->rank == 4 || shape->rank == 5) && shape->sizes[shape->rank - 4] == 3;
}

lc_status lc_read_grids(const lc_record *record, const char *name, const lc_grid **grids,
                        size_t *count, lc_error *error) {
    const lc_tensor *tensor = lc_record_tensor(record, name);
    *grids = NULL;
    *count = 0;
    if (!tensor || lc_shape_count(&tensor->shape) == 0)
        return LC_OK;
    if (lc_size_from_end(tensor, 0) != 3)
        return lc_fail(error, LC_ERROR_FORMAT, "'%s' is %s, but must be [3] or [N, 3]", name,
                       lc_describe_shape(&tensor->shape).text);
    int64_t *values;
    LC_TRY(lc_tensor_read_integers(tensor, &values, error));
    *grids = (const lc_grid *)values;
    *count = (size_t)lc_shape_count(&tensor->shape) / 3;
    return LC_OK;
}

lc_status lc_add_visual(lc_dump_pixels *pixels, lc_pixel_layout layout, int64_t offset,
                        lc_error *error) {
    lc_visual *visuals = lc_grow(pixels->visuals, pixels->visual_count, sizeof *visuals);
    if (!visuals)
        return lc_out_of_memory(error);
    visuals[pixels->visual_count++] = (lc_visual){layout, offset};
    pixels->visuals = visuals;
    return LC_OK;
}

lc_status lc_add_equal_visuals(const lc_tensor *tensor, lc_pixel_layout each,
                               lc_dump_pixels *pixels, lc_error *error) {
    for (int64_t offset = 0; offset < lc_shape_count(&tensor->shape);
         offset += lc_layout_values(&each))
        LC_TRY(lc_add_visual(pixels, each, offset, error));
    return LC_OK;
}

lc_status lc_find_pictures(const lc_pixel_source *source, lc_dump_pixels *pixels, lc_error *error) {
    const lc_tensor *tensor = source->tensor;
    if (lc_size_from_end(tensor, 2) != 3)
        return lc_refuse_pixel_shape(source, error);
    const lc_pixel_layout each = {
        LC_PLANES, 1, 1, 1, 1, lc_size_from_end(tensor, 1), lc_size_from_end(tensor, 0)};
    return lc_add_equal_visuals(tensor, each, pixels, error);
}

lc_status lc_refuse_pixel_shape(const lc_pixel_source *source, lc_error *error) {
    const lc_tensor *tensor = source->tensor;
    if (source->model->lacks_pixel_rules)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "'%s' is %s, not [..., 3, height, width], and how the model arranges its "
                       "pixels is not known",
                       tensor->name, lc_describe_shape(&tensor->shape).text);
    return lc_fail(error, LC_ERROR_INCOMPARABLE,
                   "'%s' is %s, which does not fit its grid and the %s preset; is --model right?",
                   tensor->name, lc_describe_shape(&tensor->shape).text,
                   source->model->preset.name);
}
