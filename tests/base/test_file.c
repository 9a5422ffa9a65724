/* Files and folders, in a temporary folder that is the working one. */
#include "base/file.h"
#include "base/json.h"
#include "tests/support/check.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static ug_error error;

static void put(const char *path, const char *text)
{
    require(ug_file_write(path, text, strlen(text), &error), "%s", error.message);
}

static void check_contents(const char *path, const char *expected)
{
    size_t size;
    char *text = ug_file_read(path, 1 << 20, &size, &error);
    require(text, "%s", error.message);
    assert_string_equal(text, expected);
    assert_int_equal(size, strlen(expected));
    free(text);
}

TEST(writing_creates_folders_and_a_reader_keeps_the_old_file_whole)
{
    put("a/b/file", "old");
    int reader = open("a/b/file", O_RDONLY);
    put("a/b/file", "newer");
    char seen[8] = {0};
    assert_int_equal(pread(reader, seen, sizeof seen - 1, 0), 3);
    assert_string_equal(seen, "old");
    close(reader);
    check_contents("a/b/file", "newer");
}

TEST(a_write_that_fails_leaves_the_old_file_and_no_draft)
{
    put("full/file", "old");
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
    bool written = ug_file_write("full/file", "much too long", 13, &error);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_false(written);
    assert_contains(error.message, "full/file: cannot write it");
    check_contents("full/file", "old");
    assert_true(unlink("full/file") == 0 && rmdir("full") == 0);
}

TEST(a_pipe_is_written_in_place)
{
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    put("pipe", "hello");
    char seen[8] = {0};
    assert_int_equal(read(reader, seen, sizeof seen - 1), 5);
    close(reader);
}

TEST(what_cannot_be_read_or_written_is_named)
{
    size_t size;
    assert_null(ug_file_read("absent", 10, &size, &error));
    assert_contains(error.message, "absent: cannot read it: No such file");
    put("eleven", "12345678901");
    assert_null(ug_file_read("eleven", 10, &size, &error));
    assert_contains(error.message, "eleven: larger than the limit");
    assert_false(ug_file_write("eleven/below", "", 0, &error));
    assert_contains(error.message, "eleven: cannot create the folder");
}

TEST(paths_are_taken_apart_and_a_long_one_is_never_shortened)
{
    ug_path parts[] = {ug_path_parent("a/b/c"), ug_path_parent("/a"), ug_path_parent("a"),
                       ug_path_stem("a.b/c.d.json"), ug_path_stem(".hidden")};
    static const char *const expected[] = {"a/b", "/", ".", "c.d", ".hidden"};
    for (int i = 0; i < 5; i++)
        assert_string_equal(parts[i].text, expected[i]);
    char slashes[5000] = {0};
    memset(slashes, '/', sizeof slashes - 1);
    ug_path path = ug_path_of(".%sabsent", slashes);
    assert_false(ug_is_folder(path.text));
}

static bool note(const char *path, void *text, ug_error *problem)
{
    ug_text_join(text, " ", "%s", path);
    return !strstr(path, "stop") || ug_fail(problem, UG_BAD_INPUT, "stopped");
}

TEST(a_walk_is_sorted_skips_hidden_files_and_links_and_stops_at_a_failure)
{
    static const char *const files[] = {"w/b.json", "w/Z.json", "w/a/c.json", "w/.h.json",
                                        "w/d.txt",  "w/z.json", "w/stop.json"};
    for (int i = 0; i < 7; i++)
        put(files[i], "");
    assert_int_equal(symlink(".", "w/loop"), 0);
    ug_text seen = {0};
    assert_false(ug_folder_walk("w/", ".json", note, &seen, &error));
    assert_string_equal(ug_text_get(&seen), "w/Z.json w/a/c.json w/b.json w/stop.json");
    ug_text_free(&seen);
}

TEST(json_files_may_come_from_windows_and_errors_give_the_line)
{
    put("f.json", "\xEF\xBB\xBF{\r\n\"a\": 1}\r\n");
    json_t *json = ug_json_load("f.json", &error);
    assert_true(json && ug_json_save("g.json", json, &error));
    check_contents("g.json", "{\"a\": 1}\n");
    json_decref(json);
    static const char *const bad[][2] = {{"{\n\"a\": }", "f.json:2:6: not valid JSON"},
                                         {"{\"a\": 1, \"a\": 2}", "duplicate"},
                                         {"\xFF\xFE{", "UTF-16"},
                                         {"", "f.json:1:0"}};
    for (int i = 0; i < 4; i++) {
        put("f.json", bad[i][0]);
        assert_null(ug_json_load("f.json", &error));
        assert_contains(error.message, bad[i][1]);
    }
}

TEST(digests_are_blake2b_of_128_bits)
{
    ug_digest digest = ug_digest_of("abc", 3);
    assert_string_equal(digest.text, "cf4ab791c62b8d2b2109c90275287816");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writing_creates_folders_and_a_reader_keeps_the_old_file_whole),
        cmocka_unit_test(a_write_that_fails_leaves_the_old_file_and_no_draft),
        cmocka_unit_test(a_pipe_is_written_in_place),
        cmocka_unit_test(what_cannot_be_read_or_written_is_named),
        cmocka_unit_test(paths_are_taken_apart_and_a_long_one_is_never_shortened),
        cmocka_unit_test(a_walk_is_sorted_skips_hidden_files_and_links_and_stops_at_a_failure),
        cmocka_unit_test(json_files_may_come_from_windows_and_errors_give_the_line),
        cmocka_unit_test(digests_are_blake2b_of_128_bits),
    };
    char folder[] = P_tmpdir "/ulpgate-test-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 || failed;
}
