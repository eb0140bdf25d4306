// Checked calls into HDF5.
#pragma once

#include <hdf5.h>

#include <string>

#include "voxtrain/h5/file.hpp"

namespace voxtrain::h5 {

static_assert(std::is_same_v<hid_t, std::int64_t>);

/// `context` is the message, with "{}" where the cause goes.
[[noreturn]] void fail_in(const std::string& context, const std::string& cause);

/// Gives the innermost message of HDF5's error stack as the cause.
[[noreturn]] void fail_in(const std::string& context);

inline const std::string no_file = "HDF5 failed ({})";

template <class Status>
Status checked(Status status, const std::string& context = no_file) {
  if (status < 0) fail_in(context);
  return status;
}

inline Id owned(hid_t id, const std::string& context = no_file) { return Id(checked(id, context)); }

/// What every file is opened with.
Id access_list();

/// HDF5's own type for sizes is not always uint64_t.
inline std::vector<hsize_t> sizes_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

inline std::vector<hsize_t> sizes_in(const Id& space, const std::string& context = no_file) {
  std::vector<hsize_t> sizes(checked(H5Sget_simple_extent_ndims(space.get()), context));
  checked(H5Sget_simple_extent_dims(space.get(), sizes.data(), nullptr), context);
  return sizes;
}

/// For HDF5 to call with each link or attribute.
template <class Info>
herr_t add_name(hid_t /*owner*/, const char* name, const Info* /*info*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

/// Fixed-length UTF-8, which needs no heap and so is covered by checksums.
Id text_type(std::size_t length);

}  // namespace voxtrain::h5
