#include "golden/dump.h"

#include "golden/folder/folder.h"
#include "golden/io/mapping.h"
#include "golden/raw/raw.h"
#include "golden/reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_LISTED_NAMES 12

static lc_status open_location(lc_dump *dump, const char *location, lc_error *error) {
    const size_t path_length = lc_location_path_length(location);
    const bool has_name = location[path_length] == ':';
    dump->path = strndup(location, path_length);
    dump->selected = has_name ? strdup(location + path_length + 1) : NULL;
    if (!dump->path || (has_name && !dump->selected))
        return lc_out_of_memory(error);
    struct stat info;
    if (stat(dump->path, &info) == 0 && S_ISDIR(info.st_mode))
        return LC_OK;
    /* Read as plain JSON, it would stand for a checkpoint whose only tensor is its total size. */
    if (lc_has_suffix(dump->path, ".index.json"))
        return lc_fail(error, LC_ERROR_FORMAT, "is the index of a checkpoint; name its folder");
    lc_file *file;
    LC_TRY(lc_file_open(dump->path, &file, error));
    return lc_dump_add_file(dump, file, error);
}

lc_status lc_dump_open_file(const char *location, lc_dump **dump, lc_error *error) {
    *dump = lc_allocate(1, sizeof **dump);
    if (!*dump)
        return lc_out_of_memory(error);
    const lc_status status = open_location(*dump, location, error);
    if (status != LC_OK) {
        lc_prefix_error(error, "%s", location);
        lc_dump_close(*dump);
        *dump = NULL;
    }
    return status;
}

static lc_status run_reader(lc_dump *dump, const lc_read_options *options, lc_error *error) {
    const lc_reader *reader;
    LC_TRY(lc_find_reader(dump->files[0], &reader, error));
    dump->format = lc_reader_name(reader);
    return reader->read(dump, dump->files[0], options, error);
}

static lc_status read_file(lc_dump *dump, const lc_read_options *options, lc_error *error) {
    lc_rawness rawness;
    LC_TRY(lc_judge_rawness(dump->files[0], options, &rawness, error));
    if (rawness != LC_RAW_SURELY) {
        const lc_status status = run_reader(dump, options, error);
        if (status == LC_OK || status == LC_ERROR_MEMORY || rawness == LC_RAW_NEVER)
            return status;
        lc_dump_clear_records(dump);
    }
    return lc_read_raw(dump, options, error);
}

static lc_status read_records(lc_dump *dump, const lc_read_options *options, lc_error *error) {
    LC_TRY(dump->file_count ? read_file(dump, options, error)
                            : lc_read_folder(dump, options, error));
    return dump->notes.failed || dump->left_out.failed ? lc_out_of_memory(error) : LC_OK;
}

lc_status lc_dump_read_records(lc_dump *dump, const lc_read_options *options, lc_error *error) {
    const bool is_file = dump->file_count > 0;
    const lc_status status = read_records(dump, options, error);
    /* A folder's messages name the file in it. */
    if (status != LC_OK && is_file)
        lc_prefix_error(error, "%s", dump->path);
    return lc_dump_name_failure(dump, status, error);
}

lc_status lc_dump_open(const char *location, const lc_read_options *options, lc_dump **dump,
                       lc_error *error) {
    LC_TRY(lc_dump_open_file(location, dump, error));
    const lc_status status = lc_dump_read_records(*dump, options, error);
    if (status != LC_OK) {
        lc_dump_close(*dump);
        *dump = NULL;
    }
    return status;
}

lc_status lc_dump_check_unchanged(const lc_dump *dump, lc_error *error) {
    for (size_t i = 0; i < dump->file_count; i++) {
        const lc_status status = lc_file_check_unchanged(dump->files[i], error);
        if (status != LC_OK) {
            lc_prefix_error(error, "%s", dump->files[i]->path);
            return status;
        }
    }
    return LC_OK;
}

void lc_dump_drop_pages(const lc_dump *dump) {
    for (size_t i = 0; i < dump->file_count; i++)
        if (dump->files[i]->mapping)
            lc_mapping_drop_idle(dump->files[i]->mapping);
}

