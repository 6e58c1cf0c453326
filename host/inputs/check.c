#include "host/inputs/check.h"

#include "core/dtype.h"
#include "golden/integer_list.h"
#include "host/case/dump_prompt.h"
#include "host/case/suspicions.h"
#include "host/inputs/check_pixels.h"
#include "host/inputs/positions.h"
#include "host/model/model.h"

#include <inttypes.h>
#include <stdlib.h>

void lc_input_check_free(lc_input_check *check) {
    lc_messages_free(&check->matches);
    lc_messages_free(&check->failures);
    lc_messages_free(&check->untested);
    lc_messages_free(&check->warnings);
    *check = (lc_input_check){0};
}

/* Either may be NULL. */
static lc_status check_equal(const lc_tensor *ours, const lc_tensor *golden, lc_input_check *check,
                             lc_error *error) {
    if (!ours || !golden)
        return LC_OK;
    const int64_t count = lc_shape_count(&ours->shape);
    if (lc_shape_count(&golden->shape) != count) {
        lc_add_message(&check->failures, "%s is %s, but should be %s", golden->name,
                       lc_describe_shape(&golden->shape).text,
                       lc_describe_shape(&ours->shape).text);
        return LC_OK;
    }
    double *values;
    LC_TRY(lc_tensor_read_doubles(golden, &values, error));
    /* Seconds are float32 in some files and float64 in others. */
    const bool is_real = lc_dtype_is_float(ours->source.dtype);
    double expected = 0;
    int64_t at = 0;
    for (; at < count; at++) {
        lc_source_read_doubles(&ours->source, at, 1, &expected, NULL);
        if (is_real ? (float)values[at] != (float)expected : values[at] != expected)
            break;
    }
    if (at == count)
        lc_add_message(&check->matches, "%s is equal", golden->name);
    else
        lc_add_message(&check->failures, "%s has %.15g at entry %" PRId64 ", but should have %.15g",
                       golden->name, values[at], at, expected);
    free(values);
    return LC_OK;
}

/* Every array of ours that the golden has too, but for the pixels and the positions. */
static lc_status check_companions(const lc_record *ours, const lc_record *golden,
                                  lc_input_check *check, lc_error *error) {
    for (size_t i = 1; i < ours->tensor_count; i++) {
        const char *text = ours->tensors[i].name;
        const lc_name name = lc_name_of(text);
        const lc_tensor *theirs =
            name < LC_NAME_COUNT ? lc_record_named(golden, name) : lc_record_tensor(golden, text);
        if (lc_kind_of(text) != LC_KIND_POSITION)
            LC_TRY(check_equal(&ours->tensors[i], theirs, check, error));
    }
    return LC_OK;
}

static void check_ids(const lc_record *ours, const double *golden, int64_t count,
                      lc_input_check *check) {
    const int64_t *ids = lc_record_named(ours, LC_NAME_POSITION_IDS)->source.data;
    const lc_tensor *mask = lc_record_named(ours, LC_NAME_ATTENTION_MASK);
    int64_t differing = 0, at = -1, compared = 0;
    for (int64_t i = count - 1; i >= 0; i--) {
        /* Frameworks fill padding with 0 or with 1. */
        if (mask && !((const int64_t *)mask->source.data)[i])
            continue;
        bool differs = false;
        for (int axis = 0; axis < 3; axis++)
            differs |= golden[axis * count + i] != (double)ids[axis * count + i];
        compared++;
        differing += differs;
        at = differs ? i : at;
    }
    if (!compared)
        lc_add_message(&check->failures, "every token is padding, so no position was compared");
    else if (!differing)
        lc_add_message(&check->matches, "position_ids is equal");
    else
        lc_add_message(&check->failures,
                       "position_ids differs at %" PRId64 " tokens; token %" PRId64
                       " has (%g, %g, %g), but should have (%" PRId64 ", %" PRId64 ", %" PRId64 ")",
                       differing, at, golden[at], golden[count + at], golden[2 * count + at],
                       ids[at], ids[count + at], ids[2 * count + at]);
}

