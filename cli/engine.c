/* `record` and `check`. Their flags are read here, so that help and mistakes need no Python, and
 * the package then gets them as the keywords of its functions. */
#include "cli/commands.h"
#include "cli/help.h"
#include "host/report/json.h"

#include <stdlib.h>

static void add_keywords(lc_json keywords, const cli_flag *flags) {
    for (const cli_flag *flag = flags; flag->name; flag++) {
        if (flag->is_on)
            lc_json_bool(keywords, flag->name, *flag->is_on);
        else if (flag->number && *flag->number != LC_UNSET)
            lc_json_number(keywords, flag->name, *flag->number);
        else if (flag->text && *flag->text && flag->help)
            lc_json_string(keywords, flag->name, *flag->text);
        else if (flag->each)
            lc_json_messages(keywords, flag->name,
                             &(lc_messages){(char **)flag->each->items, flag->each->count, false});
    }
}

/* `own` are the command's flags, and `first` is the keyword of its operand. */
static lc_status start(cli_invocation *call, cli_usage usage, const char *first,
                       unsigned shared_flags) {
    const char *engine = NULL, *python = NULL, *llama_cpp = NULL, *precision = NULL;
    double timeout = LC_UNSET;
    cli_words images = {0};
    bool trusts_remote_code = false;
    const cli_flag flags[] = {
        {"engine", "SPEC", "one of the above", .text = &engine},
        {"image", "FILE", "a picture of your own; may be repeated", .each = &images},
        {"engine-python", "PATH", "the Python that has the engine, and NumPy", .text = &python},
        {"llama-cpp", "DIR", "its installation or build; default: that of llama-cli",
         .text = &llama_cpp},
        {"precision", "NAME", "float32, bfloat16 or float16: what vLLM or a server computes in",
         .text = &precision},
        {"timeout", "SECONDS", "for the engine to load, and for each prompt; default 900",
         .number = &timeout},
        {"trust-remote-code", NULL, "let the model run its own Python",
         .is_on = &trusts_remote_code},
        {0},
    };
    usage.tables[1] = usage.tables[0];
    usage.tables[0] = flags;
    usage.max_operands = 1;
    call->is_local_only = true; /* The package fetches what is remote. */
    lc_status status = cli_start(call, usage, shared_flags | CLI_THREADS);
    if (status == LC_OK && !engine)
        status = lc_fail(call->error, LC_ERROR_ARGUMENT, "--engine is needed; --help lists them");
    if (status == LC_OK) {
        bool failed = false;
        const lc_json keywords = {cJSON_CreateObject(), &failed};
        add_keywords(keywords, flags);
        add_keywords(keywords, usage.tables[1]);
        if (call->arguments.operands.count)
            lc_json_string(keywords, first, call->arguments.operands.items[0]);
        lc_json_string(keywords, "json", call->json_path);
        lc_json_integer(keywords, "threads", call->options.threads);
        if (call->is_strict)
            lc_json_bool(keywords, "strict", true);
        /* Not lc_json_print(), which would mend a path that is not UTF-8. */
        call->keywords = failed ? NULL : cJSON_PrintUnformatted(keywords.node);
        cJSON_Delete(keywords.node);
        status = call->keywords ? LC_OK : lc_out_of_memory(call->error);
    }
    free(images.items);
    return status;
}

lc_status cli_record(cli_invocation *call) {
    const char *output = NULL, *model = NULL;
    bool is_batch = false;
    const cli_flag flags[] = {
        {"output", "FILE", "the dump to write, as .safetensors; or -o", .text = &output},
        {"o", "FILE", NULL, .text = &output},
        {"model", "ID|DIR", "for vllm and transformers; default: the golden's", .text = &model},
        {"batch", NULL, "run all of the golden's prompts in one batch", .is_on = &is_batch},
        {0},
    };
    const cli_usage usage = {
        .synopsis = "record GOLDEN --engine SPEC -o PORT.safetensors [flags]",
        .description = "Feeds an engine the golden's tokens and pictures, and saves all that it "
                       "gives.\n\n" CLI_ENGINES,
        .min_operands = 1,
        .tables = {flags}};
    LC_TRY(start(call, usage, "golden", 0));
    return output ? LC_OK : lc_fail(call->error, LC_ERROR_ARGUMENT, "-o FILE is needed");
}

lc_status cli_check(cli_invocation *call) {
    const char *model = NULL, *weights = NULL, *probes = NULL, *keep = NULL, *html = NULL,
               *device = NULL;
    double max_quantisation_kl = LC_UNSET, budget = LC_UNSET;
    bool is_text_only = false, accepts_lower_bound = false, skips_cache = false;
    const cli_flag flags[] = {
        {"model", "ID|DIR", "in place of MODEL", .text = &model},
        {"text-only", NULL, "leave pictures untested", .is_on = &is_text_only},
        {"probes", "A,B", "run only these", .text = &probes},
        {"weights", "A[,B]", "the files that a server or your port has loaded", .text = &weights},
        {"max-quantisation-kl", "X", "fail when quantisation costs a probe more",
         .number = &max_quantisation_kl},
        {"accept-lower-bound", NULL, "let a server's top tokens pass",
         .is_on = &accepts_lower_bound},
        {"replay-budget", "SECONDS", "for trying mistakes in each probe; default 300",
         .number = &budget},
        {"keep", "DIR", "leave the dumps and pictures there", .text = &keep},
        {"no-cache", NULL, "neither reuse nor keep the reference's runs", .is_on = &skips_cache},
        {"device", "cpu|cuda[:N]", "for the reference; default cpu", .text = &device},
        {"html", "FILE", "write the report as one offline page", .text = &html},
        {0},
    };
    const cli_usage usage = {
        .synopsis = "check MODEL --engine SPEC [flags]",
        .description =
            "Runs an engine and the reference, a hub id or a folder, on prompts that "
            "expose faults,\nand names the causes.\n\n"
            "Probes: short-text, long-text, chat, token-by-token, padded-batch, flash-attention;\n"
            "with pictures exact-image, wide-image, transparent, exif, two-images.\n\n" CLI_ENGINES,
        .tables = {flags}};
    LC_TRY(start(call, usage, "model", CLI_STRICT));
    if (!model == !call->arguments.operands.count)
        return lc_fail(call->error, LC_ERROR_ARGUMENT, "give one model; usage: logitcheck %s",
                       usage.synopsis);
    return LC_OK;
}
