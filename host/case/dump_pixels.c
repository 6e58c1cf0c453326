#include "host/case/dump_pixels.h"

#include "host/case/dump_prompt.h"

#include <stdlib.h>
#include <string.h>

bool lc_has_plane_shape(const lc_tensor *tensor) {
    const lc_shape *shape = &tensor->shape;
    return (shape->rank == 4 || shape->rank == 5) && shape->sizes[shape->rank - 4] == 3;
}

static int64_t size_from_end(const lc_tensor *tensor, int axis) {
    return axis < tensor->shape.rank ? tensor->shape.sizes[tensor->shape.rank - 1 - axis] : 1;
}

static lc_status add_visual(lc_dump_pixels *pixels, lc_pixel_layout layout, int64_t offset,
                            lc_error *error) {
    lc_visual *visuals = lc_grow(pixels->visuals, pixels->visual_count, sizeof *visuals);
    if (!visuals)
        return lc_out_of_memory(error);
    visuals[pixels->visual_count++] = (lc_visual){layout, offset};
    pixels->visuals = visuals;
    return LC_OK;
}

static lc_status refuse_shape(const lc_model *model, const lc_tensor *tensor, lc_error *error) {
    return lc_fail(error, LC_ERROR_INCOMPARABLE,
                   "'%s' is %s, which does not fit its grid and the %s preset; is --model right?",
                   tensor->name, lc_describe_shape(&tensor->shape).text, model->preset.name);
}

static lc_status find_equal_visuals(const lc_model *model, const lc_tensor *tensor,
                                    lc_layout layout, int64_t frames, lc_dump_pixels *pixels,
                                    lc_error *error) {
    const lc_size size = {size_from_end(tensor, 1), size_from_end(tensor, 0)};
    const int64_t block = model->pixels.patch * model->pixels.merge;
    if (size.height % block || size.width % block || frames % model->pixels.temporal)
        return refuse_shape(model, tensor, error);
    const lc_pixel_layout each = lc_make_pixel_layout(model, layout, frames, size);
    for (int64_t offset = 0; offset < lc_shape_count(&tensor->shape);
         offset += lc_layout_values(&each))
        LC_TRY(add_visual(pixels, each, offset, error));
    return LC_OK;
}

static lc_status place_grids(const lc_model *model, const lc_tensor *tensor, const lc_grid *grids,
                             size_t count, lc_dump_pixels *pixels, lc_error *error) {
    if (!count)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "'%s' comes without %s", tensor->name,
                       lc_grids_name(pixels->is_video));
    const int64_t total = lc_shape_count(&tensor->shape);
    int64_t offset = 0;
    for (size_t i = 0; i < count && offset <= total; i++) {
        LC_TRY(lc_check_grid(model, grids[i], error));
        const lc_pixel_layout layout = lc_layout_of_grid(model, LC_LAYOUT_PATCHES, grids[i]);
        LC_TRY(add_visual(pixels, layout, offset, error));
        offset += lc_layout_values(&layout);
    }
    return offset == total ? LC_OK : refuse_shape(model, tensor, error);
}

static lc_status find_qwen_visuals(const lc_model *model, const lc_record *record,
                                   const lc_tensor *tensor, lc_layout plane_layout,
                                   lc_dump_pixels *pixels, lc_error *error) {
    if (lc_has_plane_shape(tensor)) {
        const char *named = lc_record_metadata(record, "layout");
        if (named)
            plane_layout = strcmp(named, lc_layout_name(LC_LAYOUT_CTHW)) == 0 ? LC_LAYOUT_CTHW
                                                                              : LC_LAYOUT_MAXTEXT;
        return find_equal_visuals(model, tensor, plane_layout, size_from_end(tensor, 2), pixels,
                                  error);
    }
    const lc_grid *grids;
    size_t count;
    LC_TRY(lc_read_grids(record, lc_grids_name(pixels->is_video), &grids, &count, error));
    const lc_status status = place_grids(model, tensor, grids, count, pixels, error);
    free((void *)grids);
    return status;
}

/* Each image's grid is given by the largest (x, y) of its patches. */
static lc_status place_padded(const lc_model *model, const lc_tensor *tensor,
                              const int64_t *positions, lc_dump_pixels *pixels, lc_error *error) {
    const int64_t patches = size_from_end(tensor, 1), each = patches * size_from_end(tensor, 0);
    for (int64_t offset = 0; offset < lc_shape_count(&tensor->shape); offset += each) {
        lc_grid grid = {1, 0, 0};
        for (int64_t patch = 0; patch < patches; patch++, positions += 2) {
            grid.w = lc_max(grid.w, positions[0] + 1);
            grid.h = lc_max(grid.h, positions[1] + 1);
        }
        LC_TRY(lc_check_grid(model, grid, error));
        if (grid.h * grid.w > patches)
            return refuse_shape(model, tensor, error);
        LC_TRY(
            add_visual(pixels, lc_layout_of_grid(model, LC_LAYOUT_PATCHES, grid), offset, error));
    }
    return LC_OK;
}

static lc_status find_gemma4_visuals(const lc_model *model, const lc_record *record,
                                     const lc_tensor *tensor, lc_dump_pixels *pixels,
                                     lc_error *error) {
    const lc_tensor *positions = lc_record_tensor(record, "image_position_ids");
    const int64_t patch_values = 3 * model->pixels.patch * model->pixels.patch;
    if (!positions)
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "'%s' comes without image_position_ids",
                       tensor->name);
    if (size_from_end(tensor, 0) != patch_values ||
        lc_shape_count(&positions->shape) != 2 * (lc_shape_count(&tensor->shape) / patch_values))
        return refuse_shape(model, tensor, error);
    int64_t *values;
    LC_TRY(lc_tensor_read_integers(positions, &values, error));
    const lc_status status = place_padded(model, tensor, values, pixels, error);
    free(values);
    return status;
}

lc_status lc_read_pixels(const lc_model *model, const lc_record *record, const lc_tensor *tensor,
                         lc_layout plane_layout, lc_dump_pixels *pixels, lc_error *error) {
    *pixels = (lc_dump_pixels){.is_video = strcmp(tensor->name, lc_pixels_name(true)) == 0};
    const lc_family family = model->preset.family;
    if (lc_shape_count(&tensor->shape) == 0 ||
        (family == LC_FAMILY_GEMMA3 && size_from_end(tensor, 2) != 3))
        return refuse_shape(model, tensor, error);
    if (family == LC_FAMILY_QWEN)
        LC_TRY(find_qwen_visuals(model, record, tensor, plane_layout, pixels, error));
    else if (family == LC_FAMILY_GEMMA3)
        LC_TRY(find_equal_visuals(model, tensor, LC_LAYOUT_PATCHES, 1, pixels, error));
    else
        LC_TRY(find_gemma4_visuals(model, record, tensor, pixels, error));
    return lc_tensor_read_floats(tensor, &pixels->values, error);
}

void lc_free_pixels(lc_dump_pixels *pixels) {
    free(pixels->values);
    free(pixels->visuals);
    *pixels = (lc_dump_pixels){0};
}
