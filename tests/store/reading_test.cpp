#include "pack/fixture.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain::testing {
namespace {

TEST_F(Pack, TablesLeadToTheChunksWithoutHdf5) {
  const StoreIndex index = run();
  const CaseRow& row = index.rows[5];
  const std::string shard = read_text(options.store / shard_name(row.shard));
  std::vector<ChunkRow> chunks(row.chunks_count);
  shard.copy(reinterpret_cast<char*>(chunks.data()), chunks.size() * sizeof(ChunkRow),
             row.chunks_offset);
  EXPECT_EQ(
      checksum(shard.substr(row.foreground_offset, row.foreground_count * sizeof(ForegroundRow)),
               checksum(chunks)),
      row.tables_checksum);
  ASSERT_EQ(chunks.size(), 6U);
  for (const ChunkRow& chunk : chunks)
    EXPECT_EQ(checksum(shard.substr(chunk.offset, chunk.bytes)), chunk.checksum);
}

TEST_F(Pack, ADamagedStoreIsRefusedByShardAndCase) {
  const StoreIndex index = run();
  const Path shard = options.store / shard_name(1);
  ChunkRow chunk;
  read_text(shard).copy(reinterpret_cast<char*>(&chunk), sizeof chunk, index.rows[3].chunks_offset);
  flip_bit(shard, chunk.offset + 100);
  EXPECT_TRUE(fails_with([&] { load(); }, {"shard-00001.h5", "phantom_000003", "checksum"}));
  fs::resize_file(shard, 3000);
  EXPECT_TRUE(fails_with([&] { load(); }, {"shard-00001.h5", "damaged"}));
  fs::remove(shard);
  EXPECT_TRUE(fails_with([&] { load(); }, {"shard-00001.h5", "No such file"}));
  fs::resize_file(options.store / index_name, 1000);
  EXPECT_TRUE(fails_with([&] { load(); }, {"index.h5", "damaged"}));
}

TEST_F(Pack, StreamsTheSameBoxesAsItHoldsThroughAnyCache) {
  const StoreIndex index = run();
  const auto resident = load_resident(cluster(), index);
  for (const CacheOptions& caches :
       {CacheOptions{0}, {30000}, {0, scratch / "small", 20001}, {1 << 20, scratch / "large"}}) {
    const auto streamed = stream_cases(index, caches);
    Random random(2);
    for (int trial = 0; trial < 60; ++trial) {
      Crop crop{static_cast<std::size_t>(random.below(6))};
      for (int axis = 0; axis < 3; ++axis) {
        crop.box.start[axis] = static_cast<int>(random.below(extent[axis]));
        crop.box.extent[axis] =
            1 + static_cast<int>(random.below(extent[axis] - crop.box.start[axis]));
      }
      const auto contents = [&](const CaseSource& source) {
        std::vector<Half> halves(2 * voxels(crop.box.extent));
        std::vector<Label> labels(voxels(crop.box.extent));
        source.read(crop, halves.data(), labels.data());
        return std::array{checksum(halves), checksum(labels),
                          checksum(source.foreground(crop.case_index))};
      };
      ASSERT_EQ(contents(*streamed), contents(*resident));
    }
  }
  EXPECT_LE(fs::file_size(list_folder(scratch / "small").at(0)), 20001U);
}

TEST_F(Pack, StreamingReadsOnlyTheChunksUnderABoxAndEachOnlyOnce) {
  const StoreIndex index = run();
  const CacheOptions caches{0, scratch / "cache"};
  const auto traffic_for = [&](const Extent& size, const CacheOptions& through) {
    const auto source = stream_cases(index, through);
    std::vector<Half> halves(2 * voxels(size));
    source->read({1, {.extent = size}}, halves.data(), nullptr);
    return source->traffic();
  };
  EXPECT_EQ(traffic_for(extent, {}).requests,
            traffic_for({1, 1, 1}, {}).requests);  // two chunks as one
  EXPECT_LT(traffic_for({1, 1, 1}, {}).bytes, traffic_for(extent, {}).bytes - 10000);
  EXPECT_GT(traffic_for(extent, caches).bytes, 0);
  EXPECT_EQ(traffic_for(extent, caches).bytes, 0);
  const Path cache = list_folder(scratch / "cache").at(0);
  write_atomically(cache, std::string(fs::file_size(cache), 'x'));
  EXPECT_GT(traffic_for(extent, caches).bytes, 0);
}

TEST_F(Pack, VerifyingListsEveryDamagedCase) {
  const StoreIndex index = run();
  EXPECT_NO_THROW(verify_store(cluster(), index));
  const Path shard = options.store / shard_name(0);
  std::array<ChunkRow, 6> chunks;
  read_text(shard).copy(reinterpret_cast<char*>(chunks.data()), sizeof chunks,
                        index.rows[1].chunks_offset);
  flip_bit(shard, chunks.back().offset + 3);
  flip_bit(shard, index.rows[0].foreground_offset);
  fs::resize_file(options.store / shard_name(2), 100);
  EXPECT_TRUE(fails_with([&] { verify_store(cluster(), read_index(cluster(), options.store)); },
                         {"3 faults", "tables of case phantom_000000",
                          "original mask of case phantom_000001", "shard-00002.h5: is truncated"}));
}

}  // namespace
}  // namespace voxtrain::testing
