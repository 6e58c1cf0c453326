/* Each module's own error, as a replay has measured it. */
#include "host/report/html/chart.h"
#include "host/report/html/sections.h"

#include <stdlib.h>

#define MAX_DECADES 8
/* More labels than this would cover each other. */
#define MAX_MARKED_FAULTS 3

static void draw_towers(const lc_chart *chart, const lc_replay_report *replay) {
    for (size_t first = 0, end = 1; first < replay->step_count; first = end++) {
        while (end < replay->step_count &&
               replay->steps[end].is_vision == replay->steps[first].is_vision)
            end++;
        if (replay->steps[first].is_vision)
            lc_chart_band(chart, (int64_t)first, (int64_t)end, "band");
    }
}

static void draw_chart(lc_text *out, const lc_replay_report *replay) {
    const lc_local_step *steps = replay->steps;
    lc_log_range range = {0};
    double *noise = lc_allocate((int64_t)replay->step_count, sizeof *noise);
    if (!noise) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < replay->step_count; i++) {
        lc_widen_range(&range, steps[i].error);
        lc_widen_range(&range, noise[i] = steps[i].noise);
    }
    const lc_chart chart = {out, (int64_t)replay->step_count,
                            lc_scale_of_range(range, MAX_DECADES)};
    lc_begin_chart(&chart, "Each module's own error, on a logarithmic scale");
    draw_towers(&chart, replay);
    lc_chart_axes(&chart, "step, in execution order");
    lc_chart_line(&chart, noise, "muted dashed");
    for (size_t i = 0; i < replay->step_count; i++)
        lc_chart_dot(&chart, (int64_t)i, steps[i].error, steps[i].is_at_fault ? "fail" : "data",
                     steps[i].name);
    for (size_t i = 0; i < replay->fault_count && i < MAX_MARKED_FAULTS; i++)
        lc_chart_marker(&chart, replay->faults[i].step, "fail", steps[replay->faults[i].step].name);
    lc_end_chart(&chart);
    free(noise);
}

static void show_legend(lc_text *out, const lc_replay_report *replay) {
    lc_text_add(out, "<p class=\"legend\">");
    lc_chart_key(out, "data", "error on the port's own input");
    if (replay->fault_count)
        lc_chart_key(out, "fail", "at fault");
    lc_chart_key(out, "muted dashed", "noise");
    if (replay->steps[0].is_vision)
        lc_chart_key(out, "band", "vision tower; the rest is the text model");
    lc_text_add(out, "</p>\n");
}

static void show_faults(lc_text *out, const lc_replay_report *replay) {
    lc_text_add(out, "<table><tr><th class=\"words\">place</th><th class=\"words\">cause</th>"
                     "<th>times the noise</th></tr>\n");
    for (const lc_fault *fault = replay->faults; fault < replay->faults + replay->fault_count;
         fault++) {
        lc_markup_between(out, "<tr><td class=\"words\">", fault->place, "</td>");
        lc_markup_between(out, "<td class=\"words\">",
                          fault->cause.id ? fault->cause.id : "none that was tried", "</td>");
        lc_text_printf(out, "<td>%.1f</td></tr>\n", replay->steps[fault->step].ratio);
    }
    lc_text_add(out, "</table>\n");
}

static void show_steps(lc_text *out, const lc_replay_report *replay) {
    lc_text_add(out, "<details><summary>Every module in numbers</summary><table><tr><th>step</th>"
                     "<th class=\"words\">module</th><th>tower</th><th>error</th><th>noise</th>"
                     "<th>largest ratio</th></tr>\n");
    for (size_t i = 0; i < replay->step_count; i++) {
        const lc_local_step *step = &replay->steps[i];
        lc_text_printf(out, "<tr%s><td>%zu</td>", step->is_at_fault ? " class=\"fail\"" : "", i);
        lc_markup_between(out, "<td class=\"words\"><code>", step->name, "</code></td>");
        lc_text_printf(out, "<td>%s</td><td>%.2e</td><td>%.2e</td><td>%.1f</td></tr>\n",
                       step->is_vision ? "vision" : "text", step->error, step->noise, step->ratio);
    }
    lc_text_add(out, "</table></details>\n");
}

void lc_html_replay(lc_text *out, const lc_replay_report *replay) {
    if (!replay || !replay->step_count)
        return;
    lc_begin_section(out, "replay", "Each module's own error");
    if (replay->fault_count)
        show_faults(out, replay);
    draw_chart(out, replay);
    show_legend(out, replay);
    show_steps(out, replay);
    lc_end_section(out);
}
