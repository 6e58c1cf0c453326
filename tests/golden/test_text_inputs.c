/* Token lists, JSON documents and tokenizers. */
#include "golden/integer_list.h"
#include "golden/json/json_document.h"
#include "golden/json/tokenizer.h"
#include "tests/golden/fixture.h"

static void reads_token_lists(void **state) {
    (void)state;
    const int64_t expected[] = {1, -2, 3};
    put_text("list.txt", "\xef\xbb\xbf"
                         "1\r\n-2\r\n3\r\n");
    put_text("two.jsonl", "{\"tokens\": [1, -2], \"x\": [0]}\n{\"input_ids\": [[3]], \"x\": [0]}");
    put_npy("ids.npy", 1, "{'descr':'<i8','fortran_order':False,'shape':(3,)}", expected, 24);
    static const char *const arguments[] = {"1,-2,3",   " [1, -2 ,3] ", "1 -2 3",
                                            "list.txt", "two.jsonl",    "ids.npy"};
    int64_t *tokens;
    size_t count;
    lc_error error;
    for (size_t i = 0; i < LC_COUNT_OF(arguments); i++) {
        assert_ok(lc_read_token_list(arguments[i], &tokens, &count, &error));
        assert_int_equal(count, 3);
        assert_memory_equal(tokens, expected, sizeof expected);
        free(tokens);
    }
    static const char *const bad[] = {"",    "[]",    "1,,2", "1,",
                                      "1-2", "1,2.5", "[1,2", "99999999999999999999"};
    for (size_t i = 0; i < LC_COUNT_OF(bad); i++)
        assert_int_equal(lc_read_token_list(bad[i], &tokens, &count, &error), LC_ERROR_ARGUMENT);
    assert_fails(lc_read_token_list("absent.txt", &tokens, &count, &error), LC_ERROR_IO, "absent");
}

static void checks_json_documents(void **state) {
    (void)state;
    cJSON *document;
    lc_error error;
    put_text("config", "\xef\xbb\xbf{\"a\": 1}\n");
    assert_ok(lc_load_json("config", &document, &error));
    cJSON_Delete(document);
    put_text("config", "{\n\"a\": x}");
    assert_fails(lc_load_json("config", &document, &error), LC_ERROR_FORMAT,
                 "config: invalid JSON at line 2, column 6");
    assert_fails(lc_parse_json("", 0, &document, &error), LC_ERROR_FORMAT, "invalid");
    char deep[2 * 65];
    memset(deep, '[', 65);
    memset(deep + 65, ']', 65);
    assert_fails(lc_parse_json(deep, sizeof deep, &document, &error), LC_ERROR_LIMIT, "nesting");
    assert_ok(lc_parse_json(deep + 1, sizeof deep - 2, &document, &error));
    cJSON_Delete(document);
}

static lc_tokenizer *open_tokenizer(const char *json) {
    put_text("tokenizer.json", json);
    lc_tokenizer *tokenizer;
    lc_error error;
    assert_ok(lc_tokenizer_open(".", &tokenizer, &error));
    return tokenizer;
}

static void assert_token(const lc_tokenizer *tokenizer, int64_t id, const char *expected,
                         size_t expected_length) {
    size_t length;
    const char *bytes = lc_token_bytes(tokenizer, id, &length);
    require(bytes, "no token %d", (int)id);
    assert_int_equal(length, expected_length);
    assert_memory_equal(bytes, expected, length);
}

static void decodes_byte_level_tokens(void **state) {
    (void)state;
    lc_tokenizer *tokenizer = open_tokenizer(
        "{\"added_tokens\": [{\"id\": 9, \"content\": \"<\\u0120>\"}],"
        "\"decoder\": {\"type\": \"Sequence\", \"decoders\": [{\"type\": \"ByteLevel\"}]},"
        "\"model\": {\"vocab\": {\"\\u0120a\\u010a\": 2, \"x\": 9,"
        "\"\\u0100\\u0121\\u0142\\u0143\\u00e9\": 0}}}");
    assert_token(tokenizer, 2, " a\n", 3);
    assert_token(tokenizer, 0, "\0\x7f\xa0\xad\xe9", 5);
    assert_token(tokenizer, 9, "<\xc4\xa0>", 4);
    size_t length;
    for (int id = -1; id < 12; id += 2)
        assert_int_equal(lc_token_bytes(tokenizer, id, &length) != NULL, id == 9);
    lc_tokenizer_close(tokenizer);
}

static void decodes_unigram_tokens(void **state) {
    (void)state;
    lc_tokenizer *tokenizer =
        open_tokenizer("{\"model\": {\"vocab\": [[\"\\u2581a\\u2581\", -1], [\"<0x0A>\", 0]]}}");
    assert_token(tokenizer, 0, " a ", 3);
    assert_token(tokenizer, 1, "\n", 1);
    lc_tokenizer_close(tokenizer);
    put_text("other.json", "{\"vocab_size\": 3}");
    lc_error error;
    assert_fails(lc_tokenizer_open("other.json", &tokenizer, &error), LC_ERROR_FORMAT, "vocab");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_token_lists),
        cmocka_unit_test(checks_json_documents),
        cmocka_unit_test(decodes_byte_level_tokens),
        cmocka_unit_test(decodes_unigram_tokens),
    };
    return run_in_temporary_folder(tests);
}
