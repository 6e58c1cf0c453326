#include "host/model/processor.h"

#include "core/error.h"
#include "core/memory.h"

#include <math.h>
#include <string.h>

#define UNSUPPORTED "has a value that is not supported"

/* Pillow's numbers for its filters. */
enum {
    PILLOW_LANCZOS = 1,
    PILLOW_BILINEAR = 2,
    PILLOW_BICUBIC = 3
};

static void require_prefix(lc_settings *settings, const char *key, const char *prefix) {
    const char *text = lc_setting_text(settings, key);
    if (text && strncmp(text, prefix, strlen(prefix)) != 0)
        lc_refuse_setting(settings, key, UNSUPPORTED);
}

/* One number, or one for each channel. */
static void read_statistic(lc_settings *settings, const char *key, bool may_be_zero,
                           double *values) {
    const cJSON *item = lc_setting(settings, key);
    const bool is_list = cJSON_IsArray(item) && cJSON_GetArraySize(item) == 3;
    for (int channel = 0; item && channel < 3; channel++) {
        values[channel] = cJSON_GetNumberValue(is_list ? cJSON_GetArrayItem(item, channel) : item);
        if (!isfinite(values[channel]) || (values[channel] == 0 && !may_be_zero))
            lc_refuse_setting(settings, key, "must be one or three usable numbers");
    }
}

static void read_shared(lc_settings *settings, lc_pixel_rules *rules) {
    lc_require_switch(settings, "do_resize", true);
    lc_require_switch(settings, "do_pan_and_scan", false);
    require_prefix(settings, "data_format", "channels_first");
    /* Lanczos has been checked only for the family that uses it. */
    int64_t filter = 0;
    lc_setting_integer(settings, "resample",
                       rules->filter == LC_FILTER_LANCZOS ? PILLOW_LANCZOS : PILLOW_BILINEAR,
                       PILLOW_BICUBIC, &filter);
    if (filter >= PILLOW_BILINEAR)
        rules->filter = filter == PILLOW_BILINEAR ? LC_FILTER_BILINEAR : LC_FILTER_BICUBIC;
    lc_setting_switch(settings, "do_rescale", &rules->rescales);
    lc_setting_switch(settings, "do_normalize", &rules->normalises);
    lc_setting_number(settings, "rescale_factor", 1e-9, 1e9, &rules->rescale_factor);
    read_statistic(settings, "image_mean", true, rules->mean);
    read_statistic(settings, "image_std", false, rules->std);
}

static void read_processor(lc_settings *settings, bool is_video, lc_model *model) {
    const lc_family *family = model->preset.family;
    lc_pixel_rules *rules = &model->pixels;
    if (!is_video) {
        const int64_t soft_tokens = rules->soft_tokens;
        *rules = *model->preset.class_image;
        rules->soft_tokens = soft_tokens;
    }
    const char *key = is_video ? "video_processor_type" : "image_processor_type";
    const char *type = lc_setting_text(settings, key), *other = family->other_processor_class;
    if (!type || !other || strncmp(type, other, strlen(other)) != 0)
        require_prefix(settings, key, family->processor_class);
    read_shared(settings, rules);
    family->read_processor(settings, is_video, rules);
}

lc_status lc_apply_processor_config(const char *folder, bool is_video, lc_model *model,
                                    lc_error *error) {
    /* In the order in which Hugging Face looks. */
    const struct {
        const char *file, *section;
    } places[] = {{"processor_config.json", is_video ? "video_processor" : "image_processor"},
                  {is_video ? "video_preprocessor_config.json" : "preprocessor_config.json", ""},
                  {"preprocessor_config.json", ""}};
    model->lacks_processor_config = true;
    for (size_t i = 0; i < LC_COUNT_OF(places) && model->lacks_processor_config; i++) {
        if (!lc_folder_has(folder, places[i].file))
            continue;
        lc_settings settings;
        LC_TRY(lc_open_settings(folder, places[i].file, &settings, error));
        settings.section = lc_setting(&settings, places[i].section);
        model->lacks_processor_config = !settings.section;
        if (settings.section)
            read_processor(&settings, is_video, model);
        LC_TRY(lc_close_settings(&settings, error));
    }
    return LC_OK;
}
