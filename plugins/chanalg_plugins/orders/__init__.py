"""Comparisons of channels, and distances between them. The working modules load when first needed."""

from chanalg.api import ArgumentError, Evaluator, Measure, Node, Number, Order, Query, Verdict, build


@Order.define("degraded(P: channel, Q: channel)", symbol="≤")
def degraded(evaluator: Evaluator, q: int, low: Node, high: Node) -> Verdict:
    """P ≤ Q: P can be made from Q's output. True comes with a coupling, false with a convex function."""
    from chanalg_plugins.orders import degradation

    return degradation.degraded(evaluator, low, high)


@Order.define("upgraded(Q: channel, P: channel)", symbol="≥")
def upgraded(evaluator: Evaluator, q: int, high: Node, low: Node) -> Verdict:
    """Q ≥ P, which is P ≤ Q."""
    return degraded.function(evaluator, q, low, high)


@Order.define("equivalent(P: channel, Q: channel)", symbol="≡")
def equivalent(evaluator: Evaluator, q: int, first: Node, second: Node) -> Verdict:
    """P ≡ Q: each is a degradation of the other. Closeness never makes it true."""
    from chanalg_plugins.orders import degradation

    return degradation.equivalent(evaluator, first, second)


@Order.define("close(P: channel, Q: channel)", symbol="≈")
def close(evaluator: Evaluator, q: int, first: Node, second: Node) -> Verdict:
    """P ≈ Q: the two agree within the tolerance. It is numerical, and proves nothing."""
    from chanalg_plugins.orders import distances

    build.common_q([first, second])
    return distances.close(evaluator, first, second)


@Query.define("W2(P: channel, Q: channel) -> number")
def wasserstein(evaluator: Evaluator, q: int, first: Node, second: Node) -> Number:
    """The Euclidean Wasserstein distance between the two laws of posteriors, sorted if both are symmetric."""
    from chanalg_plugins.orders import distances

    build.common_q([first, second])
    return distances.wasserstein(evaluator.using(prior=None), first, second)


@Query.define("deficiency(P: channel, Q: channel) -> number")
def deficiency(evaluator: Evaluator, q: int, target: Node, source: Node) -> Number:
    """Le Cam's deficiency: the least total-variation error, at the worst input, in simulating P from Q."""
    from chanalg_plugins.orders import distances

    build.common_q([target, source])
    return distances.deficiency(evaluator, target, source)


@Order.define("less_noisy(A: channel, B: channel)")
def less_noisy(evaluator: Evaluator, q: int, better: Node, worse: Node) -> Verdict:
    """Whether A tells at least as much as B about anything that its input depends on."""
    from chanalg_plugins.orders import weaker

    return weaker.less_noisy(evaluator, better, worse)


@Order.define("more_capable(A: channel, B: channel)")
def more_capable(evaluator: Evaluator, q: int, better: Node, worse: Node) -> Verdict:
    """Whether A carries at least as much information as B at every prior."""
    from chanalg_plugins.orders import weaker

    return weaker.more_capable(evaluator, better, worse)


@Query.define("contraction(K: channel, divergence: measure = C) -> number")
def contraction_coefficient(evaluator: Evaluator, q: int, channel: Node, divergence: Measure) -> Number:
    """The most that K keeps of a divergence from the prior: Kullback–Leibler's with C, or χ² with chi2."""
    if divergence.name not in ("C", "chi2"):
        raise ArgumentError(f"the divergence must be C or chi2, not {divergence.name}", 1)
    if divergence.name == "chi2":
        from chanalg_plugins.measures.correlation import maximal_correlation

        return maximal_correlation(evaluator, channel)
    from chanalg_plugins.orders.contraction import of_divergence

    return of_divergence(evaluator, channel)
