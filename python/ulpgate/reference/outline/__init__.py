"""From a reference, with examples or shapes, to the outline that C makes cases from.

`declared` reads the decorator's arguments, and `drafts` lays the op's tensors out. `study` learns
the rest by running the reference, with `ties`, `domains`, `integers`, `widening` and `numbers`;
`definition` writes it all down.

- An axis of size 1 may grow, unless it is broadcast. One that is a multiple of another, or one or
  two more, follows it. One that the reference takes only in multiples keeps to them.
- A whole number that equals a size follows that size, if the reference needs it to or ignores it.
  One with a name such as `block_size` stays, and one such as `max_seqlen` follows the longest
  sequence.
- Plain values have the example's scale. That is widened for a bias that is only added, for
  fractions that go into an activation function, a norm or a matrix product, and for logits, of
  which only differences count.
- Integers are indices if the reference fails at the size of an axis or at a product of two, and
  lengths if its result stops changing there. Otherwise they keep to the example's range, or fill
  their bits if they are codes.
- A tensor that one example lacks is optional. Examples that no one op can take, such as of
  different ranks, each get an op: `mine`, `mine_2`.
- With shapes alone, a reference that fails in 16 bits is given float32 copies. Where it returns
  float32 for 16-bit inputs, or a scalar, the kernel may return either dtype.
"""
