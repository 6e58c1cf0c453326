#include "host/case/media.h"

#include "host/model/identify.h"

#include <stdlib.h>

/* A side without a grid of its own is read with the other's. */
static void read_side(const lc_record *const *records, int role, lc_page_visuals *visuals) {
    const lc_record *record = records[role], *other = records[!role];
    const lc_tensor *tensor =
        record ? lc_record_tensor(record, lc_pixels_name(visuals->is_video)) : NULL;
    if (!tensor)
        return;
    if (other && !lc_has_plane_shape(tensor) &&
        !lc_record_tensor(record, lc_grids_name(visuals->is_video)) &&
        !lc_record_named(record, LC_NAME_IMAGE_POSITION_IDS))
        record = other;
    lc_dump_pixels *pixels = &visuals->sides[role];
    lc_error error;
    if (lc_find_pixels(&visuals->model, record, tensor, LC_LAYOUT_MAXTEXT, pixels, &error) == LC_OK)
        return;
    lc_free_pixels(pixels);
    lc_add_message(&visuals->notes, "The %s's pixels are not shown: %s", lc_role_name(role),
                   error.message);
}

static void add_grid(lc_page_visuals *visuals, lc_grid patches) {
    lc_grid *grids = lc_grow(visuals->grids, visuals->grid_count, sizeof *grids);
    if (!grids) {
        visuals->notes.failed = true;
        return;
    }
    grids[visuals->grid_count++] =
        visuals->model.preset.family->token_grid(&visuals->model.pixels, patches);
    visuals->grids = grids;
}

static void find_grids(const lc_record *record, lc_page_visuals *visuals) {
    if (!visuals->model.preset.family || !visuals->model.preset.family->token_grid)
        return;
    /* Pictures that were read without the model's rules do not know their patches. */
    const lc_dump_pixels *pixels = &visuals->sides[LC_GOLDEN];
    const size_t known = visuals->model.lacks_pixel_rules ? 0 : pixels->visual_count;
    for (size_t i = 0; i < known; i++)
        add_grid(visuals, lc_grid_of_layout(&pixels->visuals[i].layout));
    const lc_grid *grids;
    size_t count;
    if (known ||
        lc_read_grids(record, lc_grids_name(visuals->is_video), &grids, &count, NULL) != LC_OK)
        return;
    for (size_t i = 0; i < count && lc_check_grid(&visuals->model, grids[i], NULL) == LC_OK; i++)
        add_grid(visuals, grids[i]);
    free((void *)grids);
}

static bool has_visuals(const lc_record *record, bool is_video) {
    return record && (lc_record_tensor(record, lc_pixels_name(is_video)) ||
                      lc_record_tensor(record, lc_grids_name(is_video)));
}

static void read_visuals(const lc_record *const *records, const char *model,
                         lc_page_visuals *visuals) {
    const lc_record *lead =
        records[has_visuals(records[LC_GOLDEN], visuals->is_video) ? LC_GOLDEN : LC_PORT];
    if (!has_visuals(lead, visuals->is_video))
        return;
    lc_error error;
    if (lc_identify_pixel_model(model, records[LC_GOLDEN], records[LC_PORT], visuals->is_video,
                                &visuals->model, &error) != LC_OK) {
        lc_add_message(&visuals->notes, "The pixels are not shown: %s", error.message);
        return;
    }
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        read_side(records, role, visuals);
    const int shown = visuals->sides[LC_GOLDEN].visual_count ? LC_GOLDEN : LC_PORT;
    const lc_dump_pixels *pixels = &visuals->sides[shown];
    lc_pixel_survey survey;
    if (visuals->model.lacks_pixel_rules && pixels->visual_count &&
        lc_survey_pixels(pixels->tensor, &survey, NULL) == LC_OK)
        lc_scale_to_range(&survey, &visuals->model.pixels);
    find_grids(lead, visuals);
}

void lc_read_media(const lc_sides *sides, size_t index, const lc_compare_options *options,
                   lc_media *media) {
    *media = (lc_media){0};
    const lc_sequence *golden = &sides->golden.sequences[index];
    const bool has_port = index < sides->port.sequence_count;
    int64_t model_ids[LC_VISION_TOKEN_COUNT];
    lc_messages unshown = {0};
    const bool is_read =
        (!options->model || lc_load_vision_ids(options->model, model_ids, NULL) == LC_OK) &&
        lc_align(golden, has_port ? &sides->port.sequences[index] : golden, options, model_ids,
                 &media->alignment, NULL) == LC_OK &&
        lc_find_model_inputs(&media->alignment, &media->inputs, &unshown, NULL) == LC_OK;
    const lc_record *records[] = {is_read ? &media->inputs.records[LC_GOLDEN] : NULL,
                                  is_read && has_port ? &media->inputs.records[LC_PORT] : NULL};
    for (int is_video = 0; is_video < 2; is_video++) {
        media->kinds[is_video] = (lc_page_visuals){.is_video = is_video};
        read_visuals(records, options->model, &media->kinds[is_video]);
    }
    lc_messages_free(&unshown);
}

void lc_free_media(lc_media *media) {
    for (lc_page_visuals *visuals = media->kinds; visuals < media->kinds + 2; visuals++) {
        for (int role = 0; role < LC_ROLE_COUNT; role++)
            lc_free_pixels(&visuals->sides[role]);
        free(visuals->grids);
        lc_messages_free(&visuals->notes);
    }
    lc_free_model_inputs(&media->inputs);
    lc_free_alignment(&media->alignment);
}
