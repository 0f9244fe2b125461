"""The compiled backend against torch."""

import math
import random
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import quick_first
from torch import nn
from torch.nn import functional as F

from rl.jit import vector
from rl.nets import modules, plan
from rl.nets.compiled import conversion, planned, tracing
from rl.nets.compiled.graph import Unsupported
from rl.nets.compiled.optimizers import Settings, _bias_correction
from rl.nets.compiled.torch_optimizers import from_optimizer

ACTIVATIONS = [nn.ReLU(), nn.ReLU6(), nn.LeakyReLU(0.2), nn.ELU(0.7), nn.SELU(), nn.GELU()]
ACTIVATIONS += [nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Tanh(), nn.Sigmoid(), nn.Softplus(2)]
ACTIVATIONS += [nn.Hardtanh(), F.relu, torch.tanh, F.silu, lambda x: 1 - x.sigmoid() / 2]


@given(st.floats(-60, 60, width=32))
def test_exp(x):
    assert vector.exp(np.float32(x)) == pytest.approx(math.exp(x), rel=3e-7)


class Block(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def draw_network(rng):
    def activation():
        found = rng.choice(ACTIVATIONS)
        return found if isinstance(found, nn.Module) else Block(found)

    shape, layers = (rng.randint(1, 6),), []
    if rng.random() < 0.5:
        shape = rng.randint(7, 9), rng.randint(7, 9), rng.randint(1, 3)
        options = {"stride": rng.choice([1, 2, (1, 2)]), "padding": rng.choice([0, 1, (2, 1)])}
        layers += [Block(lambda x: x.permute(0, 3, 1, 2) / 2)]
        layers += [nn.Conv2d(shape[2], 4, rng.choice([1, 3, (2, 3)]), **options), activation()]
        residual = Block(
            lambda x, conv: x + conv(x), nn.Conv2d(4, 4, 3, padding="same", dilation=2)
        )
        layers += rng.sample([modules.ChannelNorm(4), residual], rng.randint(0, 2))
        layers += [rng.choice([nn.Flatten(), Block(lambda x: x.reshape(x.size(0), -1))])]
    width = nn.Sequential(*layers)(torch.zeros(1, *shape)).shape[1]
    for _ in range(rng.randint(0, 2)):
        layers += [nn.Linear(width, width := rng.choice([5, 16, 70]), bias=rng.random() < 0.8)]
        norm = nn.LayerNorm(width, elementwise_affine=rng.random() < 0.8, bias=rng.random() < 0.8)
        residual = Block(
            lambda x, a, b: b(F.relu(a(x))) + x, nn.Linear(width, 9), nn.Linear(9, width)
        )
        layers += rng.sample([norm, activation(), residual], rng.randint(1, 3))

    def dueling(x, value, advantage):
        scores = advantage(x).view(-1, 3, 2)
        return (value(x).unsqueeze(1) + scores - scores.mean(1, keepdim=True)).flatten(1)

    heads = (
        nn.Linear(width, 6),
        Block(dueling, nn.Linear(width, 2), nn.Linear(width, 6, bias=False)),
    )
    return nn.Sequential(*layers, rng.choice(heads)), shape


def draw_optimizer(rng):
    """ε is large enough that rounding in a gradient near 0 does not decide a whole step."""
    adam = {"betas": [(0.9, 0.999), (0.5, 0.9)], "eps": [1e-4, 1e-2]}
    cls, options = rng.choice(
        [
            (
                torch.optim.Adam,
                adam | {"amsgrad": [False, True], "decoupled_weight_decay": [False, True]},
            ),
            (torch.optim.AdamW, adam | {"amsgrad": [False, True]}),
            (torch.optim.RAdam, adam | {"decoupled_weight_decay": [False, True]}),
            (
                torch.optim.RMSprop,
                {
                    "eps": [1e-2],
                    "alpha": [0.9, 0.99],
                    "momentum": [0, 0.5],
                    "centered": [False, True],
                },
            ),
            (torch.optim.SGD, {"momentum": [0, 0.9], "dampening": [0, 0.3]}),
            (torch.optim.SGD, {"momentum": [0.8], "nesterov": [True]}),
        ]
    )
    options |= {"weight_decay": [0, 0.3], "maximize": [False, False, True]}
    return partial(cls, **{name: rng.choice(values) for name, values in options.items()})


@given(st.sampled_from([0.0, 0.5, 0.9, 0.999]), st.floats(0, 60))
def test_adams_bias_correction_is_exact_however_late(beta, lifetimes):
    t = 1 + int(lifetimes / (1 - beta))
    assert _bias_correction(beta, t) == 1 - beta**t


def flat(module, slots, field="data"):
    values = np.zeros(sum(math.prod(slot.shape) for slot in slots.values()), np.float32)
    for name, slot in slots.items():
        slot.view(values)[:] = getattr(module.get_parameter(name), field)
    return values


def assert_close(ours, theirs, tolerance):
    assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs)


