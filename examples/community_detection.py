"""BP on a block model beside the tree's prediction, with and without a few known labels."""

from chanalg_plugins import sbm

sample = sbm.generate(50_000, q=3, a=8.8, b=1.6, survey="EC(0.95)", seed=1)
runs = {
    "5% of labels known": sbm.detect(sample, q=3, a=8.8, b=1.6, side=sample.side),
    "only q known": sbm.detect(sample, q=3),
}
for name, found in runs.items():
    print(f"{name}: d = {found.d:.2f}, λ = {found.lam:.3f}")
    print(f"  accuracy {found.accuracy(sample.labels):.3f}, predicted {found.predicted_accuracy}")
