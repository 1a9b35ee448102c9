"""The folder that `warpfold run` puts on `PYTHONPATH`, so that every Python process of the program finds its file."""
