#include "suite/remote.h"

#include "core/memory.h"
#include "core/text.h"
#include "golden/formats.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

bool lc_is_url(const char *location) {
    static const char *const schemes[] = {"gs://", "gcs://", "s3://", "hf://"};
    for (size_t i = 0; i < LC_COUNT_OF(schemes); i++)
        if (strncmp(location, schemes[i], strlen(schemes[i])) == 0)
            return true;
    return false;
}

/* Returns the length of the hub name that starts `text`, or 0. */
static size_t copy_hub_name(const char *text, char name[NAME_MAX + 1]) {
    const size_t length = strspn(text, WORD_CHARACTERS) ? strspn(text, WORD_CHARACTERS ".-") : 0;
    snprintf(name, NAME_MAX + 1, "%.*s", (int)length, text);
    return length <= NAME_MAX ? length : 0;
}

static bool names_file(const char *name) {
    static const char *const others[] = {".gz",  ".txt", ".csv", ".yaml",
                                         ".yml", ".png", ".jpg", ".jpeg"};
    for (lc_format format = 0; lc_format_title(format); format++)
        if (lc_has_format_suffix(name, format))
            return true;
    for (size_t i = 0; i < LC_COUNT_OF(others); i++)
        if (lc_has_suffix(name, others[i]))
            return true;
    return false;
}

bool lc_is_hub_id(const char *location, const char *folder) {
    char owner[NAME_MAX + 1], name[NAME_MAX + 1];
    const char *slash = location + copy_hub_name(location, owner);
    if (slash == location || *slash != '/')
        return false;
    const size_t length = copy_hub_name(slash + 1, name);
    if (!length || !strchr("@:", slash[1 + length]) || names_file(name))
        return false;
    char local_owner[PATH_MAX];
    snprintf(local_owner, sizeof local_owner, "%s%s", folder, owner);
    struct stat info;
    return lstat(local_owner, &info) != 0;
}
