"""torch.compile with mlc, against eager PyTorch. Any warning of mlc's that a test does not expect fails it."""

from __future__ import annotations

import copy
import gc
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

import mlc
import pytest
import torch
import torch.nn.functional as F
from mlc import _torch_runner
from mlc.torch_backend import EagerWarning
from samples import ADD
from torch import nn
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error:mlc ")


class Sessions:
    """The sessions that the backend has made."""

    def __init__(self) -> None:
        self.options: list[dict[str, Any]] = []
        self.input_counts: list[int] = []
        self.alive: weakref.WeakSet[Any] = weakref.WeakSet()

    def __len__(self) -> int:
        return len(self.options)

    def make(self, path: Any, **options: Any) -> Any:
        session = mlc.InferenceSession(path, **options)
        self.options.append(options)
        self.input_counts.append(len(session.get_inputs()))
        self.alive.add(session)
        return session


@pytest.fixture(autouse=True)
def sessions(monkeypatch: pytest.MonkeyPatch) -> Iterator[Sessions]:
    made = Sessions()
    monkeypatch.setattr(_torch_runner, "InferenceSession", made.make)
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield made


def compiled(function: Any, **settings: Any) -> Any:
    return torch.compile(function, backend="mlc", **settings)


def check(function: Callable[..., Any], *calls: tuple[Any, ...], **settings: Any) -> None:
    """Results have eager's values and strides, and inputs end as eager leaves them."""
    fast = compiled(function, **settings)
    for arguments in calls:
        twins = copy.deepcopy(arguments)
        assert_close(fast(*arguments), function(*twins), rtol=1e-4, atol=1e-5, check_stride=True, equal_nan=True)
        assert_close(arguments, twins, equal_nan=True)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(64, 64)
        self.norm = nn.BatchNorm1d(64)
        self.eval()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.norm(self.linear(x)).relu()


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(50, 32)
        self.positions = nn.Parameter(torch.randn(40, 32))
        self.layer = nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)
        self.eval()

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.layer(self.tokens(ids) + self.positions[: ids.shape[1]], src_key_padding_mask=ids == 0)


def convolutions() -> nn.Module:
    return nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1)).eval()


# Weights


def test_weights_are_constants(sessions: Sessions) -> None:
    check(Block(), (torch.randn(4, 64),), (torch.randn(4, 64),))
    assert sessions.input_counts == [1]


def train_statistics(model: Block) -> None:
    F.batch_norm(torch.randn(9, 64) + 3, model.norm.running_mean, model.norm.running_var, training=True)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda model: model.linear.weight[5, 40].add_(9), id="one element"),
        pytest.param(lambda model: model.linear.weight.data.mul_(2), id="through data"),
        pytest.param(lambda model: setattr(model.linear.weight, "data", torch.randn(64, 64)), id="new data"),
        pytest.param(lambda model: model.load_state_dict(Block().state_dict()), id="load"),
        pytest.param(lambda model: model.load_state_dict(Block().state_dict(), assign=True), id="assign"),
        pytest.param(train_statistics, id="statistics"),
    ],
)
def test_changed_weights_are_seen(sessions: Sessions, change: Callable[[Block], Any]) -> None:
    model, x = Block(), torch.randn(4, 64)
    fast = compiled(model)
    before = fast(x)
    change(model)
    assert not torch.allclose(model(x), before)
    assert_close(fast(x), model(x))
    assert sessions.input_counts == [1, 1]
    assert len(sessions.alive) == 1


def test_instances_have_their_own_sessions_until_they_are_freed(sessions: Sessions) -> None:
    models, x = [Block(), Block()], torch.randn(4, 64)
    for index in (0, 1, 0, 1):
        assert_close(compiled(models[index])(x), models[index](x))
    assert len(sessions) == len(sessions.alive) == 2
    models.pop()
    gc.collect()
    assert len(sessions.alive) == 1


def test_a_weight_that_keeps_changing_becomes_an_input(sessions: Sessions) -> None:
    model, x = Block(), torch.randn(4, 64)
    fast = compiled(model)
    for call in range(10):
        model.linear.bias.add_(1)
        with pytest.warns(RuntimeWarning, match="1 of a graph's weights") if call == 3 else nullcontext():
            assert_close(fast(x), model(x))
    assert sessions.input_counts == [1, 1, 1, 2]


def test_weights_without_versions_are_inputs() -> None:
    with torch.inference_mode():
        model, x = Block(), torch.randn(4, 64)
        fast = compiled(model)
        with pytest.warns(RuntimeWarning, match="inference_mode"):
            fast(x)
        model.linear.weight[5, 40] += 9
        assert_close(fast(x), model(x))


