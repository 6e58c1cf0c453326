#include "cli/invocation.h"

#include "cli/delegate.h"
#include "core/decimal.h"
#include "core/dtype.h"
#include "core/memory.h"
#include "core/text.h"
#include "golden/integer_list.h"
#include "golden/io/output.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static lc_status parse_device(const char *name, lc_options *options, lc_error *error) {
    const char *end = name + strlen(name);
    int64_t index = 0;
    if (strcmp(name, "auto") == 0 || strcmp(name, "cpu") == 0) {
        options->device = name[0] == 'a' ? LC_DEVICE_AUTO : LC_DEVICE_CPU;
        return LC_OK;
    }
    if (strcmp(name, "cuda") != 0 &&
        (strncmp(name, "cuda:", 5) != 0 || lc_parse_integer(name + 5, end, &index) != end ||
         index < 0 || index > INT_MAX))
        return lc_fail(error, LC_ERROR_ARGUMENT, "--device takes auto, cpu or cuda[:N], not '%s'",
                       name);
    options->device = LC_DEVICE_CUDA;
    options->device_index = (int)index;
    return LC_OK;
}

static lc_status parse_dtype(const char *name, lc_dtype *dtype, lc_error *error) {
    static const char *const short_names[] = {"f32", "bf16", "f16", "f64", "bool", "u8", "i8",
                                              "u16", "i16",  "u32", "i32", "u64",  "i64"};
    char known[512] = "";
    size_t length = 0;
    for (size_t i = 0; lc_dtype_is_valid((lc_dtype)i); i++) {
        *dtype = (lc_dtype)i;
        if (strcasecmp(name, lc_dtype_name(*dtype)) == 0 ||
            (i < LC_COUNT_OF(short_names) && strcasecmp(name, short_names[i]) == 0))
            return LC_OK;
        length +=
            (size_t)snprintf(known + length, sizeof known - length, "%s, ", lc_dtype_name(*dtype));
    }
    return lc_fail(error, LC_ERROR_ARGUMENT, "--dtype takes %snot '%s'", known, name);
}

static lc_status parse_raw_layout(cli_invocation *call, const char *dtype, const char *shape) {
    if (!dtype && !shape)
        return LC_OK;
    if (!dtype || !shape)
        return lc_fail(call->error, LC_ERROR_ARGUMENT, "--dtype and --shape go together");
    LC_TRY(parse_dtype(dtype, &call->options.raw_dtype, call->error));
    int64_t *sizes;
    size_t rank;
    LC_TRY(cli_name_flag(call, "shape", lc_parse_integer_list(shape, &sizes, &rank, call->error)));
    call->options.raw_rank = (int)lc_min((int64_t)rank, LC_MAX_RANK);
    memcpy(call->options.raw_shape, sizes, (size_t)call->options.raw_rank * sizeof *sizes);
    free(sizes);
    if (rank > LC_MAX_RANK)
        return lc_fail(call->error, LC_ERROR_LIMIT,
                       "--shape has more axes than the tensor rank limit of %d", LC_MAX_RANK);
    return LC_OK;
}

lc_status cli_start(cli_invocation *call, cli_usage usage, unsigned shared_flags) {
    int64_t threads = 0;
    const char *device = "auto";
    const char *dtype = NULL, *shape = NULL;
    cli_flag shared[7] = {{"json", "FILE", "write the report as JSON; - is stdout, alone there",
                           .text = &call->json_path, .role = CLI_OUTPUT}};
    cli_flag *next = &shared[1];
    if (shared_flags & CLI_RAW) {
        *next++ = (cli_flag){"dtype", "NAME", "of a raw binary, such as float32 or bfloat16",
                             .text = &dtype};
        *next++ =
            (cli_flag){"shape", "2,-1", "of a raw binary; one size may be -1", .text = &shape};
    }
    if (shared_flags & CLI_STRICT)
        *next++ = (cli_flag){"strict", NULL, "a pass with a warning is exit 2",
                             .is_on = &call->is_strict};
    if (shared_flags & CLI_THREADS)
        *next++ = (cli_flag){"threads", "N", "default: one for each core", .integer = &threads};
    if (shared_flags & CLI_DEVICE)
        *next = (cli_flag){"device", "auto|cpu|cuda[:N]", "cuda never falls back to the CPU",
                           .text = &device};
    usage.tables[usage.tables[1] ? 2 : usage.tables[0] ? 1 : 0] = shared;
    usage.min_operands = call->only_parses ? 0 : usage.min_operands;
    LC_TRY(cli_parse(&usage, call->argv, &call->arguments, call->error));

    call->options = lc_default_options();
    call->options.threads = (int)lc_min(threads, INT_MAX);
    call->options.map_files = true; /* main() handles SIGBUS */
    cli_attach_progress(&call->progress, &call->options);
    if (!call->only_parses)
        LC_TRY(parse_raw_layout(call, dtype, shape));
    LC_TRY(parse_device(device, &call->options, call->error));
    call->has_stopped =
        call->only_parses || (!call->is_local_only && cli_has_remote_path(&call->arguments.paths));
    return call->has_stopped ? LC_ERROR_ARGUMENT : LC_OK;
}

lc_status cli_name_flag(const cli_invocation *call, const char *flag, lc_status status) {
    if (status != LC_OK)
        lc_prefix_error(call->error, "--%s", flag);
    return status;
}

lc_status cli_open_dump(const cli_invocation *call, const char *location, lc_dump **dump) {
    const lc_read_options options = lc_context_read_options(call->context);
    return lc_dump_open(location, &options, dump, call->error);
}

bool cli_shows_text(const cli_invocation *call) {
    return !call->json_path || strcmp(call->json_path, "-") != 0;
}

lc_status cli_emit_text(cli_invocation *call, char *text) {
    cli_clear_progress(&call->progress);
    const bool is_written = fputs(text, stdout) >= 0 && fflush(stdout) == 0;
    const int cause = errno;
    free(text);
    if (!is_written)
        return lc_fail(call->error, LC_ERROR_IO, "cannot write to stdout: %s", strerror(cause));
    return LC_OK;
}

lc_status cli_emit_json(cli_invocation *call, char *json) {
    if (!cli_shows_text(call))
        return cli_emit_text(call, json);
    const lc_status status = lc_write_file(call->json_path, json, strlen(json), call->error);
    free(json);
    return status;
}

lc_status cli_report(cli_invocation *call, const lc_renderers *renderers, const void *result) {
    char *text = NULL;
    if (call->json_path) {
        LC_TRY(renderers->json(result, &text, call->error));
        LC_TRY(cli_emit_json(call, text));
    }
    if (!cli_shows_text(call))
        return LC_OK;
    LC_TRY(renderers->text(result, cli_stdout_has_colour(), &text, call->error));
    return cli_emit_text(call, text);
}

void cli_finish(cli_invocation *call) {
    lc_close(&call->context);
    lc_messages_free(&call->warnings);
    free(call->keywords);
    free(call->arguments.operands.items);
    free(call->arguments.paths.items);
}
