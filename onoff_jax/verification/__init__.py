"""The independent check: mpmath quadrature of the defining integrals, with no JAX.

It shares no code with the kernels, so that a fault in one shows against the other.
"""
