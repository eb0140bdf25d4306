#include "voxtrain/store/records.hpp"

#include <cstddef>

namespace voxtrain::h5 {

static_assert(sizeof(CaseRow) == 120 && sizeof(ChunkRow) == 16 && sizeof(ForegroundRow) == 16,
              "rows are checksummed as bytes, so they must have no padding");

template <>
Id type_of<CaseRow>() {
  return compound(
      sizeof(CaseRow),
      {{"original_extent", offsetof(CaseRow, geometry.original_extent), type_of<std::int32_t>, 3},
       {"box_start", offsetof(CaseRow, geometry.box.start), type_of<std::int32_t>, 3},
       {"box_extent", offsetof(CaseRow, geometry.box.extent), type_of<std::int32_t>, 3},
       {"extent", offsetof(CaseRow, geometry.extent), type_of<std::int32_t>, 3},
       {"original_spacing", offsetof(CaseRow, geometry.original_spacing), type_of<double>, 3},
       {"shard", offsetof(CaseRow, shard), type_of<std::int32_t>},
       {"trains_in", offsetof(CaseRow, trains_in), type_of<std::uint32_t>},
       {"validates_in", offsetof(CaseRow, validates_in), type_of<std::uint32_t>},
       {"tables_checksum", offsetof(CaseRow, tables_checksum), type_of<std::uint32_t>},
       {"chunks_offset", offsetof(CaseRow, chunks_offset), type_of<std::uint64_t>},
       {"chunks_count", offsetof(CaseRow, chunks_count), type_of<std::uint64_t>},
       {"foreground_offset", offsetof(CaseRow, foreground_offset), type_of<std::uint64_t>},
       {"foreground_count", offsetof(CaseRow, foreground_count), type_of<std::uint64_t>}});
}

template <>
Id type_of<ChunkRow>() {
  return compound(sizeof(ChunkRow),
                  {{"offset", offsetof(ChunkRow, offset), type_of<std::uint64_t>},
                   {"bytes", offsetof(ChunkRow, bytes), type_of<std::uint32_t>},
                   {"checksum", offsetof(ChunkRow, checksum), type_of<std::uint32_t>}});
}

template <>
Id type_of<ForegroundRow>() {
  return compound(sizeof(ForegroundRow),
                  {{"label", offsetof(ForegroundRow, label), type_of<std::int32_t>},
                   {"position", offsetof(ForegroundRow, position), type_of<std::int32_t>, 3}});
}

}  // namespace voxtrain::h5
