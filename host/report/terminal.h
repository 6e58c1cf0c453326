/* Pieces that every text report shares. */
#ifndef LC_HOST_REPORT_TERMINAL_H
#define LC_HOST_REPORT_TERMINAL_H

#include "core/text.h"
#include "host/report/outcome.h"

typedef enum lc_style {
    LC_STYLE_PLAIN,
    LC_STYLE_GOOD,
    LC_STYLE_BAD,
    LC_STYLE_CAUTION,
    LC_STYLE_HEADING
} lc_style;

typedef struct lc_page {
    lc_text text;
    bool has_colour;
} lc_page;

/* Holds until the next call. */
void lc_page_style(lc_page *page, lc_style style);

/* Shows untrusted text, which a terminal must not obey. */
void lc_page_quote(lc_page *page, const char *untrusted);

/* As lc_page_quote, cut or padded to `width` terminal columns. */
void lc_page_cell(lc_page *page, const char *untrusted, size_t length, int width);

/* Ends the line, without its trailing spaces. */
void lc_page_end_line(lc_page *page);

/* Untrusted lines beside a label, which stands before the first. */
void lc_page_line(lc_page *page, const char *label, const char *text);
void lc_page_list(lc_page *page, const char *label, const lc_messages *lines);

/* The outcome's word, in its colour. */
void lc_page_outcome(lc_page *page, lc_outcome outcome);
void lc_page_verdict(lc_page *page, bool passed);

/* One line for each of the first few messages, then how many more there are. */
void lc_page_failures(lc_page *page, const lc_messages *failures);
void lc_page_warnings(lc_page *page, const lc_messages *warnings);

static inline const char *lc_plural(int64_t count) {
    return count == 1 ? "" : "s";
}

#endif
