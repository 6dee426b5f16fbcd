#include "signal/features.hpp"

#include <cmath>

#include "base/check_range.hpp"
#include "signal/deltas.hpp"

namespace yeanay::signal {
namespace {

int to_samples(const char* name, float milliseconds) {
  check_range(name, milliseconds, 1, 128);
  return static_cast<int>(std::lround(milliseconds * kSampleRate / 1000));
}

}  // namespace

VoiceFeatures::VoiceFeatures()
    : spectrum_(window(), Window::kHann, 0.7f), bands_({kBands, 50, 7200}, spectrum_.bin_count()) {}

void VoiceFeatures::compute(const float* frame, float* row) {
  spectrum_.compute(frame);
  const Pitch pitch = pitch_.process_frame(frame);
  row[kEnergy] = spectrum_.log_energy();
  row[kPitch] = pitch.hertz;
  row[kVoicing] = pitch.voicing;
  std::copy_n(bands_.compute_log_energies(spectrum_), kBands, row + kFirstBand);
}

PaperFeatures::PaperFeatures()
    : spectrum_(window(), Window::kHamming, 0),
      cepstrum_({50, 500}, spectrum_.bin_count()),
      mfcc_({}, spectrum_.bin_count(), kMfccs + 1) {}

void PaperFeatures::compute(const float* frame, float* row) {
  spectrum_.compute(frame);
  const CepstralStatistics cepstrum = cepstrum_.compute(spectrum_);
  row[kEnergy] = spectrum_.log_energy();
  row[kPitch] = cepstrum.peak_hz;
  row[kMean] = cepstrum.mean;
  row[kVariance] = cepstrum.variance;
  row[kMaximum] = cepstrum.maximum;
  std::copy_n(mfcc_.compute(spectrum_) + 1, kMfccs, row + kFirstMfcc);
}

MfccFeatures::MfccFeatures(const MfccOptions& options)
    : window_(to_samples("window_ms", options.window_ms)),
      hop_(to_samples("hop_ms", options.hop_ms)),
      width_(options.coefficients),
      spectrum_(window_, Window::kHamming, options.preemphasis),
      mfcc_(options.mel, spectrum_.bin_count(), options.coefficients) {
  if (hop_ > window_) {
    throw make_error("hop_ms (", options.hop_ms, ") must not exceed window_ms (", options.window_ms,
                     ")");
  }
  check_range("preemphasis", options.preemphasis, 0, 1);
}

void MfccFeatures::compute(const float* frame, float* row) {
  spectrum_.compute(frame);
  std::copy_n(mfcc_.compute(spectrum_), width_, row);
}

std::vector<float> append_deltas(std::span<const float> rows, int width) {
  std::vector<float> output;
  output.reserve(3 * rows.size());
  const auto append_row = [&](const float* row) {
    output.insert(output.end(), row, row + 3 * width);
  };
  Deltas deltas(width);
  for (std::size_t offset = 0; offset < rows.size(); offset += width) {
    deltas.push(&rows[offset], append_row);
  }
  deltas.finish(append_row);
  return output;
}

}  // namespace yeanay::signal
