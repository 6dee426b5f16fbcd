// Tests each kernel against a scalar reference, on every supported target, with unaligned buffers.
#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <complex>
#include <random>
#include <span>

#include "kernels/byte_matrix.hpp"
#include "kernels/floats.hpp"
#include "kernels/kernels.hpp"
#include "signal/spectrum.hpp"

namespace yeanay::testing::vectors {

using kernels::kLanes;

/// Random values from -1 to 1, one float past a cache line. They end with their allocation, so
/// that AddressSanitizer sees an overrun.
struct Buffer {
  explicit Buffer(int count) : values(count + 1) {
    static std::mt19937 random(0);
    for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  }
  operator float*() { return values.data() + 1; }

  kernels::Floats values;
};

template <class Reference>
void check_values(const float* values, int count, Reference&& reference, double tolerance = 1e-5) {
  int mismatch_count = 0;
  for (int offset = 0; offset < count; ++offset)
    mismatch_count += !(std::abs(values[offset] - reference(offset)) <= tolerance);
  CHECK_EQ(mismatch_count, 0);
}

template <class Term>
double compute_sum(int count, Term&& term) {
  double sum = 0;
  for (int offset = 0; offset < count; ++offset) sum += term(offset);
  return sum;
}

template <class Test>
void run_on_every_target(std::initializer_list<int> counts, Test&& test) {
  for (int index = 0; const kernels::Table* table = kernels::supported(index); ++index) {
    for (const int count : counts) {
      INFO(std::string(table->name), ", ", count);
      test(*table, count);
    }
  }
}

TEST_CASE("dots") {
  run_on_every_target({16, 48, 208}, [](const kernels::Table& kernel, int length) {
    Buffer signal(length + 3), taps(length + 5), out(2);
    const kernels::Dot dots[] = {{3, 0, length}, {0, 5, length}};
    kernel.dots(signal, taps, dots, 2, out);
    check_values(out, 2, [&](int offset) {
      return compute_sum(length, [&](int k) {
        return signal[dots[offset].signal + k] * taps[dots[offset].taps + k];
      });
    });
  });
}

TEST_CASE("multiply_add") {
  run_on_every_target({1, 2, 3, 4, 5, 6, 7, 8, 15}, [](const kernels::Table& kernel, int rows) {
    for (const int outputs : {16, 32, 48, 112}) {
      const int inputs = 13, in_stride = inputs + 2, out_stride = outputs + 1;
      Buffer weights(inputs * outputs), in(rows * in_stride), out(rows * out_stride), before = out;
      kernel.multiply_add({weights, inputs, outputs}, in, in_stride, rows, out, out_stride);
      check_values(out, rows * out_stride, [&](int offset) {
        const int row = offset / out_stride, column = offset % out_stride;
        return before[offset] + compute_sum(column < outputs ? inputs : 0, [&](int k) {
                 return in[row * in_stride + k] *
                        weights[(column / kLanes * inputs + k) * kLanes + column % kLanes];
               });
      });
    }
  });
}

TEST_CASE("quantize_rows and multiply_add_bytes") {
  run_on_every_target({1, 2, 3, 4, 5, 6, 7, 8, 15, 19}, [](const kernels::Table& kernel, int rows) {
    for (const int outputs : {16, 32, 48, 112}) {
      const int inputs = 48;
      Buffer drawn(inputs * outputs), scales(outputs), totals(outputs);
      Buffer in(rows * inputs), out(rows * outputs), before = out;
      std::vector<std::int8_t> bytes(inputs * outputs + 1);
      const auto weight = [&](int k, int column) -> std::int8_t& {
        return bytes[1 + (column / kLanes * inputs + k / 4 * 4) * kLanes + column % kLanes * 4 +
                     k % 4];
      };
      // The first two outputs and the first row bring the sums of 16 bits to their limits.
      for (int column = 0; column < outputs; ++column) {
        totals[column] = 0;
        for (int k = 0; k < inputs; ++k) {
          const int heaviest = k % 16 < 4 ? 33 : 32;
          totals[column] += weight(k, column) = std::int8_t(
              column < 2 ? heaviest * (1 - 2 * column) : 32 * drawn[k * outputs + column]);
        }
      }
      // Each input lies within 0.4 steps of the level that it should be rounded to.
      std::vector<float> rounded(rows * inputs);
      for (int row = 0; row < rows; ++row) {
        for (int k = 0, offset = row * inputs; k < inputs; ++k, ++offset) {
          const int level = k == 0 ? 0 : k == 1 || row == 0 ? 127 : int(64 + 62 * in[offset]);
          const float step = 0.001f * (row + 1);
          rounded[offset] = step * (level - 40);
          in[offset] = rounded[offset] + (level % 127 ? 0.4f * step * in[offset] : 0);
        }
      }
      std::vector<kernels::QuantizedRow> rounded_rows(rows);
      kernel.quantize_rows(in, inputs, rows, rounded_rows.data());
      kernel.multiply_add_bytes({&bytes[1], scales, totals, inputs, outputs}, rounded_rows.data(),
                                rows, out);
      const auto reference = [&](int offset) {
        const int row = offset / outputs, column = offset % outputs;
        return before[offset] + compute_sum(inputs, [&](int k) {
                 return double(rounded[row * inputs + k]) * weight(k, column) * scales[column];
               });
      };
      check_values(out, rows * outputs, reference, 1e-3);
    }
  });
}

TEST_CASE("weights whose products could overflow are refused") {
  const std::vector<float> scales(kLanes, 1);
  for (const int sign : {1, -1}) {
    std::vector<std::int8_t> weights(16 * kLanes);
    for (const int input : {2, 7, 14}) weights[input * kLanes + 5] = std::int8_t(86 * sign);
    weights[0 * kLanes + 5] = std::int8_t(127 * sign);   // in the other half
    weights[3 * kLanes + 5] = std::int8_t(-127 * sign);  // of the other sign
    CHECK_NOTHROW(kernels::ByteMatrix(16, weights.data(), scales));
    weights[15 * kLanes + 5] = std::int8_t(sign);
    CHECK_THROWS_AS(kernels::ByteMatrix(16, weights.data(), scales), Error);
  }
}

TEST_CASE("rotate_and_quantize_rows") {
  run_on_every_target({64, 192, 1024}, [](const kernels::Table& kernel, int width) {
    constexpr int kRows = 3, kSize = kernels::kHadamardSize;
    const int stride = width + 5;
    Buffer in((kRows - 1) * stride + width);
    std::vector<kernels::QuantizedRow> quantized(kRows);
    kernel.rotate_and_quantize_rows(in, stride, width, kRows, quantized.data());
    for (int row = 0; row < kRows; ++row) {
      std::vector<double> expected;
      std::vector<float> actual;
      for (int column = 0; column < width; ++column) {
        expected.push_back(compute_sum(kSize, [&](int k) {
          const int sign = std::popcount(unsigned(k & column)) % 2 ? -1 : 1;
          return sign * in[row * stride + column / kSize * kSize + k];
        }));
        actual.push_back(quantized[row].minimum +
                         quantized[row].step * quantized[row].bytes[column]);
      }
      const auto [minimum, maximum] = std::minmax_element(expected.begin(), expected.end());
      const double step = (*maximum - *minimum) / kernels::kMaxInputLevel;
      CHECK_EQ(quantized[row].step, doctest::Approx(step));
      check_values(
          actual.data(), width, [&](int column) { return expected[column]; }, 0.501 * step);
    }
  });
}

TEST_CASE("multiply_two_bit") {
  run_on_every_target({64, 384, 1024}, [](const kernels::Table& kernel, int inputs) {
    constexpr int kOutputs = 48;
    std::mt19937 random(inputs);
    kernels::QuantizedRow in{{}, -0.3f, 0.005f};
    // The first output and the first 64 inputs bring the 16-bit partial sums to their maximum.
    for (int k = 0; k < inputs; ++k) in.bytes[k] = std::int8_t(k < 64 ? 127 : random() % 128);
    Buffer scales(kOutputs), totals(kOutputs), bias(kOutputs), out(kOutputs);
    std::vector<std::int8_t> packed(1 + inputs * kOutputs / 4);
    std::vector<double> expected(kOutputs);
    for (int column = 0; column < kOutputs; ++column) {
      totals[column] = 0;
      expected[column] = bias[column];
      for (int k = 0; k < inputs; ++k) {
        const int weight = column == 0 ? 3 : random() % 4;
        const int block = column / kLanes * (inputs / 16) + k / 16;
        packed[1 + (block * kLanes + column % kLanes) * 4 + k % 4] |= weight << k % 16 / 4 * 2;
        totals[column] += weight;
        expected[column] += scales[column] * (weight - 1.5) * (in.minimum + in.step * in.bytes[k]);
      }
    }
    kernel.multiply_two_bit({&packed[1], scales, totals, bias, inputs, kOutputs}, in, out);
    check_values(out, kOutputs, [&](int column) { return expected[column]; }, 1e-3);
  });
}

TEST_CASE("attend") {
  using kernels::kHeadDim;
  run_on_every_target({1, 5, 7, 24, 29}, [](const kernels::Table& kernel, int rows) {
    constexpr int kPositions = 48, kStride = kHeadDim + 3, kOutStride = kHeadDim + 1;
    Buffer keys(kPositions * kHeadDim), values(kPositions * kHeadDim), logit_bias(kPositions);
    Buffer queries(rows * kStride), scratch(kernels::kQueryBlock * 3 * kPositions);
    // The segments start and end inside a panel and on its boundary. The last one is empty.
    const kernels::KeyValues segments[] = {{keys, values, nullptr, 0, 19},
                                           {keys, values, logit_bias, 21, 48},
                                           {keys, values, logit_bias, 37, 37}};
    for (const int segment_count : {1, 2, 3}) {
      Buffer out(rows * kOutStride), before = out;
      kernel.attend({queries, out, scratch, kStride, kOutStride, rows}, segments, segment_count);
      std::vector<double> expected(&before[0], &before[0] + rows * kOutStride);
      for (int row = 0; row < rows; ++row) {
        double total = 0, sums[kHeadDim] = {};
        for (const kernels::KeyValues& segment : std::span(segments, segment_count)) {
          for (int position = segment.first; position < segment.last; ++position) {
            const float* const key =
                &keys[position / kLanes * kHeadDim * kLanes + position % kLanes];
            const double weight = std::exp((segment.logit_bias ? segment.logit_bias[position] : 0) +
                                           compute_sum(kHeadDim, [&](int k) {
                                             return queries[row * kStride + k] * key[k * kLanes];
                                           }));
            total += weight;
            for (int k = 0; k < kHeadDim; ++k) sums[k] += weight * values[position * kHeadDim + k];
          }
        }
        for (int k = 0; k < kHeadDim; ++k) expected[row * kOutStride + k] = sums[k] / total;
      }
      check_values(out, rows * kOutStride, [&](int offset) { return expected[offset]; });
    }
  });
}

TEST_CASE("layer_norm") {
  run_on_every_target({16, 48, 384}, [](const kernels::Table& kernel, int width) {
    constexpr int kRows = 3;
    Buffer in(kRows * width), gain(width), bias(width), out(kRows * width);
    kernel.layer_norm(in, gain, bias, width, kRows, out);
    check_values(out, kRows * width, [&](int offset) {
      const float* const row = &in[offset / width * width];
      const double mean = compute_sum(width, [&](int k) { return row[k]; }) / width;
      const double variance =
          compute_sum(width, [&](int k) { return std::pow(row[k] - mean, 2); }) / width;
      return gain[offset % width] * (in[offset] - mean) / std::sqrt(variance + 1e-5) +
             bias[offset % width];
    });
  });
}

TEST_CASE("gelu") {
  run_on_every_target({16, 512}, [](const kernels::Table& kernel, int count) {
    Buffer in(count);
    for (int offset = 0; offset < count; ++offset) in[offset] *= offset % 4 ? 5 : 100;
    Buffer out = in;
    kernel.gelu(out, count);
    check_values(
        out, count,
        [&](int offset) { return in[offset] * std::erfc(-in[offset] / std::sqrt(2.0)) / 2; }, 5e-4);
  });
}

TEST_CASE("dot_bytes") {
  run_on_every_target({16, 384, 1024}, [](const kernels::Table& kernel, int count) {
    Buffer values(count);
    std::vector<std::int8_t> bytes(1 + count);
    for (int k = 0; k < count; ++k) bytes[1 + k] = std::int8_t(k * 37 - 128);
    const float product = kernel.dot_bytes(values, &bytes[1], count);
    const double expected = compute_sum(count, [&](int k) { return values[k] * bytes[1 + k]; });
    CHECK_LT(std::abs(product - expected), 1e-2);
  });
}

TEST_CASE("block_maxima") {
  run_on_every_target({1, 16, 37}, [](const kernels::Table& kernel, int block_count) {
    Buffer values(block_count * kLanes), out(block_count);
    // Every value is negative, and each lane holds the maximum of some block.
    for (int offset = 0; offset < block_count * kLanes; ++offset) {
      values[offset] -= offset % kLanes == offset / kLanes % kLanes ? 2 : 5;
    }
    kernel.block_maxima(values, block_count, out);
    check_values(
        out, block_count, [&](int block) { return values[block * kLanes + block % kLanes]; }, 0);
  });
}

TEST_CASE("sparse_product") {
  run_on_every_target({1, 4, 5, 6, 7}, [](const kernels::Table& kernel, int runs) {
    const int blocks = 5;
    Buffer weights(blocks * runs * kLanes), sources(40 + kLanes), bias(blocks * kLanes), out = bias;
    std::vector<std::int32_t> offsets;
    const bool paired = runs != 6, backwards = runs == 7;
    for (int run = 0; run < blocks * runs; ++run) {
      offsets.push_back(paired && run / runs % 2 ? offsets[run - runs] : 40 - run * 7 % 41);
    }
    kernel.sparse_product({weights, offsets.data(), blocks, runs, paired, backwards}, sources, bias,
                          out);
    check_values(out, blocks * kLanes, [&](int offset) {
      return bias[offset] + compute_sum(runs, [&](int k) {
               const int run = offset / kLanes * runs + k;
               return weights[run * kLanes + offset % kLanes] *
                      sources[offsets[run] + offset % kLanes];
             });
    });
  });
}

TEST_CASE("leaky_tanh and log") {
  run_on_every_target({16, 80}, [](const kernels::Table& kernel, int count) {
    Buffer drive(count), leak(count), state(count), before = state;
    for (int offset = 0; offset < count; ++offset) drive[offset] *= offset;
    kernel.leaky_tanh(drive, leak, count, state);
    check_values(state, count, [&](int offset) {
      return before[offset] + leak[offset] * (std::tanh(drive[offset]) - before[offset]);
    });
    Buffer logs = drive;
    kernel.log(logs, count, 1e-3f);
    check_values(logs, count, [&](int offset) { return std::log(std::max(drive[offset], 1e-3f)); });
  });
}

TEST_CASE("rectify, add_scaled, add_moments and power") {
  run_on_every_target({1, 15, 16, 67}, [](const kernels::Table& kernel, int count) {
    Buffer x(count), y(count), out = y;
    kernel.rectify(out, count);
    check_values(out, count, [&](int offset) { return std::max(y[offset], 0.0f); });
    kernel.add_scaled(0.3f, x, count, out = y);
    check_values(out, count, [&](int offset) { return y[offset] + 0.3 * x[offset]; });
    Buffer squares = y;
    kernel.add_moments(x, count, out = y, squares);
    check_values(out, count, [&](int offset) { return y[offset] + x[offset]; });
    check_values(squares, count, [&](int offset) { return y[offset] + x[offset] * x[offset]; });
    kernel.power(x, y, count, out);
    check_values(out, count,
                 [&](int offset) { return x[offset] * x[offset] + y[offset] * y[offset]; });
  });
}

TEST_CASE("depthwise") {
  run_on_every_target({1, 4, 7}, [](const kernels::Table& kernel, int rows) {
    for (const int taps : {0, 1, 7}) {
      const int width = 48, dilation = 2;
      Buffer bias(width), weights(taps * width), out(rows * width);
      Buffer in((rows + std::max(taps - 1, 0) * dilation) * width);
      kernel.depthwise({bias, weights, width, taps, dilation}, in, rows, out);
      check_values(out, rows * width, [&](int offset) {
        return bias[offset % width] + compute_sum(taps, [&](int tap) {
                 return weights[tap * width + offset % width] * in[offset + tap * dilation * width];
               });
      });
    }
  });
}

TEST_CASE("relative_levels") {
  run_on_every_target({16, 64}, [](const kernels::Table& kernel, int count) {
    Buffer values(count), out(count);
    kernel.relative_levels(values, count, 0.2f, -0.5f, 3, out);
    check_values(out, count,
                 [&](int offset) { return std::max(values[offset] - 0.2, -0.5) * 3 + 1; });
  });
}

TEST_CASE("normalise") {
  run_on_every_target({16, 48, 192}, [](const kernels::Table& kernel, int width) {
    constexpr int kRows = 3;
    Buffer x(kRows * width), out = x;
    kernel.normalise(out, width, kRows);
    check_values(out, kRows * width, [&](int offset) {
      double mean = 0, square = 0;
      for (int column = 0; column < width; ++column) {
        const double value = x[offset / width * width + column];
        mean += value / width;
        square += value * value / width;
      }
      return (x[offset] - mean) / std::sqrt(square - mean * mean + 1e-5);
    });
  });
}

TEST_CASE("window") {
  run_on_every_target({33, 400}, [](const kernels::Table& kernel, int count) {
    Buffer frame(count), window(count), out(count);
    const double mean = compute_sum(count, [&](int offset) { return frame[offset]; }) / count;
    const auto centred = [&](int offset) { return frame[std::max(offset, 0)] - mean; };
    const float variance = kernel.window(frame, window, count, 0.9f, out);
    CHECK_EQ(variance,
             doctest::Approx(
                 compute_sum(count, [&](int offset) { return centred(offset) * centred(offset); }) /
                 count));
    check_values(out, count, [&](int offset) {
      return window[offset] * (centred(offset) - 0.9 * centred(offset - 1));
    });
  });
}

TEST_CASE("real_fft") {
  run_on_every_target({512, 1024, 2048}, [](const kernels::Table& kernel, int size) {
    const int half = size / 2;
    std::vector<float> cos, sin;
    for (int k = 0; k < size; ++k) {
      cos.push_back(std::cos(-2 * M_PI * k / size));
      sin.push_back(std::sin(-2 * M_PI * k / size));
    }
    Buffer signal(size), inner_cos(half), inner_sin(half), real(half + 1), imaginary(half + 1);
    for (int k = 0; k < half; ++k) {
      inner_cos[k] = cos[2 * (k / kLanes) * (k % kLanes)];
      inner_sin[k] = sin[2 * (k / kLanes) * (k % kLanes)];
    }
    kernel.real_fft({size, inner_cos, inner_sin, cos.data(), sin.data()}, signal, real, imaginary);
    const auto against = [&, samples = &signal[0]](const float* wave) {
      return [=](int bin) {
        return compute_sum(size,
                           [=](int offset) { return samples[offset] * wave[bin * offset % size]; });
      };
    };
    check_values(real, half + 1, against(cos.data()), 1e-4);
    check_values(imaginary, half + 1, against(sin.data()), 1e-4);
  });
}

using kernels::Bins;
using kernels::kBinCount;

void fill_randomly(std::span<float> values) {
  Buffer source(int(values.size()));
  std::copy_n(&source[0], values.size(), values.begin());
}

Bins make_random_bins() {
  Bins bins;
  fill_randomly(bins.real);
  fill_randomly(bins.imaginary);
  return bins;
}

std::complex<double> get_bin(const Bins& bins, int k) { return {bins.real[k], bins.imaginary[k]}; }

template <class Reference>
void check_bins(const Bins& bins, Reference&& reference) {
  check_values(bins.real, kBinCount, [&](int k) { return reference(k).real(); });
  check_values(bins.imaginary, kBinCount, [&](int k) { return reference(k).imag(); });
}

TEST_CASE("inverse_real_fft") {
  run_on_every_target({2 * kBinCount}, [](const kernels::Table& kernel, int size) {
    const signal::Fft fft(size);
    Bins bins = make_random_bins();
    bins.imaginary[0] = 0;
    Buffer samples(size), real(kBinCount + 1), imaginary(kBinCount + 1);
    kernel.inverse_real_fft(fft.get_plan(), bins, samples);
    kernel.real_fft(fft.get_plan(), samples, real, imaginary);
    check_values(real, kBinCount + 1, [&](int k) { return k < kBinCount ? bins.real[k] : 0; });
    check_values(imaginary, kBinCount, [&](int k) { return bins.imaginary[k]; });
  });
}

TEST_CASE("multiply_add_bins, correlate_bins and multiply_add_powers") {
  run_on_every_target({kBinCount}, [](const kernels::Table& kernel, int count) {
    const Bins left = make_random_bins(), right = make_random_bins(), start = make_random_bins();
    Bins sum = start;
    kernel.multiply_add_bins(left, right, sum);
    check_bins(sum,
               [&](int k) { return get_bin(start, k) + get_bin(left, k) * get_bin(right, k); });

    sum = start;
    const float energy = kernel.correlate_bins(left, right, 0.5f, sum);
    check_bins(sum, [&](int k) {
      return 0.5 * get_bin(start, k) + std::conj(get_bin(left, k)) * get_bin(right, k);
    });
    CHECK_EQ(energy, doctest::Approx(
                         compute_sum(count, [&](int k) { return std::norm(get_bin(sum, k)); })));

    sum = start;
    kernel.multiply_add_powers(left.real, right.real, sum.real);
    check_values(sum.real, count,
                 [&](int k) { return start.real[k] + left.real[k] * right.real[k]; });
  });
}

TEST_CASE("update_partition") {
  run_on_every_target({kBinCount}, [](const kernels::Table& kernel, int count) {
    kernels::KalmanUpdate update{make_random_bins(), {}, {}, 0.1f};
    kernels::FilterPartition start{make_random_bins(), {}};
    for (auto* values : {&update.precisions, &update.added_variances, &start.variances}) {
      fill_randomly(*values);
    }
    const Bins input = make_random_bins();
    kernels::FilterPartition partition = start;
    kernel.update_partition(update, input, 0.3f, partition);
    check_bins(partition.weights, [&](int k) {
      return get_bin(start.weights, k) + double(start.variances[k]) * std::conj(get_bin(input, k)) *
                                             get_bin(update.scaled_error, k);
    });
    check_values(partition.variances, count, [&](int k) {
      const double variance = start.variances[k];
      return variance + 0.1 * (std::norm(get_bin(partition.weights, k)) - variance) +
             0.3 * update.added_variances[k] -
             variance * variance * std::norm(get_bin(input, k)) * update.precisions[k];
    });
  });
}

TEST_CASE("correlate") {
  run_on_every_target({16, 48}, [](const kernels::Table& kernel, int count) {
    const int length = 40;
    Buffer reference(length), past(length + count - 1), products(count), energies(count);
    kernel.correlate(reference, past, length, count, products, energies);
    const auto dot = [&](const float* x, const float* y) {
      return compute_sum(length, [&](int offset) { return x[offset] * y[offset]; });
    };
    check_values(products, count, [&](int lag) { return dot(reference, &past[lag]); });
    check_values(energies, count, [&](int lag) { return dot(&past[lag], &past[lag]); });
  });
}

TEST_CASE("bounded") {
  run_on_every_target({1, 67}, [](const kernels::Table& kernel, int count) {
    Buffer values(count);
    CHECK_UNARY(kernel.bounded(values, count, 1));
    for (int offset = 0; offset < count; ++offset) {
      for (const float outside : {NAN, INFINITY, -1.01f}) {
        Buffer spoilt = values;
        spoilt[offset] = outside;
        CHECK_FALSE(kernel.bounded(spoilt, count, 1));
      }
    }
  });
}

TEST_CASE("denormals are flushed within the guard, and only there") {
  volatile float tiny = 1e-30f, product;
  {
    const kernels::FlushDenormals flush;
    product = tiny * 1e-10f;
  }
  CHECK_UNARY(product == 0);
  CHECK_UNARY(tiny * 1e-10f > 0);
}

}  // namespace yeanay::testing::vectors
