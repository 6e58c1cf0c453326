/* Files that start as a pickle: a plain one, or a checkpoint of PyTorch before 1.6. That is five
 * pickles (a magic number, a version, the machine, the data, the keys of its storages) and then
 * each storage behind its element count. */
#include "golden/pickle/stages.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LEGACY_MAGIC "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."
#define LEGACY_VERSION 1001

static bool recognises(const lc_file_head *head) {
    return head->bytes[0] == '\x80' && head->bytes[1] >= 2 && head->bytes[1] <= 5;
}

static lc_status check_end(const lc_file_range *rest, lc_error *error) {
    /* They are usually a second pickle, which would otherwise go unchecked. */
    if (rest->size)
        return lc_fail(error, LC_ERROR_FORMAT,
                       "%" PRId64 " extra bytes after the pickle; save all records as one list",
                       rest->size);
    return LC_OK;
}

lc_status lc_read_pickle(lc_loader *loader, lc_file_range range, const lc_storages *storages,
                         lc_error *error) {
    lc_pickle pickle = lc_start_pickle(loader, range.size);
    lc_value root;
    lc_status status = lc_unpickle(&pickle, &range, &root, error);
    if (status == LC_OK)
        status = check_end(&range, error);
    if (status == LC_OK)
        status = lc_add_pickled_records(&pickle, root, storages, error);
    lc_free_pickle(&pickle);
    return status;
}

typedef struct legacy_storage {
    char key[40]; /* an address, in decimal */
    int64_t count;
    lc_file_range range;
} legacy_storage;

typedef struct legacy_index {
    legacy_storage *storages; /* sorted; one that is shared occurs several times */
    size_t count;
} legacy_index;

static int compare_keys(const void *key, const void *storage) {
    return strcmp(key, ((const legacy_storage *)storage)->key);
}

static legacy_storage *look_up(const legacy_index *index, const char *key) {
    return bsearch(key, index->storages, index->count, sizeof *index->storages, compare_keys);
}

static lc_status find_storage(void *user, const char *key, lc_file_range *range, lc_error *error) {
    (void)error;
    const legacy_storage *storage = look_up(user, key);
    *range = storage ? storage->range : (lc_file_range){0};
    return LC_OK;
}

static lc_status list_storages(const lc_values *mentions, legacy_index *index, lc_error *error) {
    index->storages = lc_allocate((int64_t)mentions->count, sizeof *index->storages);
    if (!index->storages)
        return lc_out_of_memory(error);
    for (; index->count < mentions->count; index->count++) {
        const lc_pickled_array *array = &mentions->items[index->count].object->array;
        legacy_storage *storage = &index->storages[index->count];
        lc_word key;
        LC_TRY(lc_read_word(array->storage_key, &key, error));
        if (strlen(key.text) >= sizeof storage->key)
            return lc_bad_pickle(error, "the key of a storage is too long");
        memcpy(storage->key, key.text, strlen(key.text) + 1);
        storage->count = array->stored.shape.sizes[0];
        storage->range.size = array->stored.storage.size;
    }
    qsort(index->storages, index->count, sizeof *index->storages, compare_keys);
    return LC_OK;
}

static lc_status place_storages(const legacy_index *index, lc_value keys, lc_file_range rest,
                                lc_error *error) {
    for (size_t i = 0; i < lc_item_count(keys); i++) {
        lc_word key;
        LC_TRY(lc_read_word(lc_item(keys, i), &key, error));
        legacy_storage *storage = look_up(index, key.text);
        if (!storage)
            return lc_bad_pickle(error, "it lists a storage that no tensor uses");
        int64_t count;
        const int64_t header = sizeof count;
        if (storage->range.size > rest.size - header)
            return lc_fail(error, LC_ERROR_FORMAT, "truncated in storage '%s'", key.text);
        LC_TRY(lc_file_read(rest.file, rest.offset, sizeof count, &count, error));
        if (count != storage->count)
            return lc_bad_pickle(error, "a storage and its tensor disagree about its size");
        storage->range.file = rest.file;
        storage->range.offset = rest.offset + header;
        rest.offset += header + storage->range.size;
        rest.size -= header + storage->range.size;
    }
    return check_end(&rest, error);
}

static lc_status read_legacy(lc_pickle *pickle, lc_file_range rest, legacy_index *index,
                             lc_error *error) {
    lc_value magic, version, machine, root, keys;
    LC_TRY(lc_unpickle(pickle, &rest, &magic, error));
    LC_TRY(lc_unpickle(pickle, &rest, &version, error));
    if (version.kind != LC_VALUE_INTEGER || version.integer != LEGACY_VERSION)
        return lc_fail(error, LC_ERROR_FORMAT, "the version of PyTorch's legacy format is not %d",
                       LEGACY_VERSION);
    LC_TRY(lc_unpickle(pickle, &rest, &machine, error));
    LC_TRY(lc_unpickle(pickle, &rest, &root, error));
    LC_TRY(lc_unpickle(pickle, &rest, &keys, error));
    LC_TRY(list_storages(&pickle->storages, index, error));
    LC_TRY(place_storages(index, keys, rest, error));
    const lc_storages storages = {find_storage, index, false};
    return lc_add_pickled_records(pickle, root, &storages, error);
}

static lc_status read_file(lc_dump *dump, lc_file *file, const lc_read_options *options,
                           lc_error *error) {
    lc_loader loader = {dump, options->map_files, NULL};
    const lc_file_range whole = {file, 0, file->size};
    lc_file_head head;
    LC_TRY(lc_read_file_head(file, &head, error));
    const size_t start = head.bytes[2] == '\x95' ? 11 : 2; /* after a frame's length */
    if (memcmp(head.bytes + start, LEGACY_MAGIC, sizeof LEGACY_MAGIC - 1) != 0)
        return lc_read_pickle(&loader, whole, NULL, error);

    dump->format = lc_format_name(LC_FORMAT_TORCH);
    lc_pickle pickle = lc_start_pickle(&loader, file->size);
    legacy_index index = {0};
    const lc_status status = read_legacy(&pickle, whole, &index, error);
    free(index.storages);
    lc_free_pickle(&pickle);
    return status;
}

const lc_reader lc_pickle_reader = {recognises, read_file};
