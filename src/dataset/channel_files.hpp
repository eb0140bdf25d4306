// A case's channels in files that end in _0000, _0001 and so on, as nnU-Net names them.
#pragma once

#include "voxtrain/dataset/folders.hpp"

namespace voxtrain {

std::string channel_suffix(std::size_t channel);

/// Takes the files of case `name` out of `images`.
std::vector<Path> take_channels(FilesByName& images, const std::string& name);

/// This reads it, so it is for a file or two of a folder.
bool is_in_colour(const Path& file);

bool has_second_channels(const FilesByName& files);

/// Whether a file alone may have all of a case's `channels`. A picture has its colours, unless
/// other cases' channels `lie_apart`.
bool has_all_channels(const Path& file, std::size_t channels, bool lie_apart);

/// One file of a folder may end in _0001 simply because it is case 1, so all must fit.
bool has_channel_suffixes(const FilesByName& files, int channels);

}  // namespace voxtrain
