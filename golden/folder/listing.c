#include "golden/folder/listing.h"

#include "core/decimal.h"
#include "golden/folder/part_names.h"
#include "golden/formats.h"
#include "golden/io/file.h"
#include "golden/json/json_document.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DIGITS "0123456789"
#define OF "-of-"
#define MAX_NAMED_FOLDERS 8

/* Also for placements, which start with their name. */
static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

lc_status lc_join_path(const char *folder, const char *name, char path[PATH_MAX], lc_error *error) {
    if (snprintf(path, PATH_MAX, "%s%s%s", folder, lc_has_suffix(folder, "/") ? "" : "/", name) >=
        PATH_MAX)
        return lc_fail(error, LC_ERROR_LIMIT, "the path of '%.200s' is too long", name);
    return LC_OK;
}

static lc_status read_entries(const char *path, lc_messages *entries, lc_error *error) {
    DIR *folder = opendir(path);
    if (!folder)
        return lc_system_failure(error, "open");
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            break;
        if (entry->d_name[0] != '.')
            lc_add_message(entries, "%s", entry->d_name);
    }
    const lc_status status = errno ? lc_system_failure(error, "list") : LC_OK;
    closedir(folder);
    if (entries->items)
        qsort(entries->items, entries->count, sizeof *entries->items, compare_names);
    return entries->failed ? lc_out_of_memory(error) : status;
}

static bool is_shard(const char *name, bool prefers_safetensors) {
    if (prefers_safetensors)
        return lc_has_format_suffix(name, LC_FORMAT_SAFETENSORS);
    return lc_has_suffix(name, ".bin") &&
           strncmp(name, "pytorch_model", strlen("pytorch_model")) == 0;
}

/* By its spelling alone: the links of a Hugging Face cache do lead out of the folder. */
static bool leaves_folder(const char *path) {
    return !*path || *path == '/' || strcmp(path, "..") == 0 || strncmp(path, "../", 3) == 0 ||
           strstr(path, "/../") || lc_has_suffix(path, "/..");
}

static lc_status read_weight_map(lc_listing *listing, lc_error *error) {
    const cJSON *map = cJSON_GetObjectItemCaseSensitive(listing->index, "weight_map");
    if (!map || !cJSON_IsObject(map) || !map->child)
        return lc_fail(error, LC_ERROR_FORMAT, "no weight_map, or an empty one");
    lc_placement *placements = listing->placements =
        lc_allocate(cJSON_GetArraySize(map), sizeof *placements);
    const char **files = listing->files = lc_allocate(cJSON_GetArraySize(map), sizeof *files);
    if (!placements || !files)
        return lc_out_of_memory(error);
    size_t count = 0;
    for (const cJSON *item = map->child; item; item = item->next, count++) {
        if (!cJSON_IsString(item) || leaves_folder(item->valuestring))
            return lc_fail(error, LC_ERROR_FORMAT,
                           "the shard of '%s' is not a path inside the folder", item->string);
        placements[count] = (lc_placement){item->string, item->valuestring, false};
        files[count] = item->valuestring;
    }
    listing->placement_count = count;
    qsort(placements, count, sizeof *placements, compare_names);
    qsort(files, count, sizeof *files, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (i && strcmp(placements[i - 1].tensor, placements[i].tensor) == 0)
            return lc_fail(error, LC_ERROR_FORMAT, "duplicate name '%s'", placements[i].tensor);
        if (!i || strcmp(files[listing->file_count - 1], files[i]) != 0)
            files[listing->file_count++] = files[i];
    }
    return LC_OK;
}

static lc_status read_index(const char *folder, lc_listing *listing, lc_error *error) {
    char path[PATH_MAX];
    LC_TRY(lc_join_path(folder, listing->index_name, path, error));
    LC_TRY(lc_load_json(path, &listing->index, error));
    const lc_status status = read_weight_map(listing, error);
    if (status != LC_OK)
        lc_prefix_error(error, "%s", path);
    return status;
}

static lc_status choose_files(const char *folder, lc_listing *listing, lc_error *error) {
    const lc_messages *entries = &listing->entries;
    bool has_index = false;
    bool has_safetensors = false;
    for (size_t i = 0; i < entries->count; i++)
        has_safetensors |= lc_has_format_suffix(entries->items[i], LC_FORMAT_SAFETENSORS) ||
                           lc_has_suffix(entries->items[i], ".safetensors.index.json");
    for (size_t i = 0; i < entries->count; i++) {
        const char *name = entries->items[i];
        if (!lc_has_suffix(name, ".index.json") ||
            (has_safetensors && lc_has_suffix(name, ".bin.index.json")))
            continue;
        if (has_index)
            return lc_fail(error, LC_ERROR_FORMAT,
                           "two indexes, %s and %s; keep one checkpoint in a folder",
                           listing->index_name, name);
        listing->index_name = name;
        has_index = true;
    }
    if (has_index)
        return read_index(folder, listing, error);
    listing->files = lc_allocate((int64_t)entries->count, sizeof *listing->files);
    if (!listing->files)
        return lc_out_of_memory(error);
    for (size_t i = 0; i < entries->count; i++)
        if (is_shard(entries->items[i], has_safetensors) ||
            lc_has_format_suffix(entries->items[i], LC_FORMAT_NPY))
            listing->files[listing->file_count++] = entries->items[i];
    const bool has_checkpoint = listing->file_count > 0;
    for (size_t i = 0; i < entries->count && !has_checkpoint; i++)
        if (lc_is_engine_part(entries->items[i]))
            listing->files[listing->file_count++] = entries->items[i];
    if (!listing->file_count)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "the directory holds no *.safetensors, pytorch_model*.bin or *.npy files, "
                       "and none of ONNX, trtexec or SGLang's dumper");
    return LC_OK;
}

