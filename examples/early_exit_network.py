"""Train a network that stops at the first layer that is sure. The whole training is one graph."""

import numpy as np

import dy2st

LAYERS, WIDTH, SURE = 3, 16, 0.95


def predict(params, point, label=1.0):
    """The logit, how many layers it took, and the loss summed over the exits on the way."""
    hidden, loss = np.tanh(params["input"] @ point + params["shift"]), 0.0
    for depth in range(LAYERS):
        hidden = hidden + np.tanh(params["layers"][depth] @ hidden)
        logit = params["exits"][depth] @ hidden
        loss += np.log1p(np.exp(-label * logit))
        if 1 / (1 + np.exp(-abs(logit))) > SURE:
            break
    return logit, depth + 1, loss


def example_loss(params, point, label):
    return predict(params, point, label)[2]


@dy2st.to_static
def train(params, points, labels, epochs):
    for _ in range(epochs):
        for point, label in zip(points, labels):
            gradient = dy2st.grad(example_loss)(params, point, label)
            for name in params:
                params[name] -= 0.02 * gradient[name]


def main():
    rng = np.random.default_rng(0)
    points = rng.uniform(-1.5, 1.5, (800, 2))
    labels = np.sign(1.2 - np.hypot(*points.T))  # inside a circle or not
    params = {
        "input": rng.normal(0, 1, (WIDTH, 2)),
        "shift": rng.normal(0, 1, WIDTH),
        "layers": rng.normal(0, 0.1, (LAYERS, WIDTH, WIDTH)),
        "exits": np.zeros((LAYERS, WIDTH)),
    }
    train(params, points[:500], labels[:500], 20)

    logits, depths, _ = np.array([predict(params, point) for point in points[500:]]).T
    print(f"graphs built: {train.cache_info().misses}")
    print(f"accuracy on new points: {np.mean(np.sign(logits) == labels[500:]):.0%}")
    print(f"layers used on average: {depths.mean():.2f} of {LAYERS}")


if __name__ == "__main__":
    main()
