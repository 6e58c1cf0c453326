#include "host/report/terminal.h"

#include <string.h>

#define MAX_MESSAGES 6

void lc_page_style(lc_page *page, lc_style style) {
    static const char *const codes[] = {
        [LC_STYLE_PLAIN] = "\x1b[0m",   [LC_STYLE_GOOD] = "\x1b[1;32m",
        [LC_STYLE_BAD] = "\x1b[1;31m",  [LC_STYLE_CAUTION] = "\x1b[33m",
        [LC_STYLE_HEADING] = "\x1b[1m",
    };
    if (page->has_colour)
        lc_text_add(&page->text, codes[style]);
}

void lc_page_quote(lc_page *page, const char *untrusted) {
    lc_text_add_visible(&page->text, untrusted, strlen(untrusted));
}

/* wcwidth() needs a locale, which a library must not set. These ranges cover CJK and emoji. */
static int columns_of(uint32_t code_point) {
    return (code_point >= 0x2e80 && code_point <= 0xd7a3) ||
                   (code_point >= 0xff00 && code_point <= 0xff60) || code_point >= 0x1f300
               ? 2
               : 1;
}

void lc_page_cell(lc_page *page, const char *untrusted, size_t length, int width) {
    lc_text visible = {0};
    lc_text_add_visible(&visible, untrusted, length);
    page->text.failed |= visible.failed;
    for (size_t at = 0; at < visible.length && width > 0;) {
        uint32_t code_point = 0;
        const size_t used = lc_utf8_decode(visible.data + at, visible.length - at, &code_point);
        if (columns_of(code_point) + (at + used < visible.length) > width) {
            lc_text_add(&page->text, "~");
            width--;
            break;
        }
        lc_text_append(&page->text, visible.data + at, used);
        width -= columns_of(code_point);
        at += used;
    }
    lc_text_printf(&page->text, "%*s", width, "");
    lc_text_free(&visible);
}

void lc_page_end_line(lc_page *page) {
    lc_text *text = &page->text;
    while (text->length && text->data[text->length - 1] == ' ')
        text->length--;
    lc_text_add(text, "\n");
}

void lc_page_line(lc_page *page, const char *label, const char *text) {
    lc_text_printf(&page->text, "%-10s", label);
    lc_page_quote(page, text);
    lc_page_end_line(page);
}

void lc_page_list(lc_page *page, const char *label, const lc_messages *lines) {
    for (size_t i = 0; i < lines->count; i++)
        lc_page_line(page, i ? "" : label, lines->items[i]);
}

void lc_page_outcome(lc_page *page, lc_outcome outcome) {
    static const lc_style styles[] = {LC_STYLE_BAD, LC_STYLE_CAUTION, LC_STYLE_GOOD};
    lc_page_style(page, styles[outcome]);
    lc_text_add(&page->text, lc_outcome_word(outcome));
    lc_page_style(page, LC_STYLE_PLAIN);
}

void lc_page_verdict(lc_page *page, bool passed) {
    lc_page_outcome(page, lc_outcome_of(passed, false));
}

static void list_messages(lc_page *page, const lc_messages *messages, lc_style style,
                          const char *label) {
    for (size_t i = 0; i < messages->count && i <= MAX_MESSAGES; i++) {
        lc_page_style(page, style);
        lc_text_add(&page->text, label);
        lc_page_style(page, LC_STYLE_PLAIN);
        if (i == MAX_MESSAGES && messages->count > MAX_MESSAGES + 1)
            lc_text_printf(&page->text, "and %zu more, which --json lists", messages->count - i);
        else
            lc_page_quote(page, messages->items[i]);
        lc_page_end_line(page);
    }
}

void lc_page_failures(lc_page *page, const lc_messages *failures) {
    list_messages(page, failures, LC_STYLE_BAD, "  - ");
}

void lc_page_warnings(lc_page *page, const lc_messages *warnings) {
    list_messages(page, warnings, LC_STYLE_CAUTION, "warning: ");
}
