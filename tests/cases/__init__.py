"""The calibration's cases: seeded questions whose answers come from an oracle or from an identity."""
