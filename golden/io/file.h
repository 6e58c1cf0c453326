/* An input file that can be read at any offset, from any thread. Messages leave out the path:
 * callers add it once, on the way up. */
#ifndef LC_GOLDEN_IO_FILE_H
#define LC_GOLDEN_IO_FILE_H

#include <logitcheck/base.h>

#include <sys/types.h>
#include <time.h>

typedef struct lc_file {
    char *path;
    int descriptor; /* -1 once parked */
    ino_t inode;
    int64_t size;
    struct timespec modified;
    bool is_temporary;
    struct lc_mapping *mapping; /* NULL unless a source has asked for one */
    /* For a file that lies inside another, from `start` on, as base64. It cannot be mapped. */
    const struct lc_file *outer;
    int64_t start;
} lc_file;

/* A pipe or a terminal is first copied to a temporary file. */
lc_status lc_file_open(const char *path, lc_file **file, lc_error *error);

/* An empty file in $TMPDIR that has no name there. Messages will call it `path`. */
lc_status lc_file_open_temporary(const char *path, lc_file **file, lc_error *error);

/* The `size` bytes that the base64 at `start` spells. `outer` must outlive the file. */
lc_status lc_file_open_base64(const lc_file *outer, int64_t start, int64_t size, lc_file **file,
                              lc_error *error);

/* The bytes that are free in $TMPDIR, or 0 when it cannot be used. */
int64_t lc_temporary_room(void);

/* Gives up the descriptor, so that any number of files can be open. Reading still works, but no
 * longer writing or making a mapping. */
void lc_file_park(lc_file *file);

/* Reads exactly `size` bytes. */
lc_status lc_file_read(const lc_file *file, int64_t offset, size_t size, void *buffer,
                       lc_error *error);

/* Reads a range of at most LC_MAX_HEADER_BYTES and ends it with a NUL, for free(). */
lc_status lc_file_read_text(const lc_file *file, int64_t offset, int64_t size, char **text,
                            lc_error *error);

/* For a temporary file. */
lc_status lc_file_write(lc_file *file, int64_t offset, size_t size, const void *bytes,
                        lc_error *error);

lc_status lc_file_check_unchanged(const lc_file *file, lc_error *error);

/* Closing NULL is harmless. */
void lc_file_close(lc_file *file);

/* The length of FILE in FILE or FILE:NAME. The longest FILE that exists wins. */
size_t lc_location_path_length(const char *location);

/* Sets "cannot ACTION: <what errno means>". */
void lc_set_system_error(lc_error *error, const char *action);
#define lc_system_failure(error, action) (lc_set_system_error(error, action), LC_ERROR_IO)

#endif
