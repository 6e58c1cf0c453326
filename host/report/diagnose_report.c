#include "host/report/diagnose_report.h"

#include "host/report/json.h"
#include "host/report/terminal.h"

#define MAX_SHOWN_EDITS 8
#define MAX_SHOWN_PLACES 4

static void show_edits(lc_page *page, const lc_diagnosis *result) {
    lc_messages shown = result->edit_sentences;
    shown.count = shown.count > MAX_SHOWN_EDITS + 1 ? MAX_SHOWN_EDITS : shown.count;
    lc_page_list(page, "edits", &shown);
    if (shown.count < result->edit_count)
        lc_text_printf(&page->text, "%-10sand %zu more, which --json lists\n", "",
                       result->edit_count - shown.count);
}

void lc_page_cause(lc_page *page, const lc_cause *cause) {
    lc_text_add(&page->text, "\ncause     ");
    lc_page_style(page, LC_STYLE_CAUTION);
    lc_text_printf(&page->text, "%s%s", cause->id, cause->is_probable ? " (probable)" : "");
    lc_page_style(page, LC_STYLE_PLAIN);
    lc_page_end_line(page);
    if (cause->place)
        lc_page_line(page, "place", cause->place);
    lc_page_line(page, "evidence", cause->evidence);
    lc_page_line(page, "change", cause->advice);
}

static void show_causes(lc_page *page, const lc_diagnosis *result) {
    for (size_t i = 0; i < result->cause_count; i++)
        lc_page_cause(page, &result->causes[i]);
}

static void show_replay(lc_page *page, const lc_replay_report *replay) {
    if (replay->logits)
        lc_page_line(page, "logits", replay->logits);
    int count = 0;
    for (const lc_fault *fault = replay->faults; fault < replay->faults + replay->fault_count;
         fault++) {
        if (fault->cause.id || count++ >= MAX_SHOWN_PLACES)
            continue;
        lc_text_add(&page->text, count == 1 ? "\nno cause  " : "          ");
        lc_page_quote(page, fault->place);
        lc_text_printf(&page->text, ": %.*f times the noise, and no mistake that was tried fits\n",
                       replay->steps[fault->step].ratio < 10, replay->steps[fault->step].ratio);
    }
    if (count > MAX_SHOWN_PLACES)
        lc_text_printf(&page->text, "%-10sand %d more, which --json lists\n", "",
                       count - MAX_SHOWN_PLACES);
}

/* Two tensors of one name that were read alike need no line. */
static void show_pairings(lc_page *page, const lc_diagnosis *result) {
    const char *label = "paired";
    for (size_t i = 0; i < result->pairing_count; i++) {
        const lc_pairing_note *note = &result->pairings[i];
        if (strcmp(note->by, "name") == 0 && !note->layout && !note->has_residual &&
            !note->is_excused)
            continue;
        lc_text_printf(&page->text, "%-10s", label);
        lc_page_quote(page, note->names[LC_GOLDEN]);
        lc_text_add(&page->text, " = ");
        lc_page_quote(page, note->names[LC_PORT]);
        lc_text_printf(&page->text, ", by %s%s%s%s%s", note->by, note->layout ? ", " : "",
                       note->layout ? note->layout : "",
                       note->has_residual ? ", residual added" : "",
                       note->is_excused ? "; differs, but was dumped differently" : "");
        lc_page_end_line(page);
        label = "";
    }
}

static lc_status render_text(const void *given, bool has_colour, char **text, lc_error *error) {
    const lc_diagnosis *result = given;
    lc_page page = {.has_colour = has_colour};
    lc_page_verdict(&page, result->passed);
    lc_text_add(&page.text, result->passed ? "  no stage differs by more than precision explains"
                                           : "  the port first goes wrong at ");
    if (result->stage)
        lc_page_quote(&page, result->stage);
    if (result->record_count > 1)
        lc_text_printf(&page.text,
                       result->passed ? "; case %zu of %zu is shown" : ", in case %zu of %zu",
                       result->record_index, result->record_count);
    if (result->entry >= 0)
        lc_text_printf(&page.text,
                       result->passed ? "; entry %d of the batch is shown"
                                      : ", in entry %d of the batch",
                       (int)result->entry);
    lc_text_add(&page.text, "\n\n");
    if (result->stage) {
        lc_page_line(&page, "finding", result->finding);
        show_edits(&page, result);
        show_causes(&page, result);
        if (result->replay)
            show_replay(&page, result->replay);
        if (!result->cause_count && !(result->replay && result->replay->fault_count))
            lc_text_add(&page.text, "\ncause     no detector explains it\n");
        lc_page_list(&page, "it may be", &result->candidates);
        if (result->next_dump)
            lc_page_line(&page, "dump next", result->next_dump);
        lc_page_end_line(&page);
    }
    lc_page_list(&page, "matched", &result->matched);
    lc_page_list(&page, "untested", &result->untested);
    show_pairings(&page, result);
    lc_page_warnings(&page, &result->warnings);
    return lc_text_finish(&page.text, text, error);
}

lc_status lc_render_diagnosis_hint(const lc_diagnosis *brief, bool has_colour, char **text,
                                   lc_error *error) {
    lc_page page = {.has_colour = has_colour};
    if (brief && brief->stage) {
        lc_page_end_line(&page);
        lc_page_line(&page, brief->stage, brief->finding);
        show_edits(&page, brief);
        show_causes(&page, brief);
    }
    lc_text_add(&page.text,
                "\n`logitcheck diagnose GOLDEN PORT` says where the port first goes wrong.\n");
    return lc_text_finish(&page.text, text, error);
}

