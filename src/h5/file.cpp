// Opening and closing files, and their attributes.
#include "voxtrain/h5/file.hpp"

#include <fstream>

#include "calls.hpp"

namespace voxtrain::h5 {
namespace {

/// Has the in-memory driver keep its file in `bytes`, where it stays after the file is closed.
/// H5Fget_file_image would copy it, and leaves a wrong checksum in this superblock.
void keep_file_in(const Id& access, Bytes& bytes) {
  static constexpr auto resize = [](void* /*block*/, std::size_t size, H5FD_file_image_op_t /*why*/,
                                    void* kept) -> void* {
    try {
      static_cast<Bytes*>(kept)->resize(size);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
    return static_cast<Bytes*>(kept)->data();
  };
  H5FD_file_image_callbacks_t callbacks{
      .image_malloc = [](std::size_t size, H5FD_file_image_op_t why,
                         void* kept) { return resize(nullptr, size, why, kept); },
      .image_realloc = resize,
      .image_free = [](void* /*block*/, H5FD_file_image_op_t /*why*/,
                       void* /*kept*/) { return herr_t{0}; },
      .udata_copy = [](void* kept) { return kept; },
      .udata_free = [](void* /*kept*/) { return herr_t{0}; },
      .udata = &bytes};
  checked(H5Pset_fapl_core(access.get(), std::size_t{1} << 16U, false));
  checked(H5Pset_file_image_callbacks(access.get(), &callbacks));
}

/// HDF5 tells open files apart by name, even those in memory.
std::string unique_name() {
  static int serial = 0;
  return concat("/dev/null/", ++serial);
}

std::string cannot_write(const Path& path) {
  return path.string() +
         ": cannot be written ({}); check the free space and the folder's permissions";
}

void set_attribute(hid_t object, const std::string& name, const Id& type, const void* value,
                   const std::string& context) {
  const Id scalar = owned(H5Screate(H5S_SCALAR));
  const Id attribute =
      owned(H5Acreate2(object, name.c_str(), type.get(), scalar.get(), H5P_DEFAULT, H5P_DEFAULT),
            context);
  checked(H5Awrite(attribute.get(), type.get(), value), context);
}

Id open_scalar(hid_t object, const std::string& name, const std::string& context) {
  Id attribute = owned(H5Aopen(object, name.c_str(), H5P_DEFAULT), context);
  const Id space = owned(H5Aget_space(attribute.get()), context);
  if (H5Sget_simple_extent_npoints(space.get()) != 1)
    fail_in(context, name + " is not a single value");
  return attribute;
}

/// What is sound but of another kind must not be called damaged.
void check_not_foreign(std::string_view start, const Path& path, const Format& format) {
  const auto refuse = [&](const char* kind, const char* remedy) {
    fail(path.string(), ": is ", kind, ", not a ", format.name, " file; ", remedy);
  };
  const bool is_pickle = start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
  if (is_pickle || start.starts_with("PK\3\4"))
    refuse("a PyTorch checkpoint or another archive", "from_nnunet.py converts nnU-Net's models");
  if (start.starts_with("\x1f\x8b")) refuse("gzipped", "check the path, or unpack it");
  if (start.starts_with("version https://git-lfs"))
    refuse("a Git LFS pointer", "run `git lfs pull`");
  if (path.extension() != ".h5" && !start.starts_with("\x89HDF"))
    refuse("of another format", "check the path");
}

}  // namespace

Id access_list() {
  // Without the exit handler, a file that could not be flushed does not crash the process later.
  [[maybe_unused]] static const herr_t first_call = H5dont_atexit();
  checked(H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr));
  Id access = owned(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_file_locking(access.get(), false, true));  // NFS and Lustre may have no flock
  return access;
}

File File::open(const Path& path, const Format& format, const std::string& remedy, Access access) {
  check_not_special(path);
  std::ifstream stream(path);
  if (!stream)
    fail(path.string(), ": cannot be read (", system_error_text(), "); ",
         errno == EACCES ? "check its permissions" : remedy);
  std::string start(32, '\0');
  stream.read(start.data(), std::ssize(start));
  check_not_foreign(start, path, format);
  File file(concat(path.string(), ": is damaged ({}); ", remedy));
  const Id list = access_list();
  if (access != Access::serial) {
    checked(H5Pset_fapl_mpio(
        list.get(), access == Access::collective ? MPI_COMM_WORLD : MPI_COMM_SELF, MPI_INFO_NULL));
    checked(H5Pset_all_coll_metadata_ops(list.get(), access == Access::collective));
  }
  file.file_ = owned(H5Fopen(path.c_str(), H5F_ACC_RDONLY, list.get()), file.context_);

  file.check_format(path, format);
  return file;
}

File File::from_bytes(std::span<const std::byte> image, const Path& path, const Format& format,
                      const std::string& remedy) {
  File file(concat(path.string(), ": is damaged ({}); ", remedy));
  if (image.empty()) file.fail_as_damaged("it is empty");
  const Id list = access_list();
  checked(H5Pset_fapl_core(list.get(), 1, false));
  checked(H5Pset_file_image(list.get(), const_cast<std::byte*>(image.data()),
                            image.size()));  // it copies
  file.file_ = owned(H5Fopen(unique_name().c_str(), H5F_ACC_RDONLY, list.get()), file.context_);
  file.check_format(path, format);
  return file;
}

void File::check_format(const Path& path, const Format& format) const {
  const bool is_ours = checked(H5Aexists(file_.get(), "format"), context_) > 0;
  require(is_ours && text("format") == format.name, path.string(), ": is not a ", format.name,
          " file", is_ours ? " but a " + abridged(text("format")) : "", "; check the path");
  const std::int64_t version = integer("format_version");
  require<NewerFormat>(version <= format.version, path.string(), ": has format version ", version,
                       ", and this voxtrain reads up to ", format.version,
                       "; use a newer voxtrain");
}

File File::create(const Path& path, const Format& format) {
  File file(cannot_write(path));
  file.start(path, access_list(), format);
  return file;
}

File File::in_memory(const Format& format) {
  File file(
      concat("a ", format.name, " file cannot be built in memory ({}); give the job more memory"));
  const Id access = access_list();
  file.image_ = std::make_unique<Bytes>();
  keep_file_in(access, *file.image_);
  file.start(unique_name(), access, format);
  return file;
}

void File::start(const Path& path, const Id& access, const Format& format) {
  // The oldest layout whose metadata has checksums, so that the most readers can open it.
  checked(H5Pset_libver_bounds(access.get(), H5F_LIBVER_V18, H5F_LIBVER_V18));
  file_ = owned(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access.get()), context_);
  set_text("format", format.name);
  set_integer("format_version", format.version);
}