lc_status lc_dump_name_failure(const lc_dump *dump, lc_status status, lc_error *error) {
    if (status != LC_OK && error && strncmp(error->message, dump->path, strlen(dump->path)) != 0)
        lc_prefix_error(error, "%s", dump->path);
    return status;
}

void lc_dump_close(lc_dump *dump) {
    if (!dump)
        return;
    lc_dump_clear_records(dump);
    for (size_t i = 0; i < dump->file_count; i++)
        lc_file_close(dump->files[i]);
    free(dump->files);
    free(dump->path);
    free(dump->selected);
    free(dump->part);
    free(dump);
}

const lc_tensor *lc_record_tensor(const lc_record *record, const char *name) {
    for (size_t i = 0; i < record->tensor_count; i++)
        if (strcmp(record->tensors[i].name, name) == 0)
            return &record->tensors[i];
    return NULL;
}

const char *lc_record_metadata(const lc_record *record, const char *key) {
    for (size_t i = 0; i < record->metadata_count; i++)
        if (strcmp(record->metadata[i].key, key) == 0)
            return record->metadata[i].value;
    return NULL;
}

static bool was_left_out(const lc_dump *dump, const char *name) {
    for (size_t i = 0; i < dump->left_out.count; i++)
        if (strcmp(dump->left_out.items[i], name) == 0)
            return true;
    return false;
}

static lc_status report_missing_tensor(const lc_dump *dump, const lc_record *record,
                                       const char *wanted, lc_error *error) {
    lc_text text = {0};
    if (dump->record_count > 1)
        lc_text_printf(&text, "record %td: ", record - dump->records);
    if (wanted)
        lc_text_printf(&text, "no tensor named '%s'; ", wanted);
    lc_text_add(&text, record->tensor_count ? "it holds " : "it holds no tensors");
    for (size_t i = 0; i < record->tensor_count && i < MAX_LISTED_NAMES; i++) {
        const lc_tensor *tensor = &record->tensors[i];
        lc_text_add(&text, i ? ", " : "");
        lc_text_add_visible(&text, tensor->name, strlen(tensor->name));
        lc_text_printf(&text, " %s", lc_describe_shape(&tensor->shape).text);
    }
    if (record->tensor_count > MAX_LISTED_NAMES)
        lc_text_printf(&text, " and %zu more", record->tensor_count - MAX_LISTED_NAMES);
    if (record->tensor_count && !dump->selected)
        lc_text_add(&text, "; choose one with FILE:NAME");
    char *message;
    LC_TRY(lc_text_finish(&text, &message, error));
    lc_set_error(error, LC_ERROR_INCOMPARABLE, "%s: %s", dump->path, message);
    free(message);
    return LC_ERROR_INCOMPARABLE;
}

/* Lone numbers beside it, such as a step count, do not make the choice ambiguous. */
static const lc_tensor *only_tensor(const lc_record *record) {
    const lc_tensor *found = record->tensor_count == 1 ? record->tensors : NULL;
    size_t arrays = 0;
    for (size_t i = 0; i < record->tensor_count; i++)
        if (record->tensors[i].shape.rank > 0 && arrays++ == 0)
            found = &record->tensors[i];
    return arrays > 1 ? NULL : found;
}

lc_status lc_dump_pick(const lc_dump *dump, const lc_record *record, const char *const *usual_names,
                       const lc_tensor **tensor, lc_error *error) {
    const char *const selected_names[] = {dump->selected, NULL};
    const char *const *names = dump->selected ? selected_names : usual_names;
    *tensor = NULL;
    for (const char *const *name = names; *name; name++) {
        *tensor = lc_record_tensor(record, *name);
        if (*tensor)
            return LC_OK;
        if (was_left_out(dump, *name))
            return lc_fail(error, LC_ERROR_FORMAT, "%s: '%s' has a type that is not supported",
                           dump->path, *name);
    }
    if (!dump->selected && !dump->left_out.count)
        *tensor = only_tensor(record);
    return *tensor ? LC_OK : report_missing_tensor(dump, record, names[0], error);
}
