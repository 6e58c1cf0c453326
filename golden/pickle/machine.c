/* The stack machine of pickle protocols 2 to 5. It never recurses. */
#include "core/decimal.h"
#include "golden/pickle/stages.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Named as in Python's pickletools. */
enum opcode {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    POP = '0',
    POP_MARK = '1',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    BINFLOAT = 'G',
    INT = 'I',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINPERSID = 'Q',
    REDUCE = 'R',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    BUILD = 'b',
    GLOBAL = 'c',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    NEWOBJ = 0x81,
    TUPLE1 = 0x85,
    TUPLE2 = 0x86,
    TUPLE3 = 0x87,
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    LONG1 = 0x8a,
    LONG4 = 0x8b,
    SHORT_BINUNICODE = 0x8c,
    BINUNICODE8 = 0x8d,
    BINBYTES8 = 0x8e,
    EMPTY_SET = 0x8f,
    ADDITEMS = 0x90,
    FROZENSET = 0x91,
    STACK_GLOBAL = 0x93,
    MEMOIZE = 0x94,
    FRAME = 0x95,
    BYTEARRAY8 = 0x96,
    NEXT_BUFFER = 0x97
};

/* The bytes of the number that follows an opcode. */
static const uint8_t operand_bytes[256] = {
    [PROTO] = 1,       [BININT1] = 1,         [BINGET] = 1,         [BINPUT] = 1,
    [LONG1] = 1,       [SHORT_BINSTRING] = 1, [SHORT_BINBYTES] = 1, [SHORT_BINUNICODE] = 1,
    [BININT2] = 2,     [BININT] = 4,          [BINBYTES] = 4,       [BINSTRING] = 4,
    [BINUNICODE] = 4,  [LONG_BINGET] = 4,     [LONG_BINPUT] = 4,    [LONG4] = 4,
    [BINUNICODE8] = 8, [BINBYTES8] = 8,       [BYTEARRAY8] = 8,     [BINFLOAT] = 8,
    [FRAME] = 8};

typedef struct machine {
    lc_pickle *pickle;
    lc_file *file;
    int64_t at, end, frame_end;
    int64_t window_start, window_end;
    char window[1 << 14];
    lc_values stack, marks, memo;
    size_t memo_entries; /* the slots that are in use */
} machine;

static const lc_value a_set = {.kind = LC_VALUE_OPAQUE, .what = "it is a set"};

static lc_status need(const machine *self, uint64_t size, lc_error *error) {
    if (size > (uint64_t)(self->end - self->at))
        return lc_fail(error, LC_ERROR_FORMAT, "truncated: the pickle ends too early");
    return LC_OK;
}

/* At most 8 bytes, little-endian. */
static lc_status take(machine *self, int64_t size, uint64_t *number, lc_error *error) {
    if (self->at + size > self->window_end) {
        LC_TRY(need(self, (uint64_t)size, error));
        self->window_start = self->at;
        self->window_end = lc_min(self->end, self->at + (int64_t)sizeof self->window);
        LC_TRY(lc_file_read(self->file, self->at, (size_t)(self->window_end - self->at),
                            self->window, error));
    }
    *number = 0;
    memcpy(number, self->window + (self->at - self->window_start), (size_t)size);
    self->at += size;
    return LC_OK;
}

static lc_status take_line(machine *self, lc_word *word, lc_error *error) {
    for (size_t i = 0; i < sizeof word->text; i++) {
        uint64_t byte;
        LC_TRY(take(self, 1, &byte, error));
        word->text[i] = (char)(byte == '\n' ? 0 : byte);
        if (byte == '\n')
            return LC_OK;
    }
    return lc_bad_pickle(error, "a name or a number does not end");
}

static lc_status push(machine *self, lc_value value, lc_error *error) {
    return lc_push_value(self->pickle, &self->stack, value, error);
}

static lc_status push_integer(machine *self, lc_value_kind kind, int64_t integer, lc_error *error) {
    return push(self, (lc_value){.kind = kind, .integer = integer}, error);
}

static lc_status push_new(machine *self, lc_value_kind kind, lc_error *error) {
    lc_value value;
    LC_TRY(lc_new_value(self->pickle, kind, &value, error));
    return push(self, value, error);
}

static size_t count_since_mark(const machine *self) {
    const lc_values *marks = &self->marks;
    return self->stack.count - (marks->count ? (size_t)marks->items[marks->count - 1].integer : 0);
}

