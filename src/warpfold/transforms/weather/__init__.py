"""Weather and light."""

__all__: list[str] = []
