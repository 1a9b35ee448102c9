"""An adapter for each library that can be fused. Each is imported only when one of its objects is met."""