def test_without_freezing_any_write_is_seen(sessions: Sessions) -> None:
    model, x = Block(), torch.randn(4, 64)
    fast = compiled(model, options={"freeze": False})
    for _ in range(2):
        assert_close(fast(x), model(x))
        model.linear.weight.data[5, 40] += 9
    assert len(sessions) == 1


def test_a_buffer_that_the_graph_writes_is_an_input(sessions: Sessions) -> None:
    class Total(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.register_buffer("total", torch.zeros(3))

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return self.total.add_(x) * 2

    fast = compiled(Total())
    assert [fast(torch.ones(3))[0].item() for _ in range(3)] == [2, 4, 6]
    assert len(sessions) == 1


def test_an_instance_without_versions_after_one_with_them() -> None:
    model, x = Block(), torch.randn(4, 64)
    with torch.inference_mode():
        other = Block()
        assert_close(compiled(model)(x), model(x))
        with pytest.warns(RuntimeWarning, match="inference_mode"):
            assert_close(compiled(other)(x), other(x))
        assert_close(compiled(model)(x), model(x))


# Sizes


def test_one_session_serves_every_size(sessions: Sessions) -> None:
    calls = [(torch.randint(0, 50, shape),) for shape in ((2, 9), (5, 17), (3, 33))]
    model = Transformer()
    check(model, *calls, dynamic=True)
    assert sessions.input_counts == [1]


def test_numbers_as_arguments_and_results(sessions: Sessions) -> None:
    def function(x: torch.Tensor, count: int, scale: float) -> tuple[Any, ...]:
        return x[:count].sin() * scale + (count - 9) // 2, x.shape[0] * count, x / x.shape[0] ** 0.5

    check(function, *[(torch.randn(n, 3), n - 2, n / 7) for n in (5, 6, 8, 14)], dynamic=True)
    assert len(sessions) == 1


def test_scaling_pictures_of_any_size(sessions: Sessions) -> None:
    model = nn.Sequential(convolutions(), nn.Upsample(scale_factor=1.5, mode="bilinear"))
    check(model, *[(torch.randn(2, 3, size, size + 3),) for size in (10, 13, 16)], dynamic=True)
    assert len(sessions) == 1


def test_sizes_that_depend_on_data() -> None:
    fast = compiled(lambda x: x[x > 0] * 2, fullgraph=True)
    for x in (torch.randn(20), torch.randn(20), -torch.ones(20)):
        assert_close(fast(x), x[x > 0] * 2)


def test_graph_breaks(sessions: Sessions) -> None:
    def function(x: torch.Tensor) -> torch.Tensor:
        y = x * 2
        return y.sin() if y.sum() > 0 else y.cos()

    check(function, (torch.ones(3),), (-torch.ones(3),))
    assert len(sessions) == 3


# Layouts, aliases and types


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_convolutions(layout: torch.memory_format) -> None:
    model = convolutions().to(memory_format=layout)

    def function(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        y = model(x)
        return y, F.adaptive_avg_pool2d(y, 1).flatten(1)

    check(function, *[(torch.randn(2, 3, 12, 10).contiguous(memory_format=layout),) for _ in range(2)])


def test_strided_inputs() -> None:
    big = torch.randn(8, 12)
    check(lambda a, b, c: a @ b + c, (big[1:5, ::2], big[:5, 6:].T, big[0, :5].expand(4, 5)))


def test_mutated_inputs() -> None:
    def function(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        x[1:] = y
        y.mul_(2)
        return x + y

    check(function, *[(torch.randn(3, 4), torch.randn(4)) for _ in range(2)])


def test_inputs_that_share_memory() -> None:
    def function(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        x.add_(1)
        return y * 2

    base = torch.arange(4.0)
    with pytest.warns(EagerWarning, match="as_strided"):
        assert compiled(function)(base[:3], base[1:]).tolist() == [4, 6, 6]
    assert base.tolist() == [1, 2, 3, 3]


@pytest.mark.parametrize("dynamic", [False, True])
def test_results_alias_what_they_do_in_eager_mode(dynamic: bool) -> None:
    def function(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        y = x + 1
        return x[1:].T, y, *y.split(2, dim=1), x.clone()

    x = torch.zeros(3, 4)
    fast = compiled(function, dynamic=dynamic)
    of_x, y, _, right, clone = fast(x)
    of_x.fill_(5)
    right.fill_(7)
    assert_close(fast(x), function(x), check_stride=True)
    assert x[:, 0].tolist() == [0, 5, 5]
    assert y[0].tolist() == [1, 1, 7, 7]
    assert not clone.any()


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16, torch.int32, torch.uint8])
def test_types(dtype: torch.dtype) -> None:
    def function(x: torch.Tensor, keep: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return torch.where(keep, x * 3, x), x.sum(), (x > 4) & keep, x * torch.tensor([0.5, 2, 4])

    check(function, (torch.arange(9).view(3, 3).to(dtype), torch.rand(3, 3) > 0.5))


def test_autocast() -> None:
    model, x = Block(), torch.randn(4, 64)
    with torch.autocast("cpu"):
        assert_close(compiled(model)(x), model(x), rtol=0.02, atol=0.02)


def test_attention() -> None:
    def function(q: torch.Tensor, k: torch.Tensor, rows: torch.Tensor) -> tuple[torch.Tensor, ...]:
        attend = F.scaled_dot_product_attention
        return attend(q, k, k, is_causal=True, enable_gqa=True), attend(q, k, k, rows, scale=0.3, enable_gqa=True)

    rows = torch.tensor([[True], [False], [True]])
    check(function, (torch.randn(2, 4, 3, 8), torch.randn(2, 2, 5, 8), rows))


def test_fused_layers() -> None:
    attention = nn.MultiheadAttention(16, 2, batch_first=True).eval()
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, norm_first=True).eval()

    def function(x: torch.Tensor, hidden: torch.Tensor) -> tuple[Any, ...]:
        return attention(x, x, x, attn_mask=hidden), attention(x, x, x, average_attn_weights=False), layer(x, hidden)

    causal = torch.ones(5, 5, dtype=torch.bool).triu(1)
    # The second mask hides every key from the last query.
    check(function, (torch.randn(2, 5, 16), causal), (torch.randn(2, 5, 16), ~causal))


def test_unusual_numbers_after_a_first_call_on_zeros() -> None:
    def function(x: torch.Tensor, y: torch.Tensor, whole: torch.Tensor) -> tuple[torch.Tensor, ...]:
        of_one = x.sign(), x.signbit(), x.log1p() * 1e9, x.expm1() * 1e9, x.amax(), x // 0.1, x.logit(0.1)
        product = torch.baddbmm(x[None, :1, :1], y.isnan()[None].float(), y.isinf().T[None].float(), beta=0)
        quotients = [torch.div(whole, 3, rounding_mode=mode) for mode in ("floor", "trunc")]
        return *of_one, torch.atan2(x, y), torch.logaddexp(x, y), x // y, x % y, x % 0.1, 7 % y, product, *quotients

    numbers = torch.tensor([torch.nan, 0.0, -0.0, 1e-9, -1e-9, 1, -1, -3.5, 200, torch.inf, -torch.inf])
    x, y = (grid.contiguous() for grid in torch.meshgrid(numbers, numbers, indexing="ij"))
    unusual = x, y, torch.tensor([2**40 + 1, -(2**40) - 1, -7])
    check(function, tuple(map(torch.zeros_like, unusual)), unusual)


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "amax", "amin"])
def test_scattered_reductions_after_a_first_call_on_zeros(reduce: str, include_self: bool) -> None:
    unusual = torch.arange(5.0), torch.tensor([0, 0, 2, 3, 0]), torch.tensor([3, 5, -torch.inf, torch.inf, 1])
    check(
        lambda x, index, source: x.scatter_reduce(0, index, source, reduce, include_self=include_self),
        tuple(map(torch.zeros_like, unusual)),
        unusual,
    )


def test_squeezing_open_sizes(sessions: Sessions) -> None:
    check(lambda x: x.sum(1, keepdim=True).squeeze() * 2, *[(torch.randn(n, 3),) for n in (4, 5)], dynamic=True)
    assert len(sessions) == 1


def test_batch_norm_in_training_mode() -> None:
    model = Block().train()
    twin, fast = copy.deepcopy(model), compiled(model)
    for x in torch.randn(2, 9, 64):
        assert_close(fast(x), twin(x))
    assert_close(model.state_dict(), twin.state_dict())


# What is left to PyTorch


def test_gradients() -> None:
    model, x = Block(), torch.randn(4, 64)
    with torch.enable_grad():
        with pytest.warns(EagerWarning, match="no_grad"):
            result = compiled(model)(x)
        assert_close(*[torch.autograd.grad(y.sum(), model.linear.weight) for y in (result, model(x))])


def test_forward_mode_gradients() -> None:
    dual, fast = torch.autograd.forward_ad, compiled(lambda x: x * 3)
    fast(torch.ones(2))
    with dual.dual_level():
        with pytest.warns(EagerWarning, match="forward-mode"):
            result = fast(dual.make_dual(torch.ones(2), torch.ones(2)))
        assert dual.unpack_dual(result).tangent.tolist() == [3, 3]


def test_random_numbers_are_eagers() -> None:
    model, x = nn.Dropout(), torch.ones(100)
    fast = compiled(model)
    with pytest.warns(EagerWarning, match="training mode"):
        first = fast(x)
    assert not torch.equal(first, fast(x))
    torch.manual_seed(0)
    assert_close(first, model(x))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: torch.linalg.qr(x).R, "linalg_qr"),
        (lambda x: x.erfc(), "erfc"),
        (lambda x: torch.fft.fft(x).abs(), "complex"),
        (lambda x: x.T.as_strided((2, 2), (1, 3)) + 1, "as_strided"),
        (lambda x: F.avg_pool2d(x[None], 2, divisor_override=3), "divisor_override"),
        (lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), "cond"),
    ],
)
def test_operators_that_cannot_be_translated(function: Callable[..., Any], reason: str) -> None:
    with pytest.warns(EagerWarning, match=reason):
        check(function, (torch.randn(3, 3),))