static bool is_chosen(const lc_listing *listing, const char *name) {
    return bsearch(&name, listing->files, listing->file_count, sizeof name, compare_names) != NULL;
}

/* A name such as model-00002-of-00003.safetensors. */
typedef struct shard_name {
    const char *text, *digits, *rest;
    int64_t number, total;
} shard_name;

static bool parse_shard_name(const char *text, shard_name *name) {
    for (const char *rest = strstr(text, OF); rest; rest = strstr(rest + 1, OF)) {
        const char *digits = rest, *total = rest + strlen(OF);
        while (digits > text && strchr(DIGITS, digits[-1]))
            digits--;
        *name = (shard_name){text, digits, rest, 0, 0};
        if (lc_parse_integer(digits, rest, &name->number) &&
            lc_parse_integer(total, total + strspn(total, DIGITS), &name->total))
            return true;
    }
    return false;
}

/* Spells the name of another shard of the set, padded with zeros or not. */
static bool has_sibling(const lc_listing *listing, const shard_name *name, int64_t number,
                        char sibling[PATH_MAX]) {
    const int widths[] = {1, (int)(name->rest - name->digits),
                          (int)strspn(name->rest + strlen(OF), DIGITS)};
    for (size_t i = 0; i < LC_COUNT_OF(widths); i++) {
        snprintf(sibling, PATH_MAX, "%.*s%0*" PRId64 "%s", (int)(name->digits - name->text),
                 name->text, widths[i], number, name->rest);
        if (is_chosen(listing, sibling))
            return true;
    }
    return false;
}

/* A set is complete when each shard has both its neighbours. Some sets count from 0. */
static lc_status check_neighbours(lc_dump *dump, const lc_listing *listing, const char *file,
                                  lc_error *error) {
    shard_name name;
    char sibling[PATH_MAX];
    if (!parse_shard_name(file, &name))
        return LC_OK;
    const bool may_end = name.number == name.total - 1 && has_sibling(listing, &name, 0, sibling);
    const bool lacks_previous =
        name.number > 1 && !has_sibling(listing, &name, name.number - 1, sibling);
    const bool lacks_next = !lacks_previous && name.number < name.total &&
                            !has_sibling(listing, &name, name.number + 1, sibling);
    if (lacks_previous || (lacks_next && !may_end))
        return lc_fail(error, LC_ERROR_FORMAT, "the set of shards is incomplete: %s is missing",
                       sibling);
    if (lacks_next && !listing->index)
        lc_add_message(
            &dump->notes,
            "%s: the shards count from 0 and have no index, so %s was taken to be the last",
            dump->path, file);
    return LC_OK;
}

static void note_unread_files(lc_dump *dump, const lc_listing *listing) {
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < listing->entries.count; i++) {
        const char *name = listing->entries.items[i];
        for (size_t s = 0; lc_tensor_suffix(s); s++)
            if (lc_has_suffix(name, lc_tensor_suffix(s)) && !is_chosen(listing, name) &&
                count++ == 0)
                first = name;
    }
    if (count)
        lc_add_message(&dump->notes,
                       "%s: did not read %zu of the files that may hold tensors, such as %s",
                       dump->path, count, first);
}

static bool holds_shard(const lc_listing *listing, const char *name) {
    const size_t length = strlen(name);
    for (size_t i = 0; i < listing->placement_count; i++) {
        const char *file = listing->placements[i].file;
        if (strncmp(file, name, length) == 0 && file[length] == '/')
            return true;
    }
    return false;
}

/* An index speaks only for its own shards: a vision tower may lie in a subfolder beside it. */
static void note_subfolders(lc_dump *dump, const lc_listing *listing) {
    lc_text names = {0};
    for (size_t i = 0, count = 0; i < listing->entries.count && count < MAX_NAMED_FOLDERS; i++) {
        const char *name = listing->entries.items[i];
        char path[PATH_MAX];
        struct stat info;
        if (!is_chosen(listing, name) && lc_join_path(dump->path, name, path, NULL) == LC_OK &&
            stat(path, &info) == 0 && S_ISDIR(info.st_mode) && !holds_shard(listing, name))
            lc_text_printf(&names, "%s%s", count++ ? ", " : "", name);
    }
    dump->notes.failed |= names.failed;
    if (names.length)
        lc_add_message(&dump->notes, "%s: did not read subfolders, such as %s", dump->path,
                       names.data);
    lc_text_free(&names);
}

lc_status lc_list_folder(lc_dump *dump, lc_listing *listing, lc_error *error) {
    LC_TRY(read_entries(dump->path, &listing->entries, error));
    LC_TRY(choose_files(dump->path, listing, error));
    for (size_t i = 0; i < listing->file_count; i++)
        LC_TRY(check_neighbours(dump, listing, listing->files[i], error));
    note_unread_files(dump, listing);
    note_subfolders(dump, listing);
    return LC_OK;
}

lc_placement *lc_find_placement(const lc_listing *listing, const char *tensor) {
    return bsearch(&tensor, listing->placements, listing->placement_count,
                   sizeof *listing->placements, compare_names);
}

void lc_listing_free(lc_listing *listing) {
    lc_messages_free(&listing->entries);
    free(listing->files);
    cJSON_Delete(listing->index);
    free(listing->placements);
}
