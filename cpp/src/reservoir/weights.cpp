#include "reservoir/weights.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/check_range.hpp"
#include "reservoir/random.hpp"

namespace yeanay::reservoir {
namespace {

using kernels::kLanes;

// From this neuron count on, pairs of blocks share offsets (see kernels::BlockSparseMatrix): two
// neurons with the same sources are then a negligible part of the network.
constexpr int kMinPairedNeurons = 400;
constexpr std::int64_t kMaxConnections = 50000000;
constexpr double kMinFraction = 1e-9;

void check_sizes(int inputs, int neurons, int outputs) {
  check_range("inputs", inputs, 1, Weights::kMaxSize);
  check_range("neurons", neurons, 1, Weights::kMaxSize);
  check_range("outputs", outputs, 0, Weights::kMaxSize);
}

/// Estimates the spectral radius as the geometric mean growth per step of power iteration. The
/// growth of a single step does not converge if the dominant eigenvalues are a complex pair.
double estimate_spectral_radius(const Weights& recurrent, Random& random) {
  constexpr int kWarmupSteps = 300, kMeasuredSteps = 500;
  kernels::Floats sources(recurrent.input_offset()), product(recurrent.padded_neuron_count());
  Eigen::Map<Eigen::VectorXf> vector(sources.data(), recurrent.neurons);
  const Eigen::Map<Eigen::VectorXf> product_vector(product.data(), recurrent.neurons);
  for (float& value : vector) value = random.next_symmetric();
  double log_growth = 0;
  for (int step = 0; step < kWarmupSteps + kMeasuredSteps; ++step) {
    pad_circularly(sources.data(), recurrent.neurons);
    kernels::active().sparse_product(recurrent.runs(), sources.data(), recurrent.bias.data(),
                                     product.data());
    const float norm = product_vector.norm();
    if (step >= kWarmupSteps) log_growth += std::log(norm);
    vector = product_vector / norm;
  }
  return std::exp(log_growth / kMeasuredSteps);
}

/// Generates one matrix. Each block gets `run_count` runs at distinct offsets in [first, first +
/// count), with weights uniform in (-scale, scale).
Weights generate_matrix(const Weights& sizes, int first, int count, int run_count, double scale,
                        Random& random) {
  Weights matrix = sizes;
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), first);
  for (int block = 0; block < sizes.block_count(); ++block) {
    for (int run = 0; run < run_count; ++run) {
      if (!sizes.paired || block % 2 == 0) {
        std::swap(order[run], order[run + random.next_index(count - run)]);
      }
      matrix.offsets.push_back(order[run]);
      for (int neuron = block * kLanes; neuron < (block + 1) * kLanes; ++neuron) {
        matrix.values.push_back(neuron < sizes.neurons ? float(scale * random.next_symmetric())
                                                       : 0);
      }
    }
  }
  return matrix;
}

}  // namespace

Weights Weights::generate(int inputs, int neurons, int outputs, const ReservoirOptions& options) {
  check_sizes(inputs, neurons, outputs);
  check_range("connectivity", options.connectivity, kMinFraction, 1);
  check_range("input_connectivity", options.input_connectivity, 0, 1);
  check_range("leak", options.leak, kMinFraction, 1);
  check_range("spectral_radius", options.spectral_radius, 0, 100);
  check_range("input_scaling", options.input_scaling, 0, 1e6);
  check_range("feedback_scaling", options.feedback_scaling, 0, 1e6);
  check_range("bias_scaling", options.bias_scaling, 0, 1e6);
  const double input_connectivity =
      options.input_connectivity > 0 ? options.input_connectivity : options.connectivity;
  const auto count_runs = [](int count, double connectivity) {
    return std::min(count, std::max(1, int(std::lround(count * connectivity))));
  };
  const int recurrent_runs = count_runs(neurons, options.connectivity),
            input_runs = count_runs(inputs, input_connectivity),
            feedback_runs = count_runs(outputs, options.connectivity);
  const auto connection_count =
      std::int64_t(neurons) * (recurrent_runs + input_runs + feedback_runs);
  if (connection_count > kMaxConnections) {
    throw make_error("the reservoir has ", connection_count,
                     " links (non-zero weights), but the limit is ", kMaxConnections,
                     "; reduce neurons or connectivity");
  }

  Weights merged{inputs, neurons, outputs, {}, {}, {}, {}};
  merged.paired = neurons >= kMinPairedNeurons;
  merged.bias.resize(merged.padded_neuron_count());
  Random random(options.seed);
  Weights matrices[] = {generate_matrix(merged, 0, neurons, recurrent_runs, 1, random),
                        generate_matrix(merged, merged.input_offset(), inputs, input_runs,
                                        options.input_scaling, random),
                        generate_matrix(merged, merged.feedback_offset(), outputs, feedback_runs,
                                        options.feedback_scaling, random)};
  const float scale =
      float(options.spectral_radius / estimate_spectral_radius(matrices[0], random));
  for (float& value : matrices[0].values) value *= scale;
  // If even one feedback connection per neuron exceeds the connectivity, drop some at random.
  if (const double keep_probability = outputs * options.connectivity; keep_probability < 1) {
    for (float& value : matrices[2].values) {
      if (std::abs(random.next_symmetric()) > keep_probability) value = 0;
    }
  }

  for (int block = 0; block < merged.block_count(); ++block) {
    for (const Weights& matrix : matrices) {
      const std::ptrdiff_t count = matrix.runs_per_block(), first = block * count;
      std::copy_n(matrix.offsets.begin() + first, count, std::back_inserter(merged.offsets));
      std::copy_n(matrix.values.begin() + first * kLanes, count * kLanes,
                  std::back_inserter(merged.values));
    }
  }
  for (int neuron = 0; neuron < neurons; ++neuron) {
    merged.bias[neuron] = float(options.bias_scaling * random.next_symmetric());
  }
  merged.leak.assign(merged.padded_neuron_count(), float(options.leak));
  return merged;
}

void Weights::validate() const {
  check_sizes(inputs, neurons, outputs);
  for (const int offset : offsets) {
    check_range("reservoir.offsets", offset, 0, source_count() - kLanes);
  }
  for (const float value : leak) check_range("reservoir.leak", value, 0, 1);
}

DenseWeights Weights::to_dense() const {
  const std::size_t row_count = neurons;
  DenseWeights matrices{std::vector<float>(row_count * inputs),
                        std::vector<float>(row_count * neurons),
                        std::vector<float>(row_count * outputs),
                        {bias.begin(), bias.begin() + neurons}};
  for (std::size_t run = 0; run < offsets.size(); ++run) {
    const int offset = offsets[run];
    auto [matrix, first, count] =
        offset < input_offset() ? std::tuple(matrices.recurrent.data(), 0, neurons)
        : offset < feedback_offset()
            ? std::tuple(matrices.input.data(), input_offset(), inputs)
            : std::tuple(matrices.feedback.data(), feedback_offset(), outputs);
    const std::size_t first_row = run / runs_per_block() * kLanes;
    for (std::size_t lane = 0; lane < kLanes && first_row + lane < row_count; ++lane) {
      matrix[(first_row + lane) * count + (offset - first + lane) % count] +=
          values[run * kLanes + lane];
    }
  }
  return matrices;
}

}  // namespace yeanay::reservoir
