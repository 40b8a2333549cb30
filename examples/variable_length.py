"""Learn a smoothing rate from sequences of many lengths, on one graph and with no padding."""

import numpy as np

import dy2st


@dy2st.to_static(input_spec=[None, dy2st.InputSpec(["length"])])
def forecast_error(rate, series):
    """The squared error of exponential smoothing, which steps over missing readings."""
    level, error = None, 0.0
    for reading in series:
        if np.isnan(reading):
            continue
        if level is None:
            level = reading
        else:
            error += (reading - level) ** 2
            level += rate * (reading - level)
    return error


def drifting_series(rng, length):
    series = np.cumsum(rng.normal(0, 0.5, length)) + rng.normal(0, 1, length)
    series[rng.random(length) < 0.05] = np.nan
    return series


def main():
    rng = np.random.default_rng(0)
    batch = [drifting_series(rng, length) for length in rng.integers(0, 200, 60)]
    readings = sum(map(len, batch))
    slope, rate = dy2st.grad(forecast_error), 0.9
    for _ in range(30):
        rate -= 0.2 * sum(slope(rate, series) for series in batch) / readings
    print(f"best rate: {rate:.2f}")
    print(f"lengths: {len(set(map(len, batch)))}, graphs built: {slope.cache_info().misses}")


if __name__ == "__main__":
    main()
