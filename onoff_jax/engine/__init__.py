"""Host arrays through the kernels: validate, sort into regimes, pad, and spread over devices."""
