"""From a reference, with examples or shapes, to the outline that C makes cases from.

`declared` reads the decorator's arguments, and `drafts` lays the op's tensors out. `study` learns
the rest by running the reference, with `ties`, `domains`, `integers`, `widening` and `numbers`;
`definition` writes it all down.
"""
