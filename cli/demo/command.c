#include "cli/commands.h"
#include "cli/demo/synthetic.h"
#include "core/memory.h"
#include "golden/names.h"
#include "host/context.h"
#include "host/report/compare_report.h"
#include "host/report/json.h"
#include "host/report/preprocess_report.h"

#include <stdio.h>
#include <stdlib.h>

/* Qwen3-VL's chat template around one image and "Describe this image". */
static const int64_t chat_template[] = {151644, 872,  198,    151652, 151655, 151653, 74785,
                                        419,    2168, 151645, 198,    151644, 77091,  198};

typedef struct demo {
    cli_invocation *call;
    lc_arrays *inputs;
    const int64_t *tokens;
    int64_t token_count;
    uint16_t *golden;
    bool healthy_passed, faulty_passed;
} demo;

static lc_status preprocess_scene(demo *self) {
    cli_invocation *call = self->call;
    lc_picture scene;
    LC_TRY(lc_draw_scene(&scene, call->error));
    lc_image image = lc_rgb_image(scene.rgb, scene.height, scene.width);
    image.row_stride = scene.stride;
    lc_preprocess_options options = lc_default_preprocess_options();
    options.tokens = chat_template;
    options.token_count = LC_COUNT_OF(chat_template);
    const lc_status status =
        lc_preprocess(call->context, &image, 1, &options, &self->inputs, call->error);
    free(scene.rgb);
    LC_TRY(status);
    lc_array tokens = {.size = sizeof tokens};
    LC_TRY(lc_arrays_find(self->inputs, lc_name_text(LC_NAME_TOKENS), &tokens, call->error));
    self->tokens = tokens.data;
    self->token_count = tokens.shape[0];
    if (!cli_shows_text(call))
        return LC_OK;
    printf("=== A drawn picture of %d x %d and a prompt, preprocessed ===\n\n", (int)scene.width,
           (int)scene.height);
    const lc_preprocess_report report = {.arrays = self->inputs};
    char *text;
    LC_TRY(lc_preprocess_renderers.text(&report, cli_stdout_has_colour(), &text, call->error));
    return cli_emit_text(call, text);
}

static lc_status make_logits(const demo *self, lc_synthetic_port kind, uint16_t **logits) {
    return lc_make_synthetic_logits(self->tokens, self->token_count, kind,
                                    self->call->context->options.threads, logits,
                                    self->call->error);
}

static lc_status show_port(demo *self, lc_synthetic_port kind, const char *title, bool *passed) {
    cli_invocation *call = self->call;
    uint16_t *values = NULL;
    LC_TRY(make_logits(self, kind, &values));
    lc_logits golden =
        lc_array_logits(self->golden, LC_DTYPE_BF16, self->token_count, LC_SYNTHETIC_VOCAB);
    const lc_logits port =
        lc_array_logits(values, LC_DTYPE_BF16, self->token_count, LC_SYNTHETIC_VOCAB);
    golden.tokens = self->tokens;
    lc_comparison *result = NULL;
    lc_status status = lc_compare(call->context, &golden, &port, NULL, &result, call->error);
    free(values);
    *passed = lc_comparison_passed(result);
    char *text = NULL;
    if (status == LC_OK && cli_shows_text(call))
        status = lc_render_comparison_text(result, cli_stdout_has_colour(), &text, call->error);
    lc_comparison_free(&result);
    if (!text)
        return status;
    printf("\n=== %s ===\n\n", title);
    return cli_emit_text(call, text);
}

static lc_status report_json(const demo *self) {
    bool failed;
    const lc_json root = lc_json_start(self->call->passed, &failed);
    lc_json_bool(root, "synthetic", true);
    lc_json_bool(root, "healthy_port_passed", self->healthy_passed);
    lc_json_bool(root, "faulty_port_passed", self->faulty_passed);
    char *json = NULL;
    LC_TRY(lc_json_finish(root, &json, self->call->error));
    return cli_emit_json(self->call, json);
}

static lc_status run(demo *self) {
    cli_invocation *call = self->call;
    const cli_usage usage = {.synopsis = "demo [flags]",
                             .description = "Compares a healthy and a faulty synthetic port.\n"
                                            "Exits 0 when the first passes and the second fails."};
    LC_TRY(cli_start(call, usage, CLI_THREADS | CLI_DEVICE));
    LC_TRY(cli_check_outputs(call));
    LC_TRY(lc_open(&call->context, &call->options, call->error));
    LC_TRY(preprocess_scene(self));
    if (cli_shows_text(call))
        printf(
            "\nThe logits below are synthetic: seeded numbers for this %d-token Qwen3-VL prompt.\n"
            "No model ran.\n",
            (int)self->token_count);
    LC_TRY(make_logits(self, LC_SYNTHETIC_GOLDEN, &self->golden));
    LC_TRY(show_port(self, LC_SYNTHETIC_HEALTHY, "A healthy port: rounding noise only",
                     &self->healthy_passed));
    LC_TRY(show_port(self, LC_SYNTHETIC_FAULTY, "A faulty port: wrong from the image on",
                     &self->faulty_passed));
    call->passed = self->healthy_passed && !self->faulty_passed;
    return call->json_path ? report_json(self) : LC_OK;
}

lc_status cli_demo(cli_invocation *call) {
    demo self = {.call = call};
    const lc_status status = run(&self);
    free(self.golden);
    lc_arrays_free(&self.inputs);
    return status;
}
