"""The tuned path for RLS-PD on BILINEAR*: eliminate whole quadrants.

The walk circles OPT, and crossing a quadrant has a closed form, which leaves O(n) unknowns on the
four half-axes. docs/quadrants.md has the mathematics. Only NumPy is imported, so it starts fast.
"""