/* *items stays valid until the next push. */
static lc_status peek(const machine *self, size_t count, lc_value **items, lc_error *error) {
    if (count > count_since_mark(self) || !self->stack.items)
        return lc_bad_pickle(error, "its stack is empty");
    *items = self->stack.items + self->stack.count - count;
    return LC_OK;
}

static lc_status pop_mark(machine *self, size_t *count, lc_error *error) {
    if (self->marks.count == 0)
        return lc_bad_pickle(error, "a mark is missing");
    *count = count_since_mark(self);
    self->marks.count--;
    return LC_OK;
}

static lc_status push_string(machine *self, lc_value_kind kind, uint64_t size, lc_error *error) {
    lc_value value;
    LC_TRY(need(self, size, error));
    LC_TRY(lc_new_value(self->pickle, kind, &value, error));
    value.object->range = (lc_file_range){self->file, self->at, (int64_t)size};
    self->at += (int64_t)size;
    return push(self, value, error);
}

static lc_status push_long(machine *self, uint64_t size, lc_error *error) {
    LC_TRY(need(self, size, error));
    if (size > sizeof(int64_t)) {
        self->at += (int64_t)size;
        return push(self, (lc_value){.kind = LC_VALUE_OPAQUE, .what = "it does not fit in int64"},
                    error);
    }
    uint64_t bits;
    LC_TRY(take(self, (int64_t)size, &bits, error));
    const uint64_t sign = size ? UINT64_C(1) << (8 * size - 1) : 0;
    return push_integer(self, LC_VALUE_INTEGER, (int64_t)((bits ^ sign) - sign), error);
}

/* Python 2 writes an int of more than 32 bits as text, in every protocol. */
static lc_status push_decimal(machine *self, lc_error *error) {
    lc_word digits;
    int64_t integer;
    LC_TRY(take_line(self, &digits, error));
    const char *const end = digits.text + strlen(digits.text);
    if (lc_parse_integer(digits.text, end, &integer) != end ||
        (digits.text[0] == '0' && digits.text[1]))
        return lc_bad_pickle(error, "an integer is not in plain digits");
    return push_integer(self, LC_VALUE_INTEGER, integer, error);
}

static lc_status push_float(machine *self, uint64_t big_endian, lc_error *error) {
    const uint64_t bits = __builtin_bswap64(big_endian);
    lc_value value = {.kind = LC_VALUE_FLOAT};
    memcpy(&value.real, &bits, sizeof bits);
    return push(self, value, error);
}

static lc_status make_tuple(machine *self, size_t count, lc_error *error) {
    lc_value tuple, *items = NULL;
    if (count)
        LC_TRY(peek(self, count, &items, error));
    LC_TRY(lc_new_value(self->pickle, LC_VALUE_TUPLE, &tuple, error));
    for (size_t i = 0; i < count; i++)
        LC_TRY(lc_push_value(self->pickle, &tuple.object->values, items[i], error));
    self->stack.count -= count;
    return push(self, tuple, error);
}

/* Moves the top `count` values into the list or dict below them. */
static lc_status fill(machine *self, lc_value_kind kind, size_t count, lc_error *error) {
    lc_value *items;
    LC_TRY(peek(self, count + 1, &items, error));
    if (items[0].kind != kind || (kind == LC_VALUE_DICT && count % 2))
        return lc_bad_pickle(error, "items are added to something that cannot hold them");
    lc_values *container = &items[0].object->values;
    self->stack.count -= count;
    if (kind == LC_VALUE_LIST)
        return lc_extend_list(self->pickle, container, items + 1, count, error);
    for (size_t i = 1; i <= count; i++)
        LC_TRY(lc_push_value(self->pickle, container, items[i], error));
    return LC_OK;
}

static lc_status use_mark(machine *self, enum opcode opcode, lc_error *error) {
    size_t count;
    LC_TRY(pop_mark(self, &count, error));
    if (opcode == TUPLE)
        return make_tuple(self, count, error);
    if (opcode == APPENDS || opcode == SETITEMS)
        return fill(self, opcode == APPENDS ? LC_VALUE_LIST : LC_VALUE_DICT, count, error);
    self->stack.count -= count;
    if (opcode == ADDITEMS) {
        lc_value *set;
        LC_TRY(peek(self, 1, &set, error));
        if (set->kind != LC_VALUE_OPAQUE)
            return lc_bad_pickle(error, "items are added to something that is not a set");
    }
    return opcode == FROZENSET ? push(self, a_set, error) : LC_OK;
}