void lc_json_cause(lc_json entry, const lc_cause *cause) {
    lc_json_string(entry, "id", cause->id);
    lc_json_string(entry, "evidence", cause->evidence);
    lc_json_string(entry, "advice", cause->advice);
    lc_json_string(entry, "place", cause->place);
    lc_json_bool(entry, "probable", cause->is_probable);
    if (isnan(cause->value))
        lc_json_null(entry, "value");
    else
        lc_json_number(entry, "value", cause->value);
}

static void add_edit(lc_json entry, const lc_token_edit *edit) {
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const lc_json side = lc_json_object(entry, lc_role_name(role));
        lc_json_integer(side, "position", edit->positions[role]);
        lc_json_integers(side, "ids", edit->tokens[role].ids, (size_t)edit->tokens[role].count);
        lc_json_bytes(side, "text", edit->texts[role].data, edit->texts[role].length);
    }
}

static void add_step(lc_json entry, const lc_step *step) {
    lc_json_string(entry, "name", step->name);
    lc_json_string(entry, "precision", lc_dtype_name(step->precision));
    lc_json_number(entry, "error", step->error);
    lc_json_number(entry, "floor", step->floor);
    lc_json_number(entry, "worst_error", step->worst);
    lc_json_number(entry, "worst_floor", step->worst_floor);
}

static void add_pairing(lc_json entry, const lc_pairing_note *note) {
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        lc_json_string(entry, lc_role_name(role), note->names[role]);
    lc_json_string(entry, "by", note->by);
    lc_json_string(entry, "layout", note->layout);
    lc_json_bool(entry, "residual_added", note->has_residual);
    lc_json_bool(entry, "excused", note->is_excused);
}

static void add_replay(lc_json entry, const lc_replay_report *replay) {
    lc_json_string(entry, "model", replay->model);
    lc_json_string(entry, "precision", lc_dtype_name(replay->precision));
    const lc_json faults = lc_json_list(entry, "faults");
    for (const lc_fault *fault = replay->faults; fault < replay->faults + replay->fault_count;
         fault++) {
        const lc_json item = lc_json_object(faults, NULL);
        lc_json_string(item, "stage", replay->steps[fault->step].name);
        lc_json_string(item, "place", fault->place);
        lc_json_integer(item, "steps", fault->step_count);
        lc_json_string(item, "cause", fault->cause.id);
    }
    if (replay->logits)
        lc_json_bool(entry, "explains_logits", replay->explains_logits);
    else
        lc_json_null(entry, "explains_logits");
    lc_json_integer(entry, "passes", replay->passes);
    lc_json_integer(entry, "trials", replay->trials);
    lc_json_integer(entry, "untried", replay->untried);
    const lc_json steps = lc_json_list(entry, "steps");
    for (const lc_local_step *step = replay->steps; step < replay->steps + replay->step_count;
         step++) {
        const lc_json item = lc_json_object(steps, NULL);
        lc_json_string(item, "name", step->name);
        lc_json_string(item, "tower", step->is_vision ? "vision" : "text");
        lc_json_number(item, "error", step->error);
        lc_json_number(item, "noise", step->noise);
        lc_json_number(item, "ratio", step->ratio);
        lc_json_bool(item, "at_fault", step->is_at_fault);
    }
}

static lc_status render_json(const void *given, char **text, lc_error *error) {
    const lc_diagnosis *result = given;
    bool failed;
    const lc_json root = lc_json_start(result->passed, &failed);
    lc_json_string(root, "stage", result->stage);
    lc_json_index(root, "case", result->stage ? (int64_t)result->record_index : -1);
    lc_json_index(root, "entry", result->stage ? result->entry : -1);
    lc_json_string(root, "finding", result->stage ? result->finding : NULL);
    lc_json_string(root, "pattern", result->pattern);
    const lc_json edits = lc_json_list(root, "edits");
    for (size_t i = 0; i < result->edit_count; i++)
        add_edit(lc_json_object(edits, NULL), &result->edits[i]);
    const lc_json causes = lc_json_list(root, "causes");
    for (size_t i = 0; i < result->cause_count; i++)
        lc_json_cause(lc_json_object(causes, NULL), &result->causes[i]);
    lc_json_messages(root, "candidates", &result->candidates);
    lc_json_string(root, "dump_next", result->next_dump);
    lc_json_messages(root, "matched", &result->matched);
    lc_json_messages(root, "untested", &result->untested);
    lc_json_messages(root, "warnings", &result->warnings);
    const lc_json steps = lc_json_list(root, "steps");
    for (size_t i = 0; i < result->step_count; i++)
        add_step(lc_json_object(steps, NULL), &result->steps[i]);
    const lc_json pairings = lc_json_list(root, "pairings");
    for (size_t i = 0; i < result->pairing_count; i++)
        add_pairing(lc_json_object(pairings, NULL), &result->pairings[i]);
    if (result->replay)
        add_replay(lc_json_object(root, "replay"), result->replay);
    else
        lc_json_null(root, "replay");
    return lc_json_finish(root, text, error);
}

const lc_renderers lc_diagnosis_renderers = {render_text, render_json, NULL};

lc_status lc_diagnosis_report(const lc_diagnosis *result, lc_report_format format, char **text,
                              lc_error *error) {
    return lc_render(&lc_diagnosis_renderers, result, format, text, error);
}
