"""Images, masks and volumes, as NumPy arrays and as tensors."""