Bytes File::take_bytes() {
  checked(H5Fflush(file_.get(), H5F_SCOPE_GLOBAL), context_);
  const auto size = checked(H5Fget_file_image(file_.get(), nullptr, 0), context_);
  close();
  image_->resize(size);
  return std::move(*image_);
}

void File::close() { checked(H5Fclose(file_.disown()), context_); }

void File::fail_as_damaged(const std::string& cause) const { fail_in(context_, cause); }

void File::set_text(const std::string& name, const std::string& text) {
  set_attribute(file_.get(), name, text_type(text.size()), text.c_str(), context_);
}

void File::set_integer(const std::string& name, std::int64_t value) {
  set_attribute(file_.get(), name, type_of<std::int64_t>(), &value, context_);
}

std::string File::text(const std::string& name) const {
  const Id attribute = open_scalar(file_.get(), name, context_);
  const Id type = owned(H5Aget_type(attribute.get()), context_);
  if (H5Tget_class(type.get()) != H5T_STRING || H5Tis_variable_str(type.get()) != 0)
    fail_as_damaged(name + " is not fixed-length text");
  std::string text(H5Tget_size(type.get()), '\0');
  checked(H5Aread(attribute.get(), type.get(), text.data()), context_);
  return text.substr(0, text.find('\0'));
}

std::int64_t File::integer(const std::string& name) const {
  std::int64_t value = 0;
  checked(H5Aread(open_scalar(file_.get(), name, context_).get(), type_of<std::int64_t>().get(),
                  &value),
          context_);
  return value;
}

std::vector<std::string> File::attributes() const {
  std::vector<std::string> names;
  checked(H5Aiterate2(file_.get(), H5_INDEX_NAME, H5_ITER_INC, nullptr, add_name, &names),
          context_);
  return names;
}

Id File::create_dataset(const std::string& name, const Id& type, const Id& layout,
                        const DatasetOptions& options) {
  const Id links = owned(H5Pcreate(H5P_LINK_CREATE));
  checked(H5Pset_create_intermediate_group(links.get(), 1));
  checked(H5Pset_char_encoding(links.get(), H5T_CSET_UTF8));
  const Id space = owned(H5Screate_simple(static_cast<int>(options.dims.size()),
                                          sizes_of(options.dims).data(), nullptr));
  Id dataset = owned(H5Dcreate2(file_.get(), name.c_str(), type.get(), space.get(), links.get(),
                                layout.get(), H5P_DEFAULT),
                     context_);
  for (const auto& [key, text] :
       {std::pair{"description", options.description}, {"units", options.units}}) {
    if (!text.empty())
      set_attribute(dataset.get(), key, text_type(text.size()), text.c_str(), context_);
  }
  return dataset;
}

}  // namespace voxtrain::h5
