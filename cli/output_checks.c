#include "cli/outputs.h"

#include "golden/io/file.h"
#include "golden/io/output.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A folder stands for the files in it that a command might read. */
static lc_status check_against_input(const char *output, const char *input, lc_error *error) {
    const char *slash = strrchr(output, '/');
    char namesake[2 * PATH_MAX] = "";
    for (size_t i = 0; lc_folder_suffix(i); i++)
        if (lc_has_suffix(output, lc_folder_suffix(i)))
            snprintf(namesake, sizeof namesake, "%.*s/%s", (int)lc_location_path_length(input),
                     input, slash ? slash + 1 : output);
    return lc_check_output_path(output, (const char *const[]){input, namesake}, 2, error);
}

/* The folder's real path and the file's name, since the file need not exist yet. */
static bool are_one_path(const char *first, const char *second) {
    char folders[2][PATH_MAX];
    const char *names[2] = {first, second};
    for (int i = 0; i < 2; i++) {
        const char *slash = strrchr(names[i], '/');
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - names[i]) : 0, names[i]);
        if (!realpath(folder, folders[i]))
            return false;
        names[i] = slash ? slash + 1 : names[i];
    }
    return strcmp(folders[0], folders[1]) == 0 && strcmp(names[0], names[1]) == 0;
}

static bool is_output_file(const cli_invocation *call, const cli_path *path) {
    return path->role == CLI_OUTPUT && (path->target != &call->json_path || cli_shows_text(call));
}

static lc_status check_output(const cli_invocation *call, const cli_path *output) {
    const cli_paths *paths = &call->arguments.paths;
    LC_TRY(lc_check_output_path(output->location, NULL, 0, call->error));
    for (const cli_path *other = paths->items; other < paths->items + paths->count; other++) {
        if (other->role != CLI_OUTPUT)
            LC_TRY(check_against_input(output->location, other->location, call->error));
        else if (other != output && is_output_file(call, other) &&
                 are_one_path(other->location, output->location))
            return lc_fail(call->error, LC_ERROR_ARGUMENT, "%s: named for two outputs",
                           output->location);
    }
    return LC_OK;
}

lc_status cli_check_outputs(const cli_invocation *call) {
    const cli_paths *paths = &call->arguments.paths;
    for (size_t i = 0; i < paths->count; i++)
        if (is_output_file(call, &paths->items[i]))
            LC_TRY(check_output(call, &paths->items[i]));
    return LC_OK;
}
