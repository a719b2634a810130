"""Writes an ONNX graph node by node, sending large tensors straight to disk."""

import mmap
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from beamscribe.models.parakeet.folder import WEIGHTS

# 7 bits: with 8, a pair of products can saturate AVX2's 16-bit accumulator.
_QUANTISED_PEAK = 63
_INLINE_BYTES = 1024
_OPSETS = {"": 17, "com.microsoft": 1}


class GraphBuilder:
    """Values are known by name. Where an input is not a name, it becomes a constant."""

    def __init__(self, weights: BinaryIO) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add a node with one output, and return that output's name."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], name=output, **attributes))
        return output

    def split(self, value: str, parts: int, axis: int) -> list[str]:
        outputs = [f"{value}_{part}" for part in range(parts)]
        self._nodes.append(helper.make_node("Split", [value], outputs, axis=axis))
        return outputs

    def quantised_linear(self, value: str, weight: NDArray[np.float32], bias: NDArray[np.float32]) -> str:
        """value · weightᵀ + bias, with the (outputs, inputs) weight in 7 bits and a scale per output."""
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _QUANTISED_PEAK
        quantised = np.rint(weight / scale[:, None]).astype(np.int8).T
        return self.node("DynamicQuantizeMatMul", value, quantised, scale, "", bias, domain="com.microsoft")

    def model(self, input_name: str, input_width: int, output_name: str, output_width: int) -> onnx.ModelProto:
        """The finished graph, from one (frames, width) input to one such output."""
        graph = helper.make_graph(
            self._nodes,
            "parakeet",
            [helper.make_tensor_value_info(input_name, TensorProto.FLOAT, ["input_frames", input_width])],
            [helper.make_tensor_value_info(output_name, TensorProto.FLOAT, ["frames", output_width])],
            self._constants,
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def _constant(self, value: ArrayLike) -> str:
        array, name = np.asarray(value), f"constant_{len(self._constants)}"
        if array.nbytes <= _INLINE_BYTES:
            tensor = numpy_helper.from_array(array, name)
        else:
            tensor = TensorProto(
                name=name,
                dims=array.shape,
                data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
                data_location=TensorProto.EXTERNAL,
            )
            # On a page boundary, onnxruntime can map a tensor and release it once it is repacked.
            self._weights.write(bytes(-self._weights.tell() % mmap.PAGESIZE))
            place = {"location": WEIGHTS, "offset": self._weights.tell(), "length": array.nbytes}
            for key, entry in place.items():
                tensor.external_data.add(key=key, value=str(entry))
            self._weights.write(array.tobytes())
        self._constants.append(tensor)
        return name
