/* Each value in its place, but a function of the right one: a line by channel, or one curve. */
#include "host/diagnose/pixels/detectors.h"

#include <math.h>

/* A fit explains the error when it leaves no more than this share of it. */
#define MAX_LEFT 0.25

/* The port's level is offset + slope * the golden's. */
typedef struct line {
    double offset, slope;
    double residual; /* mean squared */
} line;

/* The slope of a channel with one level is NaN. */
static line fit_line(const lc_pixel_pair *pair, int64_t channel) {
    const int64_t size = lc_channel_size(pair->golden);
    const float *x = pair->golden->levels + channel * size,
                *y = pair->port->levels + channel * size;
    double mean_x = 0, mean_y = 0, xx = 0, xy = 0, yy = 0;
    for (int64_t i = 0; i < size; i++) {
        mean_x += x[i];
        mean_y += y[i];
    }
    mean_x /= (double)size;
    mean_y /= (double)size;
    for (int64_t i = 0; i < size; i++) {
        xx += (x[i] - mean_x) * (x[i] - mean_x);
        xy += (x[i] - mean_x) * (y[i] - mean_y);
        yy += (y[i] - mean_y) * (y[i] - mean_y);
    }
    const double slope = xx > 1e-6 * (double)size ? xy / xx : NAN;
    return (line){mean_y - slope * mean_x, slope, fmax(yy - slope * xy, 0) / (double)size};
}

static bool is_near(const lc_normalisation *solved, const lc_normalisation *known) {
    for (int channel = 0; channel < 3; channel++)
        if (!(fabs(solved->mean[channel] - known->mean[channel]) < 0.003 &&
              fabs(solved->std[channel] / known->std[channel] - 1) < 0.005))
            return false;
    return true;
}

static bool name_mean_and_std(const lc_pixel_pair *pair, const line *lines, double left) {
    const lc_pixel_scale *scale = &pair->golden->scale;
    if (scale->is_guessed)
        return lc_add_cause(pair->result, LC_CAUSE("mean-std", NAN),
                            "each of the port's channels is the golden's times %.3f, %.3f, %.3f, "
                            "plus a constant; undoing that leaves %.2g levels RMS",
                            lines[0].slope, lines[1].slope, lines[2].slope, left);
    lc_normalisation port = {.name = "of no known set"}, golden = {0};
    for (int channel = 0; channel < 3; channel++) {
        golden.std[channel] = 1 / (255 * scale->step[channel]);
        golden.mean[channel] = 0 - scale->black[channel] * golden.std[channel];
        port.std[channel] = golden.std[channel] / lines[channel].slope;
        port.mean[channel] =
            -lc_scaled_value(scale, channel, lines[channel].offset) * port.std[channel];
    }
    const char *id = "mean-std";
    for (int i = 0; i < LC_NORMALISATION_COUNT; i++) {
        if (is_near(&port, &lc_normalisations[i]) && !is_near(&golden, &lc_normalisations[i])) {
            port = lc_normalisations[i];
            id = i == LC_NORMALISE_CLIP ? "clip-mean-std" : id;
        }
    }
    return lc_add_cause(
        pair->result, LC_CAUSE(id, NAN),
        "the port has mean %.3f, %.3f, %.3f and std %.3f, %.3f, %.3f (%s), and the golden mean "
        "%.3f, %.3f, %.3f and std %.3f, %.3f, %.3f; undoing that leaves %.2g levels RMS",
        port.mean[0], port.mean[1], port.mean[2], port.std[0], port.std[1], port.std[2], port.name,
        golden.mean[0], golden.mean[1], golden.mean[2], golden.std[0], golden.std[1], golden.std[2],
        left);
}

