// The model file: named tensors and JSON settings in the safetensors layout. See docs/formats.md.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace yeanay::storage {

enum class Dtype { kF64, kF32, kF16, kI32, kI8 };

/// Convert between a Dtype and its safetensors name. parse_dtype throws an Error for an unknown
/// name.
const char* dtype_name(Dtype dtype);
Dtype parse_dtype(std::string_view name);
std::size_t dtype_size(Dtype dtype);

using Shape = std::vector<std::int64_t>;

/// Row-major, little-endian values. Copies share the bytes.
class Tensor {
 public:
  /// Throws an Error unless the size of `bytes` matches `dtype` and `shape`.
  Tensor(Dtype dtype, Shape shape, std::string bytes);
  /// As above, but refers to `bytes` without copying them. `owner` keeps them alive.
  Tensor(Dtype dtype, Shape shape, std::string_view bytes, std::shared_ptr<const void> owner);
  Tensor(Shape shape, const double* values);
  Tensor(Shape shape, const float* values);
  Tensor(Shape shape, const std::int32_t* values);

  Dtype dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int dim(std::size_t axis) const { return static_cast<int>(shape_.at(axis)); }
  std::string_view bytes() const { return bytes_; }

  /// Returns the values as float, double or std::int32_t. Throws an Error if a value is NaN or
  /// exceeds 1e30 in magnitude, or if T is an integer type and the dtype is not.
  template <class T>
  std::vector<T> values() const;

 private:
  Tensor(Dtype dtype, Shape shape, const std::shared_ptr<const std::string>& bytes);

  Dtype dtype_;
  Shape shape_;
  std::shared_ptr<const void> owner_;
  std::string_view bytes_;
};

inline constexpr std::int64_t kAnySize = -1;

struct Archive {
  std::string kind;             // the model type, such as "feedback" or "asr"
  std::string settings = "{}";  // a JSON object
  std::map<std::string, Tensor> tensors;
  int version = 1;  // the oldest format version that can represent the contents

  bool has(const std::string& name) const { return tensors.contains(name); }
  void put(const std::string& name, Tensor tensor) {
    tensors.insert_or_assign(name, std::move(tensor));
  }
  /// Throws an Error unless the tensor exists and has `shape`. kAnySize matches any size above 0.
  const Tensor& get(const std::string& name, const Shape& shape) const;
  /// As get(), but returns the stored float, std::int32_t or std::int8_t values without a copy.
  template <class T>
  const T* view(const std::string& name, const Shape& shape) const;
  double scalar(const std::string& name) const { return get(name, {}).values<double>()[0]; }
  void put_scalar(const std::string& name, double value) { put(name, Tensor({}, &value)); }

  /// Returns the checksum of the tensors whose names start with `prefix`, in name order, continued
  /// from the checksum `previous`.
  std::uint64_t compute_checksum(std::string_view prefix, std::uint64_t previous = 0) const;
  /// Moves the tensors whose names start with `prefix` to a new archive, and strips the prefix.
  Archive extract_prefix(std::string_view prefix);
};

inline constexpr int kLatestVersion = 2;
inline constexpr std::size_t kMaxFileBytes = std::size_t(256) << 20;
/// The limit for a file that is memory-mapped, as a transcriber's are.
inline constexpr std::size_t kMaxMappedBytes = std::size_t(2047) << 20;

/// Returns the contents of a model file. Throws an Error if they would exceed `max_bytes`.
std::string serialize(const Archive& archive, std::size_t max_bytes = kMaxFileBytes);

/// Parses a model file. Throws an Error if it is truncated or corrupt, is not of this `kind`, or
/// has an unsupported format version. If `mapping` is the memory mapping of `bytes`, the tensors
/// refer to it; otherwise they are copies.
Archive parse(std::string_view bytes, std::string_view kind,
              const std::shared_ptr<const void>& mapping = nullptr);

/// CRC-64/XZ, continued from `previous`.
std::uint64_t checksum(std::string_view bytes, std::uint64_t previous = 0);

}  // namespace yeanay::storage
