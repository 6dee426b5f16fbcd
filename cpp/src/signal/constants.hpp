#pragma once

namespace yeanay::signal {

inline constexpr int kSampleRate = 16000;  // Hz; all features are computed at this sample rate
inline constexpr double kPi = 3.14159265358979323846;
inline constexpr float kLogPowerPerDb = 0.2302585f;  // 1 dB as a natural logarithm of a power ratio

}  // namespace yeanay::signal
