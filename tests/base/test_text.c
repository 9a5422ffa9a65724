/* Strings, names and errors. */
#include "base/text.h"
#include "tests/support/check.h"

TEST(text_grows_and_joins)
{
    ug_text text = {0};
    assert_string_equal(ug_text_get(&text), "");
    ug_text_join(&text, ", ", "%d", 1);
    ug_text_join(&text, ", ", "x ");
    ug_text_add_shape(&text, 2, (int64_t[]){4, 64});
    assert_string_equal(ug_text_get(&text), "1, x (4, 64)");
    ug_text_add(&text, "%9000s", "end");
    assert_int_equal(strlen(ug_text_get(&text)), 9012);
    ug_text_free(&text);
}

TEST(shell_words_are_quoted_only_where_they_must_be)
{
    static const char *const pairs[][2] = {{"a/b-1.py", "a/b-1.py"},
                                           {"", "''"},
                                           {"a b", "'a b'"},
                                           {"$x", "'$x'"},
                                           {"it's", "'it'\\''s'"}};
    for (int i = 0; i < 5; i++) {
        ug_text text = {0};
        ug_text_add_shell_word(&text, pairs[i][0]);
        assert_string_equal(ug_text_get(&text), pairs[i][1]);
        ug_text_free(&text);
    }
}

TEST(formatting_never_cuts_a_character_in_two)
{
    char five[5];
    UG_FORMAT(five, "%s", "abcdef");
    assert_string_equal(five, "abcd");
    UG_FORMAT(five, "%s", "ab€");
    assert_string_equal(five, "ab");
    UG_FORMAT(five, "%s", "a€");
    assert_string_equal(five, "a€");
}

TEST(a_slip_gets_a_suggestion_and_nonsense_gets_none)
{
    static const char *const names[] = {"rms_norm", "rope", "softmax"};
    ug_error error;
    assert_int_equal(ug_choose("op", "ROPE", names, 3, &error), 1);
    assert_int_equal(ug_choose("op", "rmsnorm", names, 3, &error), -1);
    assert_int_equal(error.kind, UG_BAD_INPUT);
    assert_contains(error.message, "did you mean rms_norm?");
    assert_int_equal(ug_nearest("sofmtax", names, 3), 2);
    assert_int_equal(ug_nearest("convolution", names, 3), -1);
    char huge[6000] = {0};
    memset(huge, 'x', sizeof huge - 1);
    assert_int_equal(ug_choose("op", huge, names, 3, &error), -1);
    assert_true(ug_ends_with(error.message, "is not one of rms_norm, rope, softmax"));
}

TEST(lists_split_at_spaces_and_commas)
{
    const char *list = " eps,, offset ", *none = NULL;
    char word[16];
    assert_true(ug_next_word(&list, word, sizeof word));
    assert_string_equal(word, "eps");
    assert_true(ug_next_word(&list, word, sizeof word));
    assert_string_equal(word, "offset");
    assert_false(ug_next_word(&list, word, sizeof word));
    assert_false(ug_next_word(&none, word, sizeof word));
}

TEST(an_error_gains_places_and_keeps_its_kind)
{
    ug_error error;
    ug_error_set(&error, UG_CANNOT_RUN, "no %s", "device");
    ug_error_place(&error, "line %d", 7);
    ug_error_place(&error, "file");
    assert_string_equal(error.message, "file: line 7: no device");
    assert_int_equal(error.kind, UG_CANNOT_RUN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_grows_and_joins),
        cmocka_unit_test(shell_words_are_quoted_only_where_they_must_be),
        cmocka_unit_test(formatting_never_cuts_a_character_in_two),
        cmocka_unit_test(a_slip_gets_a_suggestion_and_nonsense_gets_none),
        cmocka_unit_test(lists_split_at_spaces_and_commas),
        cmocka_unit_test(an_error_gains_places_and_keeps_its_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
