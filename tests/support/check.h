/* cmocka, and the assertions that it lacks. */
#ifndef UG_TESTS_CHECK_H
#define UG_TESTS_CHECK_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* A failure never returns; abort() tells static analysis so. */
#define require(condition, ...)       \
    do {                              \
        if (!(condition)) {           \
            print_error(__VA_ARGS__); \
            print_error("\n");        \
            fail();                   \
            abort();                  \
        }                             \
    } while (0)

#define assert_contains(text, part) \
    require(strstr(text, part), "\"%s\" does not contain \"%s\"", text, part)

/* Equal infinities, and two NaNs, are close. */
static inline bool close_to(double a, double b, double tolerance)
{
    return a == b || (isnan(a) && isnan(b)) || (isfinite(a - b) && fabs(a - b) <= tolerance);
}

#define assert_close(a, b, tolerance) \
    require(close_to(a, b, tolerance), "%.17g is not %.17g", (double)(a), (double)(b))
#define assert_same(a, b) assert_close(a, b, 0)

/* A number of random cases, which a soak makes larger. */
static inline int rounds(int usual)
{
    const char *soak = getenv("ULPGATE_SOAK");
    return soak && strcmp(soak, "1") == 0 ? 20 * usual : usual;
}

#endif