static lc_status check_position_arrays(const lc_record *ours, const lc_record *golden,
                                       lc_input_check *check, lc_error *error) {
    const lc_tensor *ids = lc_record_named(golden, LC_NAME_POSITION_IDS);
    LC_TRY(check_equal(lc_record_named(ours, LC_NAME_ROPE_DELTA),
                       lc_record_named(golden, LC_NAME_ROPE_DELTA), check, error));
    if (!ids) {
        lc_add_message(&check->untested, "%s", lc_name_text(LC_NAME_POSITION_IDS));
        return LC_OK;
    }
    const lc_shape *shape = &lc_record_named(ours, LC_NAME_TOKENS)->shape;
    const int64_t count = lc_shape_count(shape), length = shape->sizes[shape->rank - 1];
    double *values;
    lc_error cause;
    const lc_status status = lc_read_position_ids(ids, count / length, length, &values, &cause);
    if (status == LC_ERROR_INCOMPARABLE)
        lc_add_message(&check->failures, "%s", cause.message);
    else if (status != LC_OK)
        return lc_fail(error, status, "%s", cause.message);
    else
        check_ids(ours, values, count, check);
    free(values);
    return LC_OK;
}

/* Without grids, building the positions does not count the placeholders. */
static void check_placeholder_count(const lc_model *model, const lc_tensor *pixels,
                                    const lc_prompt *prompt, lc_input_check *check) {
    const lc_pixel_rules *rules = &model->pixels;
    if (!model->preset.family->has_fixed_token_count)
        return;
    const int64_t tiles = lc_shape_count(&pixels->shape) /
                          (3 * lc_size_from_end(pixels, 0) * lc_size_from_end(pixels, 1));
    int64_t found = 0;
    for (int64_t i = 0; i < prompt->batch * prompt->length; i++)
        found += prompt->tokens[i] == model->preset.vision_ids[LC_VISION_IMAGE];
    if (found != tiles * rules->soft_tokens)
        lc_add_message(&check->failures,
                       "tokens: there are %" PRId64 " placeholders, but %" PRId64
                       " pictures or tiles need %" PRId64,
                       found, tiles, tiles * rules->soft_tokens);
}

/* Builds positions for the golden's own tokens, with our grids in place of its own. */
static lc_status rebuild_positions(const lc_model *model, const lc_record *ours,
                                   const lc_prompt *theirs, lc_arrays *built, lc_error *error) {
    lc_prompt prompt = *theirs;
    const lc_tensor *images = lc_record_named(ours, LC_NAME_IMAGE_GRIDS),
                    *video = lc_record_named(ours, LC_NAME_VIDEO_GRIDS);
    const lc_tensor *our_seconds = lc_record_named(ours, LC_NAME_SECONDS_PER_GRID);
    const double seconds = our_seconds ? *(const float *)our_seconds->source.data : 1;
    if (images) {
        prompt.image_grids = images->source.data;
        prompt.image_count = (size_t)images->shape.sizes[0];
    } else if (video) {
        prompt.video_grids = video->source.data;
        prompt.video_count = 1;
        prompt.seconds_per_grid = &seconds;
    }
    return lc_add_positions(model, &prompt, built, error);
}

static lc_status check_golden_prompt(const lc_model *model, const lc_record *ours,
                                     const lc_record *golden, lc_input_check *check,
                                     lc_error *error) {
    lc_arrays *built;
    LC_TRY(lc_arrays_create(&built, error));
    lc_prompt prompt;
    lc_status status =
        lc_read_prompt(golden, lc_record_named(golden, LC_NAME_TOKENS), &prompt, error);
    if (status == LC_OK) {
        lc_error cause;
        const lc_status rebuilt = rebuild_positions(model, ours, &prompt, built, &cause);
        lc_warn_of_prompt(&prompt, &check->warnings);
        check_placeholder_count(model, ours->tensors, &prompt, check);
        if (rebuilt == LC_OK)
            status = check_position_arrays(&built->record, golden, check, error);
        else if (rebuilt == LC_ERROR_MEMORY)
            status = lc_out_of_memory(error);
        else
            lc_add_message(&check->failures, "tokens: %s", cause.message);
    }
    lc_free_prompt(&prompt);
    lc_arrays_free(&built);
    return status;
}

