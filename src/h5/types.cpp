#include "calls.hpp"

namespace voxtrain::h5 {

int release_id(std::int64_t id) { return H5Idec_ref(id); }

void fail_in(const std::string& context, const std::string& cause) {
  fail(std::string(context).replace(context.rfind("{}"), 2, cause));
}

void fail_in(const std::string& context) {
  std::string cause = "unknown HDF5 error";
  const auto keep_last = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) {
    if (error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return herr_t{0};
  };
  static_cast<void>(H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep_last, &cause));
  // A failed system call comes with every one of its arguments.
  const std::string marker = "error message = '";
  if (const std::size_t found = cause.find(marker); found != std::string::npos) {
    cause = split(cause.substr(found + marker.size()), '\'').front();
  }
  fail_in(context, cause);
}

template <class Value>
Id type_of() {
  const auto of_size = [](hid_t four_bytes, hid_t eight_bytes) {
    return owned(H5Tcopy(sizeof(Value) == 4 ? four_bytes : eight_bytes));
  };
  if (std::is_same_v<Value, std::uint8_t>) return owned(H5Tcopy(H5T_NATIVE_UINT8));
  if (std::is_floating_point_v<Value>) return of_size(H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE);
  if (std::is_signed_v<Value>) return of_size(H5T_NATIVE_INT32, H5T_NATIVE_INT64);
  return of_size(H5T_NATIVE_UINT32, H5T_NATIVE_UINT64);
}

template Id type_of<std::uint8_t>();
template Id type_of<std::int32_t>();
template Id type_of<std::uint32_t>();
template Id type_of<std::int64_t>();
template Id type_of<std::uint64_t>();
template Id type_of<float>();
template Id type_of<double>();

/// Spelt out, since HDF5 names binary16 only from 1.14.4 on.
template <>
Id type_of<Half>() {
  Id type = owned(H5Tcopy(H5T_IEEE_F32LE));
  checked(H5Tset_fields(type.get(), 15, 10, 5, 0, 10));
  checked(H5Tset_size(type.get(), 2));
  checked(H5Tset_ebias(type.get(), 15));
  return type;
}

Id text_type(std::size_t length) {
  Id type = owned(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type.get(), std::max<std::size_t>(length, 1)));
  checked(H5Tset_strpad(type.get(), H5T_STR_NULLPAD));
  checked(H5Tset_cset(type.get(), H5T_CSET_UTF8));
  return type;
}

Id compound(std::size_t bytes, std::initializer_list<Field> fields) {
  Id type = owned(H5Tcreate(H5T_COMPOUND, bytes));
  for (const Field& field : fields) {
    Id member = field.type();
    const hsize_t count = field.count;
    if (count > 1) member = owned(H5Tarray_create2(member.get(), 1, &count));
    checked(H5Tinsert(type.get(), field.name, field.offset, member.get()));
  }
  return type;
}

std::string library_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  checked(H5get_libversion(&major, &minor, &patch));
  return concat(major, '.', minor, '.', patch);
}

}  // namespace voxtrain::h5
