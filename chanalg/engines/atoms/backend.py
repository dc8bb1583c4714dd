from chanalg.engines.protocol import Backend


class AtomsBackend(Backend):
    pass
