#include "cli/commands.h"
#include "cli/page.h"
#include "core/memory.h"
#include "core/text.h"
#include "golden/integer_list.h"
#include "host/diagnose/diagnose.h"
#include "host/report/compare_report.h"
#include "host/report/diagnose_report.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct compare_request {
    lc_compare_options options;
    const char *tokens_argument, *mask_ids_argument, *per_token_path, *page_path;
    int64_t *tokens, *mask_ids;
    lc_messages locations; /* the golden's, then the port's */
    lc_tensor_set heads[2];
    lc_comparison *result;
} compare_request;

static lc_status parse_arguments(cli_invocation *call, compare_request *request) {
    lc_compare_options *options = &request->options;
    int64_t top_k = options->top_k;
    const cli_flag flags[] = {
        {"max-kl-div", "X", "every unmasked row's KL must be below X (0.1 if no gate is given)",
         .number = &options->max_kl_div},
        {"max-mean-kl", "X", "their mean must be below X", .number = &options->max_mean_kl},
        {"atol", "X", "|port - golden| <= X + rtol |golden|, in masked rows too",
         .number = &options->atol},
        {"rtol", "X", "goes with --atol; default 1e-5", .number = &options->rtol},
        {"model", "NAME|DIR", "mask this model's vision tokens", .text = &options->model,
         .role = CLI_MODEL},
        {"mask-ids", "1,2", "mask the rows of these tokens", .text = &request->mask_ids_argument},
        {"no-mask", NULL, "gate vision rows like any other", .is_on = &options->no_mask},
        {"skip-masked", NULL, "do not even read masked rows", .is_on = &options->skip_masked},
        {"tokens", "FILE|1,2,3", "the input tokens, where the files hold none",
         .text = &request->tokens_argument, .role = CLI_INPUT},
        {"skip-first-token", NULL, "leave out each case's first row",
         .is_on = &options->skip_first_token},
        {"token-size", "N", "compare only the rows below N", .integer = &options->token_size},
        {"clip-logits-epsilon", "X", "raise probabilities to X and renormalise, on both sides",
         .number = &options->clip_logits_epsilon},
        {"top-k", "N", "size of the last row's tables; default 10", .integer = &top_k},
        {"tokenizer", "FILE", "a tokenizer.json, to show tokens as text",
         .text = &options->tokenizer, .role = CLI_MODEL},
        {"lm-head", "PATH[:NAME]", "project hidden_states with this head or model folder",
         .text = &request->heads[0].path, .role = CLI_INPUT},
        {"port-lm-head", "PATH[:NAME]", "the port's own head", .text = &request->heads[1].path,
         .role = CLI_INPUT},
        {"logit-scale", "X", "multiply projected logits; default from config.json",
         .number = &options->logit_scale},
        {"soft-cap", "X", "and cap them with tanh; 0 for none", .number = &options->soft_cap},
        {"accept-lower-bound", NULL, "let a port's top log-probabilities pass",
         .is_on = &options->accept_lower_bound},
        {"noise-floor", "DUMP", "gate by the reference's own run at the port's dtype",
         .text = &options->noise_floor, .role = CLI_INPUT},
        {"html", "FILE", "write a self-contained page", .text = &request->page_path,
         .role = CLI_OUTPUT},
        {"per-token", "OUT", "save the KL (.npy) or all arrays (.csv, .safetensors)",
         .text = &request->per_token_path, .role = CLI_OUTPUT},
        {0},
    };
    const cli_usage usage = {
        .synopsis = "compare GOLDEN PORT [flags]",
        .description = "Compares two sets of logits by KL(golden || port) for each token.\n"
                       "FILE:NAME picks one tensor of a file. One file alone is MaxText's,\n"
                       "with hf_logits as the golden and mt_logits as the port.",
        .min_operands = 1,
        .max_operands = 2,
        .tables = {flags}};
    LC_TRY(cli_start(call, usage, CLI_THREADS | CLI_DEVICE | CLI_RAW));
    options->top_k = (int)lc_min(top_k, INT_MAX);
    options->lm_head = request->heads[0].path ? &request->heads[0] : NULL;
    options->port_lm_head = request->heads[1].path ? &request->heads[1] : NULL;
    return LC_OK;
}

