/* Both sides' pixels and their difference. Of many frames, it shows the worst of each stretch. */
#include "host/compare/summary.h"
#include "host/report/html/sections.h"
#include "host/report/html/thumbnail.h"

#include <inttypes.h>

#define MAX_VIEWS 4

typedef struct view {
    lc_frame_place place;
    double difference; /* negative where the sides cannot be subtracted */
    bool is_chosen;
} view;

/* NULL when that side lacks the frame. */
static const lc_pixel_layout *layout_at(const lc_page_visuals *visuals, int role,
                                        lc_frame_place place) {
    const lc_dump_pixels *pixels = &visuals->sides[role];
    if (place.visual >= pixels->visual_count ||
        place.frame >= pixels->visuals[place.visual].layout.frames)
        return NULL;
    return &pixels->visuals[place.visual].layout;
}

static view measure_view(const lc_page_visuals *visuals, lc_frame_place place) {
    const lc_pixel_layout *golden = layout_at(visuals, LC_GOLDEN, place);
    const lc_pixel_layout *port = layout_at(visuals, LC_PORT, place);
    const bool match =
        golden && port && golden->height == port->height && golden->width == port->width;
    return (view){place, match ? lc_largest_difference(visuals, place) : -1, true};
}

/* Returns how many frames there were to choose from. */
static int64_t choose_views(const lc_page_visuals *visuals, const lc_dump_pixels *lead,
                            view views[MAX_VIEWS]) {
    int64_t total = 0, passed = 0;
    for (size_t i = 0; i < lead->visual_count; i++)
        total += lc_is_still(lead, i) ? 1 : lead->visuals[i].layout.frames;
    for (size_t i = 0; total && i < lead->visual_count; i++) {
        for (int64_t frame = 0; frame < lead->visuals[i].layout.frames; frame++) {
            const view each = measure_view(visuals, (lc_frame_place){i, frame});
            view *best = &views[passed * MAX_VIEWS / total];
            if (!best->is_chosen || lc_is_worse(each.difference, best->difference))
                *best = each;
            passed += !lc_is_still(lead, i);
        }
        passed += lc_is_still(lead, i);
    }
    return total;
}

static void show_side(lc_text *out, const lc_page_visuals *visuals, int role,
                      lc_frame_place place) {
    const lc_pixel_layout *layout = layout_at(visuals, role, place);
    lc_text_add(out, "<figure>");
    if (layout) {
        lc_html_thumbnail(out, visuals, role, place, "");
        lc_text_printf(out, "<figcaption>%s, %" PRId64 " wide and %" PRId64 " high",
                       lc_role_name(role), layout->width, layout->height);
    } else {
        lc_text_printf(out, "<figcaption>none from the %s", lc_role_name(role));
    }
    lc_text_add(out, "</figcaption></figure>\n");
}

static void show_difference(lc_text *out, const lc_page_visuals *visuals, const view *shown) {
    lc_text_add(out, "<figure>");
    /* A scale of at least one level, so that rounding stays dark. */
    lc_html_difference(out, visuals, shown->place,
                       isnan(shown->difference) ? 255 : fmax(shown->difference, 1));
    if (isnan(shown->difference))
        lc_text_add(out, "<figcaption>difference; magenta is not finite");
    else if (shown->difference == 0)
        lc_text_add(out, "<figcaption>no difference");
    else
        lc_text_printf(out, "<figcaption>difference, up to %.3g of 255 levels", shown->difference);
    lc_text_add(out, "</figcaption></figure>\n");
}

void lc_html_pixels(lc_text *out, const lc_page_visuals *visuals) {
    const lc_dump_pixels *sides = visuals->sides;
    const lc_dump_pixels *lead =
        &sides[sides[LC_PORT].visual_count > sides[LC_GOLDEN].visual_count ? LC_PORT : LC_GOLDEN];
    out->failed |= visuals->notes.failed;
    if (!lead->visual_count && !visuals->notes.count)
        return;
    lc_begin_section(out, visuals->is_video ? "video-pixels" : "pixels",
                     visuals->is_video ? "Video pixels" : "Pixels");
    for (size_t i = 0; i < visuals->notes.count; i++)
        lc_markup_between(out, "<p class=\"note\">", visuals->notes.items[i], "</p>\n");
    view views[MAX_VIEWS] = {0};
    const int64_t total = choose_views(visuals, lead, views);
    if (total > MAX_VIEWS)
        lc_text_printf(out,
                       "<p class=\"note\">%d of %" PRId64
                       " pictures: from each stretch, the one that differs most.</p>\n",
                       MAX_VIEWS, total);
    for (const view *each = views; each < views + MAX_VIEWS; each++) {
        if (!each->is_chosen)
            continue;
        if (!lc_is_still(lead, each->place.visual) || each->place.frame)
            lc_text_printf(out, "<h3>%s %zu, frame %" PRId64 "</h3>",
                           visuals->is_video ? "Video" : "Image", each->place.visual,
                           each->place.frame);
        else if (total > 1)
            lc_text_printf(out, "<h3>Image %zu</h3>", each->place.visual);
        lc_text_add(out, "<div class=\"row\">");
        for (int role = 0; role < LC_ROLE_COUNT; role++)
            show_side(out, visuals, role, each->place);
        if (!(each->difference < 0))
            show_difference(out, visuals, each);
        lc_text_add(out, "</div>\n");
    }
    lc_end_section(out);
}
