"""The forms that a weight can take, so that a layer uses it without knowing which it has.

A layer says what it does with its weight by a `Use`, and asks the weight's `Form` to apply that.
"""
