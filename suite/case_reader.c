#include "suite/case_reader.h"

#include "core/memory.h"
#include "suite/regression.h"
#include "suite/remote.h"

#include <strings.h>

#define MAX_RUNS 10000

typedef struct reader {
    const lc_case_source *source;
    lc_yaml *yaml;
    lc_suite_case *read;
} reader;

static char *read_text(const reader *self, const lc_yaml_entry *entry) {
    return lc_expand_case_text(self->source, self->read->name, lc_yaml_text(self->yaml, entry),
                               entry->value);
}

static void read_list(const reader *self, const lc_yaml_entry *entry, lc_messages *list) {
    lc_yaml_entry item;
    for (size_t i = 0; lc_yaml_item(self->yaml, entry, i, &item); i++) {
        char *text = read_text(self, &item);
        lc_add_message(list, "%s", text ? text : "");
        free(text);
    }
    if (list->failed)
        lc_yaml_out_of_memory(self->yaml);
}

static bool are_one_key(const char *a, const char *b) {
    for (; *a && (*a == *b || (strchr("-_", *a) && *b && strchr("-_", *b))); b++)
        a++;
    return !*a && !*b;
}

/* The entry that counts for a key: the last one among the layers. */
static bool find_key(const reader *self, const char *key, lc_yaml_entry *found) {
    bool is_found = false;
    lc_yaml_entry entry;
    for (size_t layer = 0; layer < self->source->layer_count; layer++) {
        for (size_t i = 0; lc_yaml_pair(self->yaml, &self->source->layers[layer], i, &entry); i++) {
            if (are_one_key(entry.key, key)) {
                *found = entry;
                is_found = true;
            }
        }
    }
    return is_found;
}

static void read_name(const reader *self) {
    const lc_case_source *source = self->source;
    lc_yaml_entry entry;
    if (!find_key(self, "name", &entry)) {
        lc_yaml_refuse(self->yaml, source->layers[1].value, "the case has no name");
        return;
    }
    const char *pattern = lc_yaml_text(self->yaml, &entry);
    lc_text name = {0};
    lc_text_add(&name, pattern);
    for (size_t axis = 0; axis < source->axis_count; axis++)
        if (!lc_names_axis(pattern, source->axes[axis]))
            lc_text_printf(&name, "-{%s}", source->axes[axis]);
    self->read->name =
        name.failed ? NULL : lc_expand_case_text(source, NULL, name.data, entry.value);
    self->read->line = lc_yaml_line(entry.value);
    if (!self->read->name)
        lc_yaml_out_of_memory(self->yaml);
    lc_text_free(&name);
}

static void read_check(const reader *self) {
    static const char *const checks[] = {"compare",   "tensors", "diagnose", "preprocess",
                                         "positions", "check",   "none"};
    lc_yaml_entry entry;
    self->read->check = checks[0];
    if (!find_key(self, "check", &entry))
        return;
    const char *name = lc_yaml_text(self->yaml, &entry);
    for (size_t i = 0; i < LC_COUNT_OF(checks); i++) {
        self->read->check = checks[i];
        if (strcmp(name, checks[i]) == 0)
            return;
    }
    lc_yaml_refuse(
        self->yaml, entry.value,
        "unknown check '%s'; there are compare, tensors, diagnose, preprocess, positions, check "
        "and none",
        name);
}

static void add_input(const reader *self, const char *location, const yaml_node_t *node) {
    if (!location || lc_is_url(location))
        return;
    lc_suite_case *read = self->read;
    lc_suite_input *inputs = lc_grow(read->inputs, read->input_count, sizeof *inputs);
    if (!inputs) {
        lc_yaml_out_of_memory(self->yaml);
        return;
    }
    read->inputs = inputs;
    inputs[read->input_count++] =
        (lc_suite_input){lc_yaml_keep(self->yaml, location), lc_yaml_line(node)};
}

/* "true" or "false" for YAML's other words for them, and otherwise NULL. */
static const char *as_switch(const char *value) {
    static const char *const words[] = {"no", "yes", "off", "on"};
    for (size_t i = 0; i < LC_COUNT_OF(words); i++)
        if (strcasecmp(value, words[i]) == 0)
            return i % 2 ? "true" : "false";
    return NULL;
}

static lc_flag_kind try_flag(const reader *self, const char *key, const char *value, lc_text *flag,
                             lc_error *cause) {
    lc_text_free(flag);
    *flag = (lc_text){0};
    lc_text_printf(flag, "--%s=%s", key, value);
    return flag->failed ? LC_FLAG_REFUSED
                        : self->source->probe(self->read->check, flag->data, cause);
}

