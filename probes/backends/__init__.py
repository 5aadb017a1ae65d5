"""One module for each package of the catalog, named after the package.

`survey(replay)` predicts which libraries the package loads. `run(probe)` really imports it and computes.
"""

# The product of two small matrices, which every backend can compute exactly.
LEFT, RIGHT = [[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]
PRODUCT = [19.0, 22.0, 43.0, 50.0]
