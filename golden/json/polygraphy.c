/* Polygraphy's results and inputs. Each iteration is a record. An array is a whole .npy or
 * torch.save file in base64, which stays in the JSON and is decoded as it is read. */
#include "golden/archive/stored_array.h"
#include "golden/json/json_values.h"
#include "golden/json/readers.h"

#include <stdio.h>
#include <stdlib.h>

/* An array lies at most this deep in its wrappers: LazyArray, then ndarray. */
#define MAX_WRAPPERS 2
#define MAX_RUNNERS 64

typedef struct reader {
    lc_json_cursor *cursor;
    lc_dump *dump;
    lc_loader loader;
    lc_record *record;
    lc_json_word runner; /* empty for inputs */
    lc_messages runners;
} reader;

/* Finds the end of a string that may be gigabytes long. False if it has an escape. */
static bool skip_plain_string(lc_json_cursor *cursor) {
    while (lc_json_fill(cursor)) {
        const size_t available = (size_t)(cursor->end - cursor->next);
        const char *quote = memchr(cursor->next, '"', available);
        if (memchr(cursor->next, '\\', quote ? (size_t)(quote - cursor->next) : available))
            return false;
        cursor->next = quote ? quote + 1 : cursor->end;
        if (quote)
            return true;
    }
    return false;
}

/* Some JSON writers escape the slash, and then the letters have to be copied. */
static lc_status find_letters(reader *self, lc_file_range *letters, lc_error *error) {
    lc_json_cursor *cursor = self->cursor;
    if (!lc_json_take(cursor, '"'))
        return lc_json_unexpected(cursor, "an array in base64", error);
    const int64_t start = lc_json_offset(cursor);
    if (skip_plain_string(cursor)) {
        *letters = (lc_file_range){self->dump->files[0], start, lc_json_offset(cursor) - 1 - start};
        return LC_OK;
    }
    lc_json_seek(cursor, start - 1);
    char *text;
    LC_TRY(lc_start_scratch_range(&self->loader, letters, error));
    LC_TRY(lc_json_read_string(cursor, &text, error));
    const lc_status status = lc_extend_scratch_range(letters, text, strlen(text), error);
    free(text);
    return status;
}

static lc_status open_encoded_file(reader *self, lc_file **file, lc_error *error) {
    lc_file_range letters;
    char last[2];
    LC_TRY(find_letters(self, &letters, error));
    if (letters.size == 0 || letters.size % 4)
        return lc_fail(error, LC_ERROR_FORMAT, "the base64 of an array is cut short");
    LC_TRY(lc_file_read(letters.file, letters.offset + letters.size - 2, 2, last, error));
    const int padding = last[1] != '=' ? 0 : 1 + (last[0] == '=');
    return lc_file_open_base64(letters.file, letters.offset, letters.size / 4 * 3 - padding, file,
                               error);
}

static lc_status read_encoded_file(reader *self, const lc_reader *format, const char *name,
                                   lc_dump *part, lc_error *error) {
    lc_file *file;
    LC_TRY(open_encoded_file(self, &file, error));
    LC_TRY(lc_dump_add_file(part, file, error));
    LC_TRY(format->read(part, file, &(lc_read_options){.threads = 1}, error));
    if (part->record_count != 1 || part->records->tensor_count != 1)
        return lc_fail(error, LC_ERROR_FORMAT, "it is not one array of a supported type");
    LC_TRY(lc_dump_take_files(self->dump, part, error));
    char full_name[2 * sizeof self->runner.text];
    snprintf(full_name, sizeof full_name, "%s%s%s", self->runner.text,
             self->runner.length ? "/" : "", name);
    return lc_record_take_tensor(self->record, full_name, part->records->tensors, error);
}

static lc_status add_array(reader *self, const lc_reader *format, const char *name,
                           lc_error *error) {
    lc_dump *part = lc_allocate(1, sizeof *part);
    const lc_status status = part && (part->path = strdup(self->dump->path))
                                 ? read_encoded_file(self, format, name, part, error)
                                 : lc_out_of_memory(error);
    lc_dump_close(part);
    return status;
}

static lc_status read_wrapped(reader *self, const char *name, int depth, lc_error *error) {
    lc_json_loop loop;
    for (lc_json_begin(&loop, self->cursor, '{'); lc_json_next(&loop, error);) {
        const bool is_wrapper = lc_json_peek(self->cursor) == '{' && depth < MAX_WRAPPERS;
        if (is_wrapper)
            LC_TRY(read_wrapped(self, name, depth + 1, error));
        else if (lc_json_word_is(loop.key, "array"))
            LC_TRY(add_array(self, &lc_npy_reader, name, error));
        else if (lc_json_word_is(loop.key, "tensor"))
            LC_TRY(add_array(self, &lc_zip_reader, name, error));
        else
            LC_TRY(lc_json_skip_value(self->cursor, error));
    }
    return loop.status;
}

static lc_status read_arrays(reader *self, lc_error *error) {
    lc_json_loop loop;
    for (lc_json_begin(&loop, self->cursor, '{'); lc_json_next(&loop, error);) {
        if (!loop.key.length)
            return lc_fail(error, LC_ERROR_LIMIT,
                           "a name is empty, or exceeds the limit of %zu bytes",
                           sizeof loop.key.text - 1);
        const size_t before = self->record->tensor_count;
        const lc_status status = read_wrapped(self, loop.key.text, 1, error);
        if (status != LC_OK)
            lc_prefix_error(error, "'%s'", loop.key.text);
        LC_TRY(status);
        if (self->record->tensor_count == before)
            lc_dump_leave_out(self->dump, loop.key.text, "it holds no array");
    }
    return loop.status;
}

