"""Calibrate an epidemic simulator with scipy.optimize.minimize and exact gradients."""

import numpy as np
from scipy.optimize import minimize

import dy2st

DAYS, STEPS_A_DAY = 150, 4


def daily_cases(rates):
    """An SIR model in which people take care, the more so the further cases pass 2%."""
    contact, recovery, caution = rates
    susceptible, infected, cases = 0.999, 0.001, np.zeros(DAYS)
    for day in range(DAYS):
        mixing = contact
        if infected > 0.02:
            mixing /= 1 + caution * (infected / 0.02 - 1)
        for _ in range(STEPS_A_DAY):
            new = mixing * susceptible * infected / STEPS_A_DAY
            susceptible -= new
            infected += new - recovery * infected / STEPS_A_DAY
            cases[day] += new
    return cases


def misfit(log_rates, reported):
    return np.mean(np.log(daily_cases(np.exp(log_rates)) / reported) ** 2)


def main():
    truth = np.array([0.35, 0.12, 0.5])
    reported = daily_cases(truth) * np.random.default_rng(1).lognormal(0, 0.03, DAYS)
    fit = minimize(
        dy2st.value_and_grad(misfit), np.log([0.3, 0.1, 0.3]), args=(reported,), jac=True
    )
    print(f"{fit.message} It took {fit.nfev} simulations.")
    for name, found, true in zip(("contact", "recovery", "caution"), np.exp(fit.x), truth):
        print(f"{name:8} {found:.2f} (true {true:.2f})")


if __name__ == "__main__":
    main()