@pytest.mark.parametrize("seed", quick_first(30, range(60)))
def test_it_matches_torch_in_outputs_gradients_and_weights(seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    (module, shape), make_optimizer = draw_network(rng), draw_optimizer(rng)
    clip, batch = rng.choice([math.inf, 0.1]), rng.choice([1, 7, 32])
    settings = from_optimizer(make_optimizer)._replace(max_norm=clip)
    net = conversion.from_module(module, shape, settings, np.random.default_rng(0))
    slots, optimizer = tracing.trace(module, shape)[0].slots, make_optimizer(module.parameters())
    first = net.weights.copy()
    for update in range(100):
        x, target, lr = torch.randn(batch, *shape), torch.randn(batch, 6), 3e-4 * (1 - update / 200)
        y, tape = net.forward(x.flatten(1).numpy())
        net.backward(tape, 2 * (y - target.numpy()) / y.size)
        optimizer.zero_grad()
        F.mse_loss(expected := module(x), target).backward()
        assert_close(y, expected.numpy(force=True), 1e-3)
        if update == 0:
            assert_close(net.gradient, flat(module, slots, "grad"), 1e-5)
        net.step(lr)
        nn.utils.clip_grad_norm_(module.parameters(), clip)
        optimizer.param_groups[0]["lr"] = lr
        optimizer.step()
    assert_close(net.weights - first, flat(module, slots) - first, 1e-2)


@pytest.mark.parametrize("shape", [(5,), (9, 9), (10, 10, 4), (2, 3, 20, 24)])
@pytest.mark.parametrize(
    "options", [plan.Options([8, 8]), plan.Options([6], "elu", True, 0.5), plan.Options([])]
)
def test_a_default_network_is_its_torch_module(shape, options):
    chosen = plan.conv_net(shape, 3, options) if shape[1:] else plan.mlp(5, 3, options)
    net, slots = planned.from_plan(chosen, Settings(), np.random.default_rng(0), None)
    module = modules.from_plan(chosen).eval()
    for name, parameter in module.named_parameters():  # as torch would start them
        ours = slots[name].view(net.weights)
        assert abs(ours).max() == pytest.approx(
            parameter.abs().max().item(), rel=4 / ours.size**0.5
        )
    conversion.load_weights(module, net.weights, slots)
    x = torch.randn(4, *shape)
    assert_close(net.predict(x.flatten(1).numpy(), False), module(x).numpy(force=True), 1e-5)
    assert tracing.trace(module, shape)[0].slots == slots


class TheirNoisyLayer(nn.Module):
    """As in most public code: buffers, and noise in train mode alone."""

    def __init__(self, inputs, outputs, own_bias_noise=False, factorised=True):
        super().__init__()
        self.own_bias_noise, self.factorised = own_bias_noise, factorised
        self.mu_w, self.sigma_w = (nn.Parameter(torch.rand(outputs, inputs)) for _ in "ab")
        self.mu_b, self.sigma_b = (nn.Parameter(torch.rand(outputs)) for _ in "ab")
        self.register_buffer("eps_w", torch.zeros(outputs, inputs))
        self.register_buffer("eps_b", torch.zeros(outputs))

    def reset_noise(self):
        a, b, c = (torch.randn(n) for n in (*self.eps_w.shape, len(self.eps_b)))
        a, b, c = (x.sign() * x.abs().sqrt() for x in (a, b, c))
        self.eps_w.copy_(torch.outer(a, b) if self.factorised else torch.randn_like(self.eps_w))
        self.eps_b.copy_(c if self.own_bias_noise else a)

    def forward(self, x):
        if not self.training:
            return F.linear(x, self.mu_w, self.mu_b)
        return F.linear(
            x, self.mu_w + self.sigma_w * self.eps_w, self.mu_b + self.sigma_b * self.eps_b
        )


@pytest.mark.parametrize("own_bias_noise", [False, True])
def test_a_users_noisy_layer_is_compiled_with_its_noise(own_bias_noise):
    module = TheirNoisyLayer(3, 4, own_bias_noise)
    net = conversion.from_module(module, (3,), Settings(), np.random.default_rng(0))
    draws = []
    for _ in range(2000):
        net.draw_noise()
        draws.append(net.noise.copy())
    assert len(net.noise) == 3 + 4 + 4 * own_bias_noise
    assert np.mean(np.square(draws)) == pytest.approx(math.sqrt(2 / math.pi), abs=0.02)
    noise, x, dy = torch.tensor(net.noise), torch.randn(5, 3), torch.randn(5, 4)
    module.eps_w, module.eps_b = torch.outer(noise[3:7], noise[:3]), noise[-4:]
    y, tape = net.forward(x.numpy())
    net.backward(tape, dy.numpy())
    (expected := module.train()(x)).backward(dy)
    assert_close(y, expected.numpy(force=True), 1e-6)
    assert_close(net.gradient, flat(module, tracing.trace(module, (3,))[0].slots, "grad"), 1e-6)
    assert_close(net.predict(x.numpy(), False), module.eval()(x).numpy(force=True), 1e-6)


class Annealed(nn.Linear):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x)


