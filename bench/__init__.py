"""Measures anymetal beside PoCL on the CPU and beside CUDA C++ on NVIDIA GPUs."""
