/* Goes through one site's mistakes, the likeliest first, and decides which of them is proved. */
#include "core/memory.h"
#include "host/diagnose/replay/mistake.h"
#include "host/diagnose/row_errors.h"

#include <stdlib.h>

/* What a mistake may leave, as a multiple of the noise. Over many layers the noise is less steady.
 */
#define LEFT_RATIO 1.6
#define DEEP_LEFT_RATIO 2.0
#define FINAL_LEFT_RATIO 1.25
/* The error must hold the mistake's change once: not half of it, and not twice. */
#define SHARE_ROOM 0.3
/* Standard errors. Chance reaches 6 once in 10^9 tries, which allows for all that are made here. A
 * fitted value has the freedom to choose its size and its sign. */
#define LEAST_SCORE 6
#define LEAST_FITTED_SCORE 8
/* Over many layers, any two changes come out somewhat alike, and more so in a few rows. */
#define DEEP_COSINE 0.7
#define FEW_ROWS 4
/* From here on a change is nearly all of the error. */
#define CLOSE_COSINE 0.9
/* Two mistakes are told apart once one leaves less than this share of what the other does. */
#define CLOSE_RIVAL 0.9
/* Healthy kernels differ by changes smaller than this share of the port's unit. */
#define LEAST_UNITS (1.0 / 32)

typedef struct searching {
    lc_search search;
    cJSON *listed;
    lc_mistake *mistakes;
    int count;
    const lc_mistake *proved;
    lc_proof proof;
    bool has_rival;
    bool is_past_relatives; /* of that one, which are listed together */
} searching;

static lc_mistake read_mistake(const cJSON *item) {
    const cJSON *fit = cJSON_GetObjectItemCaseSensitive(item, "fit"), *probe;
    const char *rows = lc_text_field(item, "rows"), *scale = lc_text_field(fit, "scale");
    lc_mistake mistake = {
        .key = lc_text_field(item, "key"),
        .id = lc_text_field(item, "id"),
        .words = lc_text_field(item, "words"),
        .advice = lc_text_field(item, "advice"),
        .is_small = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(item, "is_small")),
        .is_unlikely = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(item, "is_unlikely")),
        .first_rows = strcmp(rows, "decoded") == 0      ? LC_DECODED_ROWS
                      : strcmp(rows, "from-image") == 0 ? LC_IMAGE_ROWS
                                                        : LC_OPENING_ROWS,
        .right = lc_number_field(fit, "right"),
        .least_change = lc_number_field(fit, "least_change"),
        .lowest = lc_number_field(fit, "lowest"),
        .scale = strcmp(scale, "whole") == 0    ? LC_WHOLE_SCALE
                 : strcmp(scale, "linear") == 0 ? LC_LINEAR_SCALE
                                                : LC_LOG_SCALE};
    cJSON_ArrayForEach(probe, cJSON_GetObjectItemCaseSensitive(fit, "probes")) {
        if (mistake.probe_count < LC_MAX_PROBES)
            mistake.probes[mistake.probe_count++] = cJSON_GetNumberValue(probe);
    }
    return mistake;
}

static lc_status list_mistakes(searching *self, lc_error *error) {
    const lc_session *session = self->search.session;
    cJSON *request = lc_new_message("list");
    cJSON_AddNumberToObject(request, "step", lc_site_index(session, self->search.site));
    LC_TRY(lc_send_message(&session->channel, request, error));
    LC_TRY(lc_receive_message(&session->channel, &self->listed, error));
    self->search.is_deep = lc_number_field(self->listed, "layers") > 1;
    const cJSON *items = cJSON_GetObjectItemCaseSensitive(self->listed, "mistakes"), *item;
    cJSON_ArrayForEach(item, cJSON_GetObjectItemCaseSensitive(self->listed, "failures")) {
        lc_add_message(&session->walk->result->warnings, "the replay could not try %s",
                       cJSON_IsString(item) ? item->valuestring : "a candidate");
    }
    /* Over many layers, a near tie spreads to all later rows, and so does any change that tips it.
     */
    const lc_site *site = self->search.site;
    if (self->search.is_deep && site->layout.may_hold_experts && site->ratio < LC_DEEP_FAULT_RATIO)
        return LC_OK;
    if (!(self->mistakes = lc_allocate(cJSON_GetArraySize(items), sizeof *self->mistakes)))
        return lc_out_of_memory(error);
    cJSON_ArrayForEach(item, items) {
        const lc_mistake mistake = read_mistake(item);
        if (!self->search.is_faint || (mistake.is_small && !self->search.is_deep))
            self->mistakes[self->count++] = mistake;
    }
    return LC_OK;
}

