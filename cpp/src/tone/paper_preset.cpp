// The tone classifier of Philippsen et al.: an echo state network with a readout for every frame.
// Its embedding is the utterance's feature rows: 51 features, then 1 for speech or 0 otherwise.
#include <algorithm>
#include <cmath>

#include "base/make_error.hpp"
#include "reservoir/online_esn.hpp"
#include "signal/deltas.hpp"
#include "tone/preset.hpp"
#include "tone/stored_reservoir.hpp"

namespace yeanay::tone {
namespace {

using signal::PaperFeatures;

constexpr int kFeatures = 3 * PaperFeatures::kWidth, kRowWidth = kFeatures + 1;
constexpr int kMaxFrames =
    vad::kLeadingContextFrames + vad::kMaxSpeechFrames + vad::kTrailingContextFrames;
static_assert(kMaxFrames * Frame::kSamples / PaperFeatures::hop() * kRowWidth <= kMaxEmbeddingSize);

/// The output neurons. Two labels have the paper's four: first versus second label, first label,
/// second label, and speech. More labels have one neuron each, then speech.
struct OutputLayout {
  int label_count;

  int count() const { return label_count == 2 ? 4 : label_count + 1; }
  int speech_index() const { return count() - 1; }

  void set_target(int label, bool is_speech, float* target) const {
    std::fill_n(target, count(), 0.0f);
    if (!is_speech) return;
    target[speech_index()] = 1;
    target[label_count == 2 ? label + 1 : label] = 1;
    if (label_count == 2) target[0] = label == 0 ? 1 : -1;
  }

  /// The paper's combined output for the first of two labels, generalised to any label.
  float compute_combined_output(const float* outputs, int label) const {
    if (label_count > 2) return outputs[speech_index()] * outputs[label];
    return (label == 0 ? 1 : -1) * outputs[speech_index()] *
           (outputs[0] + outputs[1] - outputs[2]) / 2;
  }
};

class PaperPreset final : public Preset {
 public:
  PaperPreset(const storage::Archive& archive, int label_count)
      : layout{label_count},
        weights(load_reservoir(archive, kFeatures, layout.count())),
        readout(layout.count(), weights->neurons,
                archive.get("readout", {layout.count(), weights->neurons}).values<float>().data()),
        centre_(archive.get("input.centre", {kFeatures}).values<float>()),
        scale_(archive.get("input.scale", {kFeatures}).values<float>()),
        training_{float(archive.scalar("gain")), float(archive.scalar("momentum")),
                  archive.scalar("teacher_forcing") != 0},
        passes_(int(std::clamp(archive.scalar("passes"), 1.0, 1000.0))) {}

  std::array<float, kFeatures> standardise(const float* row) const {
    std::array<float, kFeatures> input;
    for (int index = 0; index < kFeatures; ++index) {
      input[index] = (row[index] - centre_[index]) * scale_[index];
    }
    return input;
  }

  std::unique_ptr<EmbeddingExtractor> make_extractor() const override;
  std::unique_ptr<Scorer> make_scorer() const override;
  std::uint64_t source() const override { return 1; }  // embeddings depend on no weights
  bool is_valid_embedding_size(std::size_t size) const override { return size % kRowWidth == 0; }

  Labels get_output_names(const Labels& labels) const override {
    Labels names = labels;
    names.push_back("speech neuron");
    if (labels.size() == 2) {
      names.insert(names.begin(), labels[0] + " against " + labels[1]);
      names.push_back("combined");
    }
    return names;
  }

  std::shared_ptr<const Preset> adapt(std::span<const AdaptationExample> examples,
                                      Rule) const override {
    reservoir::OnlineEsn esn(weights, readout);
    std::vector<float> target(layout.count());
    for (int pass = 0; pass < passes_; ++pass) {
      for (const AdaptationExample& example : examples) {
        if (example.label >= layout.label_count) {
          throw make_error(
              "a model with the paper preset cannot learn a new label; use one of its ",
              layout.label_count, " labels");
        }
        esn.reset();
        for (std::size_t index = 0; index < example.embedding.size(); index += kRowWidth) {
          const float* row = &example.embedding[index];
          layout.set_target(example.label, row[kFeatures] != 0, target.data());
          esn.learn(standardise(row).data(), target.data(), training_);
        }
      }
    }
    if (esn.readout.has_diverged()) {
      throw make_error("learning diverged at gain ", training_.gain, "; use a smaller gain");
    }
    auto adapted = std::make_shared<PaperPreset>(*this);
    adapted->readout = std::move(esn.readout);
    return adapted;
  }

  void store(storage::Archive& archive) const override {
    archive.put("readout",
                {{readout.output_count(), readout.neuron_count()}, readout.weights().data()});
  }

  std::shared_ptr<const Preset> restore(const storage::Archive&, int) const override {
    throw Error(
        "invalid model: the setting 'vocabulary' requires the preset 'default', got 'paper'");
  }
  int base_label_count() const override { return layout.label_count; }

