/* The values of the primitives that round to codes. As rule.h is, it is written in the words of
 * vector.h, and must be C and C++ at once. */
#ifndef UG_ORACLE_BUDGET_GRID_H
#define UG_ORACLE_BUDGET_GRID_H

/* From x to the next code: see oracle/graph/storage.h. */
INLINE vec spacing(vec x, vec relative_step, vec step)
{
    return most(leading_bit(x) * relative_step, step);
}

INLINE vec whole_below(vec x)
{
    vec whole = nearest_whole(x);
    return whole - only((mask)(whole > x), splat(1));
}

/* Of the whole number nearest to x: in two's complement, or else with a sign bit. */
INLINE vec nibble_of(vec x, vec has_sign_bit)
{
    vec whole = nearest_whole(x);
    return choose((mask)(has_sign_bit != 0), absolute(whole) + only((mask)(x < 0), splat(8)),
                  whole + only((mask)(whole < 0), splat(16)));
}

#endif
