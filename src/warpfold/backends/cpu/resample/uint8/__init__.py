"""Samplers that interpolate bytes in fixed point, on x86."""
