#include "suite/writers.h"

#include "core/memory.h"
#include "golden/folder/listing.h"
#include "golden/io/file.h"

#include <limits.h>
#include <stdio.h>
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

typedef struct lc_writer {
    char *file;
    const lc_suite_case *spec;
} lc_writer;

static int by_file_and_case(const void *left, const void *right) {
    const lc_writer *a = left, *b = right;
    const int order = strcmp(a->file, b->file);
    return order ? order : (a->spec > b->spec) - (a->spec < b->spec);
}

lc_status lc_list_writers(const lc_suite *suite, lc_writers *writers, lc_error *error) {
    *writers = (lc_writers){suite, lc_allocate((int64_t)suite->case_count, sizeof(lc_writer)), 0};
    if (!writers->sorted)
        return lc_out_of_memory(error);
    for (const lc_suite_case *spec = suite->cases; spec < suite->cases + suite->case_count;
         spec++) {
        if (!spec->port || !spec->command.count)
            continue;
        lc_writer *writer = &writers->sorted[writers->count++];
        writer->spec = spec;
        LC_TRY(lc_resolve_location(suite, spec->port, &writer->file, error));
    }
    qsort(writers->sorted, writers->count, sizeof(lc_writer), by_file_and_case);
    return LC_OK;
}

void lc_free_writers(lc_writers *writers) {
    for (size_t i = 0; i < writers->count; i++)
        free(writers->sorted[i].file);
    free(writers->sorted);
}

/* The first place that is not before `wanted`. */
static size_t find_place(const lc_writers *writers, const lc_writer *wanted) {
    size_t low = 0, high = writers->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (by_file_and_case(&writers->sorted[middle], wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* NULL unless that place holds this very file. */
static const lc_suite_case *writer_at(const lc_writers *writers, size_t place, const char *file) {
    return place < writers->count && strcmp(writers->sorted[place].file, file) == 0
               ? writers->sorted[place].spec
               : NULL;
}

const lc_suite_case *lc_find_writer(const lc_writers *writers, const lc_suite_case *reader,
                                    const char *file) {
    const lc_suite_case *latest = NULL, *next = NULL;
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s", file);
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        const size_t place = find_place(writers, &(lc_writer){path, reader + 1});
        const lc_suite_case *before = place ? writer_at(writers, place - 1, path) : NULL,
                            *after = writer_at(writers, place, path);
        latest = before && (!latest || before > latest) ? before : latest;
        next = after && (!next || after < next) ? after : next;
    }
    return latest ? latest : next;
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
    char start[2 * PATH_MAX];
    const size_t length = (size_t)snprintf(start, sizeof start, "%s/", folder);
    for (size_t i = find_place(writers, &(lc_writer){start, writers->suite->cases});
         is_port && i < writers->count && strncmp(writers->sorted[i].file, start, length) == 0;
         i++) {
        if (strchr(writers->sorted[i].file + length, '/'))
            continue;
        lc_add_message(files, "%s", writers->sorted[i].file);
        lc_add_message(spellings, "%s", writers->sorted[i].spec->port);
    }
    return files->failed || spellings->failed ? lc_out_of_memory(error) : status;
}
