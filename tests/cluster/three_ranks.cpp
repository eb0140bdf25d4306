// These run under `mpirun -n 3`.
#include "support/support.hpp"
#include "voxtrain/cluster/team.hpp"
#include "voxtrain/pack/pack.hpp"
#include "voxtrain/pack/phantoms.hpp"
#include "voxtrain/store/case_source.hpp"
#include "voxtrain/store/shard.hpp"
#include "voxtrain/train/sharing.hpp"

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

TEST(ThreeRanks, AsPartsOfOneReplicaExchangeInEveryWay) {
  Cluster mesh;
  EXPECT_EQ(mesh.group(Mesh::Axis::replicas).size(), 3);
  EXPECT_EQ(mesh.group(Mesh::Axis::parts).size(), 1);
  EXPECT_TRUE(fails_with([&] { mesh.divide(2); }, {"2 parts do not divide 3 ranks"}));
  mesh.divide(3);
  RankGroup& parts = mesh.group(Mesh::Axis::parts);
  const int own = parts.rank();
  std::array summed{static_cast<float>(own)};
  std::array lone{1.0F + static_cast<float>(own)};
  std::array<int, 3> gathered{};
  gathered.at(own) = 10 * own;
  int received = -1;
  int given = own;
  parts.start_sum(summed);
  std::array owned{1.0F + static_cast<float>(own)};
  parts.start_sum_for(owned, 1);
  mesh.group(Mesh::Axis::replicas).start_sum(lone);
  parts.start_all_gather(std::as_writable_bytes(std::span(gathered)));
  parts.start_broadcast(std::as_writable_bytes(std::span(&given, 1)), 2);
  parts.start_send(std::as_bytes(std::span(&own, 1)), (own + 1) % 3);
  parts.start_receive(std::as_writable_bytes(std::span(&received, 1)), (own + 2) % 3);
  parts.wait();
  mesh.group(Mesh::Axis::replicas).wait();
  EXPECT_EQ(summed[0], 3);
  EXPECT_EQ(owned[0], own == 1 ? 6 : 1 + own);
  EXPECT_EQ(lone[0], 1 + own);
  EXPECT_EQ(gathered, (std::array{0, 10, 20}));
  EXPECT_EQ(given, 2);
  EXPECT_EQ(received, (own + 2) % 3);
}

TEST(ThreeRanks, InATeamLeaveNoneWaitingWhicheverFailsAndWhenever) {
  for (const int parts : {1, 3}) {
    Cluster mesh;
    mesh.divide(parts);
    Team team(mesh, 1);
    for (int failure = 0; failure < 3 * 5; ++failure) {
      int votes = 0;
      const auto work = [&] {
        for (; votes < 5; ++votes) {
          require(failure != 5 * mesh.rank() + votes, "planted");
          if (!(votes % 2 == 0 ? team.replica_goes_on() : team.agree() > 0)) return;
        }
      };
      EXPECT_TRUE(fails_with([&] { mesh.together([&] { team.share(work); }); }, {"planted"}));
      // Another replica learns of it only at the team's next vote.
      EXPECT_LE(votes, failure % 5 + (parts == 1 ? 1 : 0));
    }
    team.share([&] { EXPECT_EQ(team.agree(7 + mesh.rank()), 7); });
  }
}

TEST(ThreeRanks, AsTwoTeamsDealTheirTasksInTurn) {
  Team team(cluster(), 2);
  EXPECT_EQ(cluster().gather_one(team.index()), (std::vector{0, 0, 1}));
  EXPECT_EQ(team.leads(), cluster().rank() != 1);
  std::array<float, 5> taken{};
  team.share([&] {
    for (float& task : taken) task = team.takes_next() ? 1 : 0;
    EXPECT_EQ(std::ranges::count(taken, 1), (std::array{3, 2, 5}[cluster().rank()]));
    team.sum(taken);
  });
  EXPECT_EQ(std::ranges::count(taken, 1), 5);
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
