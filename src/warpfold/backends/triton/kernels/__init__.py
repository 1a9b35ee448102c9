"""The operations that kernels are made of, and the Triton source that they write."""
