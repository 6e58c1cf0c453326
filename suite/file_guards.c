#include "suite/file_guards.h"

#include "core/memory.h"
#include "suite/remote.h"
#include "suite/selection.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t stamp_file(uint64_t stamp, const char *path) {
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return stamp;
    char text[96];
    snprintf(text, sizeof text, "%ju %jd %jd %ld", (uintmax_t)info.st_ino, (intmax_t)info.st_size,
             (intmax_t)info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
    return lc_hash_text(stamp, text);
}

static uint64_t stamp_bytes(uint64_t stamp, const char *path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return stamp;
    uint8_t bytes[16384];
    for (ssize_t count; (count = read(file, bytes, sizeof bytes)) > 0;)
        for (ssize_t i = 0; i < count; i++)
            stamp = (stamp ^ bytes[i]) * 0x100000001b3U;
    close(file);
    return stamp;
}

static const char *tensor_name_of(const char *location) {
    const char *colon = strrchr(location, ':');
    return colon ? colon : "";
}

lc_status lc_stamp_golden(const lc_writers *writers, const lc_suite_case *spec, uint64_t *stamp,
                          lc_error *error) {
    *stamp = LC_HASH_START;
    if (!spec->golden || lc_is_url(spec->golden))
        return LC_OK;
    char *golden;
    LC_TRY(lc_resolve_location(writers->suite, spec->golden, &golden, error));
    lc_messages files = {0}, spellings = {0};
    lc_add_message(&files, "%s", golden);
    const lc_status status =
        lc_list_folder_inputs(writers, golden, false, &files, &spellings, error);
    const bool are_names_alike =
        strcmp(tensor_name_of(spec->golden), tensor_name_of(spec->port)) == 0;
    for (size_t i = 0; i < files.count; i++) {
        const lc_suite_case *writer = lc_find_writer(writers, spec, files.items[i]);
        if (writer && (writer != spec || !are_names_alike))
            continue;
        /* A checkpoint may be its own golden, to test that a command leaves it as it was. The
         * command has to touch its port, so only the bytes can tell. */
        const bool is_own_golden = writer && strcmp(spec->check, "tensors") == 0;
        *stamp = (is_own_golden ? stamp_bytes : stamp_file)(*stamp, files.items[i]);
    }
    lc_messages_free(&files);
    lc_messages_free(&spellings);
    free(golden);
    return status;
}

/* False when another run holds the lock. A folder that takes no lock stops nothing. */
static bool claim(const char *folder, const char *file, lc_claims *claims) {
    char real_folder[PATH_MAX], path[PATH_MAX + 64];
    if (!realpath(folder, real_folder))
        return true;
    snprintf(path, sizeof path, "%s/.logitcheck-%016" PRIx64 ".lock", real_folder,
             lc_hash_text(LC_HASH_START, file));
    const size_t count = claims->paths.count;
    for (size_t i = 0; i < count; i++)
        if (strcmp(claims->paths.items[i], path) == 0)
            return true;
    const int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return true;
    struct stat info;
    /* A lock file without a name was its last holder's, and a third run may have made it anew. */
    const bool is_taken = flock(lock, LOCK_EX | LOCK_NB) != 0
                              ? errno == EWOULDBLOCK
                              : fstat(lock, &info) == 0 && !info.st_nlink;
    if (!is_taken)
        lc_add_message(&claims->paths, "%s", path);
    if (claims->paths.count > count)
        claims->descriptors[count] = lock;
    else
        close(lock);
    return !is_taken;
}

lc_status lc_claim_outputs(const lc_suite *suite, lc_case_outcome *outcome, lc_claims *claims,
                           lc_error *error) {
    const char *const outputs[] = {outcome->spec->port, outcome->spec->metrics_file};
    for (size_t i = 0; i < LC_COUNT_OF(outputs); i++) {
        if (!outputs[i] || lc_is_url(outputs[i]))
            continue;
        char *file, folder[PATH_MAX];
        LC_TRY(lc_resolve_location(suite, outputs[i], &file, error));
        const char *slash = strrchr(file, '/');
        snprintf(folder, sizeof folder, "%.*s", slash ? (int)(slash + 1 - file) : 0, file);
        /* Other suites look in the file's own folder, but the command may make or remove that. */
        if (!claim(suite->folder, file, claims) || !claim(folder, file, claims))
            lc_add_message(lc_mark_case(outcome, LC_CASE_ERROR),
                           "another run is using %s; give each case a path of its own, with {name}",
                           outputs[i]);
        free(file);
    }
    return claims->paths.failed ? lc_out_of_memory(error) : LC_OK;
}

void lc_release_claims(lc_claims *claims) {
    for (size_t i = 0; i < claims->paths.count; i++) {
        unlink(claims->paths.items[i]);
        close(claims->descriptors[i]);
    }
    lc_messages_free(&claims->paths);
}
