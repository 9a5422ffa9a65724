/* Records the shared libraries that the dynamic linker has loaded. */
#include "fuzz/workers/loaded.h"

#include "base/file.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static unsigned long long loads_noted;

static int has_news(struct dl_phdr_info *first, size_t size, void *unused)
{
    (void)size, (void)unused;
    bool news = first->dlpi_adds != loads_noted;
    loads_noted = first->dlpi_adds;
    return news ? 1 : -1;
}

static int write_line(struct dl_phdr_info *library, size_t size, void *file)
{
    (void)size;
    ug_path path;
    struct stat status;
    if (realpath(library->dlpi_name, path.text) && stat(path.text, &status) == 0)
        fprintf(file, "%lld %lld %s\n", (long long)status.st_size,
                status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec, path.text);
    return 0;
}

void ug_note_libraries(void)
{
    static FILE *file;
    if (dl_iterate_phdr(has_news, NULL) < 0 || !getenv(UG_LOADED_VARIABLE))
        return;
    if (!file) {
        ug_path path = ug_path_of("%s/XXXXXX.log", getenv(UG_LOADED_VARIABLE));
        file = fdopen(mkostemps(path.text, 4, O_CLOEXEC), "w");
        if (file)
            setlinebuf(file); /* forks write to it too */
    }
    if (file)
        dl_iterate_phdr(write_line, file);
}
