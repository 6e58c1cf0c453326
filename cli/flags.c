#include "cli/flags.h"

#include "core/decimal.h"
#include "core/error.h"
#include "core/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The index-th flag of all tables together, or NULL. */
static const cli_flag *flag_at(const cli_usage *usage, size_t index) {
    for (size_t t = 0; t < LC_COUNT_OF(usage->tables) && usage->tables[t]; t++)
        for (const cli_flag *flag = usage->tables[t]; flag->name; flag++)
            if (index-- == 0)
                return flag;
    return NULL;
}

static const char *dashes(const cli_flag *flag) {
    return flag->name[1] ? "--" : "-";
}

void cli_print_help(const cli_usage *usage) {
    printf("usage: logitcheck %s\n\n%s\n\n", usage->synopsis, usage->description);
    const cli_flag *flag;
    for (size_t i = 0; (flag = flag_at(usage, i)); i++) {
        if (!flag->help)
            continue;
        const int width =
            printf("  %s%s %s", dashes(flag), flag->name, flag->value_name ? flag->value_name : "");
        printf("%*s %s\n", (int)lc_max(29 - width, 0), "", flag->help);
    }
}

static bool spells(const char *given, size_t length, const char *name) {
    for (size_t i = 0; i < length; i++)
        if ((given[i] == '_' ? '-' : given[i]) != name[i])
            return false;
    return name[length] == '\0';
}

/* Levenshtein distance, for names of less than 64 characters. */
static int edit_distance(const char *given, size_t length, const char *name) {
    int costs[64];
    const int name_length = (int)strnlen(name, LC_COUNT_OF(costs) - 1);
    for (int j = 0; j <= name_length; j++)
        costs[j] = j;
    for (size_t i = 0; i < length; i++) {
        int diagonal = costs[0]++;
        for (int j = 1; j <= name_length; j++) {
            const int replaced = diagonal + ((given[i] == '_' ? '-' : given[i]) != name[j - 1]);
            diagonal = costs[j];
            costs[j] = (int)lc_min(replaced, lc_min(costs[j], costs[j - 1]) + 1);
        }
    }
    return costs[name_length];
}

void cli_keep_if_nearer(const char *given, size_t length, const char *name, cli_spelling *nearest) {
    const int distance = edit_distance(given, length, name);
    if (distance < (nearest->name ? nearest->distance : 5) && 2 * (size_t)distance < length)
        *nearest = (cli_spelling){name, distance};
}

static lc_status find_flag(const cli_usage *usage, const char *word, const cli_flag **found,
                           lc_error *error) {
    const char *name = word + (word[1] == '-' ? 2 : 1);
    const size_t length = strcspn(name, "=");
    cli_spelling nearest = {0};
    for (size_t i = 0; (*found = flag_at(usage, i)); i++) {
        if (spells(name, length, (*found)->name) && (word[1] == '-' || length == 1))
            return LC_OK;
        cli_keep_if_nearer(name, length, (*found)->name, &nearest);
    }
    const int shown = (int)strcspn(word, "=");
    if (nearest.name)
        return lc_fail(error, LC_ERROR_ARGUMENT, "unknown flag %.*s; did you mean %s%s?", shown,
                       word, nearest.name[1] ? "--" : "-", nearest.name);
    return lc_fail(error, LC_ERROR_ARGUMENT, "unknown flag %.*s; --help lists them", shown, word);
}

static lc_status add_word(cli_words *words, const char *word, lc_error *error) {
    const char **items = lc_grow(words->items, words->count, sizeof *items);
    if (!items)
        return lc_out_of_memory(error);
    items[words->count++] = word;
    words->items = items;
    return LC_OK;
}

lc_status cli_add_path(cli_paths *paths, cli_path path, lc_error *error) {
    size_t place = path.target ? 0 : paths->count;
    while (place < paths->count && paths->items[place].target != path.target)
        place++;
    if (place == paths->count) {
        cli_path *items = lc_grow(paths->items, paths->count, sizeof *items);
        if (!items)
            return lc_out_of_memory(error);
        *paths = (cli_paths){items, paths->count + 1};
    }
    paths->items[place] = path;
    return LC_OK;
}

