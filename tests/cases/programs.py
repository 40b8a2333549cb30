"""Whole numerical programs, written as their authors would write them."""

import math

import numpy as np

from tests.cases import case


def vec(*values):
    return np.array(values, dtype=np.float64)


SPD = np.array([[4.0, 1.0, 0.0], [1.0, 3.0, -1.0], [0.0, -1.0, 2.0]])


@case(
    (SPD, vec(1, 2, 3), 10),
    (SPD, vec(0, 0, 0), 10),
    (SPD, vec(1, 2, 3), 1),
    (SPD, vec(1, 2, 3), 0),
    one_graph=True,
)
def conjugate_gradient(a, b, max_iter):
    x = np.zeros_like(b)
    r = b - a @ x
    p = r.copy()
    rr = r @ r
    iterations = 0
    while iterations < max_iter:
        if math.sqrt(rr) < 1e-8:
            break
        ap = a @ p
        alpha = rr / (p @ ap)
        x += alpha * p
        r -= alpha * ap
        rr_next = r @ r
        p = r + (rr_next / rr) * p
        rr = rr_next
        iterations += 1
    return x, iterations


@case((0.9, 0.3), (2.4, 0.85), (-1.1, 0.05), grad=(0, 1), order=2, one_graph=True)
def kepler_orbit_radius(mean_anomaly, eccentricity):
    if eccentricity < 0.8:
        anomaly = mean_anomaly
    else:
        anomaly = math.pi
    while True:
        residual = anomaly - eccentricity * np.sin(anomaly) - mean_anomaly
        slope = 1 - eccentricity * np.cos(anomaly)
        step = residual / slope
        anomaly = anomaly - step
        if abs(step) < 1e-10:
            break
    x = np.cos(anomaly) - eccentricity
    y = np.sqrt(1 - eccentricity**2) * np.sin(anomaly)
    return np.sqrt(x * x + y * y)


@case((-1.0, 1.3), (2.0, 3.0), (0.0, 2.0), (0.9999999, 1.0000002), one_graph=True)
def bisection(low, high):
    def f(t):
        return t**3 + t - 2

    f_low = f(low)
    if f_low * f(high) > 0:
        raise ValueError("the interval does not bracket a root")
    evaluations = 2
    while high - low > 1e-6:
        middle = 0.5 * (low + high)
        f_middle = f(middle)
        evaluations += 1
        if f_middle == 0:
            return middle, evaluations
        if (f_middle < 0) == (f_low < 0):
            low, f_low = middle, f_middle
        else:
            high = middle
    return 0.5 * (low + high), evaluations


