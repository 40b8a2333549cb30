"""Fit a thermostat's heat loss and heater power to a week of readings, by gradient descent.

The model is a loop with branches and state, written in plain NumPy. dy2st compiles it and
differentiates it as it stands.
"""

import timeit

import numpy as np

import dy2st


def room_temperature(params, outside, heating_allowed):
    """One value a minute. A heater that runs at full power when cold, and eases off near 21 °C."""
    leak, power = np.exp(params)
    inside, history = 18.0, np.empty(len(outside))
    for minute in range(len(outside)):
        shortfall = 21.0 - inside
        if not heating_allowed[minute] or shortfall <= 0:
            heat = 0  # an int here and a float below: the branches are merged for you
        elif shortfall > 2:
            heat = power
        else:
            heat = power * shortfall / 2
        inside += heat - leak * (inside - outside[minute])
        history[minute] = inside
    return history


def loss(params, outside, heating_allowed, readings):
    return np.mean((room_temperature(params, outside, heating_allowed) - readings) ** 2)


def milliseconds(function, *args):
    function(*args)  # the first call compiles
    return 1e3 * min(timeit.repeat(lambda: function(*args), number=1, repeat=5))


def main():
    hours = np.arange(7 * 24 * 60) / 60
    outside = 4 - 6 * np.cos(2 * np.pi * (hours - 3) / 24)
    heating_allowed = (hours % 24 > 6) & (hours % 24 < 22)
    truth = np.array([0.002, 0.05])
    noise = np.random.default_rng(0).normal(0, 0.1, len(hours))
    readings = room_temperature(np.log(truth), outside, heating_allowed) + noise
    data = outside, heating_allowed, readings

    loss_and_gradient = dy2st.value_and_grad(loss)
    params = np.log([0.004, 0.03])
    for step in range(41):
        value, gradient = loss_and_gradient(params, *data)
        if step % 10 == 0:
            print(f"step {step:3}: loss {value:.4f}")
        params -= 0.01 * gradient
    leak, power = np.exp(params)
    print(f"leak {leak:.4f} (true {truth[0]:.4f}), power {power:.3f} (true {truth[1]:.3f})")

    plain = milliseconds(loss, params, *data)
    static = milliseconds(dy2st.to_static(loss), params, *data)
    both = milliseconds(loss_and_gradient, params, *data)
    print(
        f"loss: {plain:.3f} ms in plain NumPy, {static:.3f} ms static, {both:.3f} ms with gradient"
    )
    print(f"speed-up over plain NumPy: {plain / static:.1f}x")


if __name__ == "__main__":
    main()
