/* Puts a file into the program as a string. The path is from the source's root, and the build must
 * know of the dependency: see ulpgate_embed() in CMakeLists.txt. */
#ifndef UG_BASE_EMBED_H
#define UG_BASE_EMBED_H

#define UG_EMBED(name, path)                                                                 \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char(name)[] __attribute__((visibility("hidden")))

#endif
