#include "whisper/layers.hpp"

#include <algorithm>

namespace yeanay::whisper {
namespace {

using kernels::kHeadDim;
using kernels::kLanes;

void fill_rows(const float* row, int dim, int row_count, float* out) {
  for (int index = 0; index < row_count; ++index) std::copy_n(row, dim, out + index * dim);
}

}  // namespace

FloatLinear::FloatLinear(const storage::Archive& archive, const std::string& name, int input_dim,
                         int output_dim)
    : weights_{archive.view<float>(name + ".weights", {output_dim / kLanes, input_dim, kLanes}),
               input_dim, output_dim},
      bias_(archive.view<float>(name + ".bias", {output_dim})) {}

void FloatLinear::apply(const float* in, int in_stride, int row_count, float* out) const {
  fill_rows(bias_, weights_.outputs, row_count, out);
  kernels::active().multiply_add(weights_, in, in_stride, row_count, out, weights_.outputs);
}

Linear::Linear(const storage::Archive& archive, const std::string& name, int input_dim,
               int output_dim)
    : bias_(archive.view<float>(name + ".bias", {output_dim})) {
  for (int first = 0; first < input_dim; first += kernels::kMaxByteInputs) {
    const std::string part = name + "." + std::to_string(parts_.size());
    const int count = std::min(input_dim - first, kernels::kMaxByteInputs);
    parts_.push_back(
        {archive.view<std::int8_t>(part + ".weights", {output_dim / kLanes, count / 4, kLanes, 4}),
         archive.view<float>(part + ".scales", {output_dim}),
         archive.view<float>(part + ".totals", {output_dim}), count, output_dim});
  }
}

void Linear::apply(const float* in, int in_stride, int row_count, float* out,
                   Scratch& scratch) const {
  fill_rows(bias_, output_dim(), row_count, out);
  add_products(in, in_stride, row_count, out, scratch);
}

void Linear::accumulate(const float* in, int in_stride, int row_count, float* out,
                        Scratch& scratch) const {
  for (int row = 0; row < row_count; ++row) {
    kernels::active().add_scaled(1, bias_, output_dim(), out + row * output_dim());
  }
  add_products(in, in_stride, row_count, out, scratch);
}

void Linear::add_products(const float* in, int in_stride, int row_count, float* out,
                          Scratch& scratch) const {
  const kernels::Table& kernel = kernels::active();
  if (std::ssize(scratch.quantized) < row_count) scratch.quantized.resize(row_count);
  for (const kernels::BytePanels& part : parts_) {
    kernel.rotate_and_quantize_rows(in, in_stride, part.inputs, row_count,
                                    scratch.quantized.data());
    kernel.multiply_add_bytes(part, scratch.quantized.data(), row_count, out);
    in += part.inputs;
  }
}

LayerNorm::LayerNorm(const storage::Archive& archive, const std::string& name, int dim)
    : dim_(dim),
      gain_(archive.view<float>(name + ".gain", {dim})),
      bias_(archive.view<float>(name + ".bias", {dim})) {}

const float* LayerNorm::apply(const float* in, int row_count, Scratch& scratch) const {
  float* const out = ensure_size(scratch.normalized, row_count * dim_);
  kernels::active().layer_norm(in, gain_, bias_, dim_, row_count, out);
  return out;
}

FeedForward::FeedForward(const storage::Archive& archive, const std::string& name, int dim,
                         int hidden_dim)
    : dim_(dim),
      norm_(archive, name + ".norm", dim),
      expansion_(archive, name + ".expansion", dim, hidden_dim),
      contraction_(archive, name + ".contraction", hidden_dim, dim) {}

void FeedForward::accumulate(float* states, int row_count, Scratch& scratch) const {
  constexpr int kMaxRows = 128;  // keeps the hidden activations in the second-level cache
  const int hidden_dim = expansion_.output_dim();
  for (int first = 0; first < row_count; first += kMaxRows) {
    const int count = std::min(row_count - first, kMaxRows);
    float* const rows = states + first * dim_;
    float* const hidden = ensure_size(scratch.projected, count * hidden_dim);
    expansion_.apply(norm_.apply(rows, count, scratch), dim_, count, hidden, scratch);
    kernels::active().gelu(hidden, count * hidden_dim);
    contraction_.accumulate(hidden, hidden_dim, count, rows, scratch);
  }
}

kernels::KeyValues KeyValueTable::get_head(int head) const {
  const std::ptrdiff_t offset = std::ptrdiff_t(head) * capacity;
  return {keys + offset * kHeadDim, values + offset * kHeadDim,
          logit_bias ? logit_bias + offset : nullptr, first, last};
}

void KeyValueCache::reset(int dim, int max_positions) {
  dim_ = dim;
  capacity_ = kernels::round_up_to_lanes(max_positions);
  size_ = 0;
  ensure_size(keys_, capacity_ * dim);
  ensure_size(values_, capacity_ * dim);
}

void KeyValueCache::append(const float* rows, int stride, int row_count) {
  for (int head = 0; head < dim_ / kHeadDim; ++head) {
    for (int row = 0; row < row_count; ++row) {
      const float* const key = rows + row * stride + head * kHeadDim;
      const int position = head * capacity_ + size_ + row;
      float* const column = &keys_[position / kLanes * kLanes * kHeadDim + position % kLanes];
      for (int index = 0; index < kHeadDim; ++index) column[index * kLanes] = key[index];
      std::copy_n(key + dim_, kHeadDim, &values_[position * kHeadDim]);
    }
  }
  size_ += row_count;
}

KeyValueTable KeyValueCache::get_table() const {
  return {keys_.data(), values_.data(), nullptr, capacity_, 0, size_};
}

void attend(const float* queries, int stride, int row_count, int dim,
            std::span<const KeyValueTable> tables, float* out, Scratch& scratch) {
  int width = 0;
  for (const KeyValueTable& table : tables) width += table.last - table.first + 2 * kLanes;
  float* const logits = ensure_size(scratch.logits, kernels::kQueryBlock * width);
  for (int head = 0; head < dim / kHeadDim; ++head) {
    kernels::KeyValues segments[3];
    int count = 0;
    for (const KeyValueTable& table : tables) {
      if (table.first < table.last) segments[count++] = table.get_head(head);
    }
    kernels::active().attend(
        {queries + head * kHeadDim, out + head * kHeadDim, logits, stride, dim, row_count},
        segments, count);
  }
}

}  // namespace yeanay::whisper
