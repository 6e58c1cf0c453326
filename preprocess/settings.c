#include "preprocess/settings.h"

#include "core/error.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool lc_is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool lc_folder_has(const char *folder, const char *name) {
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

lc_status lc_open_settings(const char *folder, const char *name, lc_settings *settings,
                           lc_error *error) {
    *settings = (lc_settings){0};
    snprintf(settings->path, sizeof settings->path, "%s/%s", folder, name);
    LC_TRY(lc_load_json(settings->path, &settings->document, error));
    settings->section = settings->document;
    if (!cJSON_IsObject(settings->document))
        lc_set_error(&settings->refusal, LC_ERROR_FORMAT, "it is not a JSON object");
    return LC_OK;
}

lc_status lc_close_settings(lc_settings *settings, lc_error *error) {
    cJSON_Delete(settings->document);
    if (settings->refusal.status == LC_OK)
        return LC_OK;
    return lc_fail(error, LC_ERROR_FORMAT, "%s: %s", settings->path, settings->refusal.message);
}

const cJSON *lc_setting(const lc_settings *settings, const char *key) {
    const cJSON *item = settings->section;
    while (item && *key) {
        char name[64];
        const size_t length = strcspn(key, ".");
        snprintf(name, sizeof name, "%.*s", (int)length, key);
        item = cJSON_IsObject(item) ? cJSON_GetObjectItemCaseSensitive(item, name) : NULL;
        key += length + (key[length] == '.');
    }
    return cJSON_IsNull(item) ? NULL : item;
}

const char *lc_setting_text(const lc_settings *settings, const char *key) {
    return cJSON_GetStringValue(lc_setting(settings, key));
}

void lc_refuse_setting(lc_settings *settings, const char *key, const char *why) {
    if (settings->refusal.status == LC_OK)
        lc_set_error(&settings->refusal, LC_ERROR_FORMAT, "'%s' %s", key, why);
}

void lc_setting_switch(lc_settings *settings, const char *key, bool *value) {
    const cJSON *item = lc_setting(settings, key);
    if (cJSON_IsBool(item))
        *value = cJSON_IsTrue(item);
    else if (item)
        lc_refuse_setting(settings, key, "must be true or false");
}

void lc_require_switch(lc_settings *settings, const char *key, bool required) {
    bool value = required;
    lc_setting_switch(settings, key, &value);
    if (value != required)
        lc_refuse_setting(settings, key,
                          required ? "is false, which is not supported"
                                   : "is true, which is not supported");
}

static bool read_in_range(lc_settings *settings, const char *key, double min, double max,
                          bool is_whole, double *value) {
    const cJSON *item = lc_setting(settings, key);
    const double number = cJSON_GetNumberValue(item);
    if (number >= min && number <= max && (!is_whole || number == floor(number))) {
        *value = number;
        return true;
    }
    char why[96];
    snprintf(why, sizeof why, "must be a %snumber from %.15g to %.15g", is_whole ? "whole " : "",
             min, max);
    if (item)
        lc_refuse_setting(settings, key, why);
    return false;
}

void lc_setting_integer(lc_settings *settings, const char *key, int64_t min, int64_t max,
                        int64_t *value) {
    double number;
    if (read_in_range(settings, key, (double)min, (double)max, true, &number))
        *value = (int64_t)number;
}

void lc_setting_number(lc_settings *settings, const char *key, double min, double max,
                       double *value) {
    read_in_range(settings, key, min, max, false, value);
}
