#include "cli/help.h"

#include "cli/flags.h"
#include "core/memory.h"
#include "golden/formats.h"
#include "preprocess/preset.h"

#include <logitcheck/diagnose.h>

#include <stdio.h>
#include <string.h>

static void print_models(void) {
    puts(
        "Any Hugging Face text or image-text model can be checked. Of these, the preprocessing is\n"
        "known too, bit for bit. --model takes their names, or a model's folder:\n");
    for (size_t i = 0; lc_preset_at(i); i++)
        printf("  %s\n", lc_preset_at(i)->name);
}

static void print_engines(void) {
    puts("`check` and `record` take one of these as --engine.\n\n" CLI_ENGINES);
}

static void print_formats(void) {
    puts("Files are known by their content. FILE:NAME picks one tensor.\n");
    for (lc_format format = 0; lc_format_title(format); format++)
        printf("  %-18s%s\n", lc_format_name(format), lc_format_title(format));
    puts(
        "\nJSON includes the replies of vLLM, SGLang, trtllm-serve and llama-server, and trtexec's "
        "output.\nA folder of shards or of such files is one dump. Quantised checkpoints are "
        "decoded.");
}

static void print_causes(void) {
    for (size_t i = 0; lc_cause_at(i); i++)
        printf("%-26s%s\n", lc_cause_at(i)->id, lc_cause_at(i)->advice);
}

bool cli_print_topic(const char *name) {
    static const struct {
        const char *name;
        void (*print)(void);
    } topics[] = {{"models", print_models},
                  {"engines", print_engines},
                  {"formats", print_formats},
                  {"causes", print_causes}};
    for (size_t i = 0; i < LC_COUNT_OF(topics); i++) {
        if (strcmp(name, topics[i].name) == 0) {
            topics[i].print();
            return true;
        }
    }
    return false;
}

static const cli_flag golden_flags[] = {
    {"model-id", "ID|DIR", "a hub id, folder or remote folder", .text = NULL},
    {"output-path", "FILE", "local or remote; or -o", .text = NULL},
    {"prompts", "A;B", "default: three short prompts and a long one", .text = NULL},
    {"prompts-file", "FILE", "JSONL: {\"prompt\": ..., \"images\": [...]}", .text = NULL},
    {"image-paths", "A,B;C", "for each prompt; empty for a text prompt", .text = NULL},
    {"video-paths", "A,B;C", "the same for video files", .text = NULL},
    {"tokens", "IDS|DUMP", "run these in place of a prompt", .text = NULL},
    {"pixels", "DUMP", "run its pixels and grids in place of the processor's", .text = NULL},
    {"exif", NULL, "turn each image upright first", .text = NULL},
    {"apply-chat-template", NULL, "make each prompt a user's turn", .text = NULL},
    {"hf-model-path", "DIR", "take the weights from here instead", .text = NULL},
    {"weights", "A[,B]", "run on a port's: a checkpoint or GGUFs, dequantised", .text = NULL},
    {"revision", "REV", "a branch, tag or commit of --model-id", .text = NULL},
    {"hf-load-dtype", "NAME",
     "float32 (default), bfloat16, float16, float64, or auto for the checkpoint's", .text = NULL},
    {"trust-remote-code", NULL, "run the code that comes with the model", .text = NULL},
    {"attn-implementation", "NAME", "such as eager; default: the model's", .text = NULL},
    {"decode-steps", "N", "rows through the KV cache", .text = NULL},
    {"activations", NULL, "also save every sub-block's output", .text = NULL},
    {"modules", "REGEX", "save these modules' outputs instead", .text = NULL},
    {"store", "logits|hidden", "hidden needs --lm-head", .text = NULL},
    {"output-format", "NAME", "safetensors, json or pickle; default: by the suffix", .text = NULL},
    {"noise-floor", "FILE", "also save a run at the port's dtype there", .text = NULL},
    {"noise-floor-dtype", "NAME", "that dtype; default bfloat16", .text = NULL},
    {"noise-floor-activations", "NAME",
     "there, round the activations to fp8, nvfp4, int8, float16 or bfloat16", .text = NULL},
    {"noise-floor-cache", "NAME", "there, round the cache to fp8, nvfp4, int8, float16 or bfloat16",
     .text = NULL},
    {"gcs-bucket", "NAME", "also upload to golden-logits/ID/FILE there", .text = NULL},
    {"json", "FILE", "write the report as JSON; - is stdout, alone there", .text = NULL},
    {"threads", "N", "default: one for each core", .text = NULL},
    {"device", "auto|cpu|cuda[:N]", "default cpu", .text = NULL},
    {0},
};

void cli_print_golden_help(void) {
    cli_print_help(&(cli_usage){
        .synopsis = "golden --model-id ID|DIR -o FILE [flags]",
        .description = "Runs a Hugging Face model and saves its logits as the reference.",
        .tables = {golden_flags}});
}
