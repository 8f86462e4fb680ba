// Values as bytes, to pass between processes that run the same release. One function per type,
// `fields(archive, value)`, serves for both writing and reading.
#pragma once

#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "runtime/memory.hpp"

namespace gdcore {

template <bool reads>
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view input) : input_(input) {}

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(values), ...);
  }

  template <class T>
  void array(T* values, Index count) {
    static_assert(std::is_trivially_copyable_v<T>);
    const std::size_t size = count * sizeof(T);
    if (size == 0) return;
    if constexpr (reads) {
      if (size > input_.size()) throw std::runtime_error("A worker's message is cut short.");
      std::memcpy(static_cast<void*>(values), input_.data(), size);
      input_.remove_prefix(size);
    } else {
      output_.append(reinterpret_cast<const char*>(values), size);
    }
  }

  [[nodiscard]] std::string finish() { return std::move(output_); }

 private:
  template <class T>
  void transfer(T& value) {
    if constexpr (requires { value.has_value(); }) {
      bool present = value.has_value();
      transfer(present);
      if (present) transfer(reads ? value.emplace() : *value);
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      array(&value, 1);
    } else if constexpr (requires { value.resize(0); }) {
      Index count = std::ssize(value);
      transfer(count);
      value.resize(count);
      if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
        array(value.data(), count);
      } else {
        for (auto& item : value) transfer(item);
      }
    } else if constexpr (requires { value.fields(*this); }) {
      value.fields(*this);
    } else {
      fields(*this, value);
    }
  }

  std::string_view input_;
  std::string output_;
};

using Writer = Archive<false>;
using Reader = Archive<true>;

}  // namespace gdcore