static bool add_flag(const reader *self, const lc_yaml_entry *entry, const char *value) {
    lc_messages *flags = &self->read->flags;
    lc_text flag = {0};
    lc_error cause = {LC_ERROR_MEMORY, "out of memory"}, ignored;
    lc_flag_kind kind = try_flag(self, entry->key, value, &flag, &cause);
    /* Only as a second try, since a file or a model may be called "no". */
    if (kind == LC_FLAG_REFUSED && as_switch(value))
        kind = try_flag(self, entry->key, as_switch(value), &flag, &ignored);
    if (kind == LC_FLAG_REFUSED)
        lc_yaml_refuse(self->yaml, entry->value, "%s", cause.message);
    if (kind == LC_FLAG_INPUT)
        add_input(self, value, entry->value);
    if (kind >= LC_FLAG_PLAIN)
        lc_add_message(flags, "%s", flag.data);
    if (kind >= LC_FLAG_PLAIN && strcmp(self->read->check, "diagnose") == 0 &&
        lc_shapes_kl(flag.data) &&
        self->source->probe("compare", flag.data, &ignored) >= LC_FLAG_PLAIN)
        lc_add_message(&self->read->kl_flags, "%s", flag.data);
    if (flags->failed || self->read->kl_flags.failed)
        lc_yaml_out_of_memory(self->yaml);
    lc_text_free(&flag);
    return kind != LC_FLAG_UNKNOWN;
}

/* False when the check has no such flag. */
static bool read_flag(const reader *self, const lc_yaml_entry *entry) {
    if (strcmp(self->read->check, "none") == 0 || strcmp(entry->key, "json") == 0 ||
        strchr(entry->key, '=') || entry->value->type == YAML_MAPPING_NODE)
        return false;
    lc_messages values = {0};
    read_list(self, entry, &values);
    const bool repeats = lc_has_suffix(entry->key, "grid") || strcmp(entry->key, "image") == 0;
    bool is_known = true;
    lc_text joined = {0};
    for (size_t i = 0; i < values.count; i++) {
        lc_text_printf(&joined, "%s%s", i ? "," : "", values.items[i]);
        is_known &= !repeats || add_flag(self, entry, values.items[i]);
    }
    if (joined.failed)
        lc_yaml_out_of_memory(self->yaml);
    if (!repeats || !values.count)
        is_known = add_flag(self, entry, joined.data ? joined.data : "");
    lc_text_free(&joined);
    lc_messages_free(&values);
    return is_known;
}

static void read_requirements(const reader *self, const lc_yaml_entry *mapping) {
    lc_requirements *needs = &self->read->needs;
    lc_yaml_entry entry;
    for (size_t i = 0; lc_yaml_pair(self->yaml, mapping, i, &entry); i++) {
        if (lc_yaml_key_is(&entry, "gpus"))
            needs->gpus = lc_yaml_integer(self->yaml, &entry, 0);
        else if (lc_yaml_key_is(&entry, "gpu_memory_gb"))
            needs->gpu_memory_gb = lc_yaml_number(self->yaml, &entry);
        else if (lc_yaml_key_is(&entry, "compute_capability"))
            needs->compute_capability = lc_yaml_number(self->yaml, &entry);
        else if (lc_yaml_key_is(&entry, "gpu_name") && !needs->gpu_name)
            needs->gpu_name = read_text(self, &entry);
        else
            lc_yaml_refuse(self->yaml, entry.key_node, "unknown requirement '%s'", entry.key);
    }
}

static void read_env(const reader *self, const lc_yaml_entry *mapping) {
    lc_yaml_entry entry;
    for (size_t i = 0; lc_yaml_pair(self->yaml, mapping, i, &entry); i++) {
        char *value = read_text(self, &entry);
        if (!*entry.key || strchr(entry.key, '='))
            lc_yaml_refuse(self->yaml, entry.key_node, "'%s' cannot name a variable", entry.key);
        lc_add_message(&self->read->env, "%s=%s", entry.key, value ? value : "");
        free(value);
    }
}

static void read_metrics(const reader *self, const lc_yaml_entry *mapping) {
    lc_yaml_entry entry;
    for (size_t i = 0; lc_yaml_pair(self->yaml, mapping, i, &entry); i++) {
        const char *direction = lc_yaml_text(self->yaml, &entry);
        if (strcmp(direction, "higher") != 0 && strcmp(direction, "lower") != 0)
            lc_yaml_refuse(self->yaml, entry.value,
                           "'%s' must say which is better: higher or lower", entry.key);
        if (strcmp(entry.key, "seconds") == 0 || strcmp(entry.key, "peak_memory_mb") == 0)
            lc_yaml_refuse(self->yaml, entry.key_node,
                           "'%s' is measured for every case; choose another name", entry.key);
        lc_add_message(*direction == 'h' ? &self->read->higher : &self->read->lower, "%s",
                       entry.key);
    }
}

