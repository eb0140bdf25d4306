// These run under `mpirun -n 3`.
#include "support/support.hpp"
#include "voxtrain/ingest/pack.hpp"
#include "voxtrain/ingest/phantoms.hpp"
#include "voxtrain/store/case_source.hpp"
#include "voxtrain/store/shard.hpp"
#include "voxtrain/train/replicas.hpp"

namespace voxtrain::testing {
namespace {

TEST(ThreeRanks, AgreeOnAnErrorThatOnlyOneMet) {
  ASSERT_EQ(cluster().size(), 3);
  EXPECT_TRUE(fails_with(
      [] {
        cluster().together([] { require(cluster().rank() != 2, "only on ", cluster().rank()); });
      },
      {"only on 2"}));
  EXPECT_EQ(cluster().gather(std::vector<std::string>(cluster().rank(), concat(cluster().rank()))),
            (std::vector<std::string>{"1", "2", "2"}));
}

TEST(ThreeRanks, NameTheReplicaThatStrayed) {
  EXPECT_NO_THROW(check_replicas(cluster(), 5, 10));
  EXPECT_TRUE(
      fails_with([] { check_replicas(cluster(), cluster().rank() == 0 ? 6 : 5, 10); },
                 {"step 10, the weights of rank 0 on " + cluster().host_of(0) + " differ"}));
}

TEST(ThreeRanks, OnTwoNodesEachSeeTheWholeStore) {
  const Scratch scratch;
  std::string folder = scratch.path().string();
  cluster().share(folder);
  Cluster nodes(2);
  ASSERT_EQ(nodes.node_count(), 2);
  write_phantoms(
      nodes, {.folder = Path(folder) / "scans", .cases = 7, .size = {9, 50, 12}, .channels = 2});
  pack(
      nodes,
      {.dataset = {Path(folder) / "scans"}, .store = Path(folder) / "store", .shard_bytes = 60000});
  const StoreIndex index = read_index(nodes, Path(folder) / "store");
  const auto source = load_resident(nodes, index);

  CaseReader reader(index);
  for (std::size_t i = 0; i < index.rows.size(); ++i) {
    const Extent& extent = index.rows[i].geometry.extent;
    std::vector<Half> image(2 * voxels(extent));
    std::vector<Label> mask(voxels(extent));
    std::vector<ForegroundRow> foreground(index.rows[i].foreground_count);
    auto shared_image = image;
    auto shared_mask = mask;
    reader.read(i, image, mask, foreground);
    source->read({i, {.extent = extent}}, shared_image.data(), shared_mask.data());
    EXPECT_EQ(checksum(shared_image), checksum(image));
    EXPECT_EQ(shared_mask, mask);
    EXPECT_EQ(checksum(source->foreground(i)), checksum(foreground));
  }
  nodes.barrier();
}

}  // namespace
}  // namespace voxtrain::testing
