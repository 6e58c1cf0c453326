#include "suite/writers.h"

#include "core/memory.h"
#include "golden/folder/listing.h"
#include "golden/io/file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Resolves the longest start of `path` that exists, and returns the rest. */
static const char *resolve_start(char *path, char resolved[PATH_MAX]) {
    for (char *end = path + strlen(path); end; end = memrchr(path, '/', (size_t)(end - path))) {
        const char kept = *end;
        *end = '\0';
        const bool exists = realpath(path, resolved) != NULL;
        *end = kept;
        if (exists)
            return end;
    }
    resolved[0] = '\0';
    return path;
}

lc_status lc_resolve_location(const lc_suite *suite, const char *location, char **file,
                              lc_error *error) {
    char *path = lc_suite_path(suite, location), resolved[PATH_MAX];
    if (!path)
        return lc_out_of_memory(error);
    path[lc_location_path_length(path)] = '\0';
    const char *rest = resolve_start(path, resolved);
    size_t length = strcspn(rest, ":");
    while (length && rest[length - 1] == '/')
        length--;
    lc_text whole = {0};
    lc_text_printf(&whole, "%s%.*s", resolved, (int)length, rest);
    free(path);
    return lc_text_finish(&whole, file, error);
}

lc_status lc_list_writers(const lc_suite *suite, lc_writers *writers, lc_error *error) {
    *writers = (lc_writers){suite, lc_allocate((int64_t)suite->case_count, sizeof(char *))};
    if (!writers->files)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < suite->case_count; i++)
        if (suite->cases[i].port && suite->cases[i].command.count)
            LC_TRY(lc_resolve_location(suite, suite->cases[i].port, &writers->files[i], error));
    return LC_OK;
}

void lc_free_writers(lc_writers *writers) {
    for (size_t i = 0; writers->files && i < writers->suite->case_count; i++)
        free(writers->files[i]);
    free(writers->files);
}

/* What follows `start` in `file`: "" or "/...". NULL unless `start` is the file or above it. */
static const char *path_below(const char *file, const char *start) {
    const size_t length = strlen(start);
    return strncmp(file, start, length) == 0 && (!file[length] || file[length] == '/')
               ? file + length
               : NULL;
}

const lc_suite_case *lc_find_writer(const lc_writers *writers, const lc_suite_case *reader,
                                    const char *file) {
    const lc_suite_case *cases = writers->suite->cases, *found = NULL;
    for (size_t i = 0; i < writers->suite->case_count; i++)
        if (writers->files[i] && path_below(file, writers->files[i]) &&
            (!found || &cases[i] <= reader))
            found = &cases[i];
    return found;
}

lc_status lc_list_member_paths(const char *folder, lc_messages *paths, lc_error *error) {
    lc_dump dump = {.path = (char *)folder};
    lc_listing listing = {0};
    const lc_status status = lc_list_folder(&dump, &listing, NULL);
    for (size_t i = 0; i < listing.file_count; i++)
        lc_add_message(paths, "%s/%s", folder, listing.files[i]);
    lc_listing_free(&listing);
    lc_messages_free(&dump.notes);
    return status == LC_ERROR_MEMORY || paths->failed ? lc_out_of_memory(error) : LC_OK;
}

lc_status lc_list_folder_inputs(const lc_writers *writers, const char *folder, bool is_port,
                                lc_messages *files, lc_messages *spellings, lc_error *error) {
    lc_messages members = {0};
    const lc_status status = lc_list_member_paths(folder, &members, error);
    for (size_t i = 0; i < members.count; i++) {
        char resolved[PATH_MAX];
        if (!realpath(members.items[i], resolved))
            continue;
        lc_add_message(files, "%s", resolved);
        lc_add_message(spellings, "%s", members.items[i]);
    }
    lc_messages_free(&members);
    for (size_t i = 0; is_port && i < writers->suite->case_count; i++) {
        const char *rest = writers->files[i] ? path_below(writers->files[i], folder) : NULL;
        if (!rest || !*rest || strchr(rest + 1, '/'))
            continue;
        lc_add_message(files, "%s", writers->files[i]);
        lc_add_message(spellings, "%s", writers->suite->cases[i].port);
    }
    return files->failed || spellings->failed ? lc_out_of_memory(error) : status;
}
