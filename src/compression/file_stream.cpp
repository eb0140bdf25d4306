#include "voxtrain/compression/file_stream.hpp"

#include <zlib.h>

#include "voxtrain/base/error.hpp"

namespace voxtrain {

void check_surplus(const Path& file, std::uint64_t surplus) {
  constexpr std::uint64_t most = std::uint64_t{256} << 20U;
  if (surplus > most)
    fail(file.string(), ": holds over ", show_bytes(most),
         " more than its header promises; export it again");
}

FileStream::FileStream(const Path& file) : file_(file) {
  check_not_special(file);
  gzFile opened = gzopen(file.c_str(), "rbe");
  if (opened == nullptr)
    fail(file.string(), ": cannot be read (", system_error_text(), "); check the path");
  stream_ = decltype(stream_)(opened);
}

int FileStream::close(gzFile_s* stream) { return gzclose(stream); }

std::size_t FileStream::read(std::span<std::byte> bytes) {
  const int count = gzread(stream_.get(), bytes.data(), static_cast<unsigned>(bytes.size()));
  int status = Z_OK;
  gzerror(stream_.get(), &status);
  if (status == Z_ERRNO)
    fail(file_.string(), ": cannot be read (", system_error_text(), "); check the path");
  // zlib reads ahead, so it may meet the end of a cut stream long before the caller does.
  is_cut_ = is_cut_ || status == Z_BUF_ERROR;
  require(!is_cut_ || count > 0, file_.string(),
          ": is truncated: its gzip stream ends early; copy it again");
  require((status == Z_OK || status == Z_BUF_ERROR) && count >= 0, file_.string(),
          ": is damaged: its gzip stream is invalid or fails its checksum; copy it again");
  return count;
}

void FileStream::seek(std::uint64_t offset) {
  require(gzseek(stream_.get(), static_cast<z_off_t>(offset), SEEK_SET) >= 0, file_.string(),
          ": cannot be read at byte ", offset, "; copy it again");
}

std::uint64_t FileStream::verify() {
  std::uint64_t surplus = 0;
  for (Bytes rest(1); !rest.empty(); surplus += rest.size()) {
    check_surplus(file_, surplus);
    rest.clear();
    extend(rest, 65536);
  }
  return surplus;
}

Inflation inflate_stream(std::istream& source, bool is_wrapped,
                         const std::function<bool(std::string_view)>& take) {
  z_stream stream{};
  constexpr int either_wrapper = 32 + MAX_WBITS;
  if (inflateInit2(&stream, is_wrapped ? either_wrapper : -MAX_WBITS) != Z_OK)
    throw std::bad_alloc();
  const Handle<z_stream*, inflateEnd> owner(&stream);
  std::string input(65536, '\0');
  std::string output(262144, '\0');
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (stream.avail_in == 0) {
      stream.avail_in = source.read(input.data(), std::ssize(input)).gcount();
      stream.next_in = reinterpret_cast<Bytef*>(input.data());
    }
    stream.next_out = reinterpret_cast<Bytef*>(output.data());
    stream.avail_out = output.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) return Inflation::cut;
    if (status != Z_OK && status != Z_STREAM_END) return Inflation::damaged;
    if (!take({output.data(), output.size() - stream.avail_out})) return Inflation::cut;
  }
  return Inflation::whole;
}

}  // namespace voxtrain
