#include "neural/network.hpp"

#include <algorithm>
#include <utility>

#include "base/check_range.hpp"

namespace yeanay::neural {
namespace {

using storage::kAnySize;

constexpr int kMaxLayers = 64, kMaxKernelSize = 8, kMaxDilation = 64, kMaxWidth = 1024;

Layer read_layer(const storage::Archive& archive, const std::string& prefix, int input_width,
                 int dilation, bool is_quantized) {
  const bool is_depthwise = archive.has(prefix + ".depthwise");
  const storage::Tensor& weight_tensor =
      is_depthwise ? archive.get(prefix + ".depthwise", {kAnySize, input_width})
                   : archive.get(prefix + ".weights", {kAnySize, input_width, kAnySize});
  const int kernel_size = weight_tensor.dim(0),
            width = is_depthwise ? input_width : weight_tensor.dim(2);
  if (kernel_size > kMaxKernelSize || dilation < 1 || dilation > kMaxDilation ||
      width > kMaxWidth || width % kernels::kLanes != 0) {
    throw make_error("invalid model: layer '", prefix, "' is beyond the limits: kernel size ",
                     kernel_size, " (at most ", kMaxKernelSize, "), dilation ", dilation, " (1 to ",
                     kMaxDilation, "), width ", width, " (a multiple of ", kernels::kLanes,
                     " up to ", kMaxWidth, ")");
  }
  const auto bias = archive.get(prefix + ".bias", {width}).values<float>();
  Layer layer{input_width,  width,
              kernel_size,  dilation,
              {},           {},
              {},           {bias.begin(), bias.end()},
              Layer::kRelu, input_width == width};
  if (is_depthwise) {
    const auto weights = weight_tensor.values<float>();
    layer.depthwise.assign(weights.begin(), weights.end());
    return layer;
  }
  const auto scales = archive.get(prefix + ".scales", {width}).values<float>();
  if (weight_tensor.dtype() != storage::Dtype::kI8) {
    throw make_error("invalid model: tensor '", prefix, ".weights' has dtype ",
                     storage::dtype_name(weight_tensor.dtype()), ", expected I8");
  }
  const auto* const weights = reinterpret_cast<const std::int8_t*>(weight_tensor.bytes().data());
  for (int tap = 0; tap < kernel_size; ++tap) {
    const std::int8_t* const matrix = &weights[tap * input_width * width];
    if (is_quantized) {
      layer.quantized.emplace_back(input_width, matrix, scales);
      continue;
    }
    layer.dense.emplace_back(input_width, width, [&](int input, int output) {
      return matrix[input * width + output] * scales[output];
    });
  }
  return layer;
}

}  // namespace

Network::Network(const storage::Archive& archive, const std::string& name, int input_width) {
  const auto dilations = archive.get(name + ".dilations", {kAnySize}).values<std::int32_t>();
  const int layer_count = static_cast<int>(dilations.size());
  check_range("the layer count of '" + name + "'", layer_count, 1, kMaxLayers);
  const bool is_quantized = archive.has(name + ".rounds");
  for (const int dilation : dilations) {
    layers.push_back(read_layer(archive, name + "." + std::to_string(layers.size()), input_width,
                                dilation, is_quantized));
    input_width = layers.back().width;
  }
  // By default, each layer has a ReLU, and a residual connection if its input and output widths are
  // equal.
  if (!archive.has(name + ".wiring")) return;
  const auto layer_config = archive.get(name + ".wiring", {layer_count, 2}).values<std::int32_t>();
  for (int index = 0; index < layer_count; ++index) {
    const int activation = layer_config[2 * index], residual_span = layer_config[2 * index + 1];
    const std::string layer_name = name + "." + std::to_string(index);
    check_range("the activation of layer '" + layer_name + "'", activation, 0, Layer::kLayerNorm);
    check_range("the residual span of layer '" + layer_name + "'", residual_span, 0, index + 1);
    if (residual_span > 0 && layers[index + 1 - residual_span].input_width != width(index)) {
      throw make_error("invalid model: the residual input of layer '", layer_name, "' has width ",
                       layers[index + 1 - residual_span].input_width, ", expected ", width(index));
    }
    layers[index].activation = Layer::Activation(activation);
    layers[index].residual_span = residual_span;
  }
}

int Network::width(std::span<const int> layer_indices) const {
  check_range("the number of selected layers", layer_indices.size(), 1, 8);
  int total = 0;
  for (const int index : layer_indices) {
    check_range("a selected layer index", index, 0, last_layer());
    total += width(index);
  }
  return total;
}

std::vector<float> Network::run(std::span<const float> rows,
                                std::span<const int> layer_indices) const {
  const kernels::FlushDenormals flush;
  const std::size_t input_width = layers[0].input_width, output_width = width(layer_indices);
  const std::size_t row_count = rows.size() / input_width;
  std::vector<float> values(row_count * output_width);
  StreamingNetwork network(*this, 16);
  for (std::size_t row = 0, output_row = 0; row < row_count; ++row) {
    std::copy_n(&rows[row * input_width], input_width, network.next_input());
    network.enqueue();
    if (!network.is_batch_full() && row + 1 < row_count) continue;
    for (int frame = 0, frame_count = network.run(); frame < frame_count; ++frame) {
      network.gather(layer_indices, frame, &values[output_row++ * output_width]);
    }
  }
  return values;
}

StreamingNetwork::StreamingNetwork(const Network& weights, int max_batch_size)
    : weights_(weights), max_batch_size_(max_batch_size) {
  const auto add_buffer = [&](int width, int context) {
    // The spare rows reduce how often the context must be copied to the front.
    const int row_count = context > 0 ? 2 * (context + max_batch_size) : max_batch_size;
    buffers_.push_back({width, context, context, kernels::Floats(row_count * width)});
  };
  int quantized_row_count = 0;
  for (const Layer& layer : weights.layers) {
    add_buffer(layer.input_width, layer.context());
    if (!layer.quantized.empty()) {
      quantized_row_count = std::max(quantized_row_count, layer.context() + max_batch_size);
    }
  }
  quantized_rows_.resize(quantized_row_count);
  add_buffer(weights.width(weights.last_layer()), 0);
}

int StreamingNetwork::run() {
  batch_size_ = std::exchange(queued_count_, 0);
  const auto ensure_capacity = [&](ContextBuffer& buffer) {
    if (std::size_t(buffer.position + max_batch_size_) * buffer.width <= buffer.values.size()) {
      return;
    }
    std::copy(buffer.row(-buffer.context), buffer.row(0), buffer.values.data());
    buffer.position = buffer.context;
  };
  for (std::size_t index = 0; index < weights_.layers.size(); ++index) {
    ensure_capacity(buffers_[index + 1]);
    run_layer(index);
  }
  for (ContextBuffer& buffer : buffers_) buffer.position += batch_size_;
  ensure_capacity(buffers_[0]);
  return batch_size_;
}

void StreamingNetwork::run_layer(std::size_t index) {
  const kernels::Table& kernel = kernels::active();
  const Layer& layer = weights_.layers[index];
  ContextBuffer &input_buffer = buffers_[index], &output_buffer = buffers_[index + 1];
  const float* const context_start = input_buffer.row(-layer.context());
  kernel.depthwise({layer.bias.data(), layer.depthwise.data(), output_buffer.width,
                    layer.depthwise.empty() ? 0 : layer.kernel_size, layer.dilation},
                   context_start, batch_size_, output_buffer.row(0));
  if (!layer.quantized.empty()) {
    kernel.quantize_rows(context_start, input_buffer.width, layer.context() + batch_size_,
                         quantized_rows_.data());
  }
  for (std::size_t tap = 0; tap < layer.quantized.size(); ++tap) {
    layer.quantized[tap].multiply_add(&quantized_rows_[tap * layer.dilation], batch_size_,
                                      output_buffer.row(0));
  }
  for (std::size_t tap = 0; tap < layer.dense.size(); ++tap) {
    layer.dense[tap].multiply_add(context_start + tap * layer.dilation * input_buffer.width,
                                  input_buffer.width, batch_size_, output_buffer.row(0));
  }
  if (layer.activation == Layer::kRelu) {
    kernel.rectify(output_buffer.row(0), batch_size_ * output_buffer.width);
  }
  if (layer.activation == Layer::kLayerNorm) {
    kernel.normalise(output_buffer.row(0), output_buffer.width, batch_size_);
  }
  if (layer.residual_span > 0) {
    kernel.add_scaled(1, buffers_[index + 1 - layer.residual_span].row(0),
                      batch_size_ * output_buffer.width, output_buffer.row(0));
  }
}

void StreamingNetwork::gather(std::span<const int> layer_indices, int frame, float* row) {
  for (const int index : layer_indices) {
    row = std::copy_n(output(index, frame), weights_.width(index), row);
  }
}

void StreamingNetwork::reset() {
  for (ContextBuffer& buffer : buffers_) {
    buffer.position = buffer.context;
    std::fill(buffer.values.data(), buffer.row(0), 0.0f);
  }
  queued_count_ = batch_size_ = 0;
}

}  // namespace yeanay::neural
