"""Traces a PyTorch reference into the oracle's primitives; see docs/own-ops.md.

outline reads the decorator's arguments, tape records the reference, lowering makes a graph of the
tapes by the rules in operators, verifying checks it, and definition drives them.
"""
