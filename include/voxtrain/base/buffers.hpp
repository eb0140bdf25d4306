// Arrays as large as a scan. Touching fresh memory costs a fault for every page, which can take
// longer than the work that is done in it. So these lie in huge pages, and can be used again.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace voxtrain {

void* take_buffer(std::size_t bytes);
void give_back_buffer(void* buffer, std::size_t bytes) noexcept;

/// While one lives, large buffers that are freed wait for the next to be asked for, up to
/// `most_bytes` of them. Only one may live at a time.
class BufferReuse {
 public:
  explicit BufferReuse(std::size_t most_bytes);
  BufferReuse(const BufferReuse&) = delete;
  BufferReuse& operator=(const BufferReuse&) = delete;
  ~BufferReuse();
};

/// Gives the waiting buffers back to the system.
void release_buffers();

template <class Value>
struct BufferAllocator {
  using value_type = Value;  // NOLINT(readability-identifier-naming): the standard's

  BufferAllocator() = default;
  template <class Other>
  explicit BufferAllocator(const BufferAllocator<Other>& /*other*/) {}
  bool operator==(const BufferAllocator&) const = default;

  Value* allocate(std::size_t count) {
    return static_cast<Value*>(take_buffer(count * sizeof(Value)));
  }
  void deallocate(Value* values, std::size_t count) {
    give_back_buffer(values, count * sizeof(Value));
  }
  void construct(Value* value) { ::new (value) Value; }
};

/// Unlike a vector's, its new elements are not zero, unless it is given a value for them.
template <class Value>
using LargeVector = std::vector<Value, BufferAllocator<Value>>;

}  // namespace voxtrain