  OutputLayout layout;
  std::shared_ptr<const reservoir::Weights> weights;
  reservoir::Readout readout;

 private:
  std::vector<float> centre_, scale_;
  TrainOptions training_;
  int passes_;
};

class PaperScorer final : public Scorer {
 public:
  explicit PaperScorer(const PaperPreset& preset)
      : preset_(preset), esn_(preset.weights, preset.readout) {}

  Scores score(std::span<const float> embedding) override {
    const OutputLayout layout = preset_.layout;
    Scores scores{};
    float speech_frame_count = 0, total = 0;
    run(embedding, [&](const float* outputs, bool is_speech) {
      speech_frame_count += is_speech;
      for (int label = 0; is_speech && label < layout.label_count; ++label) {
        scores.activations[label] += layout.compute_combined_output(outputs, label);
      }
    });
    for (int label = 0; label < layout.label_count; ++label) {
      const float mean =
          std::clamp(scores.activations[label] / std::max(speech_frame_count, 1.0f), -1.0f, 1.0f);
      scores.activations[label] = std::max(mean, 0.0f);
      total += scores.probabilities[label] =
          layout.label_count == 2 ? 1 + mean : std::max(mean, 1e-6f);
    }
    for (float& probability : scores.probabilities) probability /= total;
    return scores;
  }

  template <class Sink>
  void run(std::span<const float> embedding, Sink&& sink) {
    esn_.reset();
    for (std::size_t index = 0; index < embedding.size(); index += kRowWidth) {
      sink(esn_.step(preset_.standardise(&embedding[index]).data()),
           embedding[index + kFeatures] != 0);
    }
  }

 private:
  const PaperPreset& preset_;
  reservoir::OnlineEsn esn_;
};

class PaperExtractor final : public EmbeddingExtractor {
 public:
  explicit PaperExtractor(const PaperPreset& preset)
      : preset_(preset),
        framer_(PaperFeatures::window(), PaperFeatures::hop()),
        deltas_(PaperFeatures::kWidth) {
    frame_types_.reserve(kMaxFrames);
    rows_.reserve(kMaxEmbeddingSize);
  }

  void reset() override {
    framer_.reset();
    deltas_.finish([](const float*) {});
    frame_types_.clear();
    rows_.clear();
  }

  void accept_frame(const Frame& frame, FrameType type) override {
    frame_types_.push_back(type);
    framer_.push(frame.samples, [&](const float* window) {
      float row[PaperFeatures::kWidth];
      features_.compute(window, row);
      deltas_.push(row, [&](const float* with_deltas) { append_row(with_deltas); });
    });
  }

  void extract_embedding(std::vector<float>& embedding) override {
    deltas_.finish([&](const float* with_deltas) { append_row(with_deltas); });
    embedding.assign(rows_.begin(), rows_.end());
  }

  std::vector<float> compute_frame_outputs(std::span<const TypedFrame> frames) override {
    reset();
    for (const auto& [frame, type] : frames) accept_frame(frame, type);
    std::vector<float> embedding, rows;
    extract_embedding(embedding);
    const OutputLayout layout = preset_.layout;
    const std::size_t width = layout.count() + (layout.label_count == 2);
    std::size_t row_index = 0;
    PaperScorer(preset_).run(embedding, [&](const float* outputs, bool) {
      for (const std::size_t vad_frame = to_vad_frame(row_index++);
           rows.size() <= vad_frame * width;) {
        rows.insert(rows.end(), outputs, outputs + layout.count());
        if (layout.label_count == 2) rows.push_back(layout.compute_combined_output(outputs, 0));
      }
    });
    rows.resize(frames.size() * width);
    return rows;
  }

 private:
  static std::size_t to_vad_frame(std::size_t row_index) {
    return (row_index * PaperFeatures::hop() + PaperFeatures::window() / 2) / Frame::kSamples;
  }

  void append_row(const float* row) {
    const bool is_speech =
        frame_types_[to_vad_frame(rows_.size() / kRowWidth)] == FrameType::kSpeech;
    rows_.insert(rows_.end(), row, row + kFeatures);
    rows_.push_back(is_speech);
  }

  const PaperPreset& preset_;
  signal::Framer framer_;
  PaperFeatures features_;
  signal::Deltas deltas_;
  std::vector<FrameType> frame_types_;
  std::vector<float> rows_;
};

std::unique_ptr<EmbeddingExtractor> PaperPreset::make_extractor() const {
  return std::make_unique<PaperExtractor>(*this);
}

std::unique_ptr<Scorer> PaperPreset::make_scorer() const {
  return std::make_unique<PaperScorer>(*this);
}

}  // namespace

std::shared_ptr<const Preset> load_paper_preset(const storage::Archive& archive, int label_count) {
  return std::make_shared<PaperPreset>(archive, label_count);
}

}  // namespace yeanay::tone