/* A trial leaves out what came before the site. Where that changes the result, as when a model
 * hands more than one tensor from layer to layer, trials leave out less from then on. */
static lc_status run_plainly(lc_search *search, lc_error *error) {
    for (lc_session *session = search->session;; session->skip--) {
        free(search->plain.difference);
        search->plain.difference = NULL;
        LC_TRY(lc_try_mistake(search, NULL, 0, false, &search->plain, error));
        const lc_site *site = search->site;
        const double rounding = (double)site->layout.count * LC_FLOAT32_NOISE * LC_FLOAT32_NOISE;
        if (fabs(search->plain.left.squares - site->errors.squares) <=
                0.01 * site->errors.squares + rounding ||
            !session->skip)
            return LC_OK;
    }
}

/* A large mistake changes how noisy the module is. */
static lc_status measure_noise(const lc_search *search, const lc_mistake *mistake,
                               const lc_trial *trial, lc_levels *noise, lc_error *error) {
    const lc_row_layout *layout = &search->site->layout;
    lc_sketch *sketches = lc_allocate_unfilled(2, sizeof *sketches);
    lc_trial noisy = {0};
    lc_status status = sketches ? lc_try_mistake(search, mistake, trial->value, true, &noisy, error)
                                : lc_out_of_memory(error);
    if (status == LC_OK && noisy.difference && isfinite(noisy.left.all)) {
        lc_draw_sketch(layout, trial->difference, &sketches[0]);
        lc_draw_sketch(layout, noisy.difference, &sketches[1]);
        if (!lc_measure_distance(layout, &sketches[0], &sketches[1], noise))
            status = lc_out_of_memory(error);
        *noise = lc_port_noise(search->session, *noise);
    }
    free(noisy.difference);
    free(sketches);
    return status;
}

static double least_change(const lc_session *session, const lc_site *site) {
    return fmax(fmax(LEAST_UNITS * lc_port_unit(session), LC_FLOAT32_NOISE), site->miss.all);
}

static bool is_in_the_error(const lc_search *search, const lc_mistake *mistake,
                            const lc_trial *trial) {
    const lc_projection *seen = &trial->projection;
    const lc_site *site = search->site;
    if (!(fabs(seen->share - 1) <= SHARE_ROOM) || seen->size < least_change(search->session, site))
        return false;
    if (mistake->probe_count && fabs(trial->value - mistake->right) <= mistake->least_change)
        return false;
    if (search->is_deep)
        return seen->cosine >= (seen->rows < FEW_ROWS ? CLOSE_COSINE : DEEP_COSINE);
    return seen->share >=
           (mistake->probe_count ? LEAST_FITTED_SCORE : LEAST_SCORE) * seen->share_error;
}

/* Of two that do the same, the likelier stays. Over many layers the rows that a mistake leaves
 * alone hold most of the noise, so the cosines decide, and a close rival leaves the cause in doubt.
 */
static bool does_better(searching *self, const lc_mistake *mistake, const lc_trial *trial) {
    if (!self->proved)
        return true;
    if (!self->search.is_deep)
        return trial->left.squares < 0.9999 * self->proof.left.squares;
    const double left = 1 - pow(trial->projection.cosine, 2),
                 best = 1 - pow(self->proof.projection.cosine, 2);
    self->has_rival |= strcmp(mistake->id, self->proved->id) != 0 &&
                       fmin(left, best) > CLOSE_RIVAL * fmax(left, best);
    return left < CLOSE_RIVAL * best;
}

