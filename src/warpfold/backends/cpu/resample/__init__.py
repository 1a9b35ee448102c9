"""The samplers: stages that read a pass's source at the positions that its map gives."""
