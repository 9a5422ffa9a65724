/* libmvec's functions, for a build that must not link to it: it came with glibc 2.22, and got erf
 * and tanh in 2.35. Each is that of the machine that runs it, or else works a lane at a time.
 * This is compiled once for each instruction set and type. */
#include "oracle/cpu/vector.h"

#include <dlfcn.h>
#include <stdatomic.h>

typedef vec vector_function(vec);

static vector_function *find(const char *name, vector_function *otherwise)
{
    void *library = dlopen("libmvec.so.1", RTLD_LAZY | RTLD_LOCAL);
    void *symbol = library ? dlsym(library, name) : NULL;
    if (symbol)
        memcpy(&otherwise, &symbol, sizeof symbol);
    return otherwise;
}

#define QUOTED(symbol) #symbol
#define NAME_OF(symbol) QUOTED(symbol)

#define UG_LISTED(name)                                                           \
    static vec name##_in_each_lane(vec x)                                         \
    {                                                                             \
        for (int lane = 0; lane < LANES; lane++)                                  \
            x[lane] = (real)name(x[lane]);                                        \
        return x;                                                                 \
    }                                                                             \
    vec LIBMVEC(name)(vec x)                                                      \
    {                                                                             \
        static vector_function *_Atomic found;                                    \
        vector_function *function = found;                                        \
        if (!function)                                                            \
            found = function = find(NAME_OF(LIBMVEC(name)), name##_in_each_lane); \
        return function(x);                                                       \
    }
#include "old_glibc/functions.inc"
