// The vector loops that all per-frame work runs on. They take plain pointers, need no alignment
// and allocate nothing. A count "in lanes" must be a multiple of kLanes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace yeanay::kernels {

inline constexpr int kLanes = 16;

constexpr int round_up_to_lanes(int count) { return (count + kLanes - 1) / kLanes * kLanes; }

/// One inner product of signal[signal...] and taps[taps...]; `length` is in lanes.
struct Dot {
  std::int32_t signal, taps, length;
};

/// A matrix as [outputs / kLanes][inputs][kLanes]; `outputs` is in lanes.
struct Panels {
  const float* weights;
  int inputs, outputs;
};

/// A matrix of bytes as [outputs / kLanes][inputs / 4][kLanes][4], to be multiplied with inputs
/// from 0 to kMaxInputLevel. Inputs come in blocks of kByteBlock. The first two of every four make
/// one half of a block, and the others the second. In each half, an output's weights of either
/// sign add up to at most kMaxHalfBlockSum, so that the products' sum fits 16 bits.
struct BytePanels {
  const std::int8_t* weights;
  const float *scales, *totals;  // for each output: the scale of its weights, and their sum
  int inputs, outputs;
};
inline constexpr int kByteBlock = 16, kMaxByteInputs = 1024, kMaxInputLevel = 127;
inline constexpr int kMaxHalfBlockSum = INT16_MAX / kMaxInputLevel;

/// A row's values are about minimum + step * byte, with bytes from 0 to kMaxInputLevel.
struct QuantizedRow {
  alignas(64) std::int8_t bytes[kMaxByteInputs];
  float minimum, step;
};

/// The size of the blocks that Table::rotate_and_quantize_rows transforms.
inline constexpr int kHadamardSize = 64;

/// A matrix of 2-bit unsigned weights as [outputs / kLanes][inputs / 16][kLanes][4] bytes. Bits 2q
/// and 2q + 1 of a lane's four bytes are its weights for inputs 4q to 4q + 3 of a block of 16. A
/// weight w stands for scale * (w - 1.5).
struct TwoBitPanels {
  const std::int8_t* weights;
  const float *scales, *totals, *bias;  // per output; `totals` is the sum of w
  int inputs, outputs;
};

inline constexpr int kHeadDim = 64;

/// One attention head's keys and values at the positions [first, last).
struct KeyValues {
  const float* keys;        // [positions / kLanes][kHeadDim][kLanes]
  const float* values;      // [positions][kHeadDim]
  const float* logit_bias;  // [positions], or null for zeros
  int first, last;
};

/// Query rows of one head, and their outputs. Table::attend needs `scratch` for kQueryBlock rows of
/// the padded positions of all segments.
struct Queries {
  const float* values;
  float *out, *scratch;
  int stride, out_stride, count;
};
inline constexpr int kQueryBlock = 24;

/// A filter for each of `width` channels, in lanes, whose taps lie `dilation` rows apart.
struct Depthwise {
  const float *bias, *weights;  // [width] and [taps][width]
  int width, taps, dilation;
};

/// A block-sparse matrix. Each block of kLanes rows has `runs` runs, and a run is kLanes weights
/// against kLanes consecutive sources from its offset, so that no gather is needed.
struct BlockSparseMatrix {
  const float* weights;         // [blocks][runs][kLanes]
  const std::int32_t* offsets;  // [blocks][runs]
  int blocks, runs;
  bool paired = false;     // each odd block has the offsets of the one before, which is faster
  bool backwards = false;  // pairs are taken from the last; the result is the same
};

/// The tables of a real transform of `size` points: 512, 1024 or 2048.
struct FftPlan {
  int size;
  const float *inner_cos, *inner_sin;  // [size / 32][16]: exp(-2 pi i row column / (size / 2))
  const float *outer_cos, *outer_sin;  // [size / 2]: exp(-2 pi i k / size)
};

/// The bins of a 512-point real transform, without the one at the Nyquist frequency.
inline constexpr int kBinCount = 256;
struct Bins {
  float real[kBinCount], imaginary[kBinCount];
};

/// One partition of a frequency-domain Kalman filter: each bin's weight, and its error variance.
struct FilterPartition {
  Bins weights;
  float variances[kBinCount];
};

/// The terms of a Kalman update that all partitions share.
struct KalmanUpdate {
  Bins scaled_error;
  float precisions[kBinCount], added_variances[kBinCount];
  float process_noise;
};

struct Table {
  const char* name;

  void (*dots)(const float* signal, const float* taps, const Dot* dots, int count, float* out);

  /// out[row] += in[row] * matrix, for rows that lie `in_stride` and `out_stride` apart.
  void (*multiply_add)(Panels matrix, const float* in, int in_stride, int rows, float* out,
                       int out_stride);

  /// Quantises each row to steps of 1 / kMaxInputLevel of its range; `width` is in lanes.
  void (*quantize_rows)(const float* in, int width, int rows, QuantizedRow* out);

