#include "cli/compare_flags.h"

#include "cli/outputs.h"
#include "golden/integer_list.h"
#include "golden/io/output.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

static lc_status read_lists(cli_invocation *call, const char *mask_ids, const char *tokens,
                            cli_compare_request *request) {
    lc_compare_options *options = &request->options;
    if (mask_ids)
        LC_TRY(cli_name_flag(call, "mask-ids",
                             lc_parse_integer_list(mask_ids, &request->mask_ids,
                                                   &options->mask_id_count, call->error)));
    if (tokens)
        LC_TRY(cli_name_flag(
            call, "tokens",
            lc_read_token_list(tokens, &request->tokens, &options->token_count, call->error)));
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
        return lc_fail(call->error, LC_ERROR_ARGUMENT,
                       "%s: not a file that holds both sides; usage: logitcheck %s GOLDEN PORT",
                       first, call->argv[0]);
    lc_add_message(locations, "%s%s", first, holds_both ? ":hf_logits" : "");
    lc_add_message(locations, "%s%s", call->arguments.operands.items[!holds_both],
                   holds_both ? ":mt_logits" : "");
    return locations->failed ? lc_out_of_memory(call->error) : LC_OK;
}

lc_status cli_start_comparing(cli_invocation *call, cli_usage usage, cli_compare_request *request) {
    lc_compare_options *options = &request->options;
    *options = lc_default_compare_options();
    request->heads[LC_GOLDEN] = request->heads[LC_PORT] = lc_file_tensors(NULL);
    const char *mask_ids = NULL, *tokens = NULL;
    int64_t top_k = options->top_k;
    const cli_flag flags[] = {
        {"max-kl-div", "X", "every unmasked row's KL must be below X (0.1 if no gate is given)",
         .number = &options->max_kl_div},
        {"max-mean-kl", "X", "their mean must be below X", .number = &options->max_mean_kl},
        {"atol", "X", "|port - golden| <= X + rtol |golden|, in masked rows too",
         .number = &options->atol},
        {"rtol", "X", "goes with --atol; default 1e-5", .number = &options->rtol},
        {"model", "NAME|DIR", "its vision tokens and rules; default: what the golden says",
         .text = &options->model, .role = CLI_MODEL},
        {"mask-ids", "1,2", "mask the rows of these tokens", .text = &mask_ids},
        {"no-mask", NULL, "gate vision rows like any other", .is_on = &options->no_mask},
        {"skip-masked", NULL, "do not even read masked rows", .is_on = &options->skip_masked},
        {"tokens", "FILE|1,2,3", "the input tokens, where the files hold none", .text = &tokens,
         .role = CLI_INPUT},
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
        {"precision", "NAME", "float32, bfloat16 or float16: what the port computes in",
         .text = &options->precision},
        {"html", "FILE", "write a self-contained page", .text = &request->page_path,
         .role = CLI_OUTPUT},
        {"per-token", "OUT", "save the KL (.npy) or all arrays (.csv, .safetensors)",
         .text = &request->per_token_path, .role = CLI_OUTPUT},
        {0},
    };
    usage.tables[usage.tables[0] != NULL] = flags;
    usage.min_operands = 1;
    usage.max_operands = 2;
    LC_TRY(cli_start(call, usage, CLI_STRICT | CLI_THREADS | CLI_DEVICE | CLI_RAW));
    options->top_k = (int)lc_min(top_k, INT_MAX);
    options->lm_head = request->heads[LC_GOLDEN].path ? &request->heads[LC_GOLDEN] : NULL;
    options->port_lm_head = request->heads[LC_PORT].path ? &request->heads[LC_PORT] : NULL;
    if (request->per_token_path)
        LC_TRY(lc_check_per_token_path(request->per_token_path, call->error));
    LC_TRY(cli_check_outputs(call));
    LC_TRY(locate_sides(call, &request->locations));
    LC_TRY(read_lists(call, mask_ids, tokens, request));
    return lc_open(&call->context, &call->options, call->error);
}

void cli_free_compare_request(cli_compare_request *request) {
    lc_close_sides(&request->sides);
    lc_messages_free(&request->locations);
    free(request->tokens);
    free(request->mask_ids);
}

lc_status cli_explain_lone_file(const cli_invocation *call, lc_status status) {
    if (status != LC_OK && call->arguments.operands.count == 1)
        lc_prefix_error(call->error, "with no PORT, the file must hold both sides");
    return status;
}

lc_status cli_write_compared(cli_invocation *call, const cli_compare_request *request,
                             lc_page_content content) {
    const lc_comparison *logits =
        content.diagnosis ? content.diagnosis->logits : content.comparison;
    if (request->per_token_path && !logits)
        return lc_fail(call->error, LC_ERROR_INCOMPARABLE,
                       "--per-token needs logits that can be compared");
    if (request->per_token_path)
        LC_TRY(lc_write_per_token(logits, request->per_token_path, call->error));
    if (!request->page_path)
        return LC_OK;
    lc_media media;
    lc_read_media(&request->sides, lc_case_on_page(&content), &request->options, &media);
    content.media = &media;
    char *html = NULL;
    lc_status status = lc_render_page(&content, &html, call->error);
    if (status == LC_OK)
        status = lc_write_file(request->page_path, html, strlen(html), call->error);
    free(html);
    lc_free_media(&media);
    return status;
}
