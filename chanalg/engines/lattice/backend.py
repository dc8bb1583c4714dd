from chanalg.engines.protocol import Backend


class LatticeBackend(Backend):
    pass