static lc_status check_record(const lc_pixel_request *request, const lc_model *model,
                              const lc_record *ours, const lc_record *golden,
                              const lc_tensor *pixels, lc_input_check *check, lc_error *error) {
    LC_TRY(lc_match_pixels(request, model, pixels, check, error));
    /* The array after the pixels gives their geometry. */
    if (ours->tensor_count > 1 && !lc_record_tensor(golden, ours->tensors[1].name))
        lc_add_message(&check->untested, "%s", ours->tensors[1].name);
    LC_TRY(check_companions(ours, golden, check, error));
    if (lc_record_named(golden, LC_NAME_TOKENS))
        return check_golden_prompt(model, ours, golden, check, error);
    if (lc_record_named(ours, LC_NAME_TOKENS))
        return check_position_arrays(ours, golden, check, error);
    lc_add_message(&check->untested, "%s", lc_name_text(LC_NAME_POSITION_IDS));
    return LC_OK;
}

static lc_status name_golden(const lc_dump *golden, lc_status status, lc_error *error) {
    return status == LC_OK ? lc_dump_check_unchanged(golden, error)
                           : lc_dump_name_failure(golden, status, error);
}

/* One of a dump's cases with pixels, checked against our images. */
typedef struct checked_case {
    const lc_record *record;
    lc_input_check check;
} checked_case;

typedef enum picture {
    SAME_PICTURE,
    OTHER_PICTURE,
    UNKNOWN_PICTURE
} picture;

/* Pixels that differ from ours are either wrong or another picture's. Only where the case says what
 * it was made from, or has another size than the case that matches, can we tell which. */
static picture picture_of(const checked_case *each, const checked_case *match) {
    static const char *const origins[] = {"image_sha256", "image_path"};
    if (lc_is_exact(&each->check.pixels))
        return SAME_PICTURE;
    for (size_t i = 0; i < LC_COUNT_OF(origins); i++) {
        const char *own = lc_record_metadata(each->record, origins[i]),
                   *matching = lc_record_metadata(match->record, origins[i]);
        if (own && matching)
            return strcmp(own, matching) == 0 ? SAME_PICTURE : OTHER_PICTURE;
    }
    return each->check.pixels.values ? UNKNOWN_PICTURE : OTHER_PICTURE;
}

/* Of the cases that show our images, a failing one is reported. It is moved into `check`. */
static lc_status choose_case(const lc_dump *golden, checked_case *cases, size_t count,
                             lc_input_check *check, lc_error *error) {
    checked_case *match = NULL, *unknown = NULL;
    for (size_t i = 0; i < count && !match; i++)
        match = lc_is_exact(&cases[i].check.pixels) ? &cases[i] : NULL;
    checked_case *chosen = match ? match : cases;
    size_t skipped = 0;
    for (checked_case *each = cases; match && each < cases + count; each++) {
        const picture shown = picture_of(each, match);
        skipped += shown != SAME_PICTURE;
        if (shown == SAME_PICTURE && lc_input_check_passed(&chosen->check))
            chosen = each;
        if (shown == UNKNOWN_PICTURE && !unknown)
            unknown = each;
    }
    if (unknown && lc_input_check_passed(&chosen->check))
        return lc_fail(
            error, LC_ERROR_INCOMPARABLE,
            "%s: case %td matches, but case %td has other pixels of the same size, which "
            "may be wrong; if it shows another picture, give each case an 'image_path'",
            golden->path, match->record - golden->records, unknown->record - golden->records);
    *check = chosen->check;
    chosen->check = (lc_input_check){0};
    for (size_t i = 0; i < count && !check->warnings.count; i++)
        lc_add_messages(&check->warnings, "", &cases[i].check.warnings);
    if (skipped)
        lc_add_message(
            &check->warnings,
            "%s: %zu of its %zu cases with pixels show something else, and were not checked",
            golden->path, skipped, count);
    return LC_OK;
}

