// Causal 1-D convolutional networks, used by the VAD, the prosody encoder, the acoustic model and
// the G2P model. docs/formats.md describes their tensors.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/byte_matrix.hpp"
#include "kernels/matrix.hpp"
#include "storage/archive.hpp"

namespace yeanay::neural {

/// output[t] = activation(bias + sum over taps of input[t - lag] * weights[tap]) + residual[t]
struct Layer {
  enum Activation { kLinear, kRelu, kLayerNorm };

  /// The number of past frames that the layer reads.
  int context() const { return (kernel_size - 1) * dilation; }

  int input_width, width, kernel_size, dilation;
  // Exactly one of the next three holds the weights, with the oldest tap first.
  std::vector<kernels::Matrix> dense;
  std::vector<kernels::ByteMatrix> quantized;  // dense, with int8 activations: faster
  kernels::Floats depthwise;                   // (kernel_size, width): one filter per channel
  kernels::Floats bias;
  Activation activation;
  // The source of the residual connection: 0 for none, 1 for this layer's input, 2 for the previous
  // layer's input, and so on.
  int residual_span;
};

/// The immutable weights of a network.
struct Network {
  /// Reads the tensors whose names start with `name`. Throws an Error if they are invalid.
  Network(const storage::Archive& archive, const std::string& name, int input_width);

  int last_layer() const { return static_cast<int>(layers.size()) - 1; }
  int width(int layer) const { return layers[layer].width; }
  /// Returns the total width of the selected layers. Throws an Error unless there are 1 to 8 valid
  /// indices.
  int width(std::span<const int> layer_indices) const;

  /// Runs a complete sequence, [frames][input_width]. Returns the concatenated outputs
  /// of the selected layers, [frames][width(layer_indices)].
  std::vector<float> run(std::span<const float> rows, std::span<const int> layer_indices) const;

  std::vector<Layer> layers;
};

/// The streaming state of a network. Frames are queued and then run as a batch, which is faster
/// than running them singly and gives identical values. Only the constructor allocates.
class StreamingNetwork {
 public:
  /// `weights` must outlive this.
  StreamingNetwork(const Network& weights, int max_batch_size);

  /// The buffer for the next frame's input. Fill it, then call enqueue().
  float* next_input() { return buffers_[0].row(queued_count_); }
  void enqueue() { ++queued_count_; }
  bool is_batch_empty() const { return queued_count_ == 0; }
  bool is_batch_full() const { return queued_count_ == max_batch_size_; }

  /// Runs the queued frames and returns their count.
  int run();
  /// Returns a layer's output for a frame of the last batch. Consecutive frames are contiguous.
  const float* output(int layer, int frame) { return buffers_[layer + 1].row(frame - batch_size_); }
  /// Concatenates the selected layers' outputs for a frame of the last batch into `row`.
  void gather(std::span<const int> layer_indices, int frame, float* row);

  void reset();

 private:
  /// A layer's input: `context` past rows, then the new rows from `position` on.
  struct ContextBuffer {
    float* row(int offset) { return values.data() + (position + offset) * width; }
    int width, context, position;
    kernels::Floats values;
  };

  void run_layer(std::size_t index);

  const Network& weights_;
  int max_batch_size_, queued_count_ = 0, batch_size_ = 0;
  std::vector<ContextBuffer> buffers_;
  std::vector<kernels::QuantizedRow>
      quantized_rows_;  // scratch space for the current layer's input
};

}  // namespace yeanay::neural
