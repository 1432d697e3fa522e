"""What secrets look like: vendors' tokens by their shapes, and the rest by their surroundings.

No expression may scan without bound and then fail, or hostile text would take quadratic time.
A group that holds a lookahead is atomic, never possessive, which Python 3.11 matches wrongly.
"""
