#include "cli/commands.h"
#include "core/decimal.h"
#include "golden/integer_list.h"
#include "host/case/dump_prompt.h"
#include "host/report/preprocess_report.h"

#include <stdlib.h>
#include <string.h>

typedef struct positions_command {
    const char *model, *tokens_argument, *mask_argument, *golden_path;
    cli_words grids, video_grids, seconds;
    lc_preprocess_report report;
    lc_prompt prompt; /* owns its arrays */
    lc_arrays *arrays;
    lc_dump *prompt_dump, *golden;
    lc_input_check check;
} positions_command;

static lc_status parse_arguments(cli_invocation *call, positions_command *self) {
    const cli_flag flags[] = {
        {"tokens", "FILE|1,2,3", "the expanded prompt; a dump also gives its mask and grids",
         .text = &self->tokens_argument, .role = CLI_INPUT},
        {"grid", "T,H,W", "once for each image", .each = &self->grids},
        {"video-grid", "T,H,W", "once for each video", .each = &self->video_grids},
        {"seconds-per-grid", "X", "once for each video, for Qwen2.5-VL; default 1",
         .each = &self->seconds},
        {"attention-mask", "FILE|1,1,0", "0 marks padding", .text = &self->mask_argument,
         .role = CLI_INPUT},
        {"model", "NAME|DIR", "default " LC_DEFAULT_PRESET, .text = &self->model,
         .role = CLI_MODEL},
        {"o", "OUT", "save all arrays (.safetensors) or the ids (.npy)",
         .text = &self->report.output_path, .role = CLI_OUTPUT},
        {"output", "OUT", NULL, .text = &self->report.output_path, .role = CLI_OUTPUT},
        {"check", "PORT", "hold a port's position_ids against ours; its tokens are the default",
         .text = &self->golden_path, .role = CLI_INPUT},
        {0},
    };
    const cli_usage usage = {.synopsis = "positions --tokens FILE|1,2,3 [flags]",
                             .description =
                                 "Makes the M-RoPE position ids and the rope delta of a prompt.",
                             .tables = {flags}};
    LC_TRY(cli_start(call, usage, CLI_STRICT));
    if (!self->tokens_argument && !(self->tokens_argument = self->golden_path))
        return lc_fail(call->error, LC_ERROR_ARGUMENT, "--tokens is needed");
    if (self->report.output_path)
        LC_TRY(lc_check_arrays_path(self->report.output_path, call->error));
    return cli_check_outputs(call);
}

static lc_status read_tokens(cli_invocation *call, positions_command *self) {
    const char *const names[] = {lc_name_text(LC_NAME_TOKENS), NULL};
    if (lc_names_dump(self->tokens_argument)) {
        LC_TRY(cli_open_dump(call, self->tokens_argument, &self->prompt_dump));
        const lc_dump *dump = self->prompt_dump;
        if (dump->record_count > 1)
            return lc_fail(call->error, LC_ERROR_ARGUMENT, "%s holds %zu cases, not one",
                           dump->path, dump->record_count);
        const lc_tensor *tokens = lc_record_named(dump->records, LC_NAME_TOKENS);
        if (!tokens || dump->selected)
            LC_TRY(lc_dump_pick(dump, dump->records, names, &tokens, call->error));
        return lc_dump_name_failure(
            dump, lc_read_prompt(dump->records, tokens, &self->prompt, call->error), call->error);
    }
    int64_t *tokens;
    size_t count;
    LC_TRY(lc_read_token_list(self->tokens_argument, &tokens, &count, call->error));
    self->prompt = lc_text_prompt(tokens, (int64_t)count);
    return LC_OK;
}

static lc_status read_mask(const char *argument, lc_prompt *prompt, lc_error *error) {
    int64_t *mask;
    size_t count;
    LC_TRY(lc_read_token_list(argument, &mask, &count, error));
    free((void *)prompt->attention_mask);
    prompt->attention_mask = mask;
    const size_t needed = (size_t)(prompt->batch * prompt->length);
    if (count != needed)
        return lc_fail(error, LC_ERROR_ARGUMENT, "it has %zu entries for %zu tokens", count,
                       needed);
    for (size_t i = 0; i < count; i++)
        if (mask[i] != 0 && mask[i] != 1)
            return lc_fail(error, LC_ERROR_ARGUMENT, "entry %zu is neither 0 nor 1", i + 1);
    return LC_OK;
}

