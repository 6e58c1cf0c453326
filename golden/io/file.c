#include "golden/io/file.h"

#include "core/error.h"
#include "core/memory.h"
#include "golden/io/base64.h"
#include "golden/io/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

void lc_set_system_error(lc_error *error, const char *action) {
    lc_set_error(error, LC_ERROR_IO, "cannot %s: %s", action, strerror(errno));
}

/* Takes over `descriptor`, also when it fails. */
static lc_status wrap_descriptor(int descriptor, const char *path, lc_file **file,
                                 lc_error *error) {
    lc_file *wrapped = lc_allocate(1, sizeof *wrapped);
    char *path_copy = strdup(path);
    if (!wrapped || !path_copy) {
        free(wrapped);
        free(path_copy);
        if (descriptor >= 0)
            close(descriptor);
        return lc_out_of_memory(error);
    }
    wrapped->path = path_copy;
    wrapped->descriptor = descriptor;
    *file = wrapped;
    return LC_OK;
}

lc_status lc_file_open_base64(const lc_file *outer, int64_t start, int64_t size, lc_file **file,
                              lc_error *error) {
    LC_TRY(wrap_descriptor(-1, outer->path, file, error));
    (*file)->outer = outer;
    (*file)->start = start;
    (*file)->size = size;
    return LC_OK;
}

static const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int64_t lc_temporary_room(void) {
    struct statvfs info;
    int64_t room;
    const bool is_known =
        access(temporary_folder(), W_OK) == 0 && statvfs(temporary_folder(), &info) == 0 &&
        lc_checked_multiply((int64_t)info.f_bavail, (int64_t)info.f_frsize, &room);
    return is_known ? room : 0;
}

lc_status lc_file_open_temporary(const char *path, lc_file **file, lc_error *error) {
    const char *folder = temporary_folder();
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/logitcheck-XXXXXX", folder);
    const int descriptor = mkostemp(name, O_CLOEXEC);
    if (descriptor < 0)
        return lc_fail(error, LC_ERROR_IO, "cannot create a temporary copy in %s (set TMPDIR): %s",
                       folder, strerror(errno));
    unlink(name);
    LC_TRY(wrap_descriptor(descriptor, path, file, error));
    (*file)->is_temporary = true;
    return LC_OK;
}

static lc_status copy_stream(int stream, lc_file *copy, lc_error *error) {
    char buffer[1 << 16];
    for (;;) {
        const ssize_t got = read(stream, buffer, sizeof buffer);
        if (got == 0)
            return LC_OK;
        if (got > 0)
            LC_TRY(lc_file_write(copy, copy->size, (size_t)got, buffer, error));
        else if (errno != EINTR)
            return lc_system_failure(error, "read");
    }
}

static lc_status spool(int stream, const char *path, lc_file **file, lc_error *error) {
    LC_TRY(lc_file_open_temporary(path, file, error));
    const lc_status status = copy_stream(stream, *file, error);
    if (status != LC_OK) {
        lc_file_close(*file);
        *file = NULL;
    }
    return status;
}

lc_status lc_file_open(const char *path, lc_file **file, lc_error *error) {
    *file = NULL;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return lc_system_failure(error, "open");
    struct stat info;
    lc_status status;
    if (fstat(descriptor, &info) != 0) {
        status = lc_system_failure(error, "open");
    } else if (S_ISREG(info.st_mode)) {
        LC_TRY(wrap_descriptor(descriptor, path, file, error));
        (*file)->size = info.st_size;
        (*file)->inode = info.st_ino;
        (*file)->modified = info.st_mtim;
        return LC_OK;
    } else if (S_ISDIR(info.st_mode)) {
        status = lc_fail(error, LC_ERROR_FORMAT, "is a directory; name a file in it");
    } else if (S_ISFIFO(info.st_mode) || isatty(descriptor)) {
        status = spool(descriptor, path, file, error);
    } else { /* Copying the likes of /dev/zero would fill the disk. */
        status = lc_fail(error, LC_ERROR_FORMAT, "is a device, not a file or a pipe");
    }
    close(descriptor);
    return status;
}

void lc_file_park(lc_file *file) {
    /* A temporary file has no name to open it by again, so a mapping keeps it alive. */
    if (file->is_temporary && !file->mapping)
        file->mapping = lc_mapping_open(file->descriptor, file->size);
    if (file->descriptor < 0 || (file->is_temporary && !file->mapping))
        return;
    close(file->descriptor);
    file->descriptor = -1;
}

static lc_status read_from(int descriptor, const lc_file *file, int64_t offset, size_t size,
                           void *buffer, lc_error *error) {
    for (size_t done = 0; done < size;) {
        const int64_t at = offset + (int64_t)done;
        const ssize_t got = pread(descriptor, (char *)buffer + done, size - done, at);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            return lc_fail(error, LC_ERROR_IO,
                           "truncated while it was being read: it had %" PRId64
                           " bytes, and byte %" PRId64 " is gone",
                           file->size, at);
        else if (errno != EINTR)
            return lc_system_failure(error, "read");
    }
    return LC_OK;
}

