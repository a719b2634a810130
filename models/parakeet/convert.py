"""Builds the FastConformer network in ONNX from a checkpoint's safetensors, without PyTorch."""

import json
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub.utils.tqdm import tqdm
from numpy.typing import NDArray
from safetensors import safe_open

from beamscribe.models.parakeet.builder import GraphBuilder
from beamscribe.models.parakeet.folder import DESCRIPTION, NETWORK, WEIGHTS, Description

MAX_FRAMES = 256
"""The longest window, in 80 ms frames, that the precomputed relative positions cover."""

_NORM_EPSILON = 1e-5
_WORD_MARK = "▁"

Tensor = NDArray[np.float32]


def convert(checkpoint: Path, folder: Path) -> None:
    """Write the int8 network and its description into `folder`, holding one tensor at a time."""
    config = json.loads((checkpoint / "config.json").read_bytes())
    vocabulary = json.loads((checkpoint / "tokenizer.json").read_bytes())["model"]["vocab"]
    encoder = config["encoder_config"]
    pieces = [""] * config["vocab_size"]
    for piece, index in vocabulary.items():
        pieces[index] = "" if piece.startswith("<") else piece.replace(_WORD_MARK, " ")

    with (folder / WEIGHTS).open("wb") as weights:
        graph = GraphBuilder(weights)
        network = _Network(graph, checkpoint, encoder["hidden_size"], encoder["num_attention_heads"])
        hidden = network.subsample("features")
        for layer in tqdm(range(encoder["num_hidden_layers"]), desc="Converting to int8", unit="layer"):
            hidden = network.block(hidden, f"encoder.layers.{layer}")
        scores = graph.node("LogSoftmax", network.linear(hidden, "ctc_head"))
    onnx.save(graph.model("features", encoder["num_mel_bins"], scores, len(pieces)), folder / NETWORK)
    description = Description(num_bands=encoder["num_mel_bins"], blank=config["pad_token_id"], pieces=pieces)
    (folder / DESCRIPTION).write_text(description.model_dump_json(), encoding="utf-8")