static lc_status read_grids(cli_words words, const lc_grid **grids, size_t *count,
                            lc_error *error) {
    if (!words.count)
        return LC_OK;
    lc_grid *read = lc_allocate((int64_t)words.count, sizeof *read);
    if (!read)
        return lc_out_of_memory(error);
    free((void *)*grids);
    *grids = read;
    *count = words.count;
    for (size_t i = 0; i < words.count; i++) {
        int64_t *sizes;
        size_t size_count;
        LC_TRY(lc_parse_integer_list(words.items[i], &sizes, &size_count, error));
        if (size_count == 3)
            read[i] = (lc_grid){sizes[0], sizes[1], sizes[2]};
        free(sizes);
        if (size_count != 3)
            return lc_fail(error, LC_ERROR_ARGUMENT, "'%s' is not T,H,W", words.items[i]);
    }
    return LC_OK;
}

static lc_status read_seconds(const positions_command *self, lc_prompt *prompt, lc_error *error) {
    const cli_words words = self->seconds;
    if (words.count || self->video_grids.count) { /* a dump's own no longer apply */
        free((void *)prompt->seconds_per_grid);
        prompt->seconds_per_grid = NULL;
    }
    if (!words.count)
        return LC_OK;
    if (words.count != prompt->video_count)
        return lc_fail(error, LC_ERROR_ARGUMENT, "given %zu times for %zu videos", words.count,
                       prompt->video_count);
    double *seconds = lc_allocate((int64_t)words.count, sizeof *seconds);
    if (!(prompt->seconds_per_grid = seconds))
        return lc_out_of_memory(error);
    for (size_t i = 0; i < words.count; i++) {
        const char *end = words.items[i] + strlen(words.items[i]);
        if (lc_parse_double(words.items[i], end, &seconds[i]) != end)
            return lc_fail(error, LC_ERROR_ARGUMENT, "'%s' is not a number", words.items[i]);
    }
    return LC_OK;
}

static lc_status run(cli_invocation *call, positions_command *self) {
    lc_prompt *prompt = &self->prompt;
    lc_error *error = call->error;
    LC_TRY(parse_arguments(call, self));
    LC_TRY(lc_open(&call->context, &call->options, error));
    LC_TRY(cli_name_flag(call, "tokens", read_tokens(call, self)));
    if (self->mask_argument)
        LC_TRY(
            cli_name_flag(call, "attention-mask", read_mask(self->mask_argument, prompt, error)));
    LC_TRY(cli_name_flag(
        call, "grid", read_grids(self->grids, &prompt->image_grids, &prompt->image_count, error)));
    LC_TRY(cli_name_flag(
        call, "video-grid",
        read_grids(self->video_grids, &prompt->video_grids, &prompt->video_count, error)));
    LC_TRY(cli_name_flag(call, "seconds-per-grid", read_seconds(self, prompt, error)));
    LC_TRY(lc_positions(self->model, prompt, &self->arrays, error));
    self->report.arrays = self->arrays;
    if (self->golden_path) {
        LC_TRY(cli_open_dump(call, self->golden_path, &self->golden));
        LC_TRY(lc_check_positions(self->arrays, self->golden, &self->check, error));
        self->report.check = &self->check;
    }
    if (self->report.output_path)
        LC_TRY(lc_arrays_save(self->arrays, self->report.output_path, error));
    call->passed = !self->golden_path || lc_input_check_passed(&self->check);
    lc_add_messages(&call->warnings, "", &self->arrays->warnings);
    lc_add_messages(&call->warnings, "", &self->check.warnings);
    return cli_report(call, &lc_preprocess_renderers, &self->report);
}

lc_status cli_positions(cli_invocation *call) {
    positions_command self = {0};
    const lc_status status = run(call, &self);
    lc_input_check_free(&self.check);
    lc_dump_close(self.prompt_dump);
    lc_dump_close(self.golden);
    lc_arrays_free(&self.arrays);
    lc_free_prompt(&self.prompt);
    free(self.grids.items);
    free(self.video_grids.items);
    free(self.seconds.items);
    return status;
}
