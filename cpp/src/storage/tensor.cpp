#include <Eigen/Core>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/check_range.hpp"
#include "storage/archive.hpp"
#include "storage/sanitize.hpp"

static_assert(std::endian::native == std::endian::little,
              "tensors are copied without byte swapping");

namespace yeanay::storage {
namespace {

struct DtypeInfo {
  const char* name;
  std::size_t size;
};
constexpr DtypeInfo kDtypes[] = {{"F64", 8}, {"F32", 4}, {"F16", 2}, {"I32", 4}, {"I8", 1}};
constexpr double kMaxMagnitude = 1e30;

std::string format_shape(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) {
    if (text.size() > 80) return "(" + text + ", ...)";  // a corrupt file can have any rank
    text += (text.empty() ? "" : ", ") + (size == kAnySize ? "any" : std::to_string(size));
  }
  return "(" + text + ")";
}

std::size_t count_bytes(Dtype dtype, const Shape& shape) {
  std::size_t count = dtype_size(dtype);
  for (const std::int64_t size : shape) {
    if (size < 0 || std::uint64_t(size) > kMaxMappedBytes || (count *= size) > kMaxMappedBytes) {
      throw make_error("shape ", format_shape(shape),
                       " is negative or larger than the limit of 2 GB");
    }
  }
  return count;
}

std::string copy_bytes(Dtype dtype, const Shape& shape, const void* values) {
  const char* first = static_cast<const char*>(values);
  return std::string(first, first + count_bytes(dtype, shape));
}

template <class Stored, class T>
std::vector<T> convert_values(std::string_view bytes) {
  std::vector<T> values(bytes.size() / sizeof(Stored));
  for (std::size_t index = 0; index < values.size(); ++index) {
    Stored stored;
    std::memcpy(static_cast<void*>(&stored), &bytes[index * sizeof(Stored)], sizeof(Stored));
    check_range("a tensor value", double(stored), -kMaxMagnitude, kMaxMagnitude);
    values[index] = static_cast<T>(double(stored));
  }
  return values;
}

}  // namespace

const char* dtype_name(Dtype dtype) { return kDtypes[int(dtype)].name; }
std::size_t dtype_size(Dtype dtype) { return kDtypes[int(dtype)].size; }

Dtype parse_dtype(std::string_view name) {
  for (const DtypeInfo& info : kDtypes) {
    if (name == info.name) return Dtype(&info - kDtypes);
  }
  throw make_error("dtype must be F64, F32, F16, I32 or I8, got '", sanitize_text(name), "'");
}

Tensor::Tensor(Dtype dtype, Shape shape, std::string bytes)
    : Tensor(dtype, std::move(shape), std::make_shared<const std::string>(std::move(bytes))) {}

Tensor::Tensor(Dtype dtype, Shape shape, const std::shared_ptr<const std::string>& bytes)
    : Tensor(dtype, std::move(shape), *bytes, bytes) {}

Tensor::Tensor(Dtype dtype, Shape shape, std::string_view bytes, std::shared_ptr<const void> owner)
    : dtype_(dtype), shape_(std::move(shape)), owner_(std::move(owner)), bytes_(bytes) {
  if (const std::size_t expected = count_bytes(dtype, shape_); bytes_.size() != expected) {
    throw make_error("the data does not fill shape ", format_shape(shape_), ": got ", bytes_.size(),
                     " bytes, expected ", expected);
  }
}

Tensor::Tensor(Shape shape, const double* values)
    : Tensor(Dtype::kF64, shape, copy_bytes(Dtype::kF64, shape, values)) {}
Tensor::Tensor(Shape shape, const float* values)
    : Tensor(Dtype::kF32, shape, copy_bytes(Dtype::kF32, shape, values)) {}
Tensor::Tensor(Shape shape, const std::int32_t* values)
    : Tensor(Dtype::kI32, shape, copy_bytes(Dtype::kI32, shape, values)) {}

template <class T>
std::vector<T> Tensor::values() const {
  if (dtype_ == Dtype::kI8) return convert_values<std::int8_t, T>(bytes_);
  if (dtype_ == Dtype::kI32) return convert_values<std::int32_t, T>(bytes_);
  if (std::is_integral_v<T>) {
    throw make_error("a tensor of shape ", format_shape(shape_), " has dtype ", dtype_name(dtype_),
                     ", expected I32 or I8");
  }
  if (dtype_ == Dtype::kF16) return convert_values<Eigen::half, T>(bytes_);
  if (dtype_ == Dtype::kF32) return convert_values<float, T>(bytes_);
  return convert_values<double, T>(bytes_);
}

template std::vector<float> Tensor::values() const;
template std::vector<double> Tensor::values() const;
template std::vector<std::int32_t> Tensor::values() const;

const Tensor& Archive::get(const std::string& name, const Shape& shape) const {
  if (!has(name)) throw make_error("invalid model: tensor '", name, "' is missing");
  const Tensor& tensor = tensors.at(name);
  const auto matches_size = [](auto expected, auto size) {
    return expected == kAnySize ? size > 0 : expected == size;
  };
  if (!std::equal(shape.begin(), shape.end(), tensor.shape().begin(), tensor.shape().end(),
                  matches_size)) {
    throw make_error("invalid model: tensor '", name, "' has shape ", format_shape(tensor.shape()),
                     ", expected ", format_shape(shape));
  }
  return tensor;
}

template <class T>
const T* Archive::view(const std::string& name, const Shape& shape) const {
  constexpr Dtype kDtype = std::is_same_v<T, float> ? Dtype::kF32
                           : sizeof(T) == 4         ? Dtype::kI32
                                                    : Dtype::kI8;
  const Tensor& tensor = get(name, shape);
  const char* const data = tensor.bytes().data();
  if (tensor.dtype() != kDtype || std::uintptr_t(data) % alignof(T) != 0) {
    throw make_error("invalid model: tensor '", name, "' has dtype ", dtype_name(tensor.dtype()),
                     ", expected aligned ", dtype_name(kDtype));
  }
  return reinterpret_cast<const T*>(data);
}

template const float* Archive::view(const std::string&, const Shape&) const;
template const std::int32_t* Archive::view(const std::string&, const Shape&) const;
template const std::int8_t* Archive::view(const std::string&, const Shape&) const;

}  // namespace yeanay::storage
