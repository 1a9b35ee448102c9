"""Stages that load, store and copy pixels."""
