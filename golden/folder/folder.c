#include "golden/folder/folder.h"

#include "golden/folder/listing.h"
#include "golden/folder/part_names.h"
#include "golden/reader.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A process may have as few as 65530 mappings, and opens several dumps. */
#define MAX_MAPPED_FILES 4096

typedef struct folder_reader {
    lc_dump *dump;
    lc_listing listing;
    lc_placement *found; /* every name so far, and where it is */
    size_t found_count;
    void *metadata; /* a tsearch() tree of the first value of each key */
} folder_reader;

/* `tensor` must outlive the reader. */
static lc_status account_for(folder_reader *self, const char *tensor, const char *file,
                             lc_error *error) {
    lc_placement *found = lc_grow(self->found, self->found_count, sizeof *found);
    if (!found)
        return lc_out_of_memory(error);
    self->found = found;
    found[self->found_count++] = (lc_placement){tensor, file, true};
    return LC_OK;
}

static lc_status take_tensors(folder_reader *self, lc_dump *part, const char *file,
                              lc_error *error) {
    lc_record *record = self->dump->records;
    for (size_t i = 0; i < part->records->tensor_count; i++) {
        lc_tensor *tensor = &part->records->tensors[i];
        lc_text name = {0};
        lc_name_part(file, tensor->name, &name);
        if (!name.data && !name.failed)
            continue;
        const lc_status status = name.failed
                                     ? lc_out_of_memory(error)
                                     : lc_record_take_tensor(record, name.data, tensor, error);
        lc_text_free(&name);
        LC_TRY(status);
        LC_TRY(account_for(self, record->tensors[record->tensor_count - 1].name, file, error));
    }
    lc_messages *left_out = &self->dump->left_out;
    for (size_t i = 0; i < part->left_out.count; i++) {
        lc_add_message(left_out, "%s", part->left_out.items[i]);
        if (left_out->failed)
            return lc_out_of_memory(error);
        LC_TRY(account_for(self, left_out->items[left_out->count - 1], file, error));
    }
    for (size_t i = 0; i < part->notes.count; i++)
        lc_add_message(&self->dump->notes, "%s", part->notes.items[i]);
    return LC_OK;
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const lc_metadata *)a)->key, ((const lc_metadata *)b)->key);
}

/* For a key that is new. The tree has its own copy of `item`, since the record's entries move. */
static lc_status remember_metadata(folder_reader *self, lc_metadata item, lc_error *error) {
    lc_metadata *copy = malloc(sizeof *copy);
    if (copy)
        *copy = item;
    if (copy && tsearch(copy, &self->metadata, compare_keys))
        return LC_OK;
    free(copy);
    return lc_out_of_memory(error);
}

/* A value that differs from an earlier file's is kept as FILE:KEY. */
static lc_status take_metadata(folder_reader *self, const lc_record *part, const char *file,
                               lc_error *error) {
    lc_record *record = self->dump->records;
    for (size_t i = 0; i < part->metadata_count; i++) {
        const lc_metadata *item = &part->metadata[i];
        const lc_metadata *const *earlier = tfind(item, &self->metadata, compare_keys);
        if (earlier && strcmp((*earlier)->value, item->value) == 0)
            continue;
        lc_text text = {0};
        char *key;
        lc_text_printf(&text, "%s%s%s", earlier ? file : "", earlier ? ":" : "", item->key);
        LC_TRY(lc_text_finish(&text, &key, error));
        const lc_status status = lc_record_add_metadata(record, key, item->value, error);
        free(key);
        LC_TRY(status);
        if (!earlier)
            LC_TRY(remember_metadata(self, record->metadata[record->metadata_count - 1], error));
    }
    return LC_OK;
}

