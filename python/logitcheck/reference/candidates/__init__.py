"""The usual mistakes. Each candidate looks at a scope and yields those that could be made there."""

from .._mistake import Candidate
from . import attention, inputs, mlp, modules, rotary, vision

# The likeliest and cheapest first, for a search that has only the logits and runs out of time.
BUILT_IN: tuple[Candidate, ...] = (
    rotary.pairing,
    rotary.base,
    attention.head_mapping,
    attention.causal_mask,
    attention.norms,
    attention.scale,
    mlp.gate_and_up,
    mlp.activation,
    modules.tied_head,
    attention.cache,
    attention.padding,
    inputs.positions,
    vision.placement,
    vision.shuffle,
    inputs.colours,
    inputs.order,
    rotary.scaling,
    rotary.sections,
    rotary.width,
    rotary.precision,
    attention.window,
    mlp.router,
    mlp.shared_expert,
    modules.epsilon,
    vision.deepstack,
    vision.position_table,
    vision.table_interpolation,
    modules.skipped_layer,
    modules.dropped_residual,
    modules.transposed_weight,
)
