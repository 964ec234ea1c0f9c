"""The crime model at λ = 0 for NumPyro's NUTS, with the assignments summed out.

It is written to suit NUTS. The levels that softmax ignores are integrated out, w has a dense mass
matrix, and with one topic the periods are pooled. `shift` runs from 0, where β and a are the
parameters, to 1, where they are scaled by δ and τ and β is taken about its trend.
"""

import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import NUTS
from scipy import linalg

import crimetopics as ct
from crimetopics.sampling import MapState
from geo.timing import Chain, Problem


def log_posterior(problem: Problem, topics: int, shift: float) -> Callable:
    """A function from the parameters to their log density, and to δ, τ and the last period's q."""
    priors, (periods, cells) = ct.Priors(), problem.counts.shape
    entries, totals = problem.counts.tocoo(), problem.counts.sum(axis=0)
    # A cell with fewer neighbours than the most lists itself for the rest.
    lists = problem.adjacency.tolil().rows
    most = max(map(len, lists))
    neighbours = np.transpose([row + [cell] * (most - len(row)) for cell, row in enumerate(lists)])
    contrasts = linalg.helmert(topics)

    def gamma(log_value: jax.Array, shape: float, rate: float) -> jax.Array:
        return shape * log_value - rate * jnp.exp(log_value)

    def roughness_of(residuals: jax.Array) -> jax.Array:
        """rᵀRr, in a form whose gradient 2Rr needs no second pass over the graph."""
        held = jax.lax.stop_gradient(residuals)
        filtered = priors.kappa * held + sum(held - held[row] for row in neighbours)
        return (2 * residuals - held) @ filtered

    def evaluate(at: dict[str, jax.Array]) -> tuple[jax.Array, tuple]:
        level, log_delta = at["fields"].mean(axis=1, keepdims=True), at["log_delta"]
        trend = at["effects"] @ problem.covariates.T
        fields = (at["fields"] - level) * jnp.exp(-shift / 2 * log_delta) + shift * trend
        roughness = sum(map(roughness_of, fields - trend))
        density = gamma(log_delta, priors.smoothness_shape, priors.smoothness_rate)
        density += (
            (1 - shift) * topics * (cells - 1) * log_delta - jnp.exp(log_delta) * roughness
        ) / 2
        density -= (at["effects"] ** 2).sum() / (2 * priors.effect_variance)
        # The level affects nothing else, so any prior will do. This one is on the others' scale.
        density -= 2 * cells * (level**2).sum()
        if topics == 1:
            log_maps = jax.nn.log_softmax(fields[0])
            return density + totals @ log_maps, (jnp.exp(log_delta), 1.0, jnp.exp(log_maps))

        log_tau, middle = at["log_tau"], at["walk"].mean(axis=0)
        walk = middle + (at["walk"] - middle) * jnp.exp(-shift / 2 * log_tau)
        density += gamma(log_tau, priors.steadiness_shape, priors.steadiness_rate)
        density += (1 - shift) * (topics - 1) * (periods - 1) * log_tau / 2
        density -= jnp.exp(log_tau) * (jnp.diff(walk, axis=0) ** 2).sum() / 2
        density -= (walk[0] ** 2).sum() / (2 * priors.first_variance)
        maps, proportions = jax.nn.softmax(fields), jax.nn.softmax(walk @ contrasts)
        q = (proportions[entries.row] * maps.T[entries.col]).sum(axis=1)
        shown = jnp.exp(log_delta), jnp.exp(log_tau), proportions[-1] @ maps
        return density + entries.data @ jnp.log(q), shown

    return evaluate


def parameters(problem: Problem, state: MapState, shift: float) -> dict[str, jax.Array]:
    """A state of our sampler, as `log_posterior` takes it."""
    fields = state.fields - shift * state.effects @ problem.covariates.T
    at = {
        "fields": (fields - fields.mean(axis=1)[:, None]) * state.smoothness ** (shift / 2),
        "effects": state.effects,
        "log_delta": np.log(state.smoothness),
    }
    if (topics := len(state.fields)) > 1:
        walk = state.walk @ linalg.helmert(topics).T
        at["walk"] = walk.mean(axis=0) + (walk - walk.mean(axis=0)) * state.steadiness ** (
            shift / 2
        )
        at["log_tau"] = np.log(state.steadiness)
    return {name: jnp.asarray(value, jnp.float32) for name, value in at.items()}


def run_nuts(
    problem: Problem, start: MapState, shift: float, warm_up: int, seconds: float
) -> Chain:
    """Adapt, and then draw for about so many seconds. Only those draws are timed."""
    evaluate = log_posterior(problem, len(start.fields), shift)
    nuts = NUTS(potential_fn=lambda at: -evaluate(at)[0], dense_mass=[("effects",)])
    state = nuts.init(jax.random.key(0), warm_up, parameters(problem, start, shift), (), {})
    step = jax.jit(lambda state: nuts.sample(state, (), {}))
    show = jax.jit(lambda state: evaluate(state.z)[1])
    for _ in range(warm_up):
        state = jax.block_until_ready(step(state))

    spent, rows, leaps = 0.0, [], []
    while spent < seconds or len(rows) < 10:
        began = time.perf_counter()
        state = jax.block_until_ready(step(state))
        spent += time.perf_counter() - began
        rows.append(jax.device_get(show(state)))
        leaps.append(int(state.num_steps))
    each = 1000 * spent / sum(leaps)
    print(f"shift {shift}: {len(rows)} draws of {np.mean(leaps):.0f} gradients, {each:.2f} ms each")
    return Chain(*map(np.array, zip(*rows, strict=True)), spent)
