"""Inputs, comparisons and pytest plugins that several test files share."""
