"""Sweep a gradient over a Dask cluster. Each worker compiles it once, for its own processor."""

import numpy as np
from dask.distributed import Client, LocalCluster

import dy2st


def landing_distance(angle, drag, speed=30.0, dt=0.01):
    """How far a ball flies against air resistance."""
    x, y = 0.0, 1.0
    vx, vy = speed * np.cos(angle), speed * np.sin(angle)
    while y + dt * vy > 0:
        x, y = x + dt * vx, y + dt * vy
        slowing = dt * drag * np.hypot(vx, vy)
        vx, vy = vx - slowing * vx, vy - slowing * vy - dt * 9.81
    return x - y * vx / vy


distance_and_slope = dy2st.value_and_grad(landing_distance)


def best_angle(drag, distance_and_slope):
    """Bisect on the sign of the slope."""
    low, high = 0.1, 1.4
    for _ in range(20):
        angle = (low + high) / 2
        distance, slope = distance_and_slope(angle, drag)
        low, high = (angle, high) if slope > 0 else (low, angle)
    return angle, distance


def main():
    drags = [0.0, 0.01, 0.02, 0.05, 0.1, 0.2]
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        # Sent once, so that each worker keeps one copy of the function, and of its compiled graph.
        [shared] = client.scatter([distance_and_slope], broadcast=True)
        results = client.gather([client.submit(best_angle, drag, shared) for drag in drags])
    for drag, (angle, distance) in zip(drags, results):
        print(
            f"drag {drag:4}: throw at {np.degrees(angle):2.0f} degrees to reach {distance:4.1f} m"
        )


if __name__ == "__main__":
    main()
