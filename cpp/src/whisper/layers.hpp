// The layers that Whisper's encoder and decoder share. They point into a memory-mapped archive,
// which must outlive them. python/yeanay/transcription/conversion.py writes their tensors.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "kernels/floats.hpp"
#include "kernels/kernels.hpp"
#include "storage/archive.hpp"

namespace yeanay::whisper {

using kernels::Floats;

/// Grows a work buffer to at least `size` values, and returns its start.
inline float* ensure_size(Floats& buffer, std::size_t size) {
  if (buffer.size() < size) buffer.resize(size);
  return buffer.data();
}

/// Working memory for the layers below. It grows on demand, and is reused between utterances.
struct Scratch {
  std::vector<kernels::QuantizedRow> quantized;
  Floats normalized, projected, attended, logits;
};

/// An affine map with float weights.
class FloatLinear {
 public:
  FloatLinear(const storage::Archive& archive, const std::string& name, int input_dim,
              int output_dim);

  /// `out` becomes (row_count, output_dim). Input rows start `in_stride` apart, and may overlap.
  void apply(const float* in, int in_stride, int row_count, float* out) const;

 private:
  kernels::Panels weights_;
  const float* bias_;
};

/// An affine map with 8-bit weights, stored for Hadamard-rotated inputs. The inputs are divided
/// into parts of at most kMaxByteInputs, each with its own quantisation.
class Linear {
 public:
  Linear(const storage::Archive& archive, const std::string& name, int input_dim, int output_dim);

  int output_dim() const { return parts_[0].outputs; }

  /// `out` becomes (row_count, output_dim). Input rows start `in_stride` apart, and may overlap.
  void apply(const float* in, int in_stride, int row_count, float* out, Scratch& scratch) const;
  /// As apply(), but adds to `out`, as a residual connection does.
  void accumulate(const float* in, int in_stride, int row_count, float* out,
                  Scratch& scratch) const;

 private:
  void add_products(const float* in, int in_stride, int row_count, float* out,
                    Scratch& scratch) const;

  std::vector<kernels::BytePanels> parts_;
  const float* bias_;
};

class LayerNorm {
 public:
  LayerNorm(const storage::Archive& archive, const std::string& name, int dim);

  /// Returns (row_count, dim) values in scratch.normalized.
  const float* apply(const float* in, int row_count, Scratch& scratch) const;

 private:
  int dim_;
  const float *gain_, *bias_;
};

class FeedForward {
 public:
  FeedForward(const storage::Archive& archive, const std::string& name, int dim, int hidden_dim);

  /// Adds the block's output to the (row_count, dim) `states`.
  void accumulate(float* states, int row_count, Scratch& scratch) const;

 private:
  int dim_;
  LayerNorm norm_;
  Linear expansion_, contraction_;
};

/// The keys and values of one attention block, in the layout of kernels::KeyValues for each head.
struct KeyValueTable {
  const float *keys, *values, *logit_bias;
  int capacity;  // positions per head, a multiple of kLanes
  int first, last;

  kernels::KeyValues get_head(int head) const;
};

/// Owns the keys and values that one attention block has computed for an utterance.
class KeyValueCache {
 public:
  void reset(int dim, int max_positions);
  /// Appends rows that start `stride` apart, and hold `dim` keys followed by `dim` values.
  void append(const float* rows, int stride, int row_count);
  /// Keeps only the first `size` rows.
  void truncate(int size) { size_ = size; }
  KeyValueTable get_table() const;

 private:
  Floats keys_, values_;
  int dim_ = 0, capacity_ = 0, size_ = 0;
};

/// Receives an attention block's rows of keys and values, which start `stride` apart.
using KeyValueObserver = std::function<void(const float* rows, int stride)>;

/// Multi-head attention of `row_count` queries over all `tables`, of which there are at most three.
/// `out` becomes (row_count, dim).
void attend(const float* queries, int stride, int row_count, int dim,
            std::span<const KeyValueTable> tables, float* out, Scratch& scratch);

}  // namespace yeanay::whisper
