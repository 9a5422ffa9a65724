/* Conversions between storage types, against their definitions. */
#include "base/dtype.h"
#include "tests/support/check.h"

static const ug_dtype halves[] = {UG_BF16, UG_FP16};

static uint16_t infinity_of(ug_dtype dtype)
{
    return dtype == UG_BF16 ? 0x7F80 : 0x7C00;
}

/* Of a pattern with no sign; that of infinity gives the next power of two. */
static double magnitude_of(int bits, ug_dtype dtype)
{
    int digits = dtype == UG_BF16 ? 7 : 10, bias = dtype == UG_BF16 ? 127 : 15;
    int exponent = bits >> digits, fraction = bits & ((1 << digits) - 1);
    return exponent ? ldexp(fraction + (1 << digits), exponent - bias - digits)
                    : ldexp(fraction, 1 - bias - digits);
}

static uint16_t narrow(float value, ug_dtype dtype)
{
    uint16_t bits;
    ug_dtype_store(&bits, &value, dtype, 1);
    assert_same(ug_dtype_round(value, dtype), ug_dtype_get(&bits, dtype, 0));
    return bits;
}

TEST(every_pattern_widens_exactly_and_narrows_back)
{
    enum { ALL = 65536 };
    static uint16_t patterns[ALL], back[ALL];
    static double wide[ALL];
    static float floats[ALL];
    for (int i = 0; i < ALL; i++)
        patterns[i] = (uint16_t)i;
    for (int d = 0; d < 2; d++) {
        ug_dtype_load(wide, patterns, halves[d], ALL);
        for (int i = 0; i < ALL; i++)
            floats[i] = (float)wide[i];
        ug_dtype_store(back, floats, halves[d], ALL);
        for (int i = 0; i < ALL; i++) {
            int bits = i & 0x7FFF, top = infinity_of(halves[d]);
            double size = bits < top ? magnitude_of(bits, halves[d]) : bits == top ? INFINITY : NAN;
            assert_same(wide[i], i >> 15 ? -size : size);
            assert_same(ug_dtype_get(patterns, halves[d], i), wide[i]);
            assert_true(isnan(size) ? (back[i] & 0x7FFF) > top : back[i] == i);
        }
    }
}

TEST(every_tie_goes_to_even_from_the_subnormals_up_to_overflow)
{
    for (int d = 0; d < 2; d++) {
        ug_dtype dtype = halves[d];
        for (int bits = 0; bits < infinity_of(dtype); bits++) {
            float tie = (float)((magnitude_of(bits, dtype) + magnitude_of(bits + 1, dtype)) / 2);
            assert_int_equal(narrow(tie, dtype), bits + (bits & 1));
            assert_int_equal(narrow(-tie, dtype), 0x8000 + bits + (bits & 1));
            assert_int_equal(narrow(nextafterf(tie, 0), dtype), bits);
            assert_int_equal(narrow(nextafterf(tie, INFINITY), dtype), bits + 1);
        }
    }
}

TEST(values_far_out_of_range_keep_their_sign)
{
    assert_int_equal(narrow(1e30F, UG_FP16), 0x7C00);
    assert_int_equal(narrow(-1e30F, UG_FP16), 0xFC00);
    assert_int_equal(narrow(-1e-40F, UG_FP16), 0x8000);
    assert_int_equal(narrow(-0x1.fffffep127F, UG_BF16), 0xFF80);
}

TEST(a_nan_stays_one_whatever_its_payload)
{
    static const uint32_t nans[] = {0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFFFFFFF};
    for (int i = 0; i < 8; i++) {
        float value;
        memcpy(&value, &nans[i / 2], sizeof value);
        assert_true((narrow(value, halves[i % 2]) & 0x7FFF) > infinity_of(halves[i % 2]));
    }
}

TEST(the_stated_limits_are_those_of_the_formats)
{
    for (int d = 0; d < 2; d++) {
        const ug_dtype_info *info = &ug_dtypes[halves[d]];
        assert_same(info->largest, magnitude_of(infinity_of(halves[d]) - 1, halves[d]));
        assert_same(1 + 2 * info->roundoff, magnitude_of(narrow(1, halves[d]) + 1, halves[d]));
        assert_true(info->underflow >= magnitude_of(1, halves[d]) / 2);
    }
}

static const ug_dtype bytes[] = {UG_FP8_E4M3, UG_FP8_E5M2, UG_FP8_E4M3_UZ, UG_FP8_E5M2_UZ,
                                 UG_FP8_E8M0};

