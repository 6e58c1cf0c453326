#include "host/diagnose/walk.h"

#include "golden/names.h"
#include "host/case/activations.h"
#include "host/model/identify.h"

#include <inttypes.h>

static lc_status check_case(const lc_walk *walk, lc_error *error) {
    const lc_alignment *alignment = walk->alignment;
    bool is_all_padding = alignment->lengths[LC_GOLDEN] > 0;
    for (int64_t i = 0; i < alignment->lengths[LC_GOLDEN]; i++)
        is_all_padding &= alignment->places[i].kind == LC_PADDING_ROW;
    if (is_all_padding)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "%s: its attention_mask marks every token as padding",
                       walk->result->labels[LC_GOLDEN]);
    const lc_token_list *tokens = walk->floor ? walk->floor->tokens : NULL;
    if (tokens && tokens->ids &&
        (tokens[LC_GOLDEN].count != tokens[LC_PORT].count ||
         memcmp(tokens[LC_GOLDEN].ids, tokens[LC_PORT].ids,
                (size_t)tokens->count * sizeof(int64_t)) != 0))
        return lc_fail(error, LC_ERROR_INCOMPARABLE, "%s: its tokens are not the golden's",
                       walk->floor_label);
    return LC_OK;
}

/* A comparison says all this itself, by its rows of logits. */
static void judge_extent(const lc_walk *walk) {
    const lc_alignment *alignment = walk->alignment;
    lc_diagnosis *result = walk->result;
    lc_add_messages(&result->warnings, lc_case_prefix(result->case_index, result->case_count).text,
                    &alignment->warnings);
    if (alignment->first_rows[LC_PORT] > alignment->first_rows[LC_GOLDEN])
        lc_add_message(&result->warnings,
                       "the port starts at position %" PRId64
                       ", so the golden's rows before that were not compared",
                       alignment->first_rows[LC_PORT]);
    if (alignment->lacking_count && !alignment->lacks_rows)
        lc_blame_stage(result, "tokens",
                       "the port lacks the golden's last %" PRId64
                       " positions; if it is meant to stop there, say so with --token-size",
                       alignment->lacking_count);
}

/* Logits that went unread for their name must not pass as a dump without any. */
static lc_status check_unread_logits(const lc_walk *walk, lc_error *error) {
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        const lc_sequence *own = walk->alignment->sides[role],
                          *other = walk->alignment->sides[!role];
        const bool lacks_them = own->content == LC_NO_ROWS && other->content == LC_LOGITS;
        for (size_t i = 0; lacks_them && i < own->record->tensor_count; i++) {
            const lc_tensor *tensor = &own->record->tensors[i];
            if (*tensor->name && lc_dtype_is_float(tensor->source.dtype) &&
                lc_kind_of(tensor->name) == LC_KIND_ACTIVATION &&
                lc_row_width(tensor) == other->logits.columns &&
                !lc_record_tensor(other->record, tensor->name))
                return lc_fail(
                    error, LC_ERROR_INCOMPARABLE,
                    "%s has no `logits`, but '%s' is as wide as they are; pick it with FILE:NAME, "
                    "or ignore it with --rules",
                    walk->result->labels[role], tensor->name);
        }
    }
    return LC_OK;
}

static const lc_cause *find_cause(const lc_diagnosis *result, const char *id) {
    for (const lc_cause *cause = result->causes; cause < result->causes + result->cause_count;
         cause++)
        if (strcmp(cause->id, id) == 0)
            return cause;
    return NULL;
}

/* Two resizes can end on another grid than one does. The placeholders and the limits are then
 * right, so only the picture tells. */
static lc_status explain_other_grid(const lc_walk *walk, lc_error *error) {
    lc_diagnosis *result = walk->result;
    if (!walk->options->image || !find_cause(result, "target-size"))
        return LC_OK;
    lc_walk trial = *walk;
    if (!(trial.result = lc_allocate(1, sizeof *trial.result)))
        return lc_out_of_memory(error);
    const lc_cause *cause = lc_diagnose_pixels(&trial, &(lc_error){0}) == LC_OK
                                ? find_cause(trial.result, "double-resize")
                                : NULL;
    if (cause) {
        result->causes[0] = *cause;
        result->cause_count = 1;
    }
    lc_diagnosis_free(&trial.result);
    return LC_OK;
}

lc_status lc_walk_stages(lc_walk *walk, bool is_brief, lc_error *error) {
    lc_diagnosis *result = walk->result;
    LC_TRY(check_case(walk, error));
    LC_TRY(lc_identify_model(walk->options->model, walk->sides[LC_GOLDEN], LC_MODEL_FOR_IMAGES,
                             &walk->model, &result->warnings, error));
    memcpy(walk->model.preset.vision_ids, walk->alignment->vision.slots,
           sizeof walk->model.preset.vision_ids);
    LC_TRY(lc_diagnose_tokens(walk, error));
    if (!result->logits && !is_brief)
        judge_extent(walk);
    if (result->stage)
        return explain_other_grid(walk, error);
    if (!is_brief) {
        LC_TRY(lc_diagnose_pixels(walk, error));
        if (!result->stage)
            LC_TRY(lc_diagnose_positions(walk, error));
        if (!result->stage)
            LC_TRY(lc_diagnose_position_inputs(walk, error));
        LC_TRY(lc_diagnose_activations(walk, error));
    }
    LC_TRY(lc_diagnose_logits(walk, error));
    if (!result->stage)
        LC_TRY(check_unread_logits(walk, error));
    if (walk->unmeasured_floors)
        lc_add_message(&result->warnings,
                       "%s lacks %d of the tensors, which keep their built-in floors",
                       walk->floor_label, walk->unmeasured_floors);
    if (!walk->compared_stages && !result->stage && lc_compared_case(walk) &&
        lc_compared_case(walk)->is_inconclusive)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "inconclusive: %s and %s share no more than a lower bound on the KL, which "
                       "--accept-lower-bound lets pass",
                       result->labels[LC_GOLDEN], result->labels[LC_PORT]);
    if (!walk->compared_stages && !result->stage)
        return lc_fail(error, LC_ERROR_INCOMPARABLE,
                       "%s and %s share no pixels, positions, activations or logits",
                       result->labels[LC_GOLDEN], result->labels[LC_PORT]);
    return LC_OK;
}
