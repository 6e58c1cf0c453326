/* One JSON file of a model folder. A setting that is absent or null leaves its target alone. The
 * first one that is refused sticks, so a run of reads needs one check, when the file is closed. */
#ifndef LC_PREPROCESS_SETTINGS_H
#define LC_PREPROCESS_SETTINGS_H

#include "golden/json/json_document.h"

#include <limits.h>

typedef struct lc_settings {
    char path[PATH_MAX + 64];
    cJSON *document;
    const cJSON *section; /* where keys are looked up; the document at first */
    lc_error refusal;
} lc_settings;

bool lc_is_folder(const char *path);
bool lc_folder_has(const char *folder, const char *name);

/* After it succeeds, close the settings. */
lc_status lc_open_settings(const char *folder, const char *name, lc_settings *settings,
                           lc_error *error);
lc_status lc_close_settings(lc_settings *settings, lc_error *error);

/* Keys may be paths, such as "size.height". NULL for a setting that is absent or null. */
const cJSON *lc_setting(const lc_settings *settings, const char *key);
const char *lc_setting_text(const lc_settings *settings, const char *key);

void lc_setting_switch(lc_settings *settings, const char *key, bool *value);
void lc_setting_integer(lc_settings *settings, const char *key, int64_t min, int64_t max,
                        int64_t *value);
void lc_setting_number(lc_settings *settings, const char *key, double min, double max,
                       double *value);

/* Refuses the other value. */
void lc_require_switch(lc_settings *settings, const char *key, bool required);

/* `why` continues "'KEY' ...". */
void lc_refuse_setting(lc_settings *settings, const char *key, const char *why);

#endif