@case(
    (SPD, vec(1, 2, 3)),
    (np.array([[0.0, 2.0, 1.0], [1.0, 1.0, 0.0], [4.0, 0.0, 1.0]]), vec(1, 0, 2)),
    (np.array([[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [0.0, 1.0, 1.0]]), vec(1, 2, 3)),
    one_graph=True,
)
def gaussian_elimination_in_place(a, b):
    n = len(b)
    for k in range(n):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        if abs(a[pivot, k]) < 1e-12:
            raise np.linalg.LinAlgError("singular matrix")
        if pivot != k:
            a[[k, pivot]] = a[[pivot, k]]
            b[k], b[pivot] = b[pivot], b[k]
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            a[i, k:] -= factor * a[k, k:]
            b[i] -= factor * b[k]
    x = np.zeros(n)
    for i in range(n - 1, -1, -1):
        x[i] = (b[i] - a[i, i + 1 :] @ x[i + 1 :]) / a[i, i]
    return x


def pendulum(state):
    angle, speed = state
    return np.array([speed, -9.81 * np.sin(angle) - 0.2 * speed])


@case((vec(1, 0), 1.0), (vec(0.01, 0), 0.05), (vec(1, 0), 0.0), one_graph=True)
def adaptive_heun_integrator(state, t_end):
    t, dt = 0.0, 0.2
    times, states = [t], [state]
    rejected = 0
    while t < t_end - 1e-12:
        dt = min(dt, t_end - t)
        k1 = pendulum(state)
        k2 = pendulum(state + dt * k1)
        error = 0.5 * dt * np.linalg.norm(k2 - k1)
        if error > 0.02:
            dt *= 0.5
            rejected += 1
            continue
        state = state + 0.5 * dt * (k1 + k2)
        t += dt
        times.append(t)
        states.append(state)
        if error < 0.005:
            dt *= 1.5
    return np.array(times), np.array(states), rejected


POINTS = np.array([[0.0, 0.1], [0.3, -0.2], [4.0, 4.2], [3.7, 4.1], [0.1, 0.4], [4.4, 3.6]])


@case((POINTS, POINTS[:2].copy()), (POINTS, np.array([[2.0, 2.0], [50.0, 50.0]])), one_graph=True)
def k_means(points, centres):
    centres = centres.copy()
    labels = np.full(len(points), -1)
    sweeps = 0
    while True:
        offsets = points[:, None, :] - centres[None, :, :]
        nearest = (offsets**2).sum(axis=2).argmin(axis=1)
        if np.array_equal(nearest, labels):
            break
        labels = nearest
        for k in range(len(centres)):
            members = points[labels == k]
            if len(members) > 0:
                centres[k] = members.mean(axis=0)
        sweeps += 1
    inertia = ((points - centres[labels]) ** 2).sum()
    return centres, labels, inertia, sweeps


def valley(p):
    return (1 - p[0]) ** 2 + 5 * (p[1] - p[0] ** 2) ** 2


def valley_slope(p):
    bend = p[1] - p[0] ** 2
    return np.array([-2 * (1 - p[0]) - 20 * p[0] * bend, 10 * bend])


@case((vec(-0.7, 1.1), 12), (vec(1, 1), 12), (vec(0.3, 0.2), 0), one_graph=True)
def descent_with_backtracking(p, max_steps):
    losses = [valley(p)]
    message = "step limit reached"
    for _ in range(max_steps):
        slope = valley_slope(p)
        steepness = slope @ slope
        if steepness < 1e-12:
            message = "converged"
            break
        step = 0.2
        while valley(p - step * slope) > losses[-1] - 0.3 * step * steepness:
            step *= 0.5
        p = p - step * slope
        losses.append(valley(p))
    return {"point": p, "losses": np.array(losses), "message": message}


@case(
    (vec(0.4, 0.3), vec(0.1, 0.5, np.nan, 1.4, 2.1)),
    (vec(0.05, 0.2), vec(0.2, 9.0, 0.7, np.nan, 1.0)),
    grad=(0,),
    order=2,
    one_graph=True,
)
def kalman_filter_likelihood(noise, readings):
    transition = np.array([[1.0, 1.0], [0.0, 1.0]])
    mean = np.zeros(2)
    covariance = np.eye(2)
    log_likelihood = 0.0
    for reading in readings:
        mean = transition @ mean
        covariance = transition @ covariance @ transition.T
        covariance[1, 1] += noise[0] ** 2
        if np.isnan(reading):
            continue
        innovation = reading - mean[0]
        variance = covariance[0, 0] + noise[1] ** 2
        if innovation**2 > 16 * variance:
            log_likelihood -= 8.0
            continue
        gain = covariance[:, 0] / variance
        mean = mean + gain * innovation
        covariance = covariance - np.outer(gain, covariance[0])
        log_likelihood -= 0.5 * (np.log(2 * np.pi * variance) + innovation**2 / variance)
    return log_likelihood


@case(
    (np.zeros((4, 5)), 1.0, 200),
    (np.zeros((4, 5)), 0.0, 200),
    (np.ones((4, 5)), 3.0, 2),
    one_graph=True,
)
def relax_heated_plate(plate, edge, max_sweeps):
    plate[0, :] = edge
    rows, columns = plate.shape
    for sweep in range(1, max_sweeps + 1):
        change = 0.0
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                around = plate[i - 1, j] + plate[i + 1, j] + plate[i, j - 1] + plate[i, j + 1]
                update = 1.1 * (0.25 * around - plate[i, j])
                plate[i, j] += update
                change = max(change, abs(update))
        if change < 1e-4:
            print(f"converged after {sweep} sweeps")
            break
    else:
        print("did not converge")
    return plate[1:-1, 1:-1].mean()


@case(
    (np.array([1, 2, 3, 4]), np.array([1, 3, 4])),
    (np.array([5, 5, 5, 5]), np.array([1, 2, 3])),
    one_graph=True,
)
def edit_distance(a, b):
    n, m = len(a), len(b)
    table = np.zeros((n + 1, m + 1), dtype=np.int64)
    table[:, 0] = np.arange(n + 1)
    table[0, :] = np.arange(m + 1)
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            if a[i - 1] == b[j - 1]:
                table[i, j] = table[i - 1, j - 1]
            else:
                substitute = table[i - 1, j - 1]
                delete = table[i - 1, j]
                insert = table[i, j - 1]
                table[i, j] = 1 + min(substitute, delete, insert)
    similarity = 1 - table[n, m] / max(n, m)
    return int(table[n, m]), similarity


@case((0.0, 0.8, 30, 7), (2.0, 3.0, 30, 7), (0.5, 1.0, 0, 7), one_graph=True)
def metropolis_in_a_double_well(position, width, steps, seed):
    rng = np.random.default_rng(seed)

    def energy(q):
        return (q * q - 1) ** 2

    current = energy(position)
    accepted = 0
    chain = []
    for _ in range(steps):
        proposal = position + width * rng.standard_normal()
        trial = energy(proposal)
        if trial < current or rng.random() < math.exp(current - trial):
            position, current = proposal, trial
            accepted += 1
        chain.append(position)
    return np.array(chain), accepted / max(steps, 1)


@case((vec(12, 9.3), 0.05), (vec(3, 0.2), 0.3), grad=(0, 1), order=2, one_graph=True)
def projectile_range_with_drag(launch, drag):
    dt = 0.1
    gravity = np.array([0.0, -9.81])
    position = np.array([0.0, 0.03])
    velocity = launch.copy()
    while True:
        speed = np.linalg.norm(velocity)
        velocity += dt * (gravity - drag * speed * velocity)
        previous = position.copy()
        position += dt * velocity
        if position[1] < 0:
            break
    fraction = previous[1] / (previous[1] - position[1])
    landing = previous + fraction * (position - previous)
    return landing[0]
