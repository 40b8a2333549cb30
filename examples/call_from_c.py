"""Exports a pendulum's miss and its gradient to C, where a program tunes the push by descent."""

import shutil
import subprocess
from pathlib import Path

import numpy as np

import dy2st


def miss(speed, drag):
    """How far the top of the first swing is from one radian, squared."""
    if drag < 0:
        raise ValueError("drag cannot be negative")
    angle = 0.0
    while speed > 0:
        speed -= 1e-3 * (9.81 * np.sin(angle) + drag * speed)
        angle += 1e-3 * speed
    return (angle - 1) ** 2


MAIN = r"""
#include <stdio.h>
#include "swing.h"

int main(void) {
    double speed = 1, miss, slope;
    for (int step = 0; step < 100; step++) {
        if (swing(speed, 0.3, &miss, &slope)) return 1;
        speed -= 2 * slope;
    }
    printf("push with %.3f rad/s\n", speed);
    printf("a negative drag gives code %d\n", swing(speed, -1, &miss, &slope));
}
"""

dy2st.export.to_c(dy2st.value_and_grad(miss), "swing", 1.0, 0.3)
print(Path("swing.h").read_text(), flush=True)
Path("main.c").write_text(MAIN)
compiler = shutil.which("cc") or "clang"
subprocess.run([compiler, "-std=c11", "-O2", "main.c", "swing.c", "-lm", "-o", "swing"], check=True)
subprocess.run(["./swing"], check=True)
