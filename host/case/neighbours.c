#include "host/case/neighbours.h"

#include "host/case/residuals.h"

bool lc_is_port_in_order(const lc_pairing *pairing) {
    int64_t rising = 0, falling = 0, last = -1;
    for (const lc_pair *pair = pairing->pairs;
         pair < pairing->pairs + pairing->sides[LC_GOLDEN].count; pair++) {
        if (pair->by == LC_UNPAIRED)
            continue;
        *(pair->port_index > last ? &rising : &falling) += 1;
        last = pair->port_index;
    }
    return pairing->sides[LC_PORT].has_order || (rising >= 3 && rising > 9 * falling);
}

lc_neighbours lc_find_neighbours(const lc_pairing *pairing, int64_t index) {
    lc_neighbours near = {-1, INT64_MAX, false};
    for (int64_t i = 0; i < pairing->sides[LC_GOLDEN].count; i++) {
        const lc_pair *pair = &pairing->pairs[i];
        if (pair->by == LC_UNPAIRED)
            continue;
        near.before = i < index ? pair->port_index : near.before;
        near.after = i > index && near.after == INT64_MAX ? pair->port_index : near.after;
        near.is_kind_dumped =
            near.is_kind_dumped ||
            lc_are_one_kind(pair->golden->name, pairing->pairs[index].golden->name);
    }
    return near;
}

lc_expectation lc_expectation_of(const lc_pairing *pairing, int64_t index) {
    lc_expectation found = LC_FIRST_OF_ITS_KIND;
    for (const lc_pair *pair = pairing->pairs;
         pair < pairing->pairs + index && found != LC_EXPECTED; pair++)
        if (lc_are_one_kind(pair->golden->name, pairing->pairs[index].golden->name))
            found = pair->by == LC_BY_NAME || pair->by == LC_BY_VALUE ? LC_EXPECTED : LC_UNEXPECTED;
    return found;
}

bool lc_has_lone_residual(const lc_pairing *pairing, const lc_pair *own) {
    if (!own->residual)
        return false;
    for (const lc_pair *pair = pairing->pairs; pair < own; pair++)
        if (pair->by && !pair->residual && lc_are_one_kind(pair->golden->name, own->golden->name))
            return true;
    return false;
}

int lc_usual_residual(const lc_pairing *pairing, int64_t index) {
    for (const lc_pair *other = pairing->pairs;
         other < pairing->pairs + pairing->sides[LC_GOLDEN].count; other++)
        if (other->residual &&
            lc_are_one_kind(other->golden->name, pairing->pairs[index].golden->name) &&
            lc_with_residual(&pairing->sides[LC_GOLDEN], index, other->residual).first)
            return other->residual;
    return 0;
}

/* How many of the same module in the two layers before are paired; -1 without two such layers. */
static int count_paired_before(const lc_pairing *pairing, const lc_pair *own) {
    int seen = 0, paired = 0;
    for (const lc_pair *pair = own; pair > pairing->pairs && seen < 2;) {
        pair--;
        const bool is_alike = lc_are_one_kind(pair->golden->name, own->golden->name);
        seen += is_alike;
        paired += is_alike && pair->by != LC_UNPAIRED;
    }
    return seen == 2 ? paired : -1;
}

/* Within the stray's own layer or the next. NULL for none. */
static lc_pair *find_gap(lc_pairing *pairing, lc_pair *stray) {
    int layers = 0;
    for (lc_pair *pair = stray + 1;
         pair < pairing->pairs + pairing->sides[LC_GOLDEN].count && layers < 2; pair++) {
        const bool is_alike = lc_are_one_kind(pair->golden->name, stray->golden->name);
        if (is_alike && pair->by != LC_UNPAIRED)
            return NULL;
        layers += is_alike;
        if (pair->by == LC_UNPAIRED &&
            lc_shapes_equal(&pair->golden->shape, &stray->golden->shape) &&
            count_paired_before(pairing, pair) == 2)
            return pair;
    }
    return NULL;
}

void lc_move_strays(lc_pairing *pairing) {
    for (lc_pair *pair = pairing->pairs; pair < pairing->pairs + pairing->sides[LC_GOLDEN].count;
         pair++) {
        lc_pair *gap = pair->by == LC_BY_VALUE && count_paired_before(pairing, pair) == 0
                           ? find_gap(pairing, pair)
                           : NULL;
        if (!gap)
            continue;
        *gap = (lc_pair){gap->golden,    pair->port,        pair->port_index,
                         LC_BY_POSITION, pair->arrangement, .expected = {.first = gap->golden}};
        *pair = (lc_pair){.golden = pair->golden};
    }
}