def test_a_graph_that_mlc_refuses_mutates_its_input_once() -> None:
    with pytest.warns(EagerWarning, match="rank"):
        check(lambda x: x.add_(1) * 2, *[(torch.ones([1] * 17),) for _ in range(2)])


@pytest.mark.parametrize("precision", ["f32", "int8"])
def test_a_wrong_translation_is_caught(monkeypatch: pytest.MonkeyPatch, precision: str) -> None:
    save = _torch_runner.save

    def save_wrongly(model: Any, *rest: Any) -> Any:
        next(node for node in model.graph.node if node.op_type == "Sin").op_type = "Cos"
        return save(model, *rest)

    monkeypatch.setattr(_torch_runner, "save", save_wrongly)
    with pytest.warns(EagerWarning, match="differs"):
        check(lambda x: x.sin(), (torch.randn(3),), (torch.randn(3),), options={"precision": precision})


def test_other_devices() -> None:
    with pytest.warns(EagerWarning, match="meta"):
        assert compiled(lambda x: x + 1)(torch.ones(2, device="meta")).is_meta


# Errors and options


@pytest.mark.parametrize("index", [5, -1])
def test_a_bad_index_raises_what_pytorch_does(index: int) -> None:
    model = nn.Embedding(5, 4)
    fast = compiled(model)
    fast(torch.tensor([1]))
    with pytest.raises(IndexError):
        fast(torch.tensor([index]))
    assert_close(fast(torch.tensor([4])), model.weight[4:])


