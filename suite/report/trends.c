/* The axes are linear and start at zero: the decades of html/chart.h would hide a 10% change. */
#include "suite/report/suite_report.h"

#include "host/report/html/elements.h"
#include "suite/report/phrases.h"

#include <math.h>
#include <string.h>

enum {
    MAX_ENTRIES = 1000,
    MAX_POINTS = 60,
    MAX_CHARTS = 150,
    MAX_TIP_BYTES = 100
};
enum {
    WIDTH = 300,
    HEIGHT = 112,
    LEFT = 62,
    RIGHT = 292,
    TOP = 10,
    BOTTOM = 90
};

/* The suite's latest entries, in a ring. Others may share the history. */
typedef struct recent_entries {
    const cJSON *ring[MAX_ENTRIES];
    int count;
} recent_entries;

/* One case in the runs that measured it, newest first. */
typedef struct trail {
    const cJSON *results[MAX_POINTS];
    const char *times[MAX_POINTS];
    int count;
} trail;

typedef struct series {
    double values[MAX_POINTS], least, most;
    int known;
} series;

static trail trail_of(const recent_entries *entries, const char *name) {
    trail found = {0};
    for (int age = 0; age < entries->count && age < MAX_ENTRIES && found.count < MAX_POINTS;
         age++) {
        const cJSON *entry = entries->ring[(entries->count - 1 - age) % MAX_ENTRIES];
        const cJSON *result = lc_member(lc_member(entry, "cases"), name);
        if (result && lc_status_of_case(result) != LC_CASE_SKIPPED) {
            found.results[found.count] = result;
            found.times[found.count++] = lc_member_text(entry, "started");
        }
    }
    return found;
}

/* A NULL metric means the KL. */
static series series_of(const trail *runs, const char *metric) {
    series found = {0};
    for (int age = 0; age < runs->count; age++) {
        const cJSON *result = runs->results[age];
        const double value = metric ? lc_member_number(lc_member(result, "metrics"), metric)
                                    : lc_member_number(result, "kl");
        found.values[age] = value;
        if (isfinite(value)) {
            found.least = fmin(found.least, value);
            found.most = fmax(found.most, value);
            found.known++;
        }
    }
    return found;
}

static double x_of(const trail *runs, double age) {
    return runs->count == 1 ? RIGHT : RIGHT - (RIGHT - LEFT) * age / (runs->count - 1);
}

static double y_of(const series *data, double value) {
    const double range = data->most / 2 - data->least / 2; /* halved, so that it stays finite */
    return range > 0 ? BOTTOM - (BOTTOM - TOP) * ((value / 2 - data->least / 2) / range) : BOTTOM;
}

static bool follows_other_hardware(const trail *runs, int age) {
    return age + 1 < runs->count && strcmp(lc_member_text(runs->results[age], "hardware"),
                                           lc_member_text(runs->results[age + 1], "hardware")) != 0;
}

static void add_axes(lc_text *out, const trail *runs, const series *data) {
    const double levels[] = {data->least, data->most};
    for (int i = 0; i < 2; i++) {
        const double y = y_of(data, levels[i]);
        lc_text_printf(out,
                       "<path class=\"grid\" d=\"M%d %.1fH%d\"/>"
                       "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>",
                       LEFT, y, RIGHT, LEFT - 6, y + 4, lc_number_phrase(levels[i]).text);
    }
    const char *first = runs->times[runs->count - 1], *last = runs->times[0];
    if (runs->count > 1) {
        lc_text_printf(out, "<text x=\"%d\" y=\"%d\">", LEFT, HEIGHT - 4);
        lc_markup_bytes(out, first, strnlen(first, strlen("2000-01-01")));
        lc_text_add(out, "</text>");
    }
    lc_text_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">", RIGHT, HEIGHT - 4);
    lc_markup_bytes(out, last, strnlen(last, strlen("2000-01-01")));
    lc_text_add(out, "</text>\n");
}

/* The line breaks where a value is missing and where the hardware changed. */
static void add_line(lc_text *out, const trail *runs, const series *data) {
    lc_text_add(out, "<path class=\"data\" d=\"");
    bool joined = false;
    for (int age = 0; age < runs->count; age++) {
        const bool known = isfinite(data->values[age]);
        if (known)
            lc_text_printf(out, "%c%.1f %.1f", joined ? 'L' : 'M', x_of(runs, age),
                           y_of(data, data->values[age]));
        joined = known && !follows_other_hardware(runs, age);
    }
    lc_text_add(out, "\"/>\n");
}

