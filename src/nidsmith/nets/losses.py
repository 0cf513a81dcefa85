"""Losses of adversarial training. A critic's scores are raw, and high for rows that it takes for real."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

_KERNEL_WIDTHS = (0.02, 0.2, 2.0)


def cross_entropy(real_scores: jax.Array, fake_scores: jax.Array) -> jax.Array:
    return jax.nn.softplus(-real_scores).mean() + jax.nn.softplus(fake_scores).mean()


def wasserstein(real_scores: jax.Array, fake_scores: jax.Array) -> jax.Array:
    return fake_scores.mean() - real_scores.mean()


def gradient_penalty(
    score: Callable[[jax.Array], jax.Array], real: jax.Array, fake: jax.Array, key: jax.Array
) -> jax.Array:
    """How far the critic's slope is from 1 between real and generated rows (Gulrajani et al. 2017)."""
    between = fake + jax.random.uniform(key, (len(real), 1)) * (real - fake)
    slope = jax.grad(lambda rows: score(rows).sum())(between)
    return jnp.mean((jnp.sqrt((slope**2).sum(axis=1) + 1e-12) - 1) ** 2)


def mean_discrepancy(real: jax.Array, fake: jax.Array) -> jax.Array:
    """Squared maximum mean discrepancy, under rational kernels of several widths."""

    def likeness(left: jax.Array, right: jax.Array) -> jax.Array:
        squares = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
        return jnp.stack([1 / (1 + jnp.maximum(squares, 0) / width) for width in _KERNEL_WIDTHS]).mean()

    return likeness(fake, fake) - 2 * likeness(real, fake) + likeness(real, real)
