"""The networks' equations as plain loops over one vector at a time, reading weights by name."""

import numpy as np
import torch

from tamcli.models.networks.layers.weights import checkpoint


def randomised(module, seed=0):
    """The module in float64 with every weight random, even biases and gains; and those weights."""
    generator = torch.Generator().manual_seed(seed)
    for weight in module.double().eval().parameters():
        weight.detach().normal_(0, 0.5, generator=generator)
    return module, checkpoint(module)


def part(weights, name, copy=None):
    own = {key[len(name) + 1 :]: value for key, value in weights.items() if key.startswith(f"{name}.")}
    return (
        own
        if copy is None
        else {key: value[copy][0] if "weight" not in key else value[copy] for key, value in own.items()}
    )


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def dense(weights, x):
    return x @ weights["weight"] + weights.get("bias", 0)


def layer_norm(x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-6)


def gated_skip(weights, a, x):
    value, gate = np.split(dense(part(weights, "glu"), x), 2)
    return layer_norm(a + value * sigmoid(gate)) * weights["gain"] + weights["bias"]


def grn(weights, a, c=None):
    hidden = dense(part(weights, "first"), a) + (0 if c is None else c @ weights["context.weight"])
    skipped = a @ weights["skip.weight"] if "skip.weight" in weights else a
    return gated_skip(part(weights, "gate"), skipped, np.where(hidden > 0, hidden, np.expm1(hidden)))


def selection(weights, levels, values, c=None):
    embeddings, row = [], 0
    for size, value in zip(levels, values, strict=True):
        table = weights["table"][row:]
        if np.isnan(value):
            embeddings.append(table[0])
        else:
            embeddings.append(table[1 + int(value)] if size else table[1] + float(value) * table[2])
        row += 1 + (size or 2)
    shares = softmax(grn(weights, np.concatenate(embeddings), c))
    return sum(share * grn(part(weights, "each", i), embeddings[i]) for i, share in enumerate(shares)), shares


def lstm(weights, inputs, hidden, cell):
    outputs = []
    for x in inputs:
        gates = weights["weight_ih_l0"] @ x + weights["weight_hh_l0"] @ hidden
        entry, forget, new, out = np.split(gates + weights["bias_ih_l0"] + weights["bias_hh_l0"], 4)
        cell = sigmoid(forget) * cell + sigmoid(entry) * np.tanh(new)
        hidden = sigmoid(out) * np.tanh(cell)
        outputs.append(hidden)
    return outputs, hidden, cell


def attention(weights, heads, asking, visible):
    width = len(asking)
    queries = np.split(dense(part(weights, "query"), asking), heads)
    memory = np.array([dense(part(weights, "key_and_value"), x) for x in visible])
    keys = np.split(memory[:, :width], heads, axis=1)
    shares = [softmax(key @ query / np.sqrt(len(query))) for key, query in zip(keys, queries, strict=True)]
    return dense(part(weights, "output"), np.mean([share @ memory[:, width:] for share in shares], axis=0))


def transformer(weights, levels, heads, static, past, future, lookback):
    """One window. The encoder reads all of `past`, and attention its last `lookback` steps."""
    static, _ = selection(part(weights, "static_selection"), levels[0], static)
    choose, enrich, *state = (grn(part(weights, "static_encoders", i), static) for i in range(4))
    past = [selection(part(weights, "past_selection"), levels[1], x, choose)[0] for x in past]
    future = [selection(part(weights, "future_selection"), levels[2], x, choose)[0] for x in future]
    encoded, *state = lstm(part(weights, "encoder"), past, *state)
    decoded, *_ = lstm(part(weights, "decoder"), future, *state)
    pairs = list(zip(past + future, encoded + decoded, strict=True))[len(past) - lookback :]
    local = [gated_skip(part(weights, "lstm_gate"), a, x) for a, x in pairs]
    enriched = [grn(part(weights, "enrichment"), x, enrich) for x in local]
    outputs = []
    for t in range(lookback, len(local)):
        attended = attention(part(weights, "attention"), heads, enriched[t], enriched[: t + 1])
        fused = grn(part(weights, "position_wise"), gated_skip(part(weights, "attention_gate"), enriched[t], attended))
        outputs.append(dense(part(weights, "head"), gated_skip(part(weights, "output_gate"), local[t], fused)))
    return np.array(outputs)