  /// out[row] += in[row] * matrix.
  void (*multiply_add_bytes)(const BytePanels& matrix, const QuantizedRow* in, int rows,
                             float* out);

  /// As quantize_rows, after an unnormalised Walsh-Hadamard transform of each block of
  /// kHadamardSize values. The transform spreads outliers, which would otherwise set the step of a
  /// whole row.
  void (*rotate_and_quantize_rows)(const float* in, int in_stride, int width, int rows,
                                   QuantizedRow* out);

  /// out = bias + in * matrix.
  void (*multiply_two_bit)(const TwoBitPanels& matrix, const QuantizedRow& in, float* out);

  /// out[row] = softmax(queries[row] * keys + logit_bias) * values, over all segments together.
  void (*attend)(const Queries& queries, const KeyValues* segments, int segment_count);

  /// out[row] = gain * (in[row] at mean 0 and variance 1) + bias; `width` is a multiple of kLanes.
  void (*layer_norm)(const float* in, const float* gain, const float* bias, int width, int rows,
                     float* out);

  /// The Gaussian error linear unit, in place, within 5e-4; `count` is a multiple of kLanes.
  void (*gelu)(float* values, int count);

  /// The inner product of floats and bytes; `count` is a multiple of kLanes.
  float (*dot_bytes)(const float* values, const std::int8_t* bytes, int count);

  /// out[block] = the maximum of each block of kLanes values.
  void (*block_maxima)(const float* values, int block_count, float* out);

  /// out[row] = bias + the sum over taps of weights[tap] * in[row + tap * dilation].
  void (*depthwise)(const Depthwise& filter, const float* in, int rows, float* out);

  /// out = bias + matrix * sources.
  void (*sparse_product)(BlockSparseMatrix matrix, const float* sources, const float* bias,
                         float* out);

  /// state += leak * (tanh(drive) - state); `count` is in lanes.
  void (*leaky_tanh)(const float* drive, const float* leak, int count, float* state);

  /// values = max(values, 0).
  void (*rectify)(float* values, int count);

  /// Normalises each row to a mean of 0 and a variance of 1; `width` is in lanes.
  void (*normalise)(float* values, int width, int rows);

  /// out = max(values - reference, floor) * scale + 1; `count` is in lanes.
  void (*relative_levels)(const float* values, int count, float reference, float floor, float scale,
                          float* out);

  /// y += scale * x.
  void (*add_scaled)(float scale, const float* x, int count, float* y);

  /// sums += values and squares += values^2.
  void (*add_moments)(const float* values, int count, float* sums, float* squares);

  /// values = log(max(values, floor)); `count` is in lanes.
  void (*log)(float* values, int count, float floor);

  /// out[row] = log(sum of exp(in[row][term]) over the terms), where each of these is one lane.
  void (*log_sum_exp)(const float* in, int terms, int rows, float* out);

  /// Removes the frame's mean, pre-emphasises and windows it into `out`. Returns its variance.
  float (*window)(const float* frame, const float* window, int count, float preemphasis,
                  float* out);

  /// The transform's bins 0 to size / 2, into arrays of size / 2 + 1.
  void (*real_fft)(const FftPlan& plan, const float* signal, float* real, float* imaginary);

  /// The inverse of real_fft for plan.size 512, with a Nyquist bin of zero.
  void (*inverse_real_fft)(const FftPlan& plan, const Bins& bins, float* signal);

  /// sum += left * right.
  void (*multiply_add_bins)(const Bins& left, const Bins& right, Bins& sum);

  /// sum = decay * sum + conj(left) * right. Returns the total of |sum|^2.
  float (*correlate_bins)(const Bins& left, const Bins& right, float decay, Bins& sum);

  /// sum += left * right, for kBinCount real values.
  void (*multiply_add_powers)(const float* left, const float* right, float* sum);

  /// With weight w, variance p and input x: w += p * conj(x) * scaled_error, and then
  /// p += process_noise * (|w|^2 - p) + share * added_variances - p^2 * |x|^2 * precisions.
  void (*update_partition)(const KalmanUpdate& update, const Bins& input, float share,
                           FilterPartition& partition);

  /// out = real^2 + imaginary^2.
  void (*power)(const float* real, const float* imaginary, int count, float* out);

  /// For each k, with x = past[k, k + length): products[k] = x . reference and energies[k] = x . x.
  /// `length` is a multiple of 4, and `count` is in lanes.
  void (*correlate)(const float* reference, const float* past, int length, int count,
                    float* products, float* energies);

  /// Whether every value lies within +-limit, which NaN does not.
  bool (*bounded)(const float* values, std::size_t count, float limit);
};

/// The fastest table that this CPU supports, or the one that YEANAY_KERNELS names.
const Table& active();

/// The `index`th table that this CPU supports, fastest first; null past the last.
const Table* supported(int index);

/// Treats denormal numbers as zero on this thread during its lifetime, since they are slow on many
/// CPUs.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  std::uint64_t saved_ = 0;
};

}  // namespace yeanay::kernels