static lc_status remember(machine *self, uint64_t index, lc_error *error) {
    lc_value *top;
    LC_TRY(peek(self, 1, &top, error));
    /* Picklers count up, so a far larger index is damage that would only fill the memory. */
    if (index > (uint64_t)self->at + UINT8_MAX)
        return lc_bad_pickle(error, "it numbers more objects than it has bytes");
    while (self->memo.count <= index)
        LC_TRY(lc_push_value(self->pickle, &self->memo, (lc_value){0}, error));
    self->memo_entries += self->memo.items[index].kind == LC_VALUE_ABSENT;
    self->memo.items[index] = *top;
    return LC_OK;
}

static lc_status recall(machine *self, uint64_t index, lc_error *error) {
    if (index >= self->memo.count || self->memo.items[index].kind == LC_VALUE_ABSENT)
        return lc_bad_pickle(error, "it refers to an object that it never stored");
    return push(self, self->memo.items[index], error);
}

static lc_status push_global(machine *self, enum opcode opcode, lc_error *error) {
    lc_word module, name;
    if (opcode == GLOBAL) {
        LC_TRY(take_line(self, &module, error));
        LC_TRY(take_line(self, &name, error));
    } else {
        lc_value *items;
        LC_TRY(peek(self, 2, &items, error));
        LC_TRY(lc_read_word(items[0], &module, error));
        LC_TRY(lc_read_word(items[1], &name, error));
        self->stack.count -= 2;
    }
    lc_value global;
    LC_TRY(lc_find_global(self->pickle, module.text, name.text, &global, error));
    return push(self, global, error);
}

static lc_status reduce(machine *self, lc_error *error) {
    lc_value *items;
    LC_TRY(peek(self, 2, &items, error));
    if (items[0].kind != LC_VALUE_GLOBAL || items[1].kind != LC_VALUE_TUPLE)
        return lc_bad_pickle(error, "it calls something that is not a function");
    if (!items[0].object->global.build)
        return lc_fail(error, LC_ERROR_FORMAT, "the pickle calls '%s', which is refused",
                       items[0].object->global.name);
    self->stack.count--;
    return items[0].object->global.build(self->pickle, items[1], &items[0], error);
}

/* A BatchFeature keeps its entries under "data". */
static lc_status take_entries(machine *self, lc_value state, lc_values *entries, lc_error *error) {
    if (state.kind != LC_VALUE_DICT)
        return lc_bad_pickle(error, "an object's state is no dict");
    const lc_values *given = &state.object->values;
    lc_word key;
    if (given->count && given->items[1].kind == LC_VALUE_DICT &&
        lc_read_word(given->items[0], &key, NULL) == LC_OK && strcmp(key.text, "data") == 0)
        given = &given->items[1].object->values;
    for (size_t i = 0; i < given->count; i++)
        LC_TRY(lc_push_value(self->pickle, entries, given->items[i], error));
    return LC_OK;
}

static lc_status set_state(machine *self, lc_error *error) {
    lc_value *items;
    LC_TRY(peek(self, 2, &items, error));
    self->stack.count--;
    if (items[0].kind == LC_VALUE_DTYPE)
        return lc_set_dtype_state(&items[0].object->type, items[1], error);
    if (items[0].kind == LC_VALUE_ARRAY && !items[0].object->array.is_complete)
        return lc_set_array_state(&items[0].object->array, items[1], error);
    if (items[0].kind == LC_VALUE_DICT && items[0].object->takes_state &&
        !items[0].object->values.count)
        return take_entries(self, items[1], &items[0].object->values, error);
    /* A state dict has the versions of its modules as an attribute, and a cache is read as None. */
    return items[0].kind == LC_VALUE_DICT || items[0].kind == LC_VALUE_NONE
               ? LC_OK
               : lc_bad_pickle(error, "an object has a stray state");
}

static lc_status start_frame(machine *self, uint64_t size, lc_error *error) {
    if (self->at < self->frame_end)
        return lc_bad_pickle(error, "a frame starts inside another");
    LC_TRY(need(self, size, error));
    self->frame_end = self->at + (int64_t)size;
    return LC_OK;
}

