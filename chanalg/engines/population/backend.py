from chanalg.engines.protocol import Backend


class PopulationBackend(Backend):
    pass
