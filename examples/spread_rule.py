"""A rule for MPE's simple_spread, which the other examples use as their prior."""

import numpy as np

LEFT, RIGHT, DOWN, UP = 1, 2, 3, 4


def nearest_landmark(observations, infos):
    """Each of three agents heads for the landmark nearest to it, even if another agent has taken it."""
    actions = {}
    for agent, seen in observations.items():
        velocity, landmarks = seen[:2], seen[4:10].reshape(3, 2)
        dx, dy = landmarks[np.argmin(np.square(landmarks).sum(1))] - 0.4 * velocity
        actions[agent] = (RIGHT if dx > 0 else LEFT) if abs(dx) > abs(dy) else (UP if dy > 0 else DOWN)
    return actions
