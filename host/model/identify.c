#include "host/model/identify.h"

#include "host/model/guess.h"

lc_status lc_identify_model(const char *given, const lc_record *record, lc_model_use use,
                            lc_model *model, lc_messages *warnings, lc_error *error) {
    lc_error cause;
    if (given && lc_load_model(given, use, model, &cause) == LC_OK)
        return LC_OK;
    /* A model whose images we cannot make still has tokens, activations and logits. */
    const char *name = lc_guess_preset(record);
    if (given && warnings)
        lc_add_message(warnings, "%s, so %s stands in for it", cause.message, name);
    if (lc_load_model(name, use, model, NULL) == LC_OK)
        return LC_OK;
    return lc_load_model(name, LC_MODEL_FOR_IMAGES, model, error);
}
