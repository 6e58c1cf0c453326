/* Zip archives: NumPy's .npz, of .npy files, and PyTorch's, of a pickle and its storages. */
#include "golden/archive/zip.h"
#include "golden/numpy/npy.h"
#include "golden/pickle/pickle.h"

#include <stdlib.h>
#include <string.h>

static bool recognises(const lc_file_head *head) {
    return memcmp(head->bytes, "PK\3\4", 4) == 0 || memcmp(head->bytes, "PK\5\6", 4) == 0;
}

static lc_status add_npy_member(lc_loader *loader, const lc_zip_member *member, const char *name,
                                lc_error *error) {
    lc_stored_array array;
    bool is_unsupported;
    lc_error cause;
    const lc_status status = lc_parse_npy(&member->bytes, &array, &is_unsupported, &cause);
    if (status == LC_OK)
        return lc_add_stored_array(loader, name, &array, error);
    if (!is_unsupported)
        return lc_fail(error, status, "%s: %s", member->name, cause.message);
    lc_dump_leave_out(loader->dump, name, cause.message);
    return LC_OK;
}

static size_t npy_stem_length(const char *name) {
    return lc_has_suffix(name, ".npy") ? strlen(name) - strlen(".npy") : 0;
}

static lc_status read_npz(lc_loader *loader, lc_zip *zip, lc_error *error) {
    /* NumPy checks them. PyTorch does not, and can be told to write none. */
    zip->checks_stored_members = true;
    lc_record *record;
    LC_TRY(lc_dump_add_record(loader->dump, &record, error));
    bool holds_npy = false;
    for (size_t i = 0; i < zip->member_count; i++) {
        lc_zip_member *member = &zip->members[i];
        if (!npy_stem_length(member->name)) {
            if (!lc_has_suffix(member->name, "/"))
                lc_dump_leave_out(loader->dump, member->name, "it is not a .npy file");
            continue;
        }
        holds_npy = true;
        LC_TRY(lc_zip_open_member(zip, member, loader, error));
        char *name = strndup(member->name, npy_stem_length(member->name));
        const lc_status status =
            name ? add_npy_member(loader, member, name, error) : lc_out_of_memory(error);
        free(name);
        LC_TRY(status);
    }
    return holds_npy ? lc_check_record_names(record, error)
                     : lc_fail(error, LC_ERROR_FORMAT,
                               "the zip archive holds neither .npy files nor PyTorch's data.pkl");
}

typedef struct checkpoint {
    lc_loader *loader;
    const lc_zip *zip;
    const char *pickle_name; /* FOLDER/data.pkl */
} checkpoint;

/* range->file is NULL when the checkpoint's folder has no such member. */
static lc_status open_in_folder(const checkpoint *self, const char *prefix, const char *name,
                                lc_file_range *range, lc_error *error) {
    lc_text text = {0};
    lc_text_append(&text, self->pickle_name, strcspn(self->pickle_name, "/"));
    lc_text_printf(&text, "/%s%s", prefix, name);
    char *path;
    LC_TRY(lc_text_finish(&text, &path, error));
    lc_zip_member *member = lc_zip_find(self->zip, path);
    free(path);
    if (member)
        LC_TRY(lc_zip_open_member(self->zip, member, self->loader, error));
    *range = member ? member->bytes : (lc_file_range){0};
    return LC_OK;
}

static lc_status find_storage(void *user, const char *key, lc_file_range *range, lc_error *error) {
    return open_in_folder(user, "data/", key, range, error);
}

static lc_status read_byte_order(const checkpoint *self, bool *is_big_endian, lc_error *error) {
    lc_file_range range;
    char order[8] = {0};
    LC_TRY(open_in_folder(self, "", "byteorder", &range, error));
    if (!range.file)
        return LC_OK;
    LC_TRY(lc_file_read(range.file, range.offset, (size_t)lc_min(range.size, sizeof order - 1),
                        order, error));
    *is_big_endian = strcmp(order, "big") == 0;
    if (!*is_big_endian && strcmp(order, "little") != 0)
        return lc_fail(error, LC_ERROR_FORMAT, "the byte order is neither 'little' nor 'big'");
    return LC_OK;
}

static lc_status read_torch(lc_loader *loader, const lc_zip *zip, lc_zip_member *member,
                            lc_error *error) {
    checkpoint self = {loader, zip, member->name};
    lc_storages storages = {find_storage, &self, false};
    loader->dump->format = lc_format_name(LC_FORMAT_TORCH);
    LC_TRY(read_byte_order(&self, &storages.is_big_endian, error));
    LC_TRY(lc_zip_open_member(zip, member, loader, error));
    return lc_read_pickle(loader, member->bytes, &storages, error);
}

static lc_status read_members(lc_loader *loader, lc_zip *zip, lc_error *error) {
    lc_zip_member *pickle = NULL;
    for (size_t i = 0; i < zip->member_count; i++) {
        const char *slash = strchr(zip->members[i].name, '/');
        if (!slash || strcmp(slash, "/data.pkl") != 0)
            continue;
        if (pickle)
            return lc_fail(error, LC_ERROR_FORMAT,
                           "the zip archive holds two checkpoints, %s and %s", pickle->name,
                           zip->members[i].name);
        pickle = &zip->members[i];
    }
    return pickle ? read_torch(loader, zip, pickle, error) : read_npz(loader, zip, error);
}

static lc_status read_zip(lc_dump *dump, lc_file *file, const lc_read_options *options,
                          lc_error *error) {
    lc_loader loader = {dump, options->map_files, NULL};
    lc_zip zip;
    lc_status status = lc_zip_open(file, &zip, error);
    if (status == LC_OK)
        status = read_members(&loader, &zip, error);
    lc_zip_close(&zip);
    return status;
}

const lc_reader lc_zip_reader = {recognises, read_zip};
