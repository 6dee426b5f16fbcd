#include "listening/migration.hpp"

#include <nlohmann/json.hpp>

#include "decision/decision.hpp"
#include "signal/level_normalizer.hpp"

namespace yeanay::listening {
namespace {

using storage::Archive;

// A threshold that is never reached. Tensors must be finite, so it cannot be infinity.
constexpr double kUnreachable = 1e30;
// The decision of a model without word graphs lacks the regressors of decoded words, which are
// last.
constexpr int kLegacyWordFeatureCount = 26;

/// Adds a third VAD output for foreground speech, which is always 0 and never starts a segment.
void add_foreground_output(Archive& archive) {
  const storage::Tensor& stored_weights = archive.get("gate.head.weights", {storage::kAnySize, 2});
  const int width = stored_weights.dim(0);
  const auto old_weights = stored_weights.values<float>();
  std::vector<float> weights(3 * std::size_t(width));
  for (int row = 0; row < width; ++row) std::copy_n(&old_weights[2 * row], 2, &weights[3 * row]);
  archive.put("gate.head.weights", {{width, 3}, weights.data()});

  auto bias = archive.get("gate.head.bias", {2}).values<float>();
  bias.push_back(0);
  archive.put("gate.head.bias", {{3}, bias.data()});

  for (const char* name : {"gate.nearer_opens", "gate.louder_opens"}) {
    archive.put_scalar(name, kUnreachable);
  }
  for (const char* name : {"gate.nearer_holds", "gate.louder_holds", "gate.db_per_odds"}) {
    archive.put_scalar(name, 0);
  }
}

/// Adds the decision weights that were fitted to the networks of release 0.2.0.
void add_decision_weights(Archive& archive) {
  constexpr float kWords[2][kLegacyWordFeatureCount] = {
      {-5.924f, 0,      1.477f, 0,      0,      0.277f, 5.128f, 0.071f, 0,
       10.452f, 2.864f, 7.425f, 7.148f, 0.642f, 2.727f, 5.270f, 1.305f, 0,
       0,       0,      0,      0,      0,      0,      0,      0},
      {-6.401f, 0.935f, 0,      0,      0,      0.342f, 3.059f, 0.382f, 0.611f,
       1.980f,  5.887f, 5.511f, 5.042f, 0.791f, 2.982f, 2.414f, 0.624f, 2.148f,
       0.505f,  2.679f, 0,      1.449f, 0.915f, 0.958f, 1.309f, 0.517f},
  };
  constexpr float kTone[2][decision::kToneFeatureCount] = {
      {-4.966f, 1.386f, 3.557f, 3.845f, 0, 0.313f, 3.447f, 2.963f, 1.190f, 0.326f, 0},
      {-7.503f, 1.150f, 4.983f, 5.853f, 0, 3.260f, 0.931f, 4.232f, 0.575f, 0, 1.521f},
  };
  archive.put("decision.words", {{2, kLegacyWordFeatureCount}, kWords[0]});
  archive.put("decision.tone", {{2, decision::kToneFeatureCount}, kTone[0]});
}

/// Gives a weight of 0 to the hidden units and to the later features, which a linear decision
/// lacks.
void extend_linear_decision(Archive& archive) {
  using decision::kHiddenUnitCount, decision::kWordFeatureCount;
  const storage::Tensor& tensor = archive.get("decision.words", {2, storage::kAnySize});
  const int stored_count = tensor.dim(1);
  if (stored_count > kWordFeatureCount) return;  // decision::Weights rejects it
  const auto stored = tensor.values<float>();
  std::vector<float> weights(2 * kWordFeatureCount);
  for (int row = 0; row < 2; ++row) {
    std::copy_n(stored.data() + row * stored_count, stored_count,
                &weights[row * kWordFeatureCount]);
  }
  archive.put("decision.words", {{2, kWordFeatureCount}, weights.data()});
  const std::vector<float> zeros(2 * kHiddenUnitCount * kWordFeatureCount);
  archive.put("decision.hidden", {{2, kHiddenUnitCount, kWordFeatureCount}, zeros.data()});
  archive.put("decision.hidden_outputs", {{2, kHiddenUnitCount}, zeros.data()});
}

}  // namespace

Archive migrate_tensors(Archive archive) {
  if (!archive.has("gate.headroom_db")) {
    archive.put_scalar("gate.headroom_db", signal::LevelNormalizer::kUnlimited);
  }
  if (archive.has("gate.head.weights") && !archive.has("gate.nearer_opens")) {
    add_foreground_output(archive);
  }
  if (!archive.has("population.resting")) {  // no neutral bias, and no outlier detection
    const std::int32_t neutral_label = 0;
    archive.put("population.resting", {{}, &neutral_label});
    archive.put_scalar("population.resting_odds", 0);
    archive.put_scalar("population.usual_distance", kUnreachable);
  }
  for (const char* const name : {"naming.cohort_weight", "naming.cohort_mean"}) {
    if (!archive.has(name)) archive.put_scalar(name, 0);
  }
  if (!archive.has("naming.per_speaker")) {  // calibrated for the networks of release 0.2.0
    archive.put_scalar("naming.per_speaker", 0.004);
  }
  if (!archive.has("graph.acoustic_scale")) {  // unused, as the model has no graphs
    archive.put_scalar("graph.acoustic_scale", 1);
    archive.put_scalar("graph.phone_bonus", 0);
  }
  if (!archive.has("decision.words")) add_decision_weights(archive);
  if (!archive.has("decision.hidden")) extend_linear_decision(archive);
  return archive;
}

nlohmann::json migrate_settings(nlohmann::json settings) {
  // emplace() keeps an existing value.
  settings.emplace("overheard_threshold", settings.at("threshold"));
  settings.emplace("trained_on", nlohmann::json::object());
  return settings;
}

}  // namespace yeanay::listening
