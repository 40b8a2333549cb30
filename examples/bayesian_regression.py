"""Fit a robust regression, written with scipy.stats, by Hamiltonian Monte Carlo."""

import numpy as np
from scipy import stats

import dy2st

COEFFICIENT_PRIOR = stats.norm(0, 10)


def log_posterior(theta, x, y):
    intercept, slope, log_noise = theta
    noise = np.exp(log_noise)
    prior = COEFFICIENT_PRIOR.logpdf(theta[:2]).sum() + stats.halfcauchy.logpdf(noise) + log_noise
    return prior + stats.t.logpdf(y, df=4, loc=intercept + slope * x, scale=noise).sum()


with_gradient = dy2st.value_and_grad(log_posterior)


@dy2st.to_static
def sample(theta, x, y, rng, count, step=0.04, leaps=12):
    """The whole chain is one graph, with the gradient and the draws inside it."""
    chain, accepted = np.empty((count, len(theta))), 0
    density, gradient = with_gradient(theta, x, y)
    for k in range(count):
        momentum = rng.standard_normal(len(theta))
        energy = momentum @ momentum / 2 - density
        trial, trial_density, trial_gradient = theta, density, gradient
        for _ in range(leaps):
            momentum = momentum + step / 2 * trial_gradient
            trial = trial + step * momentum
            trial_density, trial_gradient = with_gradient(trial, x, y)
            momentum = momentum + step / 2 * trial_gradient
        if np.log(rng.random()) < energy - (momentum @ momentum / 2 - trial_density):
            theta, density, gradient = trial, trial_density, trial_gradient
            accepted += 1
        chain[k] = theta
    return chain, accepted / count


def main():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = 1 + 2 * x + 0.5 * rng.standard_t(4, size=200)
    chain, rate = sample(np.array([0.0, 0.0, 0.5]), x, y, rng, 2000)
    draws = np.column_stack([chain[500:, :2], np.exp(chain[500:, 2])])
    for name, column, true in zip(("intercept", "slope", "noise"), draws.T, (1, 2, 0.5)):
        print(f"{name:9} {column.mean():.2f} +- {column.std():.2f} (true {true:.2f})")
    print(f"accepted: {rate:.0%}")


if __name__ == "__main__":
    main()