class _Network:
    """The layers. Hidden values are (frames, width): there is no batch axis."""

    def __init__(self, graph: GraphBuilder, checkpoint: Path, width: int, num_heads: int) -> None:
        self._graph, self._node = graph, graph.node
        self._file, self._width, self._num_heads = checkpoint / "model.safetensors", width, num_heads
        # Sines and cosines, interleaved, of the distances MAX_FRAMES − 1 down to −MAX_FRAMES.
        angles = np.outer(np.arange(MAX_FRAMES - 1, -MAX_FRAMES - 1, -1), 1e4 ** -np.arange(0, 1, 2 / width))
        self._sinusoids = np.dstack([np.sin(angles), np.cos(angles)]).reshape(-1, width).astype(np.float32)

    def subsample(self, features: str) -> str:
        """Three strided convolutions take 10 ms frames to 80 ms."""
        prefix = "encoder.subsampling"
        image = self._node("Unsqueeze", features, [0, 1])
        for index in 0, 2, 3, 5, 6:
            weight, bias = self._affine(f"{prefix}.layers.{index}")
            depthwise = index in (2, 5)
            stride = {"strides": [2, 2], "pads": [1] * 4} if weight.shape[-1] > 1 else {}
            image = self._node("Conv", image, weight, bias, group=len(weight) if depthwise else 1, **stride)
            if not depthwise:
                image = self._node("Relu", image)
        frames = self._node("Flatten", self._node("Transpose", image, perm=[0, 2, 1, 3]), axis=2)
        weight, bias = self._affine(f"{prefix}.linear")
        scale = np.float32(np.sqrt(self._width))
        return self._node("Gemm", frames, weight * scale, bias * scale, transB=1)

    def block(self, hidden: str, prefix: str) -> str:
        """One Conformer block: four residual modules, each behind a layer norm."""
        for norm, module, name in (
            ("norm_feed_forward1", self._feed_forward, "feed_forward1"),
            ("norm_self_att", self._attention, "self_attn"),
            ("norm_conv", self._convolution, "conv"),
            ("norm_feed_forward2", self._feed_forward, "feed_forward2"),
        ):
            update = module(self._norm(hidden, f"{prefix}.{norm}"), f"{prefix}.{name}")
            hidden = self._node("Add", hidden, update)
        return self._norm(hidden, f"{prefix}.norm_out")

    def linear(self, hidden: str, name: str, gain: float = 1.0) -> str:
        weight, bias = self._affine(name)
        return self._graph.quantised_linear(hidden, gain * weight.reshape(len(weight), -1), gain * bias)

    def _feed_forward(self, hidden: str, prefix: str) -> str:
        return self.linear(self._swish(self.linear(hidden, f"{prefix}.linear1")), f"{prefix}.linear2", gain=0.5)

    def _attention(self, hidden: str, prefix: str) -> str:
        """softmax(((q_i + u)·k_j + (q_i + v)·p_{i−j}) / √d) over j, for each head."""
        node, heads = self._node, self._num_heads
        scale = np.float32((self._width / heads) ** -0.5)
        weights, biases = zip(*(self._affine(f"{prefix}.{part}_proj") for part in "qkv"), strict=True)
        fused = self._graph.quantised_linear(
            hidden,
            np.concatenate([scale * weights[0], *weights[1:]]),
            np.concatenate([scale * biases[0], *biases[1:]]),
        )
        by_head = node("Transpose", node("Reshape", fused, [0, 3 * heads, -1]), perm=[1, 0, 2])
        query, key, value = self._graph.split(by_head, 3, axis=0)
        for_content, for_position = (
            node("Add", query, scale * self._tensor(f"{prefix}.bias_{part}")[:, None]) for part in "uv"
        )
        logits = node(
            "Add",
            node("MatMul", for_content, node("Transpose", key, perm=[0, 2, 1])),
            self._position_logits(for_position, prefix),
        )
        attended = node("Transpose", node("MatMul", node("Softmax", logits), value), perm=[1, 0, 2])
        return self.linear(node("Flatten", attended, axis=1), f"{prefix}.o_proj")

    def _position_logits(self, query: str, prefix: str) -> str:
        """query_i · p_{i−j}, (heads, T, T), from a (heads, T, d) query."""
        node = self._node
        projected = self._sinusoids @ self._tensor(f"{prefix}.relative_k_proj.weight").T
        table = projected.reshape(2 * MAX_FRAMES, self._num_heads, -1).transpose(1, 0, 2)
        length = node("Shape", query, start=1, end=2)
        near = node("Slice", table, node("Sub", [MAX_FRAMES], length), node("Add", [MAX_FRAMES], length), [1])
        by_distance = node("MatMul", query, node("Transpose", near, perm=[0, 2, 1]))
        # Reading rows of 2T as rows of 2T − 1 slides each one a place further than the row above.
        slid = node("Slice", node("Flatten", by_distance, axis=1), node("Sub", length, [1]), [-1], [1])
        rows = node("Reshape", slid, node("Concat", [0], length, [-1], axis=0))
        return node("Slice", rows, [0], length, [2])

    def _convolution(self, hidden: str, prefix: str) -> str:
        node = self._node
        signal, gate = self._graph.split(self.linear(hidden, f"{prefix}.pointwise_conv1"), 2, axis=1)
        gated = node("Mul", signal, node("Sigmoid", gate))

        kernel, bias = self._affine(f"{prefix}.depthwise_conv")
        gain, shift = self._affine(f"{prefix}.norm")
        gain = gain / np.sqrt(self._tensor(f"{prefix}.norm.running_var") + _NORM_EPSILON)
        bias = (bias - self._tensor(f"{prefix}.norm.running_mean")) * gain + shift
        # As an image one row high, because onnxruntime's fast depthwise kernels are two-dimensional.
        image = node("Transpose", node("Unsqueeze", gated, [0, 1]), perm=[0, 3, 1, 2])
        kernel = (kernel * gain[:, None, None])[:, None]
        image = node("Conv", image, kernel, bias, group=self._width, pads=[0, kernel.shape[-1] // 2] * 2)
        filtered = node("Flatten", node("Transpose", image, perm=[0, 2, 3, 1]), axis=3)
        return self.linear(self._swish(filtered), f"{prefix}.pointwise_conv2")

    def _swish(self, hidden: str) -> str:
        return self._node("Mul", hidden, self._node("Sigmoid", hidden))

    def _norm(self, hidden: str, name: str) -> str:
        return self._node("LayerNormalization", hidden, *self._affine(name), epsilon=_NORM_EPSILON)

    def _affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _tensor(self, name: str) -> Tensor:
        # Opened afresh each time: one long-lived mapping would end up holding the whole file in memory.
        with safe_open(self._file, "numpy") as tensors:
            return np.asarray(tensors.get_tensor(name), np.float32)