static lc_status judge(searching *self, const lc_mistake *mistake, const lc_trial *trial,
                       lc_error *error) {
    const lc_search *search = &self->search;
    self->is_past_relatives =
        search->is_deep && self->proved && trial->projection.cosine < DEEP_COSINE;
    if (!is_in_the_error(search, mistake, trial) || !does_better(self, mistake, trial))
        return LC_OK;
    lc_levels noise = search->site->noise;
    if (trial->projection.cosine >= CLOSE_COSINE)
        LC_TRY(measure_noise(search, mistake, trial, &noise, error));
    const double ratio = lc_noise_ratio(&trial->left, &noise);
    if (!(ratio <= (search->is_deep ? DEEP_LEFT_RATIO : LEFT_RATIO)))
        return LC_OK;
    self->proved = mistake;
    self->proof = (lc_proof){.value = mistake->probe_count ? trial->value : NAN,
                             .left_ratio = ratio,
                             .left = trial->left,
                             .noise = noise,
                             .projection = trial->projection};
    return LC_OK;
}

/* From 0, the likeliest, to 3; or -1 for one that leaves rows alone which are wrong. */
static int rank_of(const searching *self, const lc_mistake *mistake) {
    const lc_site *site = self->search.site;
    for (int group = 0; group < (int)mistake->first_rows; group++)
        if (lc_group_ratio(&site->errors, &site->noise, (lc_row_group)group) > LC_FAULT_RATIO)
            return -1;
    int first = 0;
    while (first < LC_GROUP_COUNT &&
           site->errors.groups[first] <= LEFT_RATIO * site->noise.groups[first])
        first++;
    const int nearest = first == LC_LATER_ROWS ? LC_IMAGE_ROWS : first % LC_GROUP_COUNT;
    return 2 * mistake->is_unlikely + ((int)mistake->first_rows != nearest);
}

/* Once a mistake is nearly all of the error, or clearly leaves only noise, none but its near
 * relatives can do better. All mistakes in decoding are such. */
static bool is_final(const lc_proof *proof) {
    return proof->projection.cosine >= CLOSE_COSINE ||
           (proof->projection.cosine >= DEEP_COSINE && proof->left_ratio <= FINAL_LEFT_RATIO);
}

static bool is_worth_trying(const searching *self, const lc_mistake *mistake) {
    return !self->proved || !is_final(&self->proof) ||
           (mistake->first_rows == LC_DECODED_ROWS &&
            self->proved->first_rows == LC_DECODED_ROWS) ||
           (strcmp(mistake->id, self->proved->id) == 0 && !self->is_past_relatives);
}

static lc_status try_all(searching *self, lc_error *error) {
    lc_search *search = &self->search;
    LC_TRY(list_mistakes(self, error));
    if (self->count && *search->session->seconds_left > 0)
        LC_TRY(run_plainly(search, error));
    search->remaining = self->count;
    for (int rank = -1; rank < 4; rank++) {
        for (const lc_mistake *each = self->mistakes; each < self->mistakes + self->count; each++) {
            if (rank_of(self, each) != rank)
                continue;
            search->remaining--;
            if (rank < 0 || !is_worth_trying(self, each))
                continue;
            if (*search->session->seconds_left <= 0 || !search->plain.difference) {
                search->session->report->untried++;
                continue;
            }
            lc_trial trial;
            lc_status status = lc_fit_mistake(search, each, &trial, error);
            if (status == LC_OK && trial.difference)
                status = judge(self, each, &trial, error);
            free(trial.difference);
            LC_TRY(status);
        }
    }
    return LC_OK;
}

lc_status lc_search_site(lc_session *session, const lc_site *site, bool is_suspect, lc_proof *proof,
                         lc_error *error) {
    searching self = {.search = {.session = session, .site = site, .is_faint = !is_suspect}};
    const bool has_room = site->errors.worst >= least_change(session, site);
    const lc_status status = has_room ? try_all(&self, error) : LC_OK;
    *proof = self.proof;
    proof->is_deep = self.search.is_deep;
    if (self.proved) {
        proof->is_probable = proof->is_deep && (!is_final(proof) || self.has_rival);
        proof->key = lc_keep_text(session->report, self.proved->key);
        proof->id = lc_keep_text(session->report, self.proved->id);
        proof->words = lc_keep_text(session->report, self.proved->words);
        proof->advice = lc_keep_text(session->report, self.proved->advice);
    }
    free(self.search.plain.difference);
    free(self.mistakes);
    cJSON_Delete(self.listed);
    return status;
}
