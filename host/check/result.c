#include "host/check/result.h"

#include "core/memory.h"
#include "host/strict.h"

#include <stdlib.h>

const char *lc_keep_check_text(lc_engine_check *result, const char *text) {
    if (!text)
        return NULL;
    lc_add_message(&result->texts, "%s", text);
    return result->texts.failed ? "" : result->texts.items[result->texts.count - 1];
}

void lc_add_message_once(lc_messages *messages, const char *text) {
    for (size_t i = 0; i < messages->count; i++)
        if (strcmp(messages->items[i], text) == 0)
            return;
    lc_add_message(messages, "%s", text);
}

static lc_finding *find_twin(const lc_engine_check *result, const char *id, const char *stage) {
    for (lc_finding *each = result->findings; each < result->findings + result->finding_count;
         each++)
        if (id && each->cause.id ? strcmp(id, each->cause.id) == 0
                                 : strcmp(stage, each->stage) == 0)
            return each;
    return NULL;
}

void lc_add_finding(lc_engine_check *result, const lc_cause *cause, const char *stage,
                    const char *probe) {
    lc_finding *finding = find_twin(result, cause->id, stage);
    if (!finding) {
        lc_finding *all = lc_grow(result->findings, result->finding_count, sizeof *all);
        result->texts.failed |= !all;
        if (!all)
            return;
        result->findings = all;
        finding = &all[result->finding_count++];
        *finding = (lc_finding){.cause = *cause, .stage = stage};
    }
    if (cause->id && (!finding->cause.id || finding->cause.is_probable > cause->is_probable))
        finding->cause = *cause;
    if (probe)
        lc_add_message_once(&finding->probes, probe);
    result->texts.failed |= finding->probes.failed;
}

lc_status lc_check_memory(const lc_engine_check *result, lc_error *error) {
    return result->texts.failed || result->notes.failed || result->untested.failed ||
                   result->obstacles.failed || result->warnings.failed
               ? lc_out_of_memory(error)
               : LC_OK;
}

lc_status lc_engine_check_open(const lc_engine_check_options *options, lc_engine_check **result,
                               lc_error *error) {
    if (!result)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a place for the result is needed");
    *result = NULL;
    lc_engine_check_options own = lc_default_engine_check_options();
    LC_TRY(lc_adopt_struct(&own, sizeof own, options, "lc_engine_check_options", error));
    if (lc_is_set(own.max_quantisation_kl) && !(own.max_quantisation_kl >= 0))
        return lc_fail(error, LC_ERROR_ARGUMENT, "the limit on quantisation must be 0 or more");
    lc_engine_check *self = lc_allocate(1, sizeof *self);
    if (!self)
        return lc_out_of_memory(error);
    own.model = lc_keep_check_text(self, own.model ? own.model : "the model");
    self->options = own;
    self->engine = "the engine";
    const lc_status status = lc_check_memory(self, error);
    if (status != LC_OK)
        lc_engine_check_free(&self);
    *result = self;
    return status;
}

void lc_engine_check_free(lc_engine_check **result) {
    lc_engine_check *self = result ? *result : NULL;
    if (!self)
        return;
    for (size_t i = 0; i < self->probe_count; i++) {
        lc_diagnosis_free(&self->probes[i].inputs);
        lc_diagnosis_free(&self->probes[i].arithmetic);
    }
    for (size_t i = 0; i < self->finding_count; i++)
        lc_messages_free(&self->findings[i].probes);
    lc_messages *lists[] = {&self->notes, &self->untested, &self->obstacles, &self->warnings,
                            &self->texts};
    for (size_t i = 0; i < LC_COUNT_OF(lists); i++)
        lc_messages_free(lists[i]);
    free(self->probes);
    free(self->findings);
    free(self);
    *result = NULL;
}

lc_status lc_engine_check_describe(lc_engine_check *result, const char *name, const char *version,
                                   const char *precision, lc_error *error) {
    if (!result || !name)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a check and the engine's name are needed");
    result->engine = lc_keep_check_text(result, name);
    result->version = lc_keep_check_text(result, version);
    result->precision = lc_keep_check_text(result, precision);
    return lc_check_memory(result, error);
}

lc_status lc_engine_check_add_remark(lc_engine_check *result, lc_remark kind, const char *text,
                                     lc_error *error) {
    if (!result || !text)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a check and a text are needed");
    lc_add_message_once(kind == LC_REMARK_NOTE ? &result->notes : &result->untested, text);
    if (kind == LC_REMARK_OBSTACLE)
        lc_add_message(&result->obstacles, "untested: %s", text);
    return lc_check_memory(result, error);
}

static bool has_failed(const lc_engine_check *result) {
    bool found = result->weights.have_failed;
    for (size_t i = 0; i < result->probe_count; i++)
        found |= result->probes[i].stage != NULL;
    return found;
}

const char *lc_engine_check_obstacle(const lc_engine_check *result) {
    if (!result || has_failed(result))
        return NULL;
    if (result->obstacles.count)
        return result->obstacles.items[0];
    if (lc_check_memory(result, NULL) != LC_OK)
        return "out of memory";
    return result->probe_count ? NULL : "no probe was run";
}

bool lc_engine_check_passed(const lc_engine_check *result) {
    return result && !has_failed(result) && !lc_engine_check_obstacle(result);
}

lc_status lc_engine_check_check_strict(const lc_engine_check *result, lc_error *error) {
    if (!result)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a result is needed");
    return lc_check_strict(lc_engine_check_passed(result), &result->warnings, error);
}
