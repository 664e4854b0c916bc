"""Sees into PyTorch, which it is handed and never imports."""
