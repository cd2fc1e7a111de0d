"""The shapes of a PettingZoo environment."""

from typing import Any

from marlcurr.core.errors import InputError
from marlcurr.core.spaces import AgentSpaces, is_image
from marlcurr.core.spec import TeamSpec
from marlcurr.envs.zoo.turns import OneTurnAtATime


def read_spec(env: Any) -> TeamSpec:
    """All that the spaces say, without playing. The state's shape is left empty."""
    name = getattr(env, "metadata", {}).get("name", type(env.unwrapped).__name__)
    if not getattr(env, "possible_agents", None):
        raise InputError(f"{name} must be a PettingZoo environment that lists its possible_agents")
    own = [AgentSpaces(each, env.observation_space(each), env.action_space(each)) for each in env.possible_agents]
    if len({each.continuous for each in own}) > 1:
        raise InputError(f"{name} mixes agents with continuous actions and agents with discrete ones")
    return TeamSpec(
        name,
        tuple(env.possible_agents),
        _padded_shape(own),
        (0,),
        max(each.n_actions for each in own),
        continuous=own[0].continuous,
        turn_based=isinstance(env, OneTurnAtATime),
        own_spaces=own,
        layout=getattr(env.unwrapped, "layout", None),
    )


def _padded_shape(own: list[AgentSpaces]) -> tuple[int, ...]:
    """Images keep their shape if every agent sees one. Anything else is flattened."""
    shapes: list[Any] = [each.content.shape for each in own]
    if all(is_image(each.content) for each in own) and len(set(map(len, shapes))) == 1:
        return tuple(map(max, zip(*shapes, strict=True)))
    return (max(each.flat_size for each in own),)
