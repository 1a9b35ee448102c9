"""How points and outlines follow the maps of a draw."""