class Moody(nn.Linear):
    def forward(self, x):
        return super().forward(x) * (2 if self.training else 1)


class Counting(nn.Linear):
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return super().forward(x)


def hooked():
    layer = nn.Linear(4, 4)
    layer.weight.register_hook(lambda gradient: gradient.clamp(-1, 1))
    return layer


def overwritten(x, layer):
    y = layer(x)
    return F.relu(y, inplace=True) + y


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        (nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)), "BatchNorm1d"),
        (nn.Sequential(nn.Linear(4, 4), nn.Dropout()), "dropout"),
        (Block(lambda x, f: f(x).softmax(1), nn.Linear(4, 4)), "softmax"),
        (Block(lambda x, f: f(x) * x, nn.Linear(4, 4)), "mul"),
        (Block(lambda x, f: f(f(x)), nn.Linear(4, 4)), "twice"),
        (Block(lambda x, f: f(x) if x.sum() > 0 else x, nn.Linear(4, 4)), "control flow"),
        (Block(lambda x, f: f(x) - x.mean(0), nn.Linear(4, 4)), "over the batch"),
        (Block(lambda x, f: f(x.transpose(0, 1).reshape(-1, 4)), nn.Linear(4, 4)), "mixes"),
        (Block(overwritten, nn.Linear(4, 4)), "other outputs"),
        (nn.Linear(4, 4).requires_grad_(False), "fixed"),
        (nn.utils.spectral_norm(nn.Linear(4, 4)), "hook"),
        (TheirNoisyLayer(4, 4, factorised=False), "not the factorised"),
        (Annealed(4, 4), "its own attributes"),
        (Moody(4, 4), "train mode"),
        (Counting(4, 4), "cannot be traced|add|attributes"),
        (Block(lambda x, f: f(x) if random.random() < 0.99 else x, nn.Linear(4, 4)), "random"),
        (Block(lambda x, f, g: (g(x), f(x))[1], nn.Linear(4, 4), nn.Linear(4, 4)), "no part"),
        (hooked(), "hook"),
    ],
)
def test_what_it_cannot_do_is_named(module, reason):
    with pytest.raises(Unsupported, match=reason):
        conversion.from_module(module, (4,), Settings(), np.random.default_rng(0))


def test_a_vanishing_gradient_does_not_upset_centred_rmsprop():
    settings = from_optimizer(partial(torch.optim.RMSprop, centered=True))
    net = conversion.from_module(nn.Linear(1, 1), (1,), settings, np.random.default_rng(0))
    net.gradient[:] = 1e-16
    net.step(0.1)
    assert np.isfinite(net.weights).all()
