#include "host/inputs/image_input.h"

#include "golden/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static lc_bytes head_bytes(const lc_file_head *head) {
    return (lc_bytes){(const uint8_t *)head->bytes, head->length};
}

static lc_status read_file(const lc_file *file, lc_image_input *input, lc_error *error) {
    lc_file_head head;
    LC_TRY(lc_read_file_head(file, &head, error));
    /* A large file of another kind is refused by its first bytes. */
    const size_t size = lc_looks_like_image(head_bytes(&head)) ? (size_t)file->size : head.length;
    input->file_bytes = lc_allocate_unfilled((int64_t)size, 1);
    if (!input->file_bytes)
        return lc_out_of_memory(error);
    input->encoded = (lc_bytes){input->file_bytes, size};
    return lc_file_read(file, 0, size, input->file_bytes, error);
}

static lc_status read_header(lc_image_input *input, lc_error *error) {
    lc_image *image = &input->image;
    if (!!image->path + !!image->encoded + !!image->rgb != 1)
        return lc_fail(error, LC_ERROR_ARGUMENT,
                       "exactly one of path, encoded and rgb must be set");
    if (image->rgb) {
        LC_TRY(lc_check_picture_size(image->height, image->width, error));
        image->row_stride = image->row_stride ? image->row_stride : 3 * image->width;
        if (image->row_stride < 3 * image->width)
            return lc_fail(error, LC_ERROR_ARGUMENT, "row_stride is shorter than a row");
        input->header =
            (lc_image_header){.height = image->height, .width = image->width, .orientation = 1};
        return LC_OK;
    }
    input->encoded = (lc_bytes){image->encoded, image->encoded_size};
    if (image->path) {
        lc_file *file;
        LC_TRY(lc_file_open(image->path, &file, error));
        const lc_status status = read_file(file, input, error);
        lc_file_close(file);
        LC_TRY(status);
    }
    return lc_read_image_header(input->encoded, &input->header, error);
}

lc_status lc_open_image(const lc_image *image, size_t index, bool applies_exif,
                        lc_image_input *input, lc_error *error) {
    snprintf(input->number, sizeof input->number, "image %zu", index + 1);
    LC_TRY(lc_adopt_struct(&input->image, sizeof input->image, image, "lc_image", error));
    const lc_status status = read_header(input, error);
    if (status != LC_OK)
        lc_prefix_error(error, "%s", lc_image_name(input));
    input->orientation = applies_exif ? input->header.orientation : 1;
    return status;
}

void lc_close_image(lc_image_input *input) {
    free(input->file_bytes);
    input->file_bytes = NULL;
}

lc_size lc_upright_size(const lc_image_input *input) {
    const lc_image_header *header = &input->header;
    return lc_orientation_swaps_axes(input->orientation) ? (lc_size){header->width, header->height}
                                                         : (lc_size){header->height, header->width};
}

/* The kernels need slack after each row, which a caller's buffer does not promise. */
static lc_status render_buffer(const lc_frame_job *job, const lc_image *image, lc_error *error) {
    lc_picture copy;
    LC_TRY(lc_picture_allocate(image->height, image->width, &copy, error));
    for (int64_t y = 0; y < copy.height; y++)
        memcpy(lc_picture_row(&copy, y), image->rgb + y * image->row_stride,
               3 * (size_t)copy.width);
    const lc_status status = lc_render_picture(job, &copy, error);
    free(copy.rgb);
    return status;
}

lc_status lc_render_image(const lc_frame_job *job, lc_image_input *input, lc_error *error) {
    const lc_status status =
        input->image.rgb ? render_buffer(job, &input->image, error)
                         : lc_render_file(job, input->encoded, &input->header, input->orientation,
                                          &input->has_transparency, error);
    if (status != LC_OK)
        lc_prefix_error(error, "%s", lc_image_name(input));
    return status;
}

void lc_warn_of_image(const lc_frame_job *job, const lc_image_input *input, lc_messages *warnings) {
    const char *name = lc_image_name(input);
    if (input->header.orientation != 1)
        lc_add_message(warnings,
                       "%s has EXIF orientation %d, which was %s; frameworks disagree on this",
                       name, input->header.orientation,
                       input->orientation == 1 ? "ignored (--exif applies it)" : "applied");
    const lc_size size = lc_upright_size(input), target = {job->layout->height, job->layout->width};
    if (job->backend == LC_IMAGE_BACKEND_PIL &&
        lc_goes_down_first(job->backend, size, target) !=
            lc_goes_down_first(LC_IMAGE_BACKEND_PIL13, size, target))
        lc_add_message(warnings,
                       "%s is resized as by Pillow 12; Pillow 13 (--backend pil13) gives slightly "
                       "other values",
                       name);
    if (input->has_transparency)
        lc_add_message(
            warnings, "%s has transparency, which was dropped; some frameworks blend it onto white",
            name);
    if (input->header.is_16_bit_grey)
        lc_add_message(
            warnings,
            "%s is 16-bit grey, which was clipped at 255 as Pillow does; other frameworks scale it",
            name);
}

bool lc_is_other_than_image(const char *path) {
    struct stat info;
    lc_file *file = NULL;
    lc_file_head head;
    const bool is_other = stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
                          lc_file_open(path, &file, NULL) == LC_OK &&
                          lc_read_file_head(file, &head, NULL) == LC_OK &&
                          !lc_looks_like_image(head_bytes(&head));
    lc_file_close(file);
    return is_other;
}
