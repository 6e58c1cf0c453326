#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const option_names[] = {"accept-lower-bound",
                                           "atol",
                                           "backend",
                                           "clip-logits-epsilon",
                                           "device",
                                           "dtype",
                                           "fps",
                                           "image",
                                           "keep-all-frames",
                                           "layout",
                                           "lm-head",
                                           "logit-scale",
                                           "mask-ids",
                                           "max-error-ratio",
                                           "max-pixels",
                                           "max-ulp",
                                           "min-pixels",
                                           "model",
                                           "no-mask",
                                           "noise-floor",
                                           "precision",
                                           "rtol",
                                           "rules",
                                           "shape",
                                           "skip-masked",
                                           "soft-cap",
                                           "token-size",
                                           "tokens",
                                           "top-k",
                                           "video",
                                           NULL};

/* Weak, so that the command can put its own in this one's place. */
__attribute__((weak)) void lc_respell_flags(char *message) {
    for (char *flag = message; (flag = strstr(flag, "--")); flag += 2) {
        const size_t length = strspn(flag + 2, "abcdefghijklmnopqrstuvwxyz-");
        const char *const *name = option_names;
        while (*name && (strlen(*name) != length || strncmp(*name, flag + 2, length) != 0))
            name++;
        if (!*name || (flag > message && flag[-1] != ' '))
            continue;
        for (size_t i = 0; i < length; i++)
            flag[i + 1] = (char)((*name)[i] == '-' ? '_' : (*name)[i]);
        flag[0] = flag[length + 1] = '`';
    }
}

void lc_set_error(lc_error *error, lc_status status, const char *format, ...) {
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    lc_respell_flags(error->message);
    error->status = status;
}

void lc_prefix_error(lc_error *error, const char *format, ...) {
    if (!error)
        return;
    /* Half the room at most, so that a long path cannot push the cause out. */
    char prefix[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);

    char cause[sizeof error->message];
    memcpy(cause, error->message, sizeof cause);
    lc_set_error(error, error->status, "%s: %s", prefix, cause);
}

void lc_record_failure(lc_first_failure *first, const lc_error *error) {
    if (!__atomic_exchange_n(&first->failed, 1, __ATOMIC_RELAXED))
        first->error = *error;
}

bool lc_has_failed(const lc_first_failure *first) {
    return __atomic_load_n(&first->failed, __ATOMIC_RELAXED);
}

lc_status lc_report_failure(const lc_first_failure *first, lc_error *error) {
    if (!first->failed)
        return LC_OK;
    if (error)
        *error = first->error;
    return first->error.status;
}
