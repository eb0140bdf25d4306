#include "voxtrain/plan/identity.hpp"

namespace voxtrain {

Relation relation_of(const CaseIdentity& a, const CaseIdentity& b) {
  const auto differ = [](std::uint64_t one, std::uint64_t other) {
    return one != 0 && other != 0 && one != other;
  };
  if (a.name == b.name)
    return differ(a.voxels, b.voxels) || differ(a.targets, b.targets) ? Relation::corrected
                                                                      : Relation::same;
  if (a.voxels != 0 && a.voxels == b.voxels) return Relation::renamed;
  return a.group != 0 && a.group == b.group ? Relation::same_patient : Relation::other;
}

}  // namespace voxtrain
