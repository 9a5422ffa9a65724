"""Targets that ship with ulpgate, a file each, found by name.

Each is written as a user's file would be, and uses only the public API: a reproducer runs a copy.
"""
