"""Writes the multilingual model's ONNX graph, which holds no weights: `make model-graph`.

It is ModernBERT with the sizes in the model's `config.json`. It takes the tokens' embeddings, so
that their table, which is most of the model, can stay on the disk.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from lorelog.embedding.multilingual import GRAPH

WIDTH = 384
LAYERS, HEADS, INTERMEDIATE = 12, 12, 1536
HEAD = WIDTH // HEADS
GLOBAL_EVERY, GLOBAL_THETA, LOCAL_THETA, WINDOW = 3, 150_000.0, 160_000.0, 64


class Graph:
    def __init__(self):
        self.nodes, self.tensors = [], {}

    def __call__(self, operator, *inputs, outputs=1, **attributes):
        """Adds a node, and returns its outputs' names. An input that is no name is a constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        results = [f"{len(self.nodes)}.{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(operator, names, results, **attributes))
        return results if outputs > 1 else results[0]

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        name = f"constant {len(self.tensors)}"
        self.tensors[name] = numpy_helper.from_array(array, name)
        return name

    def weight(self, name, *shape, kind=TensorProto.FLOAT):
        """A tensor that `lorelog.embedding.multilingual` supplies."""
        tensor = TensorProto(name=name, dims=shape, data_type=kind)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="supplied")
        self.tensors[name] = tensor
        return name

    def norm(self, x, name):
        return self("LayerNormalization", x, self.weight(f"{name}.weight", WIDTH), epsilon=1e-5)

    def linear(self, x, name, inputs, outputs):
        """In 8 bits. Each token is scaled first, since a few have far larger values than most."""
        matrix = self.weight(f"{name}.weight", inputs, outputs, kind=TensorProto.INT8)
        scales = self.weight(f"{name}.weight.scales", outputs)
        largest = self("ReduceMax", self("Abs", x), axes=[-1])
        scaled = self("Div", x, largest)
        product = self("DynamicQuantizeMatMul", scaled, matrix, scales, domain="com.microsoft")
        return self("Mul", product, largest)

    def rotation(self, positions, theta):
        rates = np.round(theta ** -(np.arange(HEAD // 2) / (HEAD // 2)), 12)
        angles = self("Mul", positions, np.tile(rates, 2))
        signs = np.repeat([-1.0, 1.0], HEAD // 2)
        return self("Cos", angles), self("Mul", self("Sin", angles), signs)

    def rotated(self, x, cosines, sines):
        swapped = self("Concat", *reversed(self("Split", x, outputs=2, axis=-1)), axis=-1)
        return self("Add", self("Mul", x, cosines), self("Mul", swapped, sines))

    def attention(self, x, name, rotation, mask):
        joined = self.linear(x, f"{name}.Wqkv", WIDTH, 3 * WIDTH)
        heads = self("Transpose", self("Reshape", joined, [-1, 3 * HEADS, HEAD]), perm=[1, 0, 2])
        queries, keys, values = self("Split", heads, outputs=3, axis=0)
        keys = self("Transpose", self.rotated(keys, *rotation), perm=[0, 2, 1])
        scores = self("Mul", self("MatMul", self.rotated(queries, *rotation), keys), HEAD**-0.5)
        shares = self("Softmax", self("Add", scores, mask) if mask else scores)
        mixed = self("Transpose", self("MatMul", shares, values), perm=[1, 0, 2])
        return self.linear(self("Reshape", mixed, [-1, WIDTH]), f"{name}.Wo", WIDTH, WIDTH)

    def feed_forward(self, x, name):
        joined = self.linear(x, f"{name}.Wi", WIDTH, 2 * INTERMEDIATE)
        values, gates = self("Split", joined, outputs=2, axis=-1)
        gated = self("Mul", self("Mul", values, self("Sigmoid", values)), gates)
        return self.linear(gated, f"{name}.Wo", INTERMEDIATE, WIDTH)


def model():
    graph = Graph()
    distances = graph("Abs", graph("Sub", "positions", graph("Transpose", "positions")))
    window = graph("Where", graph("Greater", distances, float(WINDOW)), -1e9, 0.0)
    everywhere = (graph.rotation("positions", GLOBAL_THETA), None)
    nearby = (graph.rotation("positions", LOCAL_THETA), window)
    x = graph.norm("embeddings", "embeddings.norm")
    for number in range(LAYERS):
        layer, reach = f"layers.{number}", nearby if number % GLOBAL_EVERY else everywhere
        normed = graph.norm(x, f"{layer}.attn_norm") if number else x
        x = graph("Add", x, graph.attention(normed, f"{layer}.attn", *reach))
        x = graph("Add", x, graph.feed_forward(graph.norm(x, f"{layer}.mlp_norm"), f"{layer}.mlp"))
    widths = {"embeddings": WIDTH, "positions": 1, graph.norm(x, "final_norm"): WIDTH}
    *inputs, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["tokens", width])
        for name, width in widths.items()
    )
    return helper.make_model(
        helper.make_graph(graph.nodes, "ModernBERT", inputs, [output], graph.tensors.values()),
        ir_version=8,
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
    )


if __name__ == "__main__":
    GRAPH.write_bytes(model().SerializeToString())