static lc_status read_mapping(const lc_file *file, int64_t offset, size_t size, void *buffer,
                              lc_error *error) {
    if (offset < 0 || offset > file->size || size > (size_t)(file->size - offset))
        return lc_fail(error, LC_ERROR_IO, "a read past the end of a temporary copy");
    lc_mapping_acquire(file->mapping, offset, (int64_t)size);
    memcpy(buffer, lc_mapping_bytes(file->mapping) + offset, size);
    lc_mapping_release(file->mapping, offset, (int64_t)size);
    return LC_OK;
}

/* Four letters spell three bytes, so any range can be decoded by itself. */
static lc_status read_base64(const lc_file *file, int64_t offset, int64_t size, char *buffer,
                             lc_error *error) {
    enum {
        GROUPS = 1 << 14
    };
    if (offset < 0 || offset > file->size || size > file->size - offset)
        return lc_fail(error, LC_ERROR_FORMAT, "truncated: an encoded array ends too early");
    uint8_t letters[4 * GROUPS];
    for (int64_t done = 0, part; done < size; done += part) {
        const int64_t group = (offset + done) / 3, skipped = (offset + done) % 3;
        part = lc_min(size - done, 3 * (int64_t)GROUPS - skipped);
        const int64_t groups = lc_divide_up(skipped + part, 3);
        LC_TRY(lc_file_read(file->outer, file->start + 4 * group, (size_t)(4 * groups), letters,
                            error));
        for (int64_t byte = file->size - 3 * group; byte < 3 * groups; byte++)
            letters[4 * (groups - 1) + byte % 3 + 1] = 'A'; /* in place of the padding */
        if (!lc_decode_base64(letters, groups))
            return lc_fail(error, LC_ERROR_FORMAT, "the text after byte %" PRId64 " is not base64",
                           file->start + 4 * group);
        memcpy(buffer + done, letters + skipped, (size_t)part);
    }
    return LC_OK;
}

lc_status lc_file_read(const lc_file *file, int64_t offset, size_t size, void *buffer,
                       lc_error *error) {
    if (file->outer)
        return read_base64(file, offset, (int64_t)size, buffer, error);
    if (file->descriptor >= 0)
        return read_from(file->descriptor, file, offset, size, buffer, error);
    if (file->is_temporary)
        return read_mapping(file, offset, size, buffer, error);
    /* lc_file_check_unchanged() notices when the name has come to mean another file. */
    const int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0)
        return lc_system_failure(error, "open it again");
    const lc_status status = read_from(descriptor, file, offset, size, buffer, error);
    close(descriptor);
    return status;
}

lc_status lc_file_read_text(const lc_file *file, int64_t offset, int64_t size, char **text,
                            lc_error *error) {
    *text = NULL;
    if (size > LC_MAX_HEADER_BYTES)
        return lc_fail(error, LC_ERROR_LIMIT,
                       "%" PRId64 " bytes of text exceed the header limit of 100 MB", size);
    char *buffer = lc_allocate(size + 1, 1);
    if (!buffer)
        return lc_out_of_memory(error);
    const lc_status status = lc_file_read(file, offset, (size_t)size, buffer, error);
    if (status == LC_OK)
        *text = buffer;
    else
        free(buffer);
    return status;
}

lc_status lc_file_write(lc_file *file, int64_t offset, size_t size, const void *bytes,
                        lc_error *error) {
    for (size_t done = 0; done < size;) {
        const ssize_t put = pwrite(file->descriptor, (const char *)bytes + done, size - done,
                                   offset + (int64_t)done);
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return lc_system_failure(error, "write a temporary copy (set TMPDIR)");
    }
    file->size = lc_max(file->size, offset + (int64_t)size);
    return LC_OK;
}

lc_status lc_file_check_unchanged(const lc_file *file, lc_error *error) {
    if (file->is_temporary || file->outer)
        return LC_OK;
    struct stat now;
    if ((file->descriptor >= 0 ? fstat(file->descriptor, &now) : stat(file->path, &now)) != 0)
        return lc_system_failure(error, "check for changes");
    if ((file->descriptor < 0 && now.st_ino != file->inode) || now.st_size != file->size ||
        now.st_mtim.tv_sec != file->modified.tv_sec ||
        now.st_mtim.tv_nsec != file->modified.tv_nsec)
        return lc_fail(error, LC_ERROR_IO,
                       "%s while it was being read; is another program still writing it?",
                       now.st_size < file->size ? "truncated" : "changed");
    return LC_OK;
}

void lc_file_close(lc_file *file) {
    if (!file)
        return;
    lc_mapping_close(file->mapping);
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file->path);
    free(file);
}

size_t lc_location_path_length(const char *location) {
    const size_t length = strlen(location);
    char path[PATH_MAX];
    if (length >= sizeof path || !strchr(location, ':'))
        return length;
    memcpy(path, location, length + 1);
    for (char *end = path + length; end; end = strrchr(path, ':')) {
        *end = '\0';
        if (access(path, F_OK) == 0)
            return (size_t)(end - path);
    }
    return length;
}
