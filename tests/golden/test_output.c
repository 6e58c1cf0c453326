#include "golden/io/output.h"
#include "tests/golden/fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_contents(const char *path, const char *expected) {
    size_t size;
    char *bytes = get_bytes(path, &size);
    assert_string_equal(bytes, expected);
    free(bytes);
}

static void a_failure_leaves_no_trace(void **state) {
    (void)state;
    assert_int_equal(mkdir("folder", 0700), 0);
    put_text("folder/out", "old");
    lc_output *output;
    lc_error error;
    assert_ok(lc_output_open("folder/out", &output, &error));
    assert_ok(lc_output_write(output, "new", 3, &error));
    assert_int_equal(lc_output_close(output, LC_ERROR_DEVICE, &error), LC_ERROR_DEVICE);
    assert_contents("folder/out", "old");
    assert_ok(lc_write_file("folder/out", "new", 3, &error));
    assert_contents("folder/out", "new");
    assert_int_equal(unlink("folder/out"), 0);
    assert_int_equal(rmdir("folder"), 0);
}

static void keeps_links_and_permissions(void **state) {
    (void)state;
    put_text("target", "old");
    assert_int_equal(chmod("target", 0640), 0);
    assert_int_equal(symlink("target", "link"), 0);
    lc_error error;
    assert_ok(lc_write_file("link", "new", 3, &error));
    assert_contents("target", "new");
    struct stat info;
    assert_int_equal(stat("target", &info), 0);
    assert_int_equal(info.st_mode & 0777, 0640);
}

static void continues_an_open_descriptor(void **state) {
    (void)state;
    const int descriptor = open("log", O_WRONLY | O_CREAT, 0600);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", descriptor);
    lc_error error;
    assert_ok(lc_write_file(path, "a", 1, &error));
    assert_ok(lc_write_file(path, "b", 1, &error));
    close(descriptor);
    assert_contents("log", "ab");
}

static void checks_paths_early(void **state) {
    (void)state;
    put_text("input", "x");
    assert_int_equal(link("input", "hard"), 0);
    const char *const inputs[] = {NULL, "missing", "./input:logits"};
    lc_error error;
    assert_ok(lc_check_output_path("fresh", inputs, 3, &error));
    assert_fails(lc_check_output_path("input", inputs, 3, &error), LC_ERROR_ARGUMENT, "overwrite");
    assert_fails(lc_check_output_path("hard", inputs, 3, &error), LC_ERROR_ARGUMENT, "overwrite");
    assert_fails(lc_check_output_path("no/out", inputs, 3, &error), LC_ERROR_IO, "no/out: cannot");
    assert_fails(lc_check_output_path(".", inputs, 3, &error), LC_ERROR_IO, "directory");
    assert_fails(lc_check_output_path("", inputs, 3, &error), LC_ERROR_ARGUMENT, "empty");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_leaves_no_trace),
        cmocka_unit_test(keeps_links_and_permissions),
        cmocka_unit_test(continues_an_open_descriptor),
        cmocka_unit_test(checks_paths_early),
    };
    return run_in_temporary_folder(tests);
}
