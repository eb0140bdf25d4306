#include "voxtrain/h5/arrays.hpp"

#include <algorithm>

#include "calls.hpp"
#include "voxtrain/base/extent.hpp"

namespace voxtrain::h5 {
namespace {

/// Room for the chunks that one entry touches, so that none is inflated again for the next entry.
Id cache_for_an_entry(const Id& dataset, const Id& layout) {
  const std::vector<hsize_t> sizes = sizes_in(owned(H5Dget_space(dataset.get())));
  std::vector<hsize_t> chunk(sizes.size());
  checked(H5Pget_chunk(layout.get(), static_cast<int>(chunk.size()), chunk.data()));
  auto bytes = static_cast<double>(chunk[0] * H5Tget_size(owned(H5Dget_type(dataset.get())).get()));
  for (std::size_t axis = 1; axis < sizes.size(); ++axis)
    bytes *= static_cast<double>(round_up(sizes[axis], chunk[axis]));
  constexpr std::size_t slots = 65'521;
  constexpr double most_bytes = 0x1p30;
  Id access = owned(H5Pcreate(H5P_DATASET_ACCESS));
  checked(H5Pset_chunk_cache(
      access.get(), slots,
      chunk[0] == 1 ? 0 : static_cast<std::size_t>(std::min(bytes, most_bytes)), 0));
  return access;
}

}  // namespace

bool is_foreign(const Path& path) {
  check_not_special(path);
  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access_list().get());
  if (file < 0) return false;
  const Id owner(file);
  return H5Aexists(file, "format") == 0 || H5Aexists(file, "format_version") == 0;
}

Arrays::Arrays(Path path, File::Access access)
    : path_(std::move(path)),
      context_(path_.string() +
               ": cannot be read as HDF5 ({}); copy it again, or save it with no filter but gzip") {
  check_not_special(path_);
  open(access);
}

void Arrays::open(File::Access access) {
  datasets_.clear();
  file_ = {};
  int has_mpi = 0;
  is_parallel_ =
      access != File::Access::serial && MPI_Initialized(&has_mpi) == MPI_SUCCESS && has_mpi != 0;
  const Id list = access_list();
  if (is_parallel_) checked(H5Pset_fapl_mpio(list.get(), MPI_COMM_SELF, MPI_INFO_NULL));
  file_ = owned(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, list.get()), context_);
}

std::vector<std::string> Arrays::names() const {
  std::vector<std::string> links;
  checked(H5Lvisit(file_.get(), H5_INDEX_NAME, H5_ITER_INC, add_name, &links), context_);
  std::erase_if(links, [&](const std::string& name) {
    const hid_t object = H5Oopen(file_.get(), name.c_str(), H5P_DEFAULT);
    // One that does not open stays, and will say why not.
    return object >= 0 && H5Iget_type(Id(object).get()) != H5I_DATASET;
  });
  return links;
}

// HDF5 would give the fill value, with no word, for what is in a missing file.
void Arrays::check_sources(const Id& layout, const std::string& name) const {
  std::size_t count = 0;
  checked(H5Pget_virtual_count(layout.get(), &count), context_);
  for (std::size_t i = 0; i < count; ++i) {
    std::string source(checked(H5Pget_virtual_filename(layout.get(), i, nullptr, 0), context_),
                       '\0');
    checked(H5Pget_virtual_filename(layout.get(), i, source.data(), source.size() + 1), context_);
    std::string part(checked(H5Pget_virtual_dsetname(layout.get(), i, nullptr, 0), context_), '\0');
    checked(H5Pget_virtual_dsetname(layout.get(), i, part.data(), part.size() + 1), context_);
    if ((source + part).find("%b") != std::string::npos) continue;  // a pattern
    const std::array places{source == "." ? path_ : path_.parent_path() / source,
                            path_.parent_path() / Path(source).filename(), Path(source)};
    const auto* found = std::ranges::find_if(
        places, [](const Path& place) { return std::filesystem::is_regular_file(place); });
    require(found != places.end(), path_.string(), ": a part of ", name, " is in ", source,
            ", which is missing; put that file beside it");
    const std::string context = concat(path_.string(), ": a part of ", name, " is ", source, ':',
                                       part, ", which cannot be read ({}); restore that");
    const Id file = owned(H5Fopen(found->c_str(), H5F_ACC_RDONLY, access_list().get()), context);
    owned(H5Dopen2(file.get(), part.c_str(), H5P_DEFAULT), context);
  }
}

void Arrays::check_filters(const Id& layout, const std::string& name) const {
  for (int i = 0; i < checked(H5Pget_nfilters(layout.get()), context_); ++i) {
    std::array<char, 64> title{};
    const H5Z_filter_t filter = checked(H5Pget_filter2(layout.get(), i, nullptr, nullptr, nullptr,
                                                       title.size(), title.data(), nullptr),
                                        context_);
    require(
        H5Zfilter_avail(filter) > 0, path_.string(), ": ", name, " is compressed with ",
        title.data(), " (filter ", filter,
        "), which HDF5 does not have; save it with gzip, or put the plug-in in HDF5_PLUGIN_PATH");
  }
}

