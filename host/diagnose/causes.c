/* Every cause that a diagnosis can name. A test requires a row in the docs and a planted fault for
 * each. The stage is where it is usually found. */
#include "core/memory.h"
#include "host/diagnose/result.h"

#include <assert.h>

static const lc_cause_entry causes[] = {
    {"bos-duplicated", "tokens",
     "the chat template already adds it: tokenize with add_special_tokens=False"},
    {"bos-missing", "tokens", "add the BOS token, as the reference's tokenizer does"},
    {"bos-added", "tokens", "do not add a BOS token that the reference lacks"},
    {"placeholder-count", "tokens",
     "repeat the placeholder once for each merged patch of the grid"},
    {"vision-markers-missing", "tokens",
     "place the vision start and end tokens as the reference's processor does"},
    {"vision-markers", "tokens",
     "place the vision start and end tokens as the reference's processor does"},
    {"template-whitespace", "tokens",
     "render the chat template with trim_blocks and lstrip_blocks, and strip the text only where "
     "the reference does"},
    {"token-boundaries", "tokens",
     "tokenize the whole formatted prompt at once, with the reference's tokenizer and its special "
     "tokens"},
    {"video-timestamps", "tokens",
     "divide each sampled frame's index by the video's own frame rate, not by the sampling rate"},
    {"bgr", "pixels", "convert to RGB after decoding; OpenCV gives BGR"},
    {"channel-order", "pixels", "put the channels in the order R, G, B"},
    {"clip-mean-std", "pixels",
     "take image_mean and image_std from the model's preprocessor_config.json"},
    {"mean-std", "pixels",
     "take image_mean and image_std from the model's preprocessor_config.json"},
    {"missing-rescale", "pixels", "divide by 255, then subtract the mean and divide by std"},
    {"tone-curve", "pixels",
     "leave out gamma and colour-profile conversion; Pillow applies neither"},
    {"flipped", "pixels",
     "check the direction and order of rows and columns, and the EXIF orientation"},
    {"rotated", "pixels", "treat the EXIF orientation as the reference does"},
    {"raster-patch-order", "pixels", "list the patches in the reference's order"},
    {"channel-temporal-swapped", "pixels",
     "permute each patch's axes as the reference does, then flatten"},
    {"patch-axis-order", "pixels", "permute each patch's axes as the reference does, then flatten"},
    {"target-size", "pixels",
     "use the reference's limits on the size (for Qwen, min_pixels and max_pixels), its order of "
     "height and width, and its rounding"},
    {"non-finite", "pixels",
     "look inside this step for a division by 0, a fully masked row or memory that was never "
     "written"},
    {"bilinear-resize", "pixels", "resize with the reference's filter; --image names the port's"},
    {"resize-filter", "pixels",
     "resize with the reference's filter, and antialias; --image names the port's"},
    {"double-resize", "pixels", "resize once, straight to the model's size"},
    {"alpha-handling", "pixels", "treat transparency as the reference does"},
    {"exif-orientation", "pixels", "treat the EXIF orientation as the reference does"},
    {"tile-order", "pixels",
     "list the tiles row by row, with the thumbnail where the reference has it"},
    {"image-order", "pixels", "pass the images in the order of their placeholders"},
    {"positions-1d", "positions",
     "build M-RoPE ids from the grid; `logitcheck positions` prints them"},
    {"positions-hw-swapped", "positions", "order the axes time, height, width"},
    {"positions-axes-swapped", "positions", "order the axes time, height, width"},
    {"positions-offset", "positions", "count from 0, and do not count padding"},
    {"positions-after-image", "positions",
     "resume from the image's start plus the longer side of its merged grid"},
    {"positions-decode-delta", "positions",
     "add the prompt's rope delta to each decoded token's index"},
    {"positions-time-step", "positions",
     "check seconds per grid, tokens per second, and where they are truncated"},
    {"reference-positions", "positions",
     "check the reference's version before you change the port"},
    {"norm-eps", "activation", "take the epsilon from the model's config, rms_norm_eps"},
    {"deepstack-dropped", "activation",
     "add each deepstack feature to the image rows once, after its layer"},
    {"deepstack-doubled", "activation",
     "add each deepstack feature to the image rows once, after its layer"},
    {"layer-skipped", "activation",
     "check the loop over the layers, and that each one's output is kept"},
    {"residual-dropped", "activation",
     "add each branch's output to the stream as it is after the branch before"},
    {"scale", "activation", "look for a missing or doubled factor, such as the root of a width"},
    {"offset", "activation", "look for a bias that is missing or added twice"},
    {"channel-scale", "activation", "check this module's weight, and whether a norm adds 1 to it"},
    {"overflow", "activation", "run this module in bfloat16 or float32"},
    {"all-zero", "activation",
     "look for weights that were never loaded, or a dump taken before the module ran"},
    {"attention-scale", "activation",
     "divide the scores by the root of one head's width, or use the config's own scale"},
    {"kv-head-mapping", "activation",
     "give each key and value head to its own run of neighbouring query heads"},
    {"qk-norm", "activation", "apply q_norm and k_norm before the rotation"},
    {"causal-mask-missing", "activation",
     "apply the causal mask in every call that has more than one row"},
    {"sliding-window", "activation",
     "take the window from the config, count the token itself, and use it only in the layers that "
     "have one"},
    {"padding-attended", "activation", "pass the padding's mask on to attention"},
    {"kv-cache", "activation",
     "store each decoded token's key and value at its own place, and attend to them all"},
    {"rope-theta", "activation", "take the base from the config's rope_theta"},
    {"rope-interleaved", "activation",
     "pair the channels as the reference does, by halves or by neighbours, or permute the weights"},
    {"rope-scaling", "activation", "apply the config's rope_scaling, and no other"},
    {"rotary-width", "activation",
     "rotate the share of each head that partial_rotary_factor gives"},
    {"rope-precision", "activation", "keep the rotary frequencies and angles in float32"},
    {"mrope-sections", "activation",
     "share the frequencies among time, height and width as mrope_section and mrope_interleaved "
     "say"},
    {"activation-function", "activation", "use the function that this tower's hidden_act names"},
    {"gate-up-swapped", "activation",
     "apply the activation to the gate's half of the fused weight"},
    {"router-normalisation", "activation",
     "normalise the chosen experts' weights only as norm_topk_prob says"},
    {"shared-expert", "activation", "add the shared expert's output once, with its gate"},
    {"weight-transposed", "activation", "load this square weight as [outputs, inputs]"},
    {"head-tied", "activation", "load the LM head's own weight, unless tie_word_embeddings is set"},
    {"position-table", "activation",
     "look up or interpolate the learned positions as the reference does"},
    {"pixel-shuffle", "activation", "merge neighbouring patches in the reference's order"},
    {"features-shifted", "activation", "put the first image feature at the first placeholder"},
    {"image-repeated", "activation", "give each image or tile its own features"},
    {"rows-off-by-one", "logits", "store in row t the logits that follow token t"},
    {"rows-shifted", "logits", "store in row t the logits that follow token t"},
    {"logit-scale", "logits", "dump the logits before sampling, and check any logit scale"},
    {"softcap", "logits",
     "apply the config's final_logit_softcapping, and only as often as the reference does"},
    {"nan-text-row", "logits",
     "look for an overflow, a sampler's mask or memory that was never written"},
    {"nan-image-row", "logits",
     "look for an overflow, a sampler's mask or memory that was never written"},
    {"padded-vocabulary", "logits",
     "cut the padding off, or fill it with -inf, before the softmax"},
    {"vocabulary-cut", "logits", "keep the reference's whole vocabulary"},
};

const lc_cause_entry *lc_cause_at(size_t index) {
    return index < LC_COUNT_OF(causes) ? &causes[index] : NULL;
}

lc_cause lc_make_cause(const char *id, double value, bool is_probable) {
    const lc_cause_entry *entry = causes;
    while (strcmp(entry->id, id) != 0) {
        entry++;
        assert(entry < causes + LC_COUNT_OF(causes));
    }
    return (lc_cause){
        .id = entry->id, .advice = entry->advice, .value = value, .is_probable = is_probable};
}
