"""Stages that compute each pixel from its neighbourhood."""
