#include "host/diagnose/replay/wording.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_LISTED_LAYERS 6

static void format_into(char *buffer, size_t size, const char *format, ...) LC_PRINTF(3);
static void format_into(char *buffer, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    lc_format_into(buffer, size, format, arguments);
    va_end(arguments);
}

const char *lc_say(lc_replay_report *report, const char *format, ...) {
    char sentence[LC_SENTENCE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    lc_format_into(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    return lc_keep_text(report, sentence);
}

lc_figure lc_round_figure(double value, int digits) {
    lc_figure figure;
    const double size = fabs(value);
    if (!(size >= 10 && size < 1e12)) {
        format_into(figure.text, sizeof figure.text, "%.*g", digits, value);
        return figure;
    }
    const double step = pow(10, floor(log10(size)) + 1 - digits);
    char plain[24];
    format_into(plain, sizeof plain, "%.13g", round(size / step) * step);
    const size_t whole = strcspn(plain, ".");
    char *end = figure.text;
    if (value < 0)
        *end++ = '-';
    for (size_t i = 0; i == 0 || plain[i - 1]; i++) {
        if (i && i < whole && (whole - i) % 3 == 0)
            *end++ = ',';
        *end++ = plain[i];
    }
    return figure;
}

static bool is_in(const lc_change *change, int64_t index) {
    for (int i = 0; i < change->site_count; i++)
        if (change->sites[i] == index)
            return true;
    return false;
}

/* The first number in a module's path that stands alone; -1 for none. */
static long layer_of(const char *name) {
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        if (isdigit((unsigned char)dot[1]))
            return strtol(dot + 1, NULL, 10);
    return -1;
}

static void describe_kind(const lc_session *self, const lc_change *change, const lc_site *first,
                          lc_text *text) {
    lc_text layers = {0};
    int total = 0, count = 0;
    for (int i = 0; i < self->judged_count; i++) {
        const lc_site *site = self->judged[i];
        if (!lc_are_one_kind(site->name, first->name))
            continue;
        total++;
        if (is_in(change, lc_site_index(self, site)) && count++ < MOST_LISTED_LAYERS)
            lc_text_printf(&layers, "%s%ld", layers.length ? ", " : "", layer_of(site->name));
    }
    const char *tower = first->is_vision ? "vision" : "text";
    if (first == self->logits)
        lc_text_add(text, self->judged_count == 1 ? "the whole model" : "the way to the logits");
    else if (!*first->part && count > 1)
        lc_text_printf(text, "%s and %d like it", first->name, count - 1);
    else if (total == 1 || !*first->part)
        lc_text_add(text, first->name);
    else if (count == total)
        lc_text_printf(text, "every %s layer's %s", tower, first->part);
    else if (count == 1)
        lc_text_printf(text, "%s layer %ld's %s", tower, layer_of(first->name), first->part);
    else if (count > MOST_LISTED_LAYERS)
        lc_text_printf(text, "the %s of %d of the %d %s layers, from layer %ld", first->part, count,
                       total, tower, layer_of(first->name));
    else
        lc_text_printf(text, "the %s of %s layers %s", first->part, tower,
                       layers.failed ? "" : layers.data);
    text->failed |= layers.failed;
    lc_text_free(&layers);
}

const char *lc_describe_place(const lc_session *self, const lc_change *change) {
    lc_text text = {0};
    for (int i = 0; i < change->site_count; i++) {
        const lc_site *site = &self->sites[change->sites[i]];
        int twin = 0;
        while (twin < i && !lc_are_one_kind(self->sites[change->sites[twin]].name, site->name))
            twin++;
        if (twin < i)
            continue;
        lc_text_add(&text, i ? "; " : "");
        describe_kind(self, change, site, &text);
    }
    self->report->texts.failed |= text.failed;
    const char *place = lc_keep_text(self->report, text.data && !text.failed ? text.data : "");
    lc_text_free(&text);
    return place;
}

lc_cause lc_describe_cause(const lc_session *self, const lc_site *site, const lc_proof *proof) {
    lc_cause cause = {.id = proof->id,
                      .advice = proof->advice,
                      .value = proof->value,
                      .is_probable = proof->is_probable};
    const lc_cause_entry *entry = lc_cause_at(0);
    for (size_t i = 1; entry && strcmp(entry->id, proof->id) != 0; i++)
        entry = lc_cause_at(i);
    if (entry && !*cause.advice)
        cause.advice = entry->advice;
    const char *slot = isnan(proof->value) ? NULL : strstr(proof->words, "{}");
    const bool is_whole = proof->value == floor(proof->value);
    const char *words =
        slot ? lc_say(self->report, "%.*s%s%s", (int)(slot - proof->words), proof->words,
                      lc_round_figure(proof->value, is_whole ? 10 : 3).text, slot + 2)
             : proof->words;
    const lc_projection *seen = &proof->projection;
    if (site->ratio > LC_FAULT_RATIO || proof->is_deep)
        format_into(cause.evidence, sizeof cause.evidence,
                    "with %s, the reference matches this port: the error falls from %s times the "
                    "noise to %.1f",
                    words, lc_round_figure(site->ratio, 2).text, proof->left_ratio);
    else
        format_into(cause.evidence, sizeof cause.evidence,
                    "with %s, the reference matches this port: the change hides in the noise, but "
                    "the port's error holds %.2f of it, give or take %s",
                    words, seen->share, lc_round_figure(seen->share_error, 1).text);
    return cause;
}