void Arrays::fail_to_open(const std::string& name) const {
  H5L_info_t link{};
  require(H5Lget_info(file_.get(), name.c_str(), &link, H5P_DEFAULT) >= 0, path_.string(),
          ": has no dataset named ", name, "; `voxtrain inspect ", path_.string(), "` lists them");
  const char* remedy =
      link.type == H5L_TYPE_HARD
          ? "if HDF5 2 wrote it, save it without libver=\"latest\", or else copy it again"
          : "it is a link, so restore what it points to";
  owned(H5Oopen(file_.get(), name.c_str(), H5P_DEFAULT),
        concat(path_.string(), ": ", name, " cannot be opened ({}); ", remedy));
  fail(path_.string(), ": ", name, " is a group, not a dataset; `voxtrain inspect ", path_.string(),
       "` lists those");
}

std::int64_t Arrays::dataset(const std::string& name) {
  if (const auto found = datasets_.find(name); found != datasets_.end()) return found->second.get();
  constexpr std::size_t most_open = 16;
  if (datasets_.size() == most_open) datasets_.clear();
  const hid_t opened = H5Dopen2(file_.get(), name.c_str(), H5P_DEFAULT);
  if (opened < 0) fail_to_open(name);
  Id id(opened);
  const Id layout = owned(H5Dget_create_plist(id.get()), context_);
  const H5D_layout_t kind = checked(H5Pget_layout(layout.get()), context_);
  if (is_parallel_ && (kind == H5D_VIRTUAL || checked(H5Pget_external_count(layout.get())) > 0)) {
    id = {};
    open(File::Access::serial);  // MPI-IO cannot follow these into other files
    return dataset(name);
  }
  if (kind == H5D_VIRTUAL) check_sources(layout, name);
  if (kind == H5D_CHUNKED) {
    const Id access = cache_for_an_entry(id, layout);
    id = {};
    id = owned(H5Dopen2(file_.get(), name.c_str(), access.get()), context_);
  }
  return datasets_.emplace(name, std::move(id)).first->second.get();
}

Dims Arrays::dims(const std::string& name) {
  const std::vector<hsize_t> sizes = sizes_in(owned(H5Dget_space(dataset(name)), context_));
  return {sizes.begin(), sizes.end()};
}

std::string Arrays::number_type(const std::string& name) {
  Id type = owned(H5Dget_type(dataset(name)), context_);
  if (H5Tget_class(type.get()) == H5T_ENUM)
    type = owned(H5Tget_super(type.get()));  // as h5py's bool is
  const std::size_t bits = 8 * H5Tget_size(type.get());
  if (H5Tget_class(type.get()) == H5T_FLOAT) return concat("float", bits);
  if (H5Tget_class(type.get()) != H5T_INTEGER) return "";
  return concat(H5Tget_sign(type.get()) == H5T_SGN_NONE ? "uint" : "int", bits);
}

std::vector<double> Arrays::attribute(const std::string& name, const char* key) const {
  for (Path owner = "/" / Path(name);; owner = owner.parent_path()) {
    if (checked(H5Aexists_by_name(file_.get(), owner.c_str(), key, H5P_DEFAULT), context_) > 0) {
      const std::string context = concat(path_.string(), ": the attribute ", key, " of ",
                                         owner.string(), " is not numbers ({}); correct it");
      const Id attribute = owned(
          H5Aopen_by_name(file_.get(), owner.c_str(), key, H5P_DEFAULT, H5P_DEFAULT), context);
      std::vector<double> values(
          checked(H5Sget_simple_extent_npoints(owned(H5Aget_space(attribute.get())).get())));
      checked(H5Aread(attribute.get(), H5T_NATIVE_DOUBLE, values.data()), context);
      return values;
    }
    if (!owner.has_relative_path()) return {};
  }
}

void Arrays::read(const std::string& name, std::optional<std::uint64_t> entry,
                  std::span<float> values) {
  const hid_t id = dataset(name);
  check_filters(owned(H5Dget_create_plist(id), context_), name);
  const Id stored = owned(H5Dget_space(id), context_);
  std::vector<hsize_t> sizes = sizes_in(stored);
  if (entry) {
    std::vector<hsize_t> start(sizes.size());
    start.at(0) = *entry;
    sizes[0] = 1;
    checked(H5Sselect_hyperslab(stored.get(), H5S_SELECT_SET, start.data(), nullptr, sizes.data(),
                                nullptr),
            context_);
  }
  // Of the same shape, or HDF5 would place the values one by one.
  const Id wanted = owned(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
  if (!std::cmp_equal(H5Sget_select_npoints(wanted.get()), values.size()))
    fail_in(context_, name + " has changed its size");
  checked(H5Dread(id, H5T_NATIVE_FLOAT, wanted.get(), stored.get(), H5P_DEFAULT, values.data()),
          context_);
}

}  // namespace voxtrain::h5
