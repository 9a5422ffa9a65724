/* Shapes, strides and buffers. */
#include "base/buffer.h"
#include "base/tensor.h"
#include "tests/support/check.h"

TEST(a_scalar_has_one_element)
{
    ug_tensor scalar = {.dtype = UG_BF16};
    assert_int_equal(ug_tensor_elements(&scalar), 1);
    assert_int_equal(ug_tensor_bytes(&scalar), 2);
    assert_int_equal(ug_tensor_width(&scalar), 1);
    assert_int_equal(ug_tensor_span(&scalar), 1);
    assert_true(ug_tensor_is_contiguous(&scalar));
}

TEST(positions_are_row_major)
{
    ug_tensor t = {.rank = 3, .shape = {2, 3, 4}};
    ug_tensor_make_contiguous(&t);
    assert_memory_equal(t.strides, ((int64_t[]){12, 4, 1}), 3 * sizeof(int64_t));
    int64_t index[3];
    ug_tensor_unravel(&t, 21, index);
    assert_memory_equal(index, ((int64_t[]){1, 2, 1}), sizeof index);
}

TEST(the_stride_of_an_axis_of_one_does_not_matter)
{
    ug_tensor t = {.rank = 2, .shape = {1, 4}, .strides = {99, 1}};
    assert_true(ug_tensor_is_contiguous(&t));
    t.shape[0] = 2;
    assert_false(ug_tensor_is_contiguous(&t));
    assert_int_equal(ug_tensor_span(&t), 103);
}

TEST(shapes_are_compared_exactly)
{
    ug_tensor row = {.rank = 1, .shape = {4}}, column = {.rank = 2, .shape = {4, 1}};
    assert_false(ug_tensor_same_shape(&row, &column));
    assert_true(ug_tensor_same_shape(&row, &(ug_tensor){.rank = 1, .shape = {4, 7}}));
}

TEST(copies_and_comparisons_follow_strides_and_leave_gaps_alone)
{
    for (ug_dtype dtype = 0; dtype < UG_DTYPES; dtype++) {
        if (!ug_dtype_is_computed(dtype) || dtype == UG_FP8_E8M0) /* which has no 0 */
            continue;
        int64_t plain[6], spaced[12] = {0};
        ug_dtype_store(plain, (float[]){1, 2, 3, 4, 5, 6}, dtype, 6);
        ug_tensor from = {plain, dtype, 2, {2, 3}, {3, 1}}, to = {spaced, dtype, 2, {2, 3}, {1, 4}};
        ug_tensor_copy(&to, &from);
        static const double expected[12] = {1, 4, 0, 0, 2, 5, 0, 0, 3, 6, 0, 0};
        for (int i = 0; i < 12; i++)
            assert_same(ug_dtype_get(spaced, dtype, i), expected[i]);
        assert_true(ug_tensor_same_bits(&to, &from));
        ((char *)spaced)[10 * ug_dtypes[dtype].bytes - 1] ^= 1;
        assert_false(ug_tensor_same_bits(&to, &from));
    }
}

TEST(a_buffer_is_aligned_and_only_grows)
{
    ug_buffer buffer = {0};
    assert_true(ug_buffer_reserve(&buffer, 5000));
    const char *first = buffer.data;
    assert_int_equal((uintptr_t)first % UG_ALIGNMENT, 0);
    assert_true(ug_buffer_reserve(&buffer, 10) && buffer.data == first);
    assert_true(ug_buffer_reserve(&buffer, 90000) && buffer.capacity >= 90000);
    ug_buffer_free(&buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scalar_has_one_element),
        cmocka_unit_test(positions_are_row_major),
        cmocka_unit_test(the_stride_of_an_axis_of_one_does_not_matter),
        cmocka_unit_test(shapes_are_compared_exactly),
        cmocka_unit_test(copies_and_comparisons_follow_strides_and_leave_gaps_alone),
        cmocka_unit_test(a_buffer_is_aligned_and_only_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