static void add_marks(lc_text *out, const trail *runs, const series *data) {
    for (int age = 0; age < runs->count; age++) {
        if (follows_other_hardware(runs, age)) {
            lc_text_printf(out, "<path class=\"caution dashed\" d=\"M%.1f %dV%d\">",
                           x_of(runs, age + 0.5), TOP, BOTTOM);
            lc_text_add(out, "<title>hardware changed to ");
            lc_markup_excerpt(out, lc_member_text(runs->results[age], "hardware"), MAX_TIP_BYTES);
            lc_text_add(out, "</title></path>\n");
        }
        if (!isfinite(data->values[age]))
            continue;
        const bool passed = lc_status_of_case(runs->results[age]) == LC_CASE_PASSED;
        lc_text_printf(out, "<circle class=\"%s\" cx=\"%.1f\" cy=\"%.1f\" r=\"%d\"><title>%s at ",
                       passed ? "data" : "fail", x_of(runs, age), y_of(data, data->values[age]),
                       passed ? 2 : 4, lc_number_phrase(data->values[age]).text);
        lc_markup_excerpt(out, runs->times[age], MAX_TIP_BYTES);
        lc_text_add(out, "</title></circle>\n");
    }
}

/* Returns how many charts it drew: none without a value. */
static int add_chart(lc_text *out, const trail *runs, const char *metric, const char *direction) {
    const series data = series_of(runs, metric);
    if (!data.known)
        return 0;
    lc_markup_between(out, "<figure><figcaption>", metric ? metric : "largest KL", "");
    if (*direction)
        lc_markup_between(out, " (", direction, " is better)");
    lc_text_printf(out, "</figcaption><svg viewBox=\"0 0 %d %d\" style=\"min-width:0\"", WIDTH,
                   HEIGHT);
    lc_markup_between(out, " role=\"img\" aria-label=\"trend of ", metric ? metric : "KL", "\">\n");
    add_axes(out, runs, &data);
    add_line(out, runs, &data);
    add_marks(out, runs, &data);
    lc_text_add(out, "</svg></figure>\n");
    return 1;
}

/* A case that failed before it was measured has no metrics, so the history names them. */
static const cJSON *latest_metrics(const trail *runs) {
    for (int age = 0; age < runs->count; age++) {
        const cJSON *metrics = lc_member(runs->results[age], "metrics");
        if (cJSON_IsObject(metrics) && metrics->child)
            return metrics;
    }
    return NULL;
}

static const char *direction_of(const cJSON *item, const char *name) {
    const cJSON *metrics = lc_member_list(item, "metrics"), *metric;
    cJSON_ArrayForEach(metric, metrics) {
        if (strcmp(lc_member_text(metric, "name"), name) == 0)
            return lc_member_text(metric, "direction");
    }
    return "";
}

/* Returns how much of `room` it used, at least 1. */
static int add_case(lc_text *out, const recent_entries *entries, const cJSON *item, int room) {
    const trail runs = trail_of(entries, lc_member_text(item, "name"));
    const cJSON *metrics = latest_metrics(&runs), *metric;
    if (!metrics && !series_of(&runs, NULL).known)
        return 1;
    lc_markup_between(out, "<h3>", lc_member_text(item, "name"), "</h3><div class=\"row\">\n");
    int drawn = add_chart(out, &runs, NULL, "lower");
    cJSON_ArrayForEach(metric, metrics) {
        if (drawn < room)
            drawn += add_chart(out, &runs, metric->string, direction_of(item, metric->string));
    }
    lc_text_add(out, "</div>\n");
    return drawn ? drawn : 1;
}

void lc_add_suite_trends(lc_text *out, const cJSON *report, const cJSON *history) {
    recent_entries entries = {0};
    const cJSON *entry;
    cJSON_ArrayForEach(entry, history) {
        if (strcmp(lc_member_text(entry, "suite"), lc_member_text(report, "suite")) == 0)
            entries.ring[entries.count++ % MAX_ENTRIES] = entry;
    }
    lc_begin_section(out, "trends", "Trends");
    if (!entries.count) {
        lc_text_add(out, "<p class=\"note\">Pass <code>--history FILE</code> to see trends.</p>");
        lc_end_section(out);
        return;
    }
    lc_text_printf(out,
                   "<p class=\"legend\"><span>Each case's last %d runs.</span>"
                   "<span><i class=\"fail\"></i>did not pass</span>"
                   "<span><i class=\"caution dashed\"></i>change of hardware</span></p>\n",
                   MAX_POINTS);
    int room = MAX_CHARTS, left_out = 0;
    const cJSON *cases = lc_member_list(report, "cases"), *item;
    for (lc_case_status status = 0; status < LC_CASE_STATUS_COUNT; status++)
        cJSON_ArrayForEach(item, cases) {
            if (lc_status_of_case(item) != status || status == LC_CASE_SKIPPED)
                continue;
            if (room > 0)
                room -= add_case(out, &entries, item, room);
            else
                left_out++;
        }
    if (left_out)
        lc_text_printf(out, "<p class=\"note\">Cases not charted, for lack of room: %d.</p>",
                       left_out);
    lc_end_section(out);
}