def test_assertions_are_kept() -> None:
    def function(x: torch.Tensor) -> torch.Tensor:
        torch._assert_async((x > 0).all(), "not positive")
        return x.log()

    fast = compiled(function, fullgraph=True)
    assert fast(torch.ones(2)).tolist() == [0, 0]
    with pytest.raises(RuntimeError, match="not positive"):
        fast(-torch.ones(2))


def test_precision() -> None:
    model, x = Block(), torch.randn(4, 64)
    error = (compiled(model, options={"precision": "int8"})(x) - model(x)).abs().max()
    assert 1e-4 < error < 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"precision": "f8"}}, "expected one of f32"),
        ({"options": {"max_autotune": True}}, "no option 'max_autotune'"),
        ({"options": {"freeze": "no"}}, "freeze must be"),
        ({"mode": "max-autotune"}, "no mode"),
    ],
)
def test_bad_options(settings: dict[str, Any], message: str) -> None:
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=message):
        compiled(lambda x: x + 1, **settings)(torch.ones(1))


def test_threads_follow_pytorchs(sessions: Sessions) -> None:
    fast, before = compiled(lambda x: x + 1), torch.get_num_threads()
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            fast(torch.ones(1))
    finally:
        torch.set_num_threads(before)
    assert [options["threads"] for options in sessions.options] == [1, 2]


def test_calls_from_several_threads() -> None:
    model, inputs = Block().requires_grad_(False), torch.randn(200, 4, 64)
    fast = compiled(model)
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(fast, inputs)), list(map(model, inputs)))


def test_a_session_reads_a_lazily_negated_tensor() -> None:
    negated = torch.tensor([[1 + 2j, 3 - 4j, 5 + 6j]]).conj().imag
    assert negated.is_neg()
    [result] = mlc.InferenceSession(ADD).run(None, {"a": negated, "b": torch.zeros(1, 3)})
    assert result.tolist() == [[-2, 4, -6]]
