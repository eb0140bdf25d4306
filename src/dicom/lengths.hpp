#pragma once

#include <optional>
#include <string_view>

namespace voxtrain::dicom {

/// Checks that each element of a file ends within the one around it, since GDCM allocates whatever
/// a length says, and passes over some that are cut short. Returns where GDCM should start to read:
/// after the file's own header, if that names a syntax which its elements are not in.
std::optional<std::size_t> start_if_sound(std::string_view file);

}  // namespace voxtrain::dicom