static bool find_choice(const char *choices, const char *value, int *index) {
    for (*index = 0; *choices; ++*index) {
        const size_t length = strcspn(choices, "|");
        if (strncasecmp(choices, value, length) == 0 && !value[length])
            return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

static lc_status store_value(const cli_flag *flag, const char *value, lc_error *error) {
    const char *end = value + strlen(value);
    const char *needed = NULL;
    if (flag->is_on) {
        *flag->is_on = strcasecmp(value, "true") == 0;
        if (!*flag->is_on && strcasecmp(value, "false") != 0)
            needed = "no value, true or false";
    } else if (flag->number) {
        if (lc_parse_double(value, end, flag->number) != end ||
            !(*flag->number >= 0 && isfinite(*flag->number)))
            needed = "a finite number that is not negative";
    } else if (flag->integer) {
        if (lc_parse_integer(value, end, flag->integer) != end || *flag->integer < 0)
            needed = "a whole number that is not negative";
    } else if (flag->choice) {
        if (!find_choice(flag->value_name, value, flag->choice))
            needed = flag->value_name;
    } else if (!*value) {
        needed = "a value";
    } else if (flag->each) {
        return add_word(flag->each, value, error);
    } else {
        *flag->text = value;
    }
    if (needed)
        return lc_fail(error, LC_ERROR_ARGUMENT, "%s%s takes %s, not '%s'", dashes(flag),
                       flag->name, needed, value);
    return LC_OK;
}

/* Leaves *word on the last one that it used. */
static lc_status take_flag(const cli_usage *usage, char **argv, size_t *word, cli_arguments *parsed,
                           lc_error *error) {
    const cli_flag *flag = NULL;
    const lc_status status = find_flag(usage, argv[*word], &flag, error);
    parsed->has_unknown_flag = status != LC_OK;
    LC_TRY(status);
    const char *equals = strchr(argv[*word], '=');
    if (!equals && flag->is_on)
        return store_value(flag, "true", error);
    const char *value = equals ? equals + 1 : argv[++*word];
    /* Taking the next flag as a file name would silently drop, say, a gate. */
    if (!equals && (!value || strncmp(value, "--", 2) == 0))
        return lc_fail(error, LC_ERROR_ARGUMENT, "%s%s needs a value", dashes(flag), flag->name);
    if (flag->role)
        LC_TRY(
            cli_add_path(&parsed->paths, (cli_path){value, flag->role, *word, flag->text}, error));
    return store_value(flag, value, error);
}

static lc_status take_operand(const cli_usage *usage, char **argv, size_t word,
                              cli_arguments *parsed, lc_error *error) {
    LC_TRY(add_word(&parsed->operands, argv[word], error));
    const bool is_output = usage->ends_with_output && parsed->operands.count == usage->max_operands;
    return cli_add_path(&parsed->paths,
                        (cli_path){argv[word], is_output ? CLI_OUTPUT : CLI_INPUT, word, NULL},
                        error);
}

bool cli_asks_for_help(char **argv) {
    for (char **word = argv + 1; *word && strcmp(*word, "--") != 0; word++)
        if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0)
            return true;
    return false;
}

lc_status cli_parse(const cli_usage *usage, char **argv, cli_arguments *parsed, lc_error *error) {
    if (cli_asks_for_help(argv)) {
        cli_print_help(usage);
        exit(EXIT_SUCCESS);
    }
    bool takes_flags = true;
    for (size_t word = 1; argv[word]; word++) {
        if (takes_flags && strcmp(argv[word], "--") == 0)
            takes_flags = false;
        else if (takes_flags && argv[word][0] == '-' && argv[word][1])
            LC_TRY(take_flag(usage, argv, &word, parsed, error));
        else
            LC_TRY(take_operand(usage, argv, word, parsed, error));
    }
    const cli_words *operands = &parsed->operands;
    if (operands->count > usage->max_operands)
        return lc_fail(error, LC_ERROR_ARGUMENT, "unexpected argument '%s'; usage: logitcheck %s",
                       operands->items[usage->max_operands], usage->synopsis);
    if (operands->count < usage->min_operands)
        return lc_fail(error, LC_ERROR_ARGUMENT, "too few arguments; usage: logitcheck %s",
                       usage->synopsis);
    return LC_OK;
}
