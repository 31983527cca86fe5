"""The operators that the exporter gets right for ordinary arguments, but not for all.

The check of a graph's first result cannot be relied on to find these, since a model is often warmed up on zeros.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._decomp.decompositions import pw_cast_for_int_to_real

from mlc._torch_split import Unsupported

aten = torch.ops.aten

# These take PyTorch's own decomposition, or are left to PyTorch if they have none.
MISTRANSLATED = (
    # They overflow, or lose a NaN.
    *(
        aten.logaddexp.default,
        aten.logaddexp2.default,
        aten.logcumsumexp.default,
        aten.logit.default,
        aten.angle.default,
    ),
    # They start from `1 - erf(x)`, which is 0 long before they underflow.
    *(aten.erfc.default, aten.special_erfc.default, aten.special_erfcx.default),
    # They keep a NaN of the term that `beta=0` drops.
    *(aten.addbmm.default, aten.baddbmm.default),
    # They ignore `training`.
    *(aten.native_batch_norm.default, aten._native_batch_norm_legit.default, aten._native_batch_norm_legit.no_stats),
    aten._native_batch_norm_legit_functional.default,
    # They ignore the scales.
    *(aten.upsample_linear1d.default, aten.upsample_bilinear2d.default, aten.upsample_trilinear3d.default),
    *(aten.upsample_bicubic2d.default, aten._upsample_bilinear2d_aa.default, aten._upsample_bicubic2d_aa.default),
)


def _sign(x: Tensor) -> Tensor:
    """That of NaN is 0."""
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype) if x.is_floating_point() else NotImplemented


def _signbit(x: Tensor) -> Tensor:
    """That of -0 is set."""
    return (x < 0) | (x.reciprocal() < 0) if x.is_floating_point() else NotImplemented


@pw_cast_for_int_to_real
def _log1p(x: Tensor) -> Tensor:
    """The quotient makes up for what `1 + x` loses of a small number."""
    rounded = 1 + x
    return torch.where((rounded == 1) | (x == math.inf), x, rounded.log() * (x / (rounded - 1)))


@pw_cast_for_int_to_real
def _expm1(x: Tensor) -> Tensor:
    """Unlike `exp(x) - 1`, this keeps the digits of a small number."""
    return (x / 2).tanh() * (x.exp() + 1)


@pw_cast_for_int_to_real
def _atan2(y: Tensor, x: Tensor) -> Tensor:
    """Zeros and infinities have angles too."""
    slope = torch.where(y.abs() == x.abs(), (y != 0).to(y.dtype), (y / x).abs())
    angle = torch.where(_signbit(x), math.pi - slope.atan(), slope.atan())
    return torch.where(_signbit(y), -angle, angle)


def _widen(kind: torch.dtype, *values: Any) -> list[Tensor]:
    wide = torch.promote_types(kind, torch.float32)
    return [each.to(wide) if isinstance(each, Tensor) else torch.scalar_tensor(each, dtype=wide) for each in values]


def _opposes(rest: Tensor, divisor: Tensor) -> Tensor:
    return (rest != 0) & ((rest < 0) != (divisor < 0))


def _floor_divide(a: Tensor, b: Any) -> Tensor:
    """As in Python, it agrees with the remainder, even where the plain quotient rounds up to a whole number."""
    kind = torch.result_type(a, b)
    if not kind.is_floating_point:
        return NotImplemented
    a, b = _widen(kind, a, b)
    rest = a.fmod(b)
    quotient = ((a - rest) / b).round() - _opposes(rest, b).to(a.dtype)
    return torch.where(b == 0, a / b, quotient).to(kind)


def _remainder(a: Any, b: Any) -> Tensor:
    """Unlike `a - floor(a / b) * b`, this is exact."""
    kind = torch.result_type(a, b)
    if not kind.is_floating_point:
        return NotImplemented
    a, b = _widen(kind, a, b)
    rest = a.fmod(b)
    return torch.where(_opposes(rest, b), rest + b, rest).to(kind)


def _divide(a: Tensor, b: Any, *, rounding_mode: str | None) -> Tensor:
    """The exporter divides integers as floats."""
    if rounding_mode == "floor":
        return torch.floor_divide(a, b)
    if rounding_mode == "trunc" and not torch.result_type(a, b).is_floating_point:
        return torch.floor_divide(a - a.fmod(b), b)
    return NotImplemented


def _average_pool(
    x: Tensor,
    window: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    if divisor_override is not None:
        raise Unsupported("the exporter ignores an average pool's divisor_override")
    return NotImplemented


def _extreme(reduce: Callable[..., Tensor], x: Tensor, dim: Sequence[int] = (), keepdim: bool = False) -> Tensor:
    """The exporter needs to be told the axes."""
    return reduce(x, list(range(x.dim())), keepdim) if x.dim() and not dim else NotImplemented


def _scatter_reduce(x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool = True) -> Any:
    """The exporter has no mean, and starts extremes from a finite number."""
    if reduce == "mean":
        ones = torch.ones_like(source)
        counts = torch.full_like(x, include_self).scatter_add(dim, index, ones).clamp(min=1)
        sums = x.scatter_reduce(dim, index, source, "sum", include_self=include_self)
        return sums / counts if x.is_floating_point() else sums // counts
    if reduce in ("amax", "amin") and not include_self and x.is_floating_point():
        neutral = torch.full_like(source, -math.inf if reduce == "amax" else math.inf)
        return x.scatter(dim, index, neutral).scatter_reduce(dim, index, source, reduce)
    return NotImplemented


def _squeeze(x: Tensor) -> Tensor:
    """Dynamo's guards fix which sizes are 1. ONNX would ask again in each call."""
    return x.view([size for size in x.shape if size != 1])


# One that gives NotImplemented leaves the case to the exporter.
CORRECTIONS = {
    aten.amax.default: partial(_extreme, torch.amax),
    aten.amin.default: partial(_extreme, torch.amin),
    aten.atan2.default: _atan2,
    aten.avg_pool2d.default: _average_pool,
    aten.avg_pool3d.default: _average_pool,
    aten.div.Scalar_mode: _divide,
    aten.div.Tensor_mode: _divide,
    aten.expm1.default: _expm1,
    aten.floor_divide.default: _floor_divide,
    aten.log1p.default: _log1p,
    aten.remainder.Scalar: _remainder,
    aten.remainder.Scalar_Tensor: _remainder,
    aten.remainder.Tensor: _remainder,
    aten.scatter_reduce.two: _scatter_reduce,
    aten.sign.default: _sign,
    aten.signbit.default: _signbit,
    aten.squeeze.default: _squeeze,
}
