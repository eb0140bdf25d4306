// When two cases are one. Adding to a store, lineage, `--held-out` and `compare` all ask here.
#pragma once

#include <cstdint>
#include <string>

namespace voxtrain {

/// A hash is 0 where it is unknown, or there is none.
struct CaseIdentity {
  std::string name;
  std::uint64_t voxels = 0;
  std::uint64_t targets = 0;  ///< its masks, its class or its answers
  std::uint64_t group = 0;    ///< under a `GroupKey`
};

enum class Relation : std::uint8_t {
  same,
  corrected,  ///< one name, with other voxels or targets
  renamed,    ///< one scan, under another name
  same_patient,
  other,
};

/// What is unknown of either is taken to agree.
Relation relation_of(const CaseIdentity& a, const CaseIdentity& b);

}  // namespace voxtrain
