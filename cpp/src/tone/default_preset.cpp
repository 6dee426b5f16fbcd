// The default tone classifier: projects the utterance embedding to a point in a low-dimensional
// space, and applies a linear readout.
#include <algorithm>
#include <cmath>

#include "base/make_error.hpp"
#include "reservoir/readout.hpp"
#include "tone/encoder.hpp"
#include "tone/preset.hpp"
#include "tone/speaker_adaptation.hpp"

namespace yeanay::tone {
namespace {

constexpr int kMaxDimensions = 256;
constexpr double kOutlierExponent = 4;
// The momentum rule's gains. Each is divided by the squared norm of its point.
constexpr float kGain = 0.5f, kMomentum = 0.25f;

/// The projected embedding, then 1 for the bias, then zero padding.
using Point = std::array<float, kMaxDimensions + kernels::kLanes>;

/// The weights that adaptation does not change.
struct FixedWeights {
  explicit FixedWeights(const storage::Archive& archive)
      : encoder(archive),
        dimensions(archive.get("projection.bias", {storage::kAnySize}).dim(0)),
        population(archive, dimensions),
        bias(archive.get("projection.bias", {dimensions}).values<float>()) {
    if (dimensions > kMaxDimensions) {
      throw make_error("invalid model: projection.bias must have at most ", kMaxDimensions,
                       " dimensions, got ", dimensions);
    }
    const int size = encoder.embedding_size();
    const auto weights = archive.get("projection.weights", {size, dimensions}).values<float>();
    const auto scales = archive.get("projection.scales", {size}).values<float>();
    projection = kernels::Matrix(size, dimensions, [&](int input, int output) {
      return weights[input * dimensions + output] * scales[input];
    });
  }

  Point project(std::span<const float> embedding) const {
    Point point{};
    std::copy(bias.begin(), bias.end(), point.begin());
    projection.multiply_add(embedding.data(), 0, 1, point.data());
    point[dimensions] = 1;
    return point;
  }

  EncoderWeights encoder;
  int dimensions;
  Population population;
  std::vector<float> bias;
  kernels::Matrix projection;
};

class DefaultPreset final : public Preset {
 public:
  DefaultPreset(std::shared_ptr<const FixedWeights> fixed, const storage::Archive& archive,
                int label_count)
      : fixed_(std::move(fixed)),
        stats_(archive, label_count, fixed_->dimensions),
        ridge_(solve_ridge_readout()),
        correction_(label_count, width()),
        rule_(correction_) {
    if (!archive.has("momentum.weights")) return;
    const auto weights = archive.get("momentum.weights", {label_count, width()}).values<float>();
    const auto state = archive.get("momentum.last_point", {width()}).values<float>();
    correction_ = reservoir::Readout(label_count, width(), weights.data());
    std::copy(state.begin(), state.end(), rule_.previous_state.begin());
    rule_.previous_errors = archive.get("momentum.last_errors", {label_count}).values<float>();
  }

  std::unique_ptr<EmbeddingExtractor> make_extractor() const override;
  std::unique_ptr<Scorer> make_scorer() const override;
  std::uint64_t source() const override { return fixed_->encoder.checksum; }
  bool is_valid_embedding_size(std::size_t size) const override {
    return size == std::size_t(fixed_->projection.inputs());
  }
  Labels get_output_names(const Labels& labels) const override { return labels; }

  int label_count() const { return ridge_.output_count(); }
  const FixedWeights& fixed() const { return *fixed_; }

  Scores score(const Point& point) const {
    std::array<float, kMaxLabels> logits{}, corrections{};
    ridge_.compute(point.data(), logits.data());
    correction_.compute(point.data(), corrections.data());
    // A linear readout is overconfident far from its training data, so scale down the logits of
    // outliers.
    const Population& population = fixed_->population;
    const double relative_distance =
        stats_.compute_nearest_distance(point, population) / population.outlier_distance;
    const auto inverse_temperature =
        float(relative_distance > 1 ? std::pow(relative_distance, -kOutlierExponent) : 1);
    for (int label = 0; label < label_count(); ++label) {
      logits[label] = inverse_temperature * (logits[label] + corrections[label]);
    }
    const float max_logit = *std::max_element(logits.begin(), logits.begin() + label_count());
    float total = 0;
    for (int label = 0; label < label_count(); ++label) {
      total += logits[label] = std::exp(logits[label] - max_logit);
    }
    for (float& probability : logits) probability /= total;
    return {logits, logits};
  }

