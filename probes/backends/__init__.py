"""One module for each package of the catalog, under the package's own name.

`survey(replay)` replays the package's loads on the loader model. `run(probe)` imports it and computes.
"""

# The product of two small matrices, which every backend can compute exactly.
LEFT, RIGHT = [[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]
PRODUCT = [19.0, 22.0, 43.0, 50.0]
