import pytest
import torch

from marlcurr import DecayingRegularizer, InputError


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("linear", [4, 3, 2, 0, 0]),
        ("cosine", [4, 2 + 2**0.5, 2, 0, 0]),
        ("constant", [4, 4, 4, 4, 4]),
        (lambda done: (1 - done) ** 2, [4, 2.25, 1, 0, 0]),
    ],
)
def test_weights(schedule, expected):
    fading = DecayingRegularizer(torch.square, alpha=4, steps=100, schedule=schedule)
    assert [fading.weight(step) for step in (0, 25, 50, 100, 1000)] == pytest.approx(expected)


def test_the_loss_is_weighted_and_skipped_at_zero():
    calls = []
    fading = DecayingRegularizer(lambda x, *, step: calls.append(x) or x + step, alpha=2, steps=10)
    assert fading(5, torch.tensor(3.0), step=1) == 4
    assert fading(10, torch.tensor(3.0), step=1) == 0
    assert len(calls) == 1


def test_state_fits_a_torch_checkpoint(tmp_path):
    torch.save(DecayingRegularizer(torch.square, 3, 50, "cosine").state_dict(), tmp_path / "state")
    fading = DecayingRegularizer(torch.square)
    fading.load_state_dict(torch.load(tmp_path / "state", weights_only=True))
    assert fading.weight(25) == pytest.approx(1.5)
    with pytest.raises(InputError, match="pass schedule= again"):
        fading.load_state_dict(DecayingRegularizer(torch.square, schedule=abs).state_dict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "alpha"),
        ({"alpha": torch.nan}, "alpha"),
        ({"steps": 0}, "steps"),
        ({"schedule": "cos"}, "'cosine'"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        DecayingRegularizer(torch.square, **options)
