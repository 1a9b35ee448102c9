class Exchange:
    def __init__(self, sample: object) -> None:
        self.sample = sample
