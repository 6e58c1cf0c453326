#include "cli/commands.h"
#include "golden/integer_list.h"
#include "golden/io/file.h"
#include "host/inputs/image_input.h"
#include "host/inputs/preview.h"
#include "host/report/preprocess_report.h"

#include <stdlib.h>

typedef struct preprocess_command {
    lc_pixel_request request;
    const char *tokens_argument, *golden_path;
    lc_preprocess_report report;
    lc_image *images;
    int64_t *tokens;
    lc_arrays *arrays;
    lc_dump *dump;
    lc_input_check check;
} preprocess_command;

static lc_status parse_arguments(cli_invocation *call, preprocess_command *self) {
    lc_preprocess_options *options = &self->request.options;
    int backend = LC_UNSET, layout = LC_LAYOUT_PATCHES;
    const cli_flag flags[] = {
        {"o", "OUT", "save all arrays (.safetensors) or the pixels (.npy)",
         .text = &self->report.output_path, .role = CLI_OUTPUT},
        {"output", "OUT", NULL, .text = &self->report.output_path, .role = CLI_OUTPUT},
        {"model", "NAME|DIR", "default " LC_DEFAULT_PRESET, .text = &options->model,
         .role = CLI_MODEL},
        {"backend", "torchvision|pil|pil13", "which Hugging Face processor; by default the model's",
         .choice = &backend},
        {"min-pixels", "N", "the smallest area after resizing", .integer = &options->min_pixels},
        {"max-pixels", "N", "the largest", .integer = &options->max_pixels},
        {"layout", "patches|maxtext|cthw", "default patches", .choice = &layout},
        {"exif", NULL, "apply each image's orientation", .is_on = &options->exif},
        {"video", NULL, "the images are the frames of one video", .is_on = &options->video},
        {"fps", "X", "the rate of those frames; default 24", .number = &options->fps},
        {"keep-all-frames", NULL, "do not sample them", .is_on = &options->keep_all_frames},
        {"tokens", "FILE|1,2,3", "expand this prompt's placeholders and make its positions",
         .text = &self->tokens_argument, .role = CLI_INPUT},
        {"check", "PORT", "hold a port's pixels, grid and positions against ours",
         .text = &self->golden_path, .role = CLI_INPUT},
        {"preview", "OUT.png", "draw the pixels; a dump may stand in for the images",
         .text = &self->report.preview_path, .role = CLI_OUTPUT},
        {0},
    };
    const cli_usage usage = {.synopsis = "preprocess IMAGE... [flags]",
                             .description =
                                 "Makes a model's pixel_values from PNG, JPEG or WebP files, "
                                 "bit for bit as Hugging Face does.",
                             .min_operands = 1,
                             .max_operands = SIZE_MAX,
                             .tables = {flags}};
    LC_TRY(cli_start(call, usage, CLI_STRICT | CLI_THREADS));
    self->request.requires_backend = backend != LC_UNSET;
    options->backend = backend == LC_UNSET ? LC_IMAGE_BACKEND_USUAL : (lc_image_backend)backend;
    options->layout = (lc_layout)layout;
    if (self->report.output_path)
        LC_TRY(lc_check_arrays_path(self->report.output_path, call->error));
    return cli_check_outputs(call);
}

static lc_status preview(cli_invocation *call, const preprocess_command *self,
                         const lc_record *record, const lc_tensor *tensor) {
    const lc_preprocess_options *options = &self->request.options;
    return lc_write_preview(options->model, record, tensor, options->layout,
                            self->report.preview_path, call->error);
}

static bool previews_dump(const cli_invocation *call, const preprocess_command *self) {
    const char *operand = call->arguments.operands.items[0];
    return self->report.preview_path && !self->report.output_path && !self->golden_path &&
           !self->tokens_argument && call->arguments.operands.count == 1 &&
           (lc_is_other_than_image(operand) || operand[lc_location_path_length(operand)] == ':');
}

static lc_status preview_dump(cli_invocation *call, preprocess_command *self) {
    const bool prefers_video = self->request.options.video;
    const char *const names[] = {lc_pixels_name(prefers_video), lc_pixels_name(!prefers_video),
                                 NULL};
    LC_TRY(cli_open_dump(call, call->arguments.operands.items[0], &self->dump));
    const lc_tensor *tensor = NULL;
    const lc_record *record = self->dump->records;
    while (lc_dump_pick(self->dump, record, names, &tensor, call->error) != LC_OK)
        if (++record == self->dump->records + self->dump->record_count)
            return call->error->status;
    const lc_status status = preview(call, self, record, tensor);
    if (status == LC_ERROR_INCOMPARABLE)
        lc_prefix_error(call->error, "%s", self->dump->path);
    return status;
}

static lc_status preprocess(cli_invocation *call, preprocess_command *self) {
    lc_pixel_request *request = &self->request;
    if (self->tokens_argument)
        LC_TRY(cli_name_flag(call, "tokens",
                             lc_read_token_list(self->tokens_argument, &self->tokens,
                                                &request->options.token_count, call->error)));
    request->options.tokens = self->tokens;
    request->context = call->context;
    request->image_count = call->arguments.operands.count;
    request->images = self->images =
        lc_allocate((int64_t)request->image_count, sizeof *self->images);
    if (!self->images)
        return lc_out_of_memory(call->error);
    for (size_t i = 0; i < request->image_count; i++)
        self->images[i] = lc_file_image(call->arguments.operands.items[i]);
    LC_TRY(lc_preprocess(call->context, request->images, request->image_count, &request->options,
                         &self->arrays, call->error));
    self->report.arrays = self->arrays;
    if (self->golden_path) {
        LC_TRY(cli_open_dump(call, self->golden_path, &self->dump));
        LC_TRY(lc_check_pixels(request, self->arrays, self->dump, &self->check, call->error));
        self->report.check = &self->check;
    }
    if (self->report.output_path)
        LC_TRY(lc_arrays_save(self->arrays, self->report.output_path, call->error));
    const lc_record *record = &self->arrays->record;
    return self->report.preview_path ? preview(call, self, record, record->tensors) : LC_OK;
}

static lc_status run(cli_invocation *call, preprocess_command *self) {
    LC_TRY(parse_arguments(call, self));
    LC_TRY(lc_open(&call->context, &call->options, call->error));
    LC_TRY(previews_dump(call, self) ? preview_dump(call, self) : preprocess(call, self));
    call->passed = !self->golden_path || lc_input_check_passed(&self->check);
    if (self->arrays)
        lc_add_messages(&call->warnings, "", &self->arrays->warnings);
    lc_add_messages(&call->warnings, "", &self->check.warnings);
    return cli_report(call, &lc_preprocess_renderers, &self->report);
}

lc_status cli_preprocess(cli_invocation *call) {
    preprocess_command self = {.request.options = lc_default_preprocess_options()};
    const lc_status status = run(call, &self);
    lc_input_check_free(&self.check);
    lc_dump_close(self.dump);
    lc_arrays_free(&self.arrays);
    free(self.images);
    free(self.tokens);
    return status;
}