static lc_status read_lists(cli_invocation *call, compare_request *request) {
    lc_compare_options *options = &request->options;
    if (request->mask_ids_argument)
        LC_TRY(cli_name_flag(call, "mask-ids",
                             lc_parse_integer_list(request->mask_ids_argument, &request->mask_ids,
                                                   &options->mask_id_count, call->error)));
    if (request->tokens_argument)
        LC_TRY(cli_name_flag(call, "tokens",
                             lc_read_token_list(request->tokens_argument, &request->tokens,
                                                &options->token_count, call->error)));
    options->mask_ids = request->mask_ids;
    options->tokens = request->tokens;
    return LC_OK;
}

static lc_status locate_sides(const cli_invocation *call, lc_messages *locations) {
    const char *first = call->arguments.operands.items[0];
    const bool holds_both = call->arguments.operands.count == 1;
    struct stat info;
    /* Each side opens it, which a pipe would not survive. */
    if (holds_both && (stat(first, &info) != 0 || S_ISFIFO(info.st_mode)))
        return lc_fail(
            call->error, LC_ERROR_ARGUMENT,
            "%s: not a file that holds both sides; usage: logitcheck compare GOLDEN PORT", first);
    lc_add_message(locations, "%s%s", first, holds_both ? ":hf_logits" : "");
    lc_add_message(locations, "%s%s", call->arguments.operands.items[!holds_both],
                   holds_both ? ":mt_logits" : "");
    return locations->failed ? lc_out_of_memory(call->error) : LC_OK;
}

/* The verdict stands whether or not the logits can be diagnosed. */
static lc_status show_hint(cli_invocation *call, const char *golden, const char *port,
                           const char *model) {
    lc_diagnosis *brief = NULL;
    if (lc_can_be_read_again(golden) && lc_can_be_read_again(port))
        lc_diagnose_briefly(call->context, golden, port, model, &brief, NULL);
    char *text;
    const lc_status status =
        lc_render_diagnosis_hint(brief, cli_stdout_has_colour(), &text, call->error);
    lc_diagnosis_free(&brief);
    return status == LC_OK ? cli_emit_text(call, text) : status;
}

static lc_status run(cli_invocation *call, compare_request *request) {
    LC_TRY(parse_arguments(call, request));
    if (request->per_token_path)
        LC_TRY(lc_check_per_token_path(request->per_token_path, call->error));
    LC_TRY(cli_check_outputs(call));
    LC_TRY(locate_sides(call, &request->locations));
    LC_TRY(read_lists(call, request));
    LC_TRY(lc_open(&call->context, &call->options, call->error));
    const lc_logits golden = lc_file_logits(request->locations.items[0]);
    const lc_logits port = lc_file_logits(request->locations.items[1]);
    const lc_status status =
        lc_compare(call->context, &golden, &port, &request->options, &request->result, call->error);
    if (status != LC_OK && call->arguments.operands.count == 1)
        lc_prefix_error(call->error, "with no PORT, the file must hold both sides");
    LC_TRY(status);
    call->passed = lc_comparison_passed(request->result);
    if (request->per_token_path)
        LC_TRY(lc_write_per_token(request->result, request->per_token_path, call->error));
    if (request->page_path)
        LC_TRY(cli_write_page(call, (lc_page_content){.comparison = request->result},
                              (const char *[]){golden.path, port.path}, request->options.model,
                              request->page_path));
    LC_TRY(cli_report(call, &lc_comparison_renderers, request->result));
    if (!lc_comparison_is_inconclusive(request->result))
        return call->passed || !cli_shows_text(call)
                   ? LC_OK
                   : show_hint(call, golden.path, port.path, request->options.model);
    return lc_fail(call->error, LC_ERROR_INCOMPARABLE,
                   "inconclusive: a lower bound under the gate does not show that the port is "
                   "right; --accept-lower-bound lets it pass");
}

lc_status cli_compare(cli_invocation *call) {
    compare_request request = {.options = lc_default_compare_options(),
                               .heads = {lc_file_tensors(NULL), lc_file_tensors(NULL)}};
    const lc_status status = run(call, &request);
    lc_comparison_free(&request.result);
    lc_messages_free(&request.locations);
    free(request.tokens);
    free(request.mask_ids);
    return status;
}
