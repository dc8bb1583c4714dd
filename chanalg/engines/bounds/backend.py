from chanalg.engines.protocol import Backend


class BoundsBackend(Backend):
    pass
