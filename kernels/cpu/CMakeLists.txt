# The `cpu` target: a plug-in like any user's.
ulpgate_shipped_target(TRUE "a C compiler")
ulpgate_shipped_library(target.c rows.c codes.c loss.c multiply.c rotate.c scaled.c)
target_link_libraries(ulpgate_cpu PRIVATE m)

# Without contraction, every instruction set gives the same bits. The other two flags let loops
# with selects and square roots vectorise, and change no value.
target_compile_options(ulpgate_cpu PRIVATE
    -ffp-contract=off -fno-trapping-math -fno-math-errno $<$<NOT:$<CONFIG:Debug>>:-O3>)
