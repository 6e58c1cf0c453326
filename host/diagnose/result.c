#include "host/diagnose/result.h"

#include "host/strict.h"

#include <stdarg.h>
#include <stdlib.h>

void lc_blame_stage(lc_diagnosis *result, const char *stage, const char *format, ...) {
    if (result->stage)
        return;
    result->stage = strdup(stage);
    result->is_out_of_memory |= !result->stage;
    va_list arguments;
    va_start(arguments, format);
    lc_format_into(result->finding, sizeof result->finding, format, arguments);
    va_end(arguments);
}

bool lc_add_cause(lc_diagnosis *result, lc_cause cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    lc_format_into(cause.evidence, sizeof cause.evidence, format, arguments);
    va_end(arguments);
    if (result->cause_count < LC_MAX_CAUSES)
        result->causes[result->cause_count++] = cause;
    return true;
}

void lc_drop_causes(lc_diagnosis *result) {
    result->cause_count = 0;
    result->next_dump = NULL;
    lc_messages_free(&result->candidates);
}

const char *lc_keep_text(lc_replay_report *report, const char *text) {
    lc_add_message(&report->texts, "%s", text);
    return report->texts.failed ? "" : report->texts.items[report->texts.count - 1];
}

void lc_clear_findings(lc_diagnosis *result) {
    if (result->replay) {
        free(result->replay->steps);
        lc_messages_free(&result->replay->texts);
    }
    free(result->replay);
    result->replay = NULL;
    for (size_t i = 0; i < result->step_count; i++)
        free(result->steps[i].name);
    free(result->steps);
    result->steps = NULL;
    result->step_count = 0;
    for (size_t i = 0; i < result->pairing_count; i++)
        for (int role = 0; role < LC_ROLE_COUNT; role++)
            free(result->pairings[i].names[role]);
    free(result->pairings);
    result->pairings = NULL;
    result->pairing_count = 0;
    lc_messages_free(&result->matched);
}

void lc_diagnosis_free(lc_diagnosis **result) {
    if (!result || !*result)
        return;
    lc_diagnosis *self = *result;
    lc_clear_findings(self);
    for (size_t i = 0; i < self->edit_count; i++) {
        for (int role = 0; role < LC_ROLE_COUNT; role++) {
            free(self->edits[i].tokens[role].ids);
            lc_text_free(&self->edits[i].texts[role]);
        }
    }
    free(self->edits);
    lc_messages_free(&self->edit_sentences);
    lc_messages_free(&self->candidates);
    lc_messages_free(&self->untested);
    lc_messages_free(&self->warnings);
    lc_comparison_free(&self->logits);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        free(self->labels[role]);
    free(self->stage);
    free(self);
    *result = NULL;
}

bool lc_diagnosis_passed(const lc_diagnosis *result) {
    return result && result->passed;
}

const char *lc_diagnosis_stage(const lc_diagnosis *result) {
    return result ? result->stage : NULL;
}

const lc_comparison *lc_diagnosis_logits(const lc_diagnosis *result) {
    return result ? result->logits : NULL;
}

const char *lc_diagnosis_cause(const lc_diagnosis *result, size_t index) {
    return result && index < result->cause_count ? result->causes[index].id : NULL;
}

lc_status lc_diagnosis_add_warning(lc_diagnosis *result, const char *text, lc_error *error) {
    if (!result || !text)
        return lc_fail(error, LC_ERROR_ARGUMENT, "a result and a text are needed");
    lc_add_message(&result->warnings, "%s", text);
    return result->warnings.failed ? lc_out_of_memory(error) : LC_OK;
}

lc_status lc_diagnosis_check_strict(const lc_diagnosis *result, lc_error *error) {
    return result ? lc_check_strict(result->passed, &result->warnings, error)
                  : lc_fail(error, LC_ERROR_ARGUMENT, "a result is needed");
}
