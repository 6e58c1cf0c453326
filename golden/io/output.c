#include "golden/io/output.h"

#include "core/dtype.h"
#include "core/error.h"
#include "golden/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 4 << 20,
    MAX_NAME_ATTEMPTS = 1000
};

struct lc_output {
    char path[PATH_MAX];   /* as the user spelled it */
    char target[PATH_MAX]; /* with symbolic links followed; empty when writing in place */
    char folder[PATH_MAX];
    char temporary[PATH_MAX + 64]; /* empty while the file has no name */
    int descriptor;
};

/* The descriptor that a path such as /dev/stdout stands for, or -1. Such a path may lead to a
 * regular file, which must be continued and not replaced. */
static int named_descriptor(const char *path) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    for (size_t i = 0; i < LC_COUNT_OF(folders); i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0)
            continue;
        const char *digits = path + strlen(folders[i]);
        char *end;
        const long number = strtol(digits, &end, 10);
        if (end != digits && !*end && number >= 0 && number <= INT_MAX)
            return (int)number;
    }
    return -1;
}

/* Fills in the names, and checks that they can be written. */
static lc_status plan_output(const char *path, lc_output *output, lc_error *error) {
    if (!*path || strlen(path) >= sizeof output->path)
        return lc_fail(error, LC_ERROR_ARGUMENT, "the output path is empty or too long");
    snprintf(output->path, sizeof output->path, "%s", path);
    if (named_descriptor(path) >= 0)
        return LC_OK;
    struct stat info;
    const bool exists = stat(path, &info) == 0;
    if (!exists && errno != ENOENT)
        return lc_system_failure(error, "write");
    if ((exists && S_ISDIR(info.st_mode)) || path[strlen(path) - 1] == '/')
        return lc_fail(error, LC_ERROR_IO, "cannot write: it is a directory");
    if (exists && access(path, W_OK) != 0)
        return lc_system_failure(error, "write");
    if (exists && !S_ISREG(info.st_mode))
        return LC_OK;

    if (!exists || !realpath(path, output->target))
        memcpy(output->target, output->path, sizeof output->target);
    char scratch[PATH_MAX];
    memcpy(scratch, output->target, sizeof scratch);
    snprintf(output->folder, sizeof output->folder, "%s", dirname(scratch));
    return access(output->folder, W_OK | X_OK) == 0 ? LC_OK : lc_system_failure(error, "write");
}

static bool is_same_regular_file(const char *path, const char *location) {
    char input[PATH_MAX];
    snprintf(input, sizeof input, "%.*s", (int)lc_location_path_length(location), location);
    struct stat a, b;
    return stat(path, &a) == 0 && stat(input, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static lc_status name_output(lc_status status, const char *path, lc_error *error) {
    if (status != LC_OK)
        lc_prefix_error(error, "%s", path);
    return status;
}

lc_status lc_check_output_path(const char *path, const char *const *inputs, size_t input_count,
                               lc_error *error) {
    for (size_t i = 0; i < input_count; i++)
        if (inputs[i] && is_same_regular_file(path, inputs[i]))
            return lc_fail(error, LC_ERROR_ARGUMENT, "%s: the output would overwrite the input %s",
                           path, inputs[i]);
    lc_output plan = {0};
    return name_output(plan_output(path, &plan, error), path, error);
}

static bool create_named(lc_output *output) {
    output->descriptor = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return output->descriptor >= 0;
}

static bool link_unnamed(lc_output *output) {
    char handle[32];
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", output->descriptor);
    return linkat(AT_FDCWD, handle, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) == 0;
}

/* Offers names beside the target until `claim` finds one free. */
static bool claim_temporary_name(lc_output *output, bool (*claim)(lc_output *)) {
    for (int attempt = 0; attempt < MAX_NAME_ATTEMPTS; attempt++) {
        snprintf(output->temporary, sizeof output->temporary, "%s/.logitcheck-%d-%d.tmp",
                 output->folder, (int)getpid(), attempt);
        if (claim(output))
            return true;
        if (errno != EEXIST)
            break;
    }
    output->temporary[0] = '\0';
    return false;
}

static bool open_temporary(lc_output *output) {
    /* A file without a name leaves nothing behind even when the process is killed. */
    const bool can_link_later = access("/proc/self/fd", X_OK) == 0;
    output->descriptor =
        can_link_later ? open(output->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
    if (output->descriptor < 0 && !claim_temporary_name(output, create_named))
        return false;
    struct stat replaced;
    if (stat(output->target, &replaced) == 0)
        fchmod(output->descriptor, replaced.st_mode & 0777);
    return true;
}

static bool open_in_place(lc_output *output) {
    const int inherited = named_descriptor(output->path);
    output->descriptor = inherited >= 0 ? fcntl(inherited, F_DUPFD_CLOEXEC, 0)
                                        : open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return output->descriptor >= 0;
}

lc_status lc_output_open(const char *path, lc_output **output, lc_error *error) {
    *output = NULL;
    lc_output *opened = lc_allocate(1, sizeof *opened);
    if (!opened)
        return lc_out_of_memory(error);
    lc_status status = plan_output(path, opened, error);
    if (status == LC_OK && !(opened->target[0] ? open_temporary(opened) : open_in_place(opened)))
        status = lc_system_failure(error, "write");
    if (status == LC_OK)
        *output = opened;
    else
        free(opened);
    return name_output(status, path, error);
}

lc_status lc_output_write(lc_output *output, const void *bytes, size_t size, lc_error *error) {
    for (size_t done = 0; done < size;) {
        const ssize_t put = write(output->descriptor, (const char *)bytes + done, size - done);
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return name_output(lc_system_failure(error, "write"), output->path, error);
    }
    return LC_OK;
}

lc_status lc_output_write_tensor(lc_output *output, const lc_tensor *tensor, lc_error *error) {
    const size_t element_size = lc_dtype_size(tensor->source.dtype);
    const int64_t total = lc_shape_count(&tensor->shape);
    const int64_t step = (int64_t)(BLOCK_BYTES / element_size);
    lc_window window = lc_open_window(&tensor->source);
    lc_status status = LC_OK;
    for (int64_t first = 0; first < total && status == LC_OK; first += step) {
        const int64_t count = lc_min(step, total - first);
        const void *values;
        status = lc_move_window(&window, first, count, &values, error);
        if (status == LC_OK)
            status = lc_output_write(output, values, (size_t)count * element_size, error);
    }
    lc_close_window(&window);
    return status;
}

/* Closes the descriptor in any case. A network file system may report a failed write only then. */
static bool put_in_place(lc_output *output) {
    const bool needs_name = output->target[0] && !output->temporary[0];
    const bool has_name = !needs_name || claim_temporary_name(output, link_unnamed);
    return close(output->descriptor) == 0 && has_name &&
           (!output->target[0] || rename(output->temporary, output->target) == 0);
}

lc_status lc_output_close(lc_output *output, lc_status status, lc_error *error) {
    if (!output)
        return status;
    if (status != LC_OK)
        close(output->descriptor);
    else if (!put_in_place(output))
        status = name_output(lc_system_failure(error, "write"), output->path, error);
    if (status != LC_OK && output->temporary[0])
        unlink(output->temporary);
    free(output);
    return status;
}

lc_status lc_write_file(const char *path, const void *bytes, size_t size, lc_error *error) {
    lc_output *output;
    LC_TRY(lc_output_open(path, &output, error));
    return lc_output_close(output, lc_output_write(output, bytes, size, error), error);
}
