"""Living with OmegaConf, and so with Hydra and with Lightning's saved hyperparameters. It is never imported here."""

import sys
from typing import Any


def without_configs(value: Any) -> Any:
    """The value with plain lists and dicts in place of OmegaConf's, whose interpolations are resolved."""
    omegaconf: Any = sys.modules.get("omegaconf")
    if isinstance(value, getattr(omegaconf, "Container", ())):
        return omegaconf.OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
    return value


class FieldsHiddenFromOmegaConf:
    """Stands in a dataclass's `__dataclass_fields__`, so that OmegaConf holds an instance as the object that it is.

    OmegaConf turns any dataclass into a config of its fields, and has no way for a class to decline. Hydra's
    `instantiate` puts each object that it builds into a config, so a pipeline would get configs for its transforms.
    Everyone else sees a dataclass, which `dataclasses.fields`, `replace` and subclasses need.
    """

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields

    def __get__(self, instance: object, kind: type) -> dict[str, Any]:
        asker = sys._getframe(1).f_back  # the caller of `dataclasses.is_dataclass`
        if asker and asker.f_globals.get("__package__") == "omegaconf":
            raise AttributeError("__dataclass_fields__")
        return self.fields
