def inverse_warp(step, before, style):  # type: ignore
    raise NotImplementedError