  std::shared_ptr<const Preset> adapt(std::span<const AdaptationExample> examples,
                                      Rule rule) const override {
    auto adapted = std::make_shared<DefaultPreset>(*this);
    for (const AdaptationExample& example : examples) {
      if (example.label == adapted->label_count()) adapted->resize_labels(example.label + 1);
      const Point point = fixed_->project(example.embedding);
      rule == Rule::kRidge ? adapted->stats_.add_example(point, example.label)
                           : adapted->apply_momentum_update(point, example.label);
    }
    if (rule == Rule::kRidge) adapted->ridge_ = adapted->solve_ridge_readout();
    return adapted;
  }

  void store(storage::Archive& archive) const override {
    stats_.store(archive);
    archive.put("momentum.weights", {{label_count(), width()}, correction_.weights().data()});
    archive.put("momentum.last_point", {{width()}, rule_.previous_state.data()});
    archive.put("momentum.last_errors", {{label_count()}, rule_.previous_errors.data()});
  }

  std::shared_ptr<const Preset> restore(const storage::Archive& adaptation,
                                        int label_count) const override {
    return std::make_shared<DefaultPreset>(fixed_, adaptation, label_count);
  }
  int base_label_count() const override { return int(fixed_->population.means.rows()); }

 private:
  int width() const { return fixed_->dimensions + 1; }

  reservoir::Readout solve_ridge_readout() const {
    const Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> weights =
        stats_.solve_readout(fixed_->population).cast<float>();
    return {int(weights.rows()), width(), weights.data()};
  }

  void resize_labels(int label_count) {
    stats_.resize_labels(label_count);
    ridge_ = solve_ridge_readout();
    std::vector<float> weights = correction_.weights();
    weights.resize(label_count * width());
    correction_ = reservoir::Readout(label_count, width(), weights.data());
    rule_.previous_errors.resize(label_count);
  }

  /// Updates correction_, whose logits are added to the ridge readout's.
  void apply_momentum_update(const Point& point, int label) {
    std::array<float, kMaxLabels> target{};
    target[label] = 1;
    const auto compute_squared_norm = [&](const float* values) {
      return std::max(Eigen::Map<const Eigen::VectorXf>(values, width()).squaredNorm(), 1.0f);
    };
    rule_.update(correction_, point.data(), score(point).probabilities.data(), target.data(),
                 kGain / compute_squared_norm(point.data()),
                 kMomentum / compute_squared_norm(rule_.previous_state.data()));
  }

  std::shared_ptr<const FixedWeights> fixed_;
  SpeakerAdaptationStats stats_;
  reservoir::Readout ridge_, correction_;
  reservoir::MomentumRule rule_;
};

class DefaultExtractor final : public EmbeddingExtractor {
 public:
  explicit DefaultExtractor(const DefaultPreset& preset)
      : preset_(preset), encoder_(preset.fixed().encoder) {}

  void reset() override { encoder_.reset(); }
  void accept_frame(const Frame& frame, FrameType type) override {
    encoder_.accept_frame(frame, type);
  }
  void extract_embedding(std::vector<float>& embedding) override {
    encoder_.extract_embedding(embedding);
  }

  /// Each row has the probabilities of the utterance truncated at that frame.
  std::vector<float> compute_frame_outputs(std::span<const TypedFrame> frames) override {
    std::vector<float> embedding, rows;
    int speech_frame_count = 0;
    reset();
    for (const auto& [frame, type] : frames) {
      accept_frame(frame, type);
      extract_embedding(embedding);
      Scores scores = preset_.score(preset_.fixed().project(embedding));
      if ((speech_frame_count += type == FrameType::kSpeech) < 2) {
        scores.probabilities.fill(std::nanf(""));
      }
      std::copy_n(scores.probabilities.begin(), preset_.label_count(), std::back_inserter(rows));
    }
    return rows;
  }

 private:
  const DefaultPreset& preset_;
  Encoder encoder_;
};

class DefaultScorer final : public Scorer {
 public:
  explicit DefaultScorer(const DefaultPreset& preset) : preset_(preset) {}

  Scores score(std::span<const float> embedding) override {
    return preset_.score(preset_.fixed().project(embedding));
  }

 private:
  const DefaultPreset& preset_;
};

std::unique_ptr<EmbeddingExtractor> DefaultPreset::make_extractor() const {
  return std::make_unique<DefaultExtractor>(*this);
}

std::unique_ptr<Scorer> DefaultPreset::make_scorer() const {
  return std::make_unique<DefaultScorer>(*this);
}

}  // namespace

std::shared_ptr<const Preset> load_default_preset(const storage::Archive& archive,
                                                  int label_count) {
  return std::make_shared<DefaultPreset>(std::make_shared<FixedWeights>(archive), archive,
                                         label_count);
}

}  // namespace yeanay::tone