bool lc_detect_normalisation(const lc_pixel_pair *pair) {
    const lc_planes *golden = pair->golden;
    const int64_t size = lc_channel_size(golden);
    line lines[3] = {{0}};
    bool lacks_rescale = true, stays_in_bytes = true;
    for (int64_t channel = 0; channel < golden->channels; channel++) {
        const line fit = lines[channel] = fit_line(pair, channel);
        if (!(fit.slope > 1e-6))
            return false;
        for (int64_t i = channel * size; i < (channel + 1) * size; i++)
            pair->scratch[i] = (float)((pair->port->levels[i] - fit.offset) / fit.slope);
        lacks_rescale &= fabs(fit.slope / 255 - 1) < 0.01;
        stays_in_bytes &= fabs(fit.slope * golden->scale.step[channel] - 1) < 0.01 &&
                          fabs(lc_scaled_value(&golden->scale, channel, fit.offset)) < 1 &&
                          fit.slope > 2;
    }
    const lc_gap left = lc_measure_gap(golden, pair->scratch, pair->port->rounding);
    if (!lc_is_tolerable(&left) || left.rms > MAX_LEFT * pair->gap.rms)
        return false;
    if (lacks_rescale || stays_in_bytes)
        return lc_add_cause(
            pair->result, LC_CAUSE("missing-rescale", lines[0].slope),
            "the port's values %s: they grow %.4g times as fast as the golden's; undoing that "
            "leaves %.2g levels RMS",
            stays_in_bytes ? "are still levels from 0 to 255" : "were not divided by 255",
            lines[0].slope, left.rms);
    return golden->channels == 3 && name_mean_and_std(pair, lines, left.rms);
}

/* The port's mean level at each of the golden's. */
typedef struct curve {
    double counts[256], means[256];
    double residual; /* mean squared */
} curve;

static int whole_level(float level) {
    return (int)fminf(fmaxf(level + 0.5F, 0), 255);
}

static void fit_curve(const lc_pixel_pair *pair, curve *fit) {
    const int64_t count = lc_planes_size(pair->golden);
    const float *x = pair->golden->levels, *y = pair->port->levels;
    for (int64_t i = 0; i < count; i++) {
        fit->counts[whole_level(x[i])]++;
        fit->means[whole_level(x[i])] += y[i];
    }
    for (int level = 0; level < 256; level++)
        fit->means[level] /= fmax(fit->counts[level], 1);
    for (int64_t i = 0; i < count; i++) {
        const double error = y[i] - fit->means[whole_level(x[i])];
        fit->residual += error * error / (double)count;
    }
}

/* The exponent of the closest power law, or NaN where that leaves much of the error. */
static double fit_gamma(const lc_pixel_pair *pair, const curve *fit) {
    double best = NAN, least = pow(MAX_LEFT * pair->gap.rms, 2);
    for (int hundredths = 20; hundredths <= 500; hundredths++) {
        double sum = 0;
        for (int level = 0; level < 256; level++)
            sum += fit->counts[level] *
                   pow(255 * pow(level / 255.0, hundredths / 100.0) - fit->means[level], 2);
        sum /= (double)lc_planes_size(pair->golden);
        if (sum < least) {
            least = sum;
            best = hundredths / 100.0;
        }
    }
    return best;
}

/* A curve that was applied before resizing is blurred at edges, so the fit need not be exact. It
 * must beat lines, though, or a wrong mean with a second mistake would pass for a curve. */
bool lc_detect_tone_curve(const lc_pixel_pair *pair) {
    double line_residual = 0;
    for (int channel = 0; channel < 3; channel++) {
        const line straight = fit_line(pair, channel);
        if (!(straight.slope > 0))
            return false;
        line_residual += straight.residual / 3;
    }
    curve fit = {0};
    fit_curve(pair, &fit);
    const double left = sqrt(fit.residual), gamma = fit_gamma(pair, &fit);
    if (left > MAX_LEFT * pair->gap.rms || !(fit.residual < 0.7 * line_residual))
        return false;
    const lc_cause cause = LC_CAUSE("tone-curve", gamma);
    if (isnan(gamma))
        return lc_add_cause(pair->result, cause,
                            "one curve maps the golden's levels to the port's, and leaves %.2g of "
                            "%.3g levels RMS",
                            left, pair->gap.rms);
    return lc_add_cause(pair->result, cause,
                        "the port's levels follow the golden's to the power %.2f; one curve leaves "
                        "%.2g of %.3g levels RMS",
                        gamma, left, pair->gap.rms);
}