static lc_status read_result(reader *self, lc_error *error) {
    lc_json_loop loop;
    for (lc_json_begin(&loop, self->cursor, '{'); lc_json_next(&loop, error);)
        LC_TRY(lc_json_word_is(loop.key, "outputs") ? read_arrays(self, error)
                                                    : lc_json_skip_value(self->cursor, error));
    return loop.status;
}

static lc_status read_iterations(reader *self, lc_error *error) {
    lc_dump *dump = self->dump;
    lc_json_loop loop;
    for (lc_json_begin(&loop, self->cursor, '['); lc_json_next(&loop, error);) {
        if ((size_t)loop.index == dump->record_count)
            LC_TRY(lc_dump_add_record(dump, &self->record, error));
        self->record = &dump->records[loop.index];
        LC_TRY(self->runner.length ? read_result(self, error) : read_arrays(self, error));
    }
    return loop.status;
}

/* "trt-runner-N0-12/25/26-19:18:59" goes by "trt", and a second one of its kind by "trt2". */
static lc_status name_runner(reader *self, lc_error *error) {
    lc_json_word given;
    LC_TRY(lc_json_read_word(self->cursor, &given, error));
    const char *suffix = strstr(given.text, "-runner");
    const int length =
        (int)lc_min(suffix ? suffix - given.text : MAX_RUNNERS, (int64_t)strcspn(given.text, "/:"));
    char *name = self->runner.text;
    snprintf(name, sizeof self->runner.text, "%.*s", length ? length : 1,
             length ? given.text : "_");
    const size_t stem = strlen(name);
    for (size_t i = 0, repeats = 1; i < self->runners.count; i++)
        if (strcmp(self->runners.items[i], name) == 0)
            snprintf(name + stem, sizeof self->runner.text - stem, "%zu", ++repeats);
    self->runner.length = strlen(name);
    lc_add_message(&self->runners, "%s", name);
    return self->runners.failed ? lc_out_of_memory(error) : LC_OK;
}

static lc_status read_runners(reader *self, lc_error *error) {
    lc_json_loop runners, pair;
    for (lc_json_begin(&runners, self->cursor, '['); lc_json_next(&runners, error);) {
        if (self->runners.count == MAX_RUNNERS)
            return lc_fail(error, LC_ERROR_LIMIT, "exceeds the limit of %d runners", MAX_RUNNERS);
        for (lc_json_begin(&pair, self->cursor, '['); lc_json_next(&pair, error);)
            LC_TRY(pair.index ? read_iterations(self, error) : name_runner(self, error));
        LC_TRY(pair.status);
    }
    return runners.status;
}

/* Leaves the tensors of one runner, under their own names. */
static lc_status keep_runner(lc_record *record, const char *runner, lc_error *error) {
    lc_record kept = {0};
    const size_t length = strlen(runner);
    lc_status status = LC_OK;
    for (size_t i = 0; i < record->tensor_count && status == LC_OK; i++) {
        lc_tensor *tensor = &record->tensors[i];
        if (strncmp(tensor->name, runner, length) == 0 && tensor->name[length] == '/')
            status = lc_record_take_tensor(&kept, tensor->name + length + 1, tensor, error);
    }
    lc_record_free(record);
    *record = kept;
    return status;
}

static lc_status choose_runner(reader *self, lc_error *error) {
    lc_dump *dump = self->dump;
    const char *runner = self->runners.count == 1 ? self->runners.items[0] : NULL;
    for (size_t i = 0; i < self->runners.count && dump->selected; i++) {
        if (strcmp(dump->selected, self->runners.items[i]) == 0) {
            runner = self->runners.items[i];
            free(dump->selected);
            dump->selected = NULL;
        }
    }
    for (size_t i = 0; i < dump->record_count && runner; i++)
        LC_TRY(keep_runner(&dump->records[i], runner, error));
    if (runner)
        dump->part = strdup(runner);
    return runner && !dump->part ? lc_out_of_memory(error) : LC_OK;
}

static lc_status read_file(reader *self, lc_error *error) {
    lc_json_cursor *cursor = self->cursor;
    if (lc_json_peek(cursor) == '[') {
        LC_TRY(read_iterations(self, error));
    } else {
        lc_json_loop loop;
        for (lc_json_begin(&loop, cursor, '{'); lc_json_next(&loop, error);)
            LC_TRY(lc_json_word_is(loop.key, "lst") ? read_runners(self, error)
                                                    : lc_json_skip_value(cursor, error));
        LC_TRY(loop.status);
    }
    if (lc_json_peek(cursor) != LC_JSON_END)
        return lc_json_unexpected(cursor, "the end of the file", error);
    if (!self->dump->record_count)
        return lc_fail(error, LC_ERROR_FORMAT, "Polygraphy's file holds no iteration");
    LC_TRY(choose_runner(self, error));
    for (size_t i = 0; i < self->dump->record_count; i++)
        LC_TRY(lc_check_record_names(&self->dump->records[i], error));
    return LC_OK;
}

lc_status lc_read_polygraphy(lc_json_cursor *cursor, void *user, lc_error *error) {
    reader self = {.cursor = cursor, .dump = user, .loader = {.dump = user}};
    self.dump->format = lc_format_name(LC_FORMAT_POLYGRAPHY);
    const lc_status status = read_file(&self, error);
    lc_messages_free(&self.runners);
    return status;
}