static bool read_running_key(const reader *self, const lc_yaml_entry *entry) {
    lc_suite_case *read = self->read;
    if (lc_yaml_key_is(entry, "command")) {
        if (entry->value->type != YAML_SEQUENCE_NODE)
            lc_yaml_refuse(self->yaml, entry->value,
                           "'command' must be a list of arguments, since no shell runs it");
        read_list(self, entry, &read->command);
    } else if (lc_yaml_key_is(entry, "timeout")) {
        read->timeout = lc_yaml_number(self->yaml, entry);
    } else if (lc_yaml_key_is(entry, "repeat")) {
        read->repeat = lc_yaml_integer(self->yaml, entry, 1);
    } else if (lc_yaml_key_is(entry, "warmup")) {
        read->warmup = lc_yaml_integer(self->yaml, entry, 0);
    } else if (lc_yaml_key_is(entry, "metrics_file")) {
        read->metrics_file = read_text(self, entry);
    } else if (lc_yaml_key_is(entry, "metrics")) {
        read_metrics(self, entry);
    } else if (lc_yaml_key_is(entry, "tolerance")) {
        read->tolerance = lc_yaml_number(self->yaml, entry);
    } else if (lc_yaml_key_is(entry, "rounds")) {
        read->rounds = lc_yaml_integer(self->yaml, entry, 1);
    } else if (lc_yaml_key_is(entry, "pause")) {
        read->pause = lc_yaml_integer(self->yaml, entry, 0);
    } else if (lc_yaml_key_is(entry, "kl_factor")) {
        read->kl_factor = lc_yaml_number(self->yaml, entry);
    } else {
        return false;
    }
    return true;
}

static bool is_check(const reader *self, const char *name) {
    return strcmp(self->read->check, name) == 0;
}

static bool takes_golden(const reader *self) {
    return is_check(self, "compare") || is_check(self, "tensors") || is_check(self, "diagnose");
}

static bool takes_port(const reader *self) {
    return !is_check(self, "none") && !is_check(self, "check");
}

/* False for a key that means nothing to this case. */
static bool read_key(const reader *self, const lc_yaml_entry *entry) {
    lc_suite_case *read = self->read;
    if (lc_yaml_key_is(entry, "golden") && takes_golden(self)) {
        add_input(self, read->golden = read_text(self, entry), entry->value);
    } else if (lc_yaml_key_is(entry, "port") && takes_port(self)) {
        add_input(self, read->port = read_text(self, entry), entry->value);
    } else if (lc_yaml_key_is(entry, "images") && is_check(self, "preprocess")) {
        read_list(self, entry, &read->images);
        for (size_t i = 0; i < read->images.count; i++)
            add_input(self, read->images.items[i], entry->value);
    } else if (lc_yaml_key_is(entry, "tags")) {
        read_list(self, entry, &read->tags);
    } else if (lc_yaml_key_is(entry, "requires")) {
        read_requirements(self, entry);
    } else {
        return lc_yaml_key_is(entry, "name") || lc_yaml_key_is(entry, "check") ||
               read_running_key(self, entry) || read_flag(self, entry);
    }
    return true;
}

/* YAML sees two keys in a_b and a-b, and the later would silently replace the earlier. */
static void refuse_other_spelling(const reader *self, size_t layer, const lc_yaml_entry *entry) {
    lc_yaml_entry other;
    for (size_t i = 0; lc_yaml_pair(self->yaml, &self->source->layers[layer], i, &other); i++)
        if (are_one_key(other.key, entry->key) && strcmp(other.key, entry->key) != 0)
            lc_yaml_refuse(self->yaml, other.key_node, "'%s' and '%s' are one key, given twice",
                           entry->key, other.key);
}

static void read_layer(const reader *self, size_t layer) {
    lc_yaml_entry entry, counting = {0};
    for (size_t i = 0; lc_yaml_pair(self->yaml, &self->source->layers[layer], i, &entry); i++) {
        refuse_other_spelling(self, layer, &entry);
        bool is_used = true;
        if (lc_yaml_key_is(&entry, "env"))
            read_env(self, &entry);
        else if (lc_yaml_key_is(&entry, "matrix"))
            is_used = layer == 1;
        else if (find_key(self, entry.key, &counting) && counting.key_node == entry.key_node)
            is_used = read_key(self, &entry);
        if (layer == 0)
            self->source->used_defaults[i] |= is_used;
        else if (!is_used)
            lc_yaml_refuse(self->yaml, entry.key_node, "unknown key '%s' for the check %s",
                           entry.key, self->read->check);
    }
}

