"""All that a proof rests on. The lemmas are those of docs/proofs.md, and nothing here calls an engine."""
