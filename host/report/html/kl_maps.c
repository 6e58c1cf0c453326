/* The KL of each vision token, at its place in the picture. */
#include "host/compare/summary.h"
#include "host/report/html/chart.h"
#include "host/report/html/sections.h"
#include "host/report/html/thumbnail.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_MAPS 6
#define MAX_CELLS_A_SIDE 128
#define MAX_DECADES 6

/* The tokens of one image, or of one group of a video's frames. */
typedef struct plane {
    size_t visual;
    int64_t group, first_row, height, width;
    int64_t worst_row; /* -1 when no row was read */
} plane;

typedef struct plane_list {
    plane *items;
    size_t count;
    lc_log_range range;
} plane_list;

static double kl_of(const lc_case *result, int64_t row) {
    return result->rows[row].measure->kl;
}

/* False for the placeholder of the other kind, where the ids are in their known order. */
static bool may_be_placeholder(const lc_case *result, const lc_row *row, bool is_video) {
    const lc_vision_ids *vision = &result->vision;
    if (row->segment != LC_IMAGE)
        return false;
    return vision->count != LC_VISION_TOKEN_COUNT || strcmp(vision->source, "mask-ids") == 0 ||
           row->token == vision->ids[is_video ? LC_VISION_VIDEO : LC_VISION_IMAGE];
}

/* Moves *row to the next run of one placeholder that whole planes of `cells` fill, and returns its
 * length, or 0 when there is none. */
static int64_t find_run(const lc_case *result, bool is_video, int64_t cells, int64_t *row) {
    for (int64_t end = *row; *row < result->row_count; *row = end) {
        const lc_row *first = &result->rows[*row];
        while (end < result->row_count && result->rows[end].token == first->token)
            end++;
        if (may_be_placeholder(result, first, is_video) && (end - *row) % cells == 0)
            return end - *row;
    }
    return 0;
}

static bool add_plane(plane_list *list, const lc_case *result, plane each) {
    each.worst_row = -1;
    for (int64_t row = each.first_row; row < each.first_row + each.height * each.width; row++) {
        if (!result->rows[row].measure)
            continue;
        lc_widen_range(&list->range, kl_of(result, row));
        if (each.worst_row < 0 || lc_is_worse(kl_of(result, row), kl_of(result, each.worst_row)))
            each.worst_row = row;
    }
    if (each.worst_row < 0)
        return true;
    plane *items = lc_grow(list->items, list->count, sizeof *items);
    if (!items)
        return false;
    items[list->count++] = each;
    list->items = items;
    return true;
}

/* A video's groups of frames, and an image's tiles, come in one run or in one each. False without
 * memory. */
static bool find_planes(const lc_page_visuals *visuals, const lc_case *result, plane_list *list) {
    int64_t row = 0, left = 0;
    for (size_t i = 0; i < visuals->grid_count; i++) {
        const lc_grid grid = visuals->grids[i];
        const int64_t cells = grid.h * grid.w;
        for (int64_t group = 0; group < grid.t; group++, row += cells, left -= cells) {
            if (!left)
                left = find_run(result, visuals->is_video, cells, &row);
            if (left < cells)
                return true;
            if (!add_plane(list, result, (plane){i, group, row, grid.h, grid.w, -1}))
                return false;
        }
    }
    return true;
}

static void show_heat(lc_text *out, const lc_case *result, const plane *shown, lc_log_scale scale) {
    const int64_t step = lc_divide_up(lc_max(shown->height, shown->width), MAX_CELLS_A_SIDE);
    const int64_t height = lc_divide_up(shown->height, step);
    const int64_t width = lc_divide_up(shown->width, step);
    double *heat = lc_allocate(height * width, sizeof *heat);
    if (!heat) {
        out->failed = true;
        return;
    }
    for (int64_t i = 0; i < height * width; i++)
        heat[i] = -1;
    for (int64_t i = 0; i < shown->height * shown->width; i++) {
        const lc_row_measure *measure = result->rows[shown->first_row + i].measure;
        if (!measure)
            continue;
        const double value = isfinite(measure->kl) ? lc_place_on_scale(scale, measure->kl) : NAN;
        double *cell = &heat[i / shown->width / step * width + i % shown->width / step];
        if (lc_is_worse(value, *cell))
            *cell = value;
    }
    lc_html_heat_map(out, heat, height, width, "KL of each vision token");
    free(heat);
}

static void show_map(lc_text *out, const lc_page_visuals *visuals, const lc_case *result,
                     const plane *shown, lc_log_scale scale) {
    const lc_frame_place place = {shown->visual, shown->group * visuals->model.pixels.temporal};
    lc_text_add(out, "<figure><div class=\"stack\">");
    if (shown->visual < visuals->sides[LC_GOLDEN].visual_count)
        lc_html_thumbnail(out, visuals, LC_GOLDEN, place, "under");
    show_heat(out, result, shown, scale);
    lc_text_printf(out, "</div><figcaption>%s %zu", visuals->is_video ? "video" : "image",
                   shown->visual);
    if (visuals->is_video)
        lc_text_printf(out, ", frame %" PRId64, place.frame);
    lc_text_printf(out,
                   ": %" PRId64 " &#215; %" PRId64 " tokens; largest KL %.2e in row %" PRId64
                   "</figcaption></figure>\n",
                   shown->width, shown->height, kl_of(result, shown->worst_row), shown->worst_row);
}

static void show_maps(lc_text *out, const lc_page_visuals *visuals, const lc_case *result,
                      const plane_list *list) {
    const lc_log_scale scale = lc_scale_of_range(list->range, MAX_DECADES);
    const size_t count = list->count < MAX_MAPS ? list->count : MAX_MAPS;
    lc_begin_section(out, visuals->is_video ? "video-kl-maps" : "kl-maps",
                     visuals->is_video ? "KL over the video" : "KL over the image");
    if (count < list->count)
        lc_text_printf(out,
                       "<p class=\"note\">%zu of %zu pictures: from each stretch, the one with the "
                       "largest KL.</p>\n",
                       count, list->count);
    lc_text_add(out, "<div class=\"row\">");
    for (size_t i = 0; i < count; i++) {
        const plane *worst = &list->items[i * list->count / count];
        for (const plane *each = worst; each < &list->items[(i + 1) * list->count / count]; each++)
            if (lc_is_worse(kl_of(result, each->worst_row), kl_of(result, worst->worst_row)))
                worst = each;
        show_map(out, visuals, result, worst, scale);
    }
    lc_text_printf(out, "</div><p class=\"legend\"><span>1e%d or less</span>", scale.low);
    lc_html_heat_ramp(out);
    lc_text_printf(out, "<span>1e%d nats</span>", scale.high);
    lc_chart_key(out, "fault", "not finite");
    lc_text_add(out, "</p>\n");
    lc_end_section(out);
}

void lc_html_kl_maps(lc_text *out, const lc_page_visuals *visuals, const lc_case *result) {
    plane_list list = {0};
    out->failed |= !find_planes(visuals, result, &list);
    if (list.count)
        show_maps(out, visuals, result, &list);
    free(list.items);
}
