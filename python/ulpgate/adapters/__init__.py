"""Targets that ship with ulpgate, a file each, found by name.

Each is written as a user's file would be, and uses only the public API: a reproducer runs a copy.

`__distribution__` and `__version__` name its library in reports. Declare only what the library does
on purpose, with the reason in `note`.
"""