static lc_status take_part(folder_reader *self, lc_dump *part, const char *file, lc_error *error) {
    lc_dump *dump = self->dump;
    if (part->record_count != 1)
        return lc_fail(
            error, LC_ERROR_FORMAT,
            "%s: holds %zu cases, so it cannot be part of a folder; name the file itself",
            part->path, part->record_count);
    dump->format =
        !dump->format || strcmp(dump->format, part->format) == 0 ? part->format : "mixed";
    dump->null_count += part->null_count;
    LC_TRY(lc_dump_take_files(dump, part, error));
    LC_TRY(take_tensors(self, part, file, error));
    return lc_is_dumper_part(file) ? LC_OK : take_metadata(self, part->records, file, error);
}

static lc_status read_part(folder_reader *self, const char *file, bool map, int threads,
                           lc_error *error) {
    char path[PATH_MAX];
    LC_TRY(lc_join_path(self->dump->path, file, path, error));
    struct stat info;
    if (stat(path, &info) != 0) {
        lc_set_system_error(error, "open");
        lc_prefix_error(error, "%s", path);
        return LC_ERROR_IO;
    }
    if (!S_ISREG(info.st_mode))
        return lc_fail(error, LC_ERROR_FORMAT, "%s: is not a plain file", path);
    const lc_read_options options = {.threads = threads, .map_files = map};
    lc_dump *part;
    LC_TRY(lc_dump_open(path, &options, &part, error));
    const lc_status status = take_part(self, part, file, error);
    lc_dump_close(part);
    return status;
}

static int compare_placements(const void *left, const void *right) {
    const lc_placement *a = left, *b = right;
    const int order = strcmp(a->tensor, b->tensor);
    return order ? order : strcmp(a->file, b->file);
}

static lc_status check_unique(folder_reader *self, lc_error *error) {
    lc_placement *found = self->found;
    if (!found)
        return LC_OK;
    qsort(found, self->found_count, sizeof *found, compare_placements);
    for (size_t i = 1; i < self->found_count; i++)
        if (strcmp(found[i - 1].tensor, found[i].tensor) == 0)
            return lc_fail(error, LC_ERROR_FORMAT, "'%s' is in both %s and %s", found[i].tensor,
                           found[i - 1].file, found[i].file);
    return LC_OK;
}

static lc_status check_against_index(const folder_reader *self, lc_error *error) {
    const lc_listing *listing = &self->listing;
    for (size_t i = 0; i < self->found_count; i++) {
        const lc_placement *found = &self->found[i];
        lc_placement *listed = lc_find_placement(listing, found->tensor);
        if (!listed || strcmp(listed->file, found->file) != 0)
            return lc_fail(error, LC_ERROR_FORMAT, "'%s' is in %s, but %s %s%s", found->tensor,
                           found->file, listing->index_name,
                           listed ? "puts it in " : "does not list it", listed ? listed->file : "");
        listed->was_found = true;
    }
    for (size_t i = 0; i < listing->placement_count; i++) {
        const lc_placement *listed = &listing->placements[i];
        if (!listed->was_found)
            return lc_fail(error, LC_ERROR_FORMAT, "%s puts '%s' in %s, which does not hold it",
                           listing->index_name, listed->tensor, listed->file);
    }
    return LC_OK;
}

static lc_status read_parts(folder_reader *self, const lc_read_options *options, lc_error *error) {
    lc_record *record;
    LC_TRY(lc_list_folder(self->dump, &self->listing, error));
    LC_TRY(lc_dump_add_record(self->dump, &record, error));
    for (size_t i = 0; i < self->listing.file_count; i++)
        LC_TRY(read_part(self, self->listing.files[i], options->map_files && i < MAX_MAPPED_FILES,
                         options->threads, error));
    LC_TRY(check_unique(self, error));
    return self->listing.index ? check_against_index(self, error) : LC_OK;
}

lc_status lc_read_folder(lc_dump *dump, const lc_read_options *options, lc_error *error) {
    folder_reader self = {.dump = dump};
    const lc_status status = read_parts(&self, options, error);
    lc_listing_free(&self.listing);
    free(self.found);
    tdestroy(self.metadata, free);
    return status;
}
