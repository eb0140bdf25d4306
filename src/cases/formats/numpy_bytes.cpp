#include "numpy_bytes.hpp"

#include <unistd.h>

#include <fstream>
#include <optional>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"

namespace voxtrain {
namespace {

class PlainBytes final : public NumpyBytes {
 public:
  explicit PlainBytes(const Path& file) : stream_(file, std::ios::binary) {
    size = std::filesystem::file_size(file);
  }

  bool read(std::uint64_t offset, std::span<std::byte> bytes) override {
    stream_.clear();
    stream_.seekg(static_cast<std::streamoff>(offset));
    return stream_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)).good();
  }

 private:
  std::ifstream stream_;
};

/// A deflated member can only be read forwards, which is how a rank usually meets its cases. One
/// that is asked for in another order is inflated into a temporary file.
class ZippedBytes final : public NumpyBytes {
 public:
  ZippedBytes(zip_t* archive, const zip_stat_t& member) : archive_(archive), member_(member) {
    size = member.size;
  }

  bool read(std::uint64_t offset, std::span<std::byte> bytes) override {
    // Packing goes through its cases a few times.
    constexpr int most_rewinds = 10;
    const bool can_seek = member_.comp_method == ZIP_CM_STORE && are_sound_.value_or(false);
    if (!copy_ && !can_seek && offset < at_ && ++rewinds_ > most_rewinds) make_copy();
    if (copy_) return copy_->read(offset, bytes);
    if ((!stream_ || (offset < at_ && !can_seek)) && !rewind()) return false;
    if (can_seek) {
      at_ = offset;
      return zip_fseek(stream_.get(), static_cast<zip_int64_t>(offset), SEEK_SET) == 0 &&
             take(bytes);
    }
    return pass_to(offset) && take(bytes) && (at_ < size || ends_well());
  }

  bool are_sound() override {
    if (!are_sound_.has_value()) {
      are_sound_ = rewind() && pass_to(size) && ends_well();
      stream_ = {};
    }
    return *are_sound_;
  }

 private:
  using Stream = Handle<zip_file_t*, zip_fclose>;

  bool rewind() {
    zip_file_t* opened = zip_fopen_index(archive_, member_.index, 0);
    stream_ = opened != nullptr ? Stream(opened) : Stream();
    at_ = 0;
    return opened != nullptr;
  }

  bool take(std::span<std::byte> bytes) {
    at_ += bytes.size();
    return zip_fread(stream_.get(), bytes.data(), bytes.size()) == std::ssize(bytes);
  }

  bool pass_to(std::uint64_t offset, std::ostream* copy = nullptr) {
    Bytes block(std::min<std::uint64_t>(offset - at_, 1U << 20U));
    while (at_ < offset) {
      const auto part = std::span(block).first(std::min<std::uint64_t>(offset - at_, block.size()));
      if (!take(part)) return false;
      if (copy != nullptr)
        copy->write(reinterpret_cast<const char*>(part.data()), std::ssize(part));
    }
    return true;
  }

  /// The checksum is compared only on a read past the end.
  bool ends_well() {
    std::byte beyond{};
    return zip_fread(stream_.get(), &beyond, 1) == 0;
  }

  void make_copy() {
    std::string name = std::filesystem::temp_directory_path() / "voxtrain-XXXXXX";
    const auto check = [&](bool is_written) {
      require<WriteError>(is_written, name, ": cannot be written (", system_error_text(),
                          "); a compressed .npz that is read out of order needs ",
                          show_bytes(static_cast<double>(size)), " in TMPDIR");
    };
    const int descriptor = ::mkstemp(name.data());
    check(descriptor >= 0);
    const Handle<int, ::close> owner(descriptor);
    std::ofstream out(name, std::ios::binary);
    auto copy = std::make_unique<PlainBytes>(name);
    remove_quietly(name);  // so that a kill leaves no patient's voxels behind
    const bool is_whole = rewind() && pass_to(size, &out) && ends_well();
    check(out.flush().good());
    if (is_whole) copy_ = std::move(copy);
  }

  zip_t* archive_;
  zip_stat_t member_;
  Stream stream_;
  std::uint64_t at_ = 0;
  int rewinds_ = 0;
  std::optional<bool> are_sound_;
  std::unique_ptr<NumpyBytes> copy_;
};

}  // namespace

std::unique_ptr<NumpyBytes> bytes_in_file(const Path& file) {
  return std::make_unique<PlainBytes>(file);
}

std::unique_ptr<NumpyBytes> bytes_in_member(zip_t* archive, const zip_stat_t& member) {
  return std::make_unique<ZippedBytes>(archive, member);
}

}  // namespace voxtrain
