/* What we use of newer glibcs. On an older one, every file begins with this. */
#ifndef UG_OLD_GLIBC_MISSING_H
#define UG_OLD_GLIBC_MISSING_H

#define __NO_STRING_INLINES /* macros that are slower than the compiler's own */

#include <gnu/libc-version.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These were calls, which would keep loops from being vectorised. */
#if !__GLIBC_PREREQ(2, 23)
#undef isnan
#undef isinf
#undef isfinite
#undef signbit
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf_sign(x)
#define isfinite(x) __builtin_isfinite(x)
#define signbit(x) __builtin_signbit(x)
#endif

/* Where it runs on so old a glibc too, the child gets a process group of its own instead. */
#if !__GLIBC_PREREQ(2, 26)
#define POSIX_SPAWN_SETSID \
    (strverscmp(gnu_get_libc_version(), "2.26") >= 0 ? 0x80 : POSIX_SPAWN_SETPGROUP)
#endif

#if !__GLIBC_PREREQ(2, 27)
#define MFD_CLOEXEC 1U

static inline int memfd_create(const char *name, unsigned flags)
{
    return (int)syscall(SYS_memfd_create, name, flags);
}
#endif

#if !__GLIBC_PREREQ(2, 32)
#define strerrordesc_np strerror

extern const char *const sys_sigabbrev[];

static inline const char *sigabbrev_np(int number)
{
    return number > 0 && number < NSIG ? sys_sigabbrev[number] : NULL;
}
#endif

#if !__GLIBC_PREREQ(2, 34)
static inline void closefrom(int first)
{
    enum { CLOSE_RANGE = 436 }; /* since Linux 5.9, on every architecture */
    if (syscall(CLOSE_RANGE, first, ~0U, 0) != 0)
        for (long file = sysconf(_SC_OPEN_MAX); file-- > first;)
            close((int)file);
}
#endif

#endif