static lc_status execute(machine *self, enum opcode opcode, uint64_t operand, lc_error *error) {
    lc_value *top;
    switch (opcode) {
    case PROTO:
        return operand <= 5 ? LC_OK
                            : lc_fail(error, LC_ERROR_FORMAT,
                                      "pickle protocol %" PRIu64 " is not supported", operand);
    case FRAME:
        return start_frame(self, operand, error);
    case MARK:
        return lc_push_value(
            self->pickle, &self->marks,
            (lc_value){.kind = LC_VALUE_INTEGER, .integer = (int64_t)self->stack.count}, error);
    case POP:
        LC_TRY(peek(self, 1, &top, error));
        self->stack.count--;
        return LC_OK;
    case NONE:
        return push_integer(self, LC_VALUE_NONE, 0, error);
    case NEWTRUE:
    case NEWFALSE:
        return push_integer(self, LC_VALUE_BOOL, opcode == NEWTRUE, error);
    case BININT:
    case BININT1:
    case BININT2:
        return push_integer(self, LC_VALUE_INTEGER, (int32_t)operand, error);
    case INT:
        return push_decimal(self, error);
    case LONG1:
    case LONG4:
        return push_long(self, operand, error);
    case BINFLOAT:
        return push_float(self, operand, error);
    case SHORT_BINUNICODE:
    case BINUNICODE:
    case BINUNICODE8:
        return push_string(self, LC_VALUE_TEXT, operand, error);
    case SHORT_BINSTRING:
    case BINSTRING:
        return push_string(self, LC_VALUE_OLD_STRING, operand, error);
    case SHORT_BINBYTES:
    case BINBYTES:
    case BINBYTES8:
    case BYTEARRAY8:
        return push_string(self, LC_VALUE_BYTES, operand, error);
    case EMPTY_LIST:
        return push_new(self, LC_VALUE_LIST, error);
    case EMPTY_DICT:
        return push_new(self, LC_VALUE_DICT, error);
    case EMPTY_SET:
        return push(self, a_set, error);
    case EMPTY_TUPLE:
        return make_tuple(self, 0, error);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        return make_tuple(self, (size_t)opcode - TUPLE1 + 1, error);
    case APPEND:
        return fill(self, LC_VALUE_LIST, 1, error);
    case SETITEM:
        return fill(self, LC_VALUE_DICT, 2, error);
    case TUPLE:
    case APPENDS:
    case SETITEMS:
    case ADDITEMS:
    case FROZENSET:
    case POP_MARK:
        return use_mark(self, opcode, error);
    case BINPUT:
    case LONG_BINPUT:
        return remember(self, operand, error);
    case MEMOIZE:
        return remember(self, self->memo_entries, error);
    case BINGET:
    case LONG_BINGET:
        return recall(self, operand, error);
    case GLOBAL:
    case STACK_GLOBAL:
        return push_global(self, opcode, error);
    case REDUCE:
    case NEWOBJ:
        return reduce(self, error);
    case BUILD:
        return set_state(self, error);
    case BINPERSID:
        LC_TRY(peek(self, 1, &top, error));
        return lc_build_storage(self->pickle, *top, top, error);
    case NEXT_BUFFER:
        return lc_fail(error, LC_ERROR_FORMAT,
                       "the pickle's buffers were saved out of band, so they are not in the file");
    default:
        return lc_fail(error, LC_ERROR_FORMAT,
                       "pickle opcode 0x%02x at byte %" PRId64 " is not supported",
                       (unsigned)opcode, self->at - 1);
    }
}

static lc_status run(machine *self, lc_value *root, lc_error *error) {
    for (;;) {
        const int64_t start = self->at, frame_end = self->frame_end;
        uint64_t opcode, operand;
        LC_TRY(take(self, 1, &opcode, error));
        if (opcode == STOP)
            break;
        LC_TRY(take(self, operand_bytes[opcode], &operand, error));
        LC_TRY(execute(self, (enum opcode)opcode, operand, error));
        if (start < frame_end && self->at > frame_end)
            return lc_bad_pickle(error, "a value runs past the end of its frame");
    }
    if (self->stack.count != 1 || self->marks.count != 0)
        return lc_bad_pickle(error, "it does not end with exactly one object");
    *root = self->stack.items[0];
    return LC_OK;
}

lc_status lc_unpickle(lc_pickle *pickle, lc_file_range *range, lc_value *root, lc_error *error) {
    machine self = {.pickle = pickle,
                    .file = range->file,
                    .at = range->offset,
                    .end = range->offset + range->size};
    const lc_status status = run(&self, root, error);
    *range = (lc_file_range){self.file, self.at, self.end - self.at};
    free(self.stack.items);
    free(self.marks.items);
    free(self.memo.items);
    return status;
}
