#include "suite/case_steps.h"

#include "core/memory.h"
#include "suite/selection.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOG_TAIL_BYTES = 2000,
    MAX_LOG_NAME = 100
};

lc_status lc_open_case_log(const char *log_folder, lc_case_outcome *outcome, int *log,
                           lc_error *error) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    const char *name = outcome->spec->name;
    lc_text path = {0};
    lc_text_printf(&path, "%s/", log_folder);
    for (size_t i = 0; name[i] && i < MAX_LOG_NAME; i++)
        lc_text_append(&path, strchr(safe, name[i]) ? &name[i] : "_", 1);
    if (name[strspn(name, safe)] || strlen(name) > MAX_LOG_NAME)
        lc_text_printf(&path, ".%016" PRIx64, lc_hash_text(LC_HASH_START, name));
    lc_text_add(&path, ".log");
    LC_TRY(lc_text_finish(&path, &outcome->log_path, error));
    for (char *slash = outcome->log_path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(outcome->log_path, 0777);
    }
    *log = open(outcome->log_path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    if (*log < 0)
        return lc_fail(error, LC_ERROR_IO, "%s: cannot write the log: %s", outcome->log_path,
                       strerror(errno));
    return LC_OK;
}

void lc_keep_log_tail(int log, lc_case_outcome *outcome) {
    const off_t size = lseek(log, 0, SEEK_END);
    char tail[LOG_TAIL_BYTES + 1] = "";
    const ssize_t length = pread(log, tail, LOG_TAIL_BYTES, lc_max(size - LOG_TAIL_BYTES, 0));
    for (ssize_t i = 0; i < length; i++)
        tail[i] = tail[i] ? tail[i] : ' ';
    outcome->log_tail = length > 0 ? strdup(tail) : NULL;
}