lc_status lc_check_pixels(const lc_pixel_request *request, const lc_arrays *ours,
                          const lc_dump *golden, lc_input_check *check, lc_error *error) {
    const bool is_video = request->options.video;
    const char *const names[] = {lc_pixels_name(is_video), NULL};
    lc_model model;
    LC_TRY(lc_load_model(request->options.model,
                         is_video ? LC_MODEL_FOR_VIDEO : LC_MODEL_FOR_IMAGES, &model, error));
    checked_case *cases = lc_allocate((int64_t)golden->record_count, sizeof *cases);
    if (!cases)
        return lc_out_of_memory(error);
    size_t count = 0;
    lc_status status = LC_OK;
    for (size_t i = 0; i < golden->record_count && status == LC_OK; i++) {
        const lc_record *record = &golden->records[i];
        const lc_tensor *pixels;
        if (lc_dump_pick(golden, record, names, &pixels, error) != LC_OK ||
            (!golden->selected && lc_name_of(pixels->name) == LC_NAME_LOGITS))
            continue;
        cases[count].record = record;
        status = check_record(request, &model, &ours->record, record, pixels, &cases[count++].check,
                              error);
        status = name_golden(golden, status, error);
    }
    if (status == LC_OK)
        status = count ? choose_case(golden, cases, count, check, error)
                       : lc_fail(error, LC_ERROR_INCOMPARABLE, "%s: no tensor named '%s'",
                                 golden->path, golden->selected ? golden->selected : names[0]);
    for (size_t i = 0; i < count; i++)
        lc_input_check_free(&cases[i].check);
    free(cases);
    return status;
}

/* Under the wrong model a picture's placeholders count as text, and a port that makes the same
 * mistake would pass. A model without M-RoPE counts them so too, which leaves only a warning. */
static lc_status check_vision_ids(const lc_record *ours, lc_input_check *check, lc_error *error) {
    const lc_tensor *prompt = lc_record_named(ours, LC_NAME_TOKENS);
    const int64_t *tokens = prompt->source.data, count = lc_shape_count(&prompt->shape);
    int64_t *own;
    size_t own_count;
    LC_TRY(lc_parse_integer_list(lc_record_metadata(ours, lc_name_text(LC_NAME_VISION_TOKEN_IDS)),
                                 &own, &own_count, error));
    const lc_preset *other;
    for (size_t i = 0; (other = lc_preset_at(i)); i++)
        if (other->vision_ids[LC_VISION_IMAGE] != own[LC_VISION_IMAGE] &&
            lc_tokens_show_preset(other, tokens, count))
            break;
    free(own);
    if (!other)
        return LC_OK;
    lc_add_message(&check->warnings,
                   "the tokens hold the vision ids of %s, which %s takes for text; check --model",
                   other->name, lc_record_metadata(ours, "preset"));
    if (check->warnings.failed)
        return lc_out_of_memory(error);
    return other->positions == LC_POSITIONS_PLAIN
               ? LC_OK
               : lc_fail(error, LC_ERROR_INCOMPARABLE, "%s", check->warnings.items[0]);
}

lc_status lc_check_positions(const lc_arrays *ours, const lc_dump *golden, lc_input_check *check,
                             lc_error *error) {
    const lc_record *record = golden->records;
    if (golden->record_count > 1 || !lc_record_named(record, LC_NAME_POSITION_IDS))
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "%s: one case with a tensor named 'position_ids' is needed", golden->path);
    LC_TRY(check_vision_ids(&ours->record, check, error));
    lc_status status = check_companions(&ours->record, record, check, error);
    if (status == LC_OK)
        status = check_position_arrays(&ours->record, record, check, error);
    return name_golden(golden, status, error);
}
