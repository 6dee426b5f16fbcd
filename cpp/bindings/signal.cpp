#include "arrays.hpp"
#include "signal/features.hpp"
#include "signal/level_normalizer.hpp"
#include "signal/pitch_contour.hpp"
#include "signal/samples.hpp"

namespace yeanay::bindings {
namespace {

using namespace signal;

template <class Features>
FloatArray extract_to_array(const Features& features, const FloatArray& samples, int sample_rate) {
  return to_rows(
      without_gil([&] { return extract_features(features, as_span(samples), sample_rate); }),
      features.width());
}

template <class Sample>
FloatArray to_mono(const py::array_t<Sample, py::array::c_style>& samples) {
  check_channel_count(samples.shape(1));
  if constexpr (std::is_same_v<Sample, float>) {
    if (samples.shape(1) == 1) return FloatArray(samples).reshape({samples.shape(0)});
  }
  FloatArray mixed(samples.shape(0));
  downmix(as_span(samples), int(samples.shape(1)), mixed.mutable_data());
  return mixed;
}

template <class Features>
py::tuple get_framing() {
  return py::make_tuple(Features::window(), Features::hop());
}

}  // namespace

void bind_signal(py::module_& module) {
  module.attr("RATE") = kSampleRate;
  module.attr("VOICE_FRAMING") = get_framing<VoiceFeatures>();
  module.attr("PAPER_FRAMING") = get_framing<PaperFeatures>();
  module.def("check_rate", &check_sample_rate);
  module.def("check_samples", [](const FloatArray& samples) {
    if (!are_samples_valid(as_span(samples))) throw Error(kInvalidSamplesMessage);
  });
  module.def("mono", &to_mono<float>);
  module.def("mono", &to_mono<std::int16_t>);
  module.def("resample", [](const FloatArray& samples, int sample_rate) {
    return to_array(without_gil([&] {
      Resampler resampler(sample_rate);
      std::vector<float> resampled;
      resampled.reserve(samples.size() * kSampleRate / sample_rate + 1);
      const auto append_chunk = [&](std::span<const float> chunk) {
        resampled.insert(resampled.end(), chunk.begin(), chunk.end());
      };
      resampler.push(as_span(samples), append_chunk);
      resampler.finish(append_chunk);
      return resampled;
    }));
  });
  module.def("voice_features", [](const FloatArray& samples, int sample_rate) {
    static const VoiceFeatures features;
    return extract_to_array(features, samples, sample_rate);
  });
  module.def("paper_features", [](const FloatArray& samples, int sample_rate) {
    static const PaperFeatures features;
    return extract_to_array(features, samples, sample_rate);
  });
  module.def("pitch", [](const FloatArray& samples, float low_hz, float high_hz) {
    return to_array(
        without_gil([&] { return compute_pitch_contour(as_span(samples), {low_hz, high_hz}); }));
  });
  module.def("mfcc", [](const FloatArray& samples, int sample_rate, float window_ms, float hop_ms,
                        int coefficients, float preemphasis, int bands, float low_hz, float high_hz,
                        float warp) {
    const MelOptions mel{bands, low_hz, high_hz, warp};
    return extract_to_array(MfccFeatures({window_ms, hop_ms, coefficients, preemphasis, mel}),
                            samples, sample_rate);
  });
  module.def("with_deltas", [](const FloatArray& rows) {
    const auto width = rows.shape(1);
    return to_rows(without_gil([&] { return append_deltas(as_span(rows), int(width)); }),
                   3 * width);
  });
  module.def(
      "levels",
      [](const FloatArray& features, float headroom_db) {
        const auto row_count = features.size() / VoiceFeatures::kWidth;
        std::vector<float> inputs(row_count * LevelNormalizer::kWidth);
        LevelNormalizer normalizer(headroom_db);
        for (py::ssize_t row = 0; row < row_count; ++row) {
          normalizer.compute(features.data() + row * VoiceFeatures::kWidth,
                             &inputs[row * LevelNormalizer::kWidth]);
        }
        return to_rows(std::move(inputs), LevelNormalizer::kWidth);
      },
      py::arg("features"), py::arg("headroom_db") = LevelNormalizer::kUnlimited);
}

}  // namespace yeanay::bindings
