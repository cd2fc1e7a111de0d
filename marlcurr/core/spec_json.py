"""A `TeamSpec` as plain data, so that a saved policy can act on its environment's own dictionaries."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from marlcurr.core.spaces import MAX_VALUES, AgentSpaces
from marlcurr.core.spec import TeamSpec

_SHAPES = ("agents", "obs_shape", "state_shape")
_PLAIN = ("name", "n_actions", "continuous", "turn_based")


def spec_to_json(spec: TeamSpec) -> dict[str, Any]:
    """Everything but the layout."""
    own = [[_to_json(each.observation_space), _to_json(each.action_space)] for each in spec.own_spaces or ()]
    return {name: getattr(spec, name) for name in _PLAIN + _SHAPES} | {"spaces": own or None}


def spec_from_json(data: dict[str, Any]) -> TeamSpec:
    """The reverse of `spec_to_json`."""
    fields: dict[str, Any] = {name: data[name] for name in _PLAIN} | {name: tuple(data[name]) for name in _SHAPES}
    own = data["spaces"] and [
        AgentSpaces(agent, *map(_from_json, pair)) for agent, pair in zip(data["agents"], data["spaces"], strict=True)
    ]
    return TeamSpec(**fields, own_spaces=own)


def _to_json(space: Any) -> list[Any]:
    match space:
        case spaces.Dict():
            return ["dict", [[key, _to_json(part)] for key, part in space.items()]]
        case spaces.Tuple():
            return ["tuple", [_to_json(part) for part in space]]
        case spaces.Discrete():
            return ["discrete", int(space.n), int(space.start)]
        case spaces.MultiDiscrete():
            return ["multi_discrete", space.nvec.tolist(), space.start.tolist(), str(space.dtype)]
        case spaces.MultiBinary():
            return ["multi_binary", space.shape]
    return ["box", _bound(space.low), _bound(space.high), space.shape, str(space.dtype)]


def _from_json(data: list[Any]) -> Any:
    match data:
        case ["dict", parts]:
            return spaces.Dict([(key, _from_json(part)) for key, part in parts])
        case ["tuple", parts]:
            return spaces.Tuple(map(_from_json, parts))
        case ["discrete", n, start]:
            return spaces.Discrete(n, start=start)
        case ["multi_discrete", nvec, start, dtype]:
            return spaces.MultiDiscrete(nvec, dtype, start=start)
        case ["multi_binary", shape]:
            return spaces.MultiBinary(shape)
        case ["box", low, high, shape, dtype] if math.prod(shape) <= MAX_VALUES:
            return spaces.Box(np.full(shape, low, dtype), np.full(shape, high, dtype), dtype=dtype)
    raise ValueError("it describes an unknown or oversized space")


def _bound(values: np.ndarray) -> Any:
    return values.flat[0].item() if values.size and (values == values.flat[0]).all() else values.tolist()
