"""Agent networks, mixers and their fused kernels."""
