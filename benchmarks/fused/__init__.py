"""A training step in C for `laptop`'s CFQ model, which makes the map affordable on two cores.

It takes a few sentences at a time from the embeddings to the loss and back, so that they stay in
the cache. Everything else in a run is the library's. It needs GCC, and is tuned for AVX-512.
"""