static double value_of(int code, ug_dtype dtype)
{
    return ug_dtype_get(&(uint8_t){(uint8_t)code}, dtype, 0);
}

static int code_of(float value, ug_dtype dtype)
{
    uint8_t code;
    ug_dtype_store(&code, &value, dtype, 1);
    return code;
}

TEST(every_8_bit_float_narrows_back_and_what_is_too_large_saturates)
{
    for (int d = 0; d < 5; d++) {
        double largest = 0;
        for (int code = 0; code < 256; code++) {
            double value = value_of(code, bytes[d]);
            int back = code_of((float)value, bytes[d]);
            assert_true(isnan(value) ? isnan(value_of(back, bytes[d])) : back == code);
            largest = isfinite(value) ? fmax(largest, value) : largest;
        }
        assert_same(ug_dtypes[bytes[d]].largest, largest);
        assert_same(ug_dtype_round(0x1.fp127, bytes[d]), largest);
    }
}

TEST(a_tie_between_8_bit_floats_goes_to_even)
{
    for (int d = 0; d < 4; d++) {
        for (int code = 0; value_of(code, bytes[d]) < ug_dtypes[bytes[d]].largest; code++) {
            float tie = (float)((value_of(code, bytes[d]) + value_of(code + 1, bytes[d])) / 2);
            assert_int_equal(code_of(tie, bytes[d]), code + (code & 1));
            assert_int_equal(code_of(nextafterf(tie, 0), bytes[d]), code);
            assert_int_equal(code_of(-nextafterf(tie, INFINITY), bytes[d]), 0x80 + code + 1);
        }
    }
}

TEST(dtypes_are_taken_as_people_spell_them)
{
    ug_dtype dtype;
    ug_error error;
    assert_true(ug_dtype_parse("torch.bfloat16", &dtype, &error) && dtype == UG_BF16);
    assert_true(ug_dtype_parse("FP16", &dtype, &error) && dtype == UG_FP16);
    assert_true(ug_dtype_parse("float", &dtype, &error) && dtype == UG_FP32);
    assert_false(ug_dtype_parse("int64", &dtype, &error));
    assert_false(ug_dtype_parse("bf17", &dtype, &error));
    assert_string_equal(error.message,
                        "dtype \"bf17\" is not one of fp32, bf16, fp16; did you mean bf16?");
}

TEST(every_row_of_the_table_is_found_by_its_names_and_decodes_a_one)
{
    for (ug_dtype dtype = UG_NO_DTYPE + 1; dtype < UG_DTYPES; dtype++) {
        const ug_dtype_info *info = &ug_dtypes[dtype];
        ug_dtype found;
        ug_error error;
        assert_int_equal(ug_dtype_in_file(info->in_files, &found, &error) && found == dtype,
                         *info->in_files != 0);
        assert_int_equal(ug_dtype_parse(info->name, &found, &error), info->offer != 0);
        if (info->offer)
            assert_true(ug_dtype_parse(info->in_torch, &found, &error) && found == dtype &&
                        ug_dtype_is_computed(dtype));
        if (info->encoding == UG_OPAQUE)
            continue;
        bool integer = info->encoding <= UG_SIGNED, sign = info->encoding != UG_POWER_OF_TWO;
        int exponent_bits = info->bits - info->fraction_bits - sign;
        uint64_t bias =
            integer ? 0 : (UINT64_C(1) << (exponent_bits - 1)) - (info->encoding != UG_FINITE_UZ);
        uint64_t one = integer ? 1 : bias << info->fraction_bits;
        double value;
        ug_dtype_load(&value, &one, dtype, 1);
        assert_same(value, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_of_the_table_is_found_by_its_names_and_decodes_a_one),
        cmocka_unit_test(every_pattern_widens_exactly_and_narrows_back),
        cmocka_unit_test(every_tie_goes_to_even_from_the_subnormals_up_to_overflow),
        cmocka_unit_test(values_far_out_of_range_keep_their_sign),
        cmocka_unit_test(a_nan_stays_one_whatever_its_payload),
        cmocka_unit_test(the_stated_limits_are_those_of_the_formats),
        cmocka_unit_test(every_8_bit_float_narrows_back_and_what_is_too_large_saturates),
        cmocka_unit_test(a_tie_between_8_bit_floats_goes_to_even),
        cmocka_unit_test(dtypes_are_taken_as_people_spell_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
