"""What a stream keeps between calls."""

from typing import Any

from gdcore._numbers import Floats
from gdcore._training import Result

# Only numbers, arrays and plain containers, so that it saves. Most of the keys are the core's.
Stream = dict[str, Any]
# The coefficients and intercepts so far, with a row for each output.
Start = tuple[Floats, Floats] | None
Step = tuple[Floats, Floats, Result]


def step_of(result: Result, outputs: int) -> Step:
    """Split the core's model into coefficients and intercepts."""
    fitted = result[0].reshape(outputs, -1)
    return fitted[:, :-1].copy(), fitted[:, -1].copy(), result


def without_rows(stream: Stream) -> Stream:
    """What may be written to a model file, which holds no rows of the user's."""
    return {key: value for key, value in stream.items() if key != "review"}
