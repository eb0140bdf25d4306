#include <algorithm>
#include <functional>
#include <numeric>

#include "calls.hpp"

namespace voxtrain::h5 {
namespace {

std::size_t product(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), std::size_t{1}, std::multiplies{});
}

Id chunked_layout(const Dims& chunk) {
  Id layout = owned(H5Pcreate(H5P_DATASET_CREATE));
  checked(H5Pset_chunk(layout.get(), static_cast<int>(chunk.size()), sizes_of(chunk).data()));
  return layout;
}

Dims dims_of(const Id& dataset, const std::string& context) {
  const auto sizes = sizes_in(owned(H5Dget_space(dataset.get()), context), context);
  return {sizes.begin(), sizes.end()};
}

}  // namespace

bool File::has(const std::string& name) const {
  std::string path;
  for (const std::string& part : split(name, '/')) {
    if (part.empty()) continue;
    path += '/' + part;
    if (checked(H5Lexists(file_.get(), path.c_str(), H5P_DEFAULT), context_) == 0) return false;
  }
  return true;
}

std::vector<std::string> File::members(const std::string& group) const {
  std::vector<std::string> names;
  checked(H5Literate_by_name2(file_.get(), group.c_str(), H5_INDEX_NAME, H5_ITER_INC, nullptr,
                              add_name, &names, H5P_DEFAULT),
          context_);
  return names;
}

Id File::open_dataset(const std::string& name) const {
  return owned(H5Dopen2(file_.get(), name.c_str(), H5P_DEFAULT), context_);
}

Dims File::dims(const std::string& name) const { return dims_of(open_dataset(name), context_); }

std::size_t File::count(const std::string& name) const { return product(dims(name)); }

std::uint64_t File::offset(const std::string& name) const {
  const haddr_t address = H5Dget_offset(open_dataset(name).get());
  return address == HADDR_UNDEF ? 0 : address;  // an empty dataset has no place
}

void File::write_values(const std::string& name, const Id& type, const void* values,
                        std::size_t count, DatasetOptions options) {
  if (options.dims.empty()) options.dims = {count};
  require(product(options.dims) == count, name, ": ", count, " values do not fill ",
          join(options.dims, "x"));
  Id layout = owned(H5Pcreate(H5P_DATASET_CREATE));
  if (!options.contiguous && count > 0) {
    layout = chunked_layout(options.dims);
    checked(H5Pset_fletcher32(layout.get()));
  }
  const Id dataset = create_dataset(name, type, layout, options);
  if (count > 0)
    checked(H5Dwrite(dataset.get(), type.get(), H5S_ALL, H5S_ALL, H5P_DEFAULT, values), context_);
}

void File::read_values(const std::string& name, const Id& type, void* values) const {
  const Id dataset = open_dataset(name);
  const std::size_t count = product(dims_of(dataset, context_));
  if (count == 0) return;
  // The tree that locates a chunk has no checksum, and HDF5 reads a chunk it cannot find as zeros.
  const Id layout = owned(H5Dget_create_plist(dataset.get()), context_);
  if (H5Pget_layout(layout.get()) == H5D_CHUNKED) {
    const Id stored_type = owned(H5Dget_type(dataset.get()), context_);
    const std::vector<hsize_t> origin(H5S_MAX_RANK);
    unsigned skipped_filters = 0;
    haddr_t address = 0;
    hsize_t bytes = 0;
    checked(H5Dget_chunk_info_by_coord(dataset.get(), origin.data(), &skipped_filters, &address,
                                       &bytes),
            context_);
    // That call walks the tree. This one searches it by its keys, as the reading does.
    hsize_t found = 0;
    checked(H5Dget_chunk_storage_size(dataset.get(), origin.data(), &found), context_);
    constexpr std::size_t checksum_bytes = 4;
    if (skipped_filters != 0 || found != bytes ||
        bytes != count * H5Tget_size(stored_type.get()) + checksum_bytes)
      fail_as_damaged(name + " has lost its data");
  }
  checked(H5Dread(dataset.get(), type.get(), H5S_ALL, H5S_ALL, H5P_DEFAULT, values), context_);
}

void File::write(const std::string& name, const std::vector<std::string>& texts,
                 const DatasetOptions& options) {
  std::size_t length = 1;
  for (const std::string& text : texts) length = std::max(length, text.size());
  std::string table(texts.size() * length, '\0');
  for (std::size_t i = 0; i < texts.size(); ++i) texts[i].copy(&table[i * length], length);
  write_values(name, text_type(length), table.data(), texts.size(), options);
}

std::vector<std::string> File::read_texts(const std::string& name) const {
  const std::size_t length =
      H5Tget_size(owned(H5Dget_type(open_dataset(name).get()), context_).get());
  std::string table(count(name) * length, '\0');
  read_values(name, text_type(length), table.data());
  std::vector<std::string> texts;
  for (std::size_t first = 0; first < table.size(); first += length) {
    const std::string padded = table.substr(first, length);
    texts.push_back(padded.substr(0, padded.find('\0')));
  }
  return texts;
}

RawChunks File::create_chunked(const std::string& name, const Id& type, const Dims& chunk,
                               const DatasetOptions& options) {
  const Id layout = chunked_layout(chunk);
  checked(H5Pset_shuffle(layout.get()));
  checked(H5Pset_deflate(layout.get(), 1));
  return {create_dataset(name, type, layout, options), context_};
}

RawChunks File::open_chunked(const std::string& name) const {
  return {open_dataset(name), context_};
}

void RawChunks::write(const Dims& start, std::span<const std::byte> encoded) {
  checked(H5Dwrite_chunk(dataset_.get(), H5P_DEFAULT, 0, sizes_of(start).data(), encoded.size(),
                         encoded.data()),
          context_);
}

Bytes RawChunks::read(const Dims& start, std::size_t bytes) const {
  const std::vector<hsize_t> origin = sizes_of(start);
  hsize_t stored = 0;
  checked(H5Dget_chunk_storage_size(dataset_.get(), origin.data(), &stored), context_);
  if (stored != bytes) fail_in(context_, "a chunk has the wrong size");
  Bytes encoded(bytes);
  std::uint32_t skipped_filters = 0;
  checked(
      H5Dread_chunk(dataset_.get(), H5P_DEFAULT, origin.data(), &skipped_filters, encoded.data()),
      context_);
  return encoded;
}

std::vector<ChunkPlace> RawChunks::places() const {
  std::vector<ChunkPlace> places;
  const auto add = [](const hsize_t* /*start*/, unsigned /*skipped_filters*/, haddr_t address,
                      hsize_t bytes, void* list) {
    static_cast<std::vector<ChunkPlace>*>(list)->push_back({address, bytes});
    return 0;
  };
  checked(H5Dchunk_iter(dataset_.get(), H5P_DEFAULT, add, &places), context_);
  return places;
}

}  // namespace voxtrain::h5