/* `command: []` may switch off the command of the defaults or of a matrix's case. With none to
 * switch off, it is a command that went missing, and an old port would be judged. */
static bool has_only_empty_commands(const reader *self) {
    bool is_given = false;
    lc_yaml_entry entry, word;
    for (size_t layer = 0; layer < self->source->layer_count; layer++) {
        for (size_t i = 0; lc_yaml_pair(self->yaml, &self->source->layers[layer], i, &entry); i++) {
            if (!lc_yaml_key_is(&entry, "command"))
                continue;
            if (lc_yaml_item(self->yaml, &entry, 0, &word))
                return false;
            is_given = true;
        }
    }
    return is_given;
}

static const char *find_fault(const reader *self) {
    const lc_suite_case *read = self->read;
    if (!*read->name)
        return "needs a name";
    if (is_check(self, "none") && !read->command.count)
        return "needs a command";
    if (takes_port(self) && !read->port)
        return "needs a port";
    if (!read->command.count && has_only_empty_commands(self))
        return "has an empty command";
    if (takes_golden(self) && !read->golden)
        return "needs a golden";
    if (is_check(self, "preprocess") && !read->images.count)
        return "needs images";
    if ((read->metrics_file != NULL) != (read->higher.count + read->lower.count > 0))
        return "needs both metrics and metrics_file, or neither";
    if (read->metrics_file && read->command.count && !read->repeat)
        return "needs `repeat` for its metrics";
    if (read->timeout == 0 || read->kl_factor < 1 || read->tolerance > 1 ||
        lc_max(read->repeat, read->warmup) > MAX_RUNS)
        return "needs a timeout above 0, a kl_factor of at least 1, a tolerance as a share, and at "
               "most 10000 runs";
    if (read->rounds > 10 || read->pause > 3600)
        return "may have at most 10 rounds, and a pause of at most 3600 seconds";

    lc_yaml_entry entry;
    for (size_t i = 0;
         !read->command.count && lc_yaml_pair(self->yaml, &self->source->layers[1], i, &entry); i++)
        if (lc_yaml_key_is(&entry, "repeat") || lc_yaml_key_is(&entry, "metrics"))
            return "has no command to time";
    return NULL;
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Keeps each variable's last value, and sorts them, so that their order is no setting. */
static void normalise_env(lc_messages *env) {
    size_t kept = 0;
    for (size_t i = 0; i < env->count; i++) {
        size_t later = i + 1;
        while (later < env->count &&
               strncmp(env->items[i], env->items[later], strcspn(env->items[i], "=") + 1) != 0)
            later++;
        if (later < env->count)
            free(env->items[i]);
        else
            env->items[kept++] = env->items[i];
    }
    env->count = kept;
    if (kept)
        qsort(env->items, kept, sizeof *env->items, by_text);
}

void lc_read_case(const lc_case_source *source, lc_suite_case *read) {
    const reader self = {source, source->yaml, read};
    *read = (lc_suite_case){
        .timeout = 3600, .warmup = 1, .tolerance = 0.1, .kl_factor = 3, .rounds = 2};
    read_name(&self);
    read_check(&self);
    for (size_t layer = 0; layer < source->layer_count; layer++)
        read_layer(&self, layer);
    normalise_env(&read->env);
    if (read->env.failed || read->higher.failed || read->lower.failed)
        lc_yaml_out_of_memory(self.yaml);
    if (self.yaml->refusal.status == LC_OK && find_fault(&self))
        lc_yaml_refuse(self.yaml, source->layers[1].value, "case '%s' %s", read->name,
                       find_fault(&self));
    if (!read->command.count)
        read->repeat = 0;
}

void lc_free_case(lc_suite_case *read) {
    lc_messages *const lists[] = {&read->flags,   &read->images,    &read->tags,
                                  &read->command, &read->env,       &read->higher,
                                  &read->lower,   &read->idle_axes, &read->kl_flags};
    for (size_t i = 0; i < LC_COUNT_OF(lists); i++)
        lc_messages_free(lists[i]);
    for (size_t i = 0; i < read->input_count; i++)
        free(read->inputs[i].location);
    free(read->inputs);
    free(read->name);
    free(read->golden);
    free(read->port);
    free(read->metrics_file);
    free(read->needs.gpu_name);
}
