"""What users write. A transform draws its parameters and returns steps; it touches no pixel and no label."""
