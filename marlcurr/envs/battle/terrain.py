"""Walls, and the routes round them. A terrain is `walkable[x, y]`, a grid of unit cells with a wall all round."""

import math

import numpy as np

from marlcurr.core.jit import helper, kernel
from marlcurr.envs.battle.records import Record

STRAIGHT = -1
_CLEARANCE = 0.3  # how far a route stays from walls
_STRIDE = 0.25  # how finely a straight line is checked


def parse_terrain(drawing: str) -> np.ndarray:
    """`walkable` from rows of `.` (ground) and `#` (wall), north first."""
    return np.ascontiguousarray(np.array([[cell == "." for cell in row] for row in reversed(drawing.split())]).T)


def plan_routes(walkable: np.ndarray) -> np.ndarray:
    """For each pair of cells, the cell to head for first on the shortest way between them, or `STRAIGHT`."""
    routes = np.full((walkable.size, walkable.size), STRAIGHT, np.int16)
    _find_routes(walkable, routes, np.full(routes.shape, np.inf, np.float32))
    return routes


@helper
def waypoint(walkable: np.ndarray, routes: np.ndarray, unit: Record, x: float, y: float) -> tuple[float, float]:
    """The point that a ground unit should walk towards to reach (x, y)."""
    width, height = walkable.shape
    if 0 <= x < width and 0 <= y < height:
        cell = routes[int(unit.x) * height + int(unit.y), int(x) * height + int(y)]
        if cell != STRAIGHT:
            return cell // height + 0.5, cell % height + 0.5
    return x, y


@helper
def keep_off_walls(walkable: np.ndarray, unit: Record) -> None:
    """Push a ground unit that has just moved back out of the walls."""
    if not walkable[int(unit.x), int(unit.y)]:
        unit.x, unit.y = unit.from_x, unit.from_y
    x, y = int(unit.x), int(unit.y)
    # Only the nearest side along each axis, and the corner between them, can be within reach.
    side_x, side_y = (1 if unit.x - x > 0.5 else -1), (1 if unit.y - y > 0.5 else -1)
    edge_x, edge_y = x + (side_x > 0), y + (side_y > 0)
    wall_x, wall_y = not walkable[x + side_x, y], not walkable[x, y + side_y]
    if wall_x and abs(unit.x - edge_x) < unit.wall_radius:
        unit.x = edge_x - side_x * unit.wall_radius
    if wall_y and abs(unit.y - edge_y) < unit.wall_radius:
        unit.y = edge_y - side_y * unit.wall_radius
    if not (wall_x or wall_y or walkable[x + side_x, y + side_y]):
        # Pushed along the diagonal, a unit that walks squarely into a corner slides round it.
        push = max(unit.wall_radius - math.sqrt((unit.x - edge_x) ** 2 + (unit.y - edge_y) ** 2), 0.0)
        unit.x -= side_x * push
        unit.y -= side_y * push


@kernel
def _find_routes(walkable: np.ndarray, routes: np.ndarray, lengths: np.ndarray) -> None:
    """Floyd-Warshall on straight lines between cells. Shortest ways bend only beside a wall's outer corners."""
    cells, height = walkable.size, walkable.shape[1]
    for start in range(cells):
        for end in range(start + 1):
            x, y, end_x, end_y = start // height, start % height, end // height, end % height
            if walkable[x, y] and walkable[end_x, end_y]:
                lengths[start, end] = lengths[end, start] = _straight_length(walkable, x, y, end_x, end_y)
    for bend in range(cells):
        if not _beside_corner(walkable, bend // height, bend % height):
            continue
        for start in range(cells):
            first = bend if routes[start, bend] == STRAIGHT else routes[start, bend]
            for end in range(cells):
                if lengths[start, bend] + lengths[bend, end] < lengths[start, end] - 1e-3:
                    lengths[start, end] = lengths[start, bend] + lengths[bend, end]
                    routes[start, end] = first


@helper
def _straight_length(walkable: np.ndarray, x: int, y: int, end_x: int, end_y: int) -> float:
    length = math.sqrt((end_x - x) ** 2 + (end_y - y) ** 2)
    for stride in range(1, int(length / _STRIDE)):
        share = stride * _STRIDE / length
        at_x, at_y = x + 0.5 + share * (end_x - x), y + 0.5 + share * (end_y - y)
        west, east = int(at_x - _CLEARANCE), int(at_x + _CLEARANCE)
        south, north = int(at_y - _CLEARANCE), int(at_y + _CLEARANCE)
        if not (walkable[west, south] and walkable[west, north] and walkable[east, south] and walkable[east, north]):
            return math.inf
    return length


@helper
def _beside_corner(walkable: np.ndarray, x: int, y: int) -> bool:
    if walkable[x, y]:
        for side_x in (-1, 1):
            for side_y in (-1, 1):
                if walkable[x + side_x, y] and walkable[x, y + side_y] and not walkable[x + side_x, y + side_y]:
                    return True
    return False
