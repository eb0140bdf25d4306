#include "voxtrain/store/index.hpp"

#include <algorithm>

#include <map>
#include "voxtrain/base/files.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/store/chunks.hpp"
#include "voxtrain/store/store_task.hpp"

namespace voxtrain {
namespace {

constexpr h5::Format index_format{"voxtrain store index", 2};
constexpr const char* remedy = "copy the store again, or pack it anew";

bool is_sound(const CaseRow& row, const StoreIndex& index) {
  const auto& [original_extent, box, extent, spacing] = row.geometry;
  bool sound = row.shard >= 0 && row.shard <= index.rows.back().shard;
  for (int axis = 0; axis < 3; ++axis) {
    sound = sound && extent[axis] > 0 && box.start[axis] >= 0 && box.extent[axis] > 0 &&
            box.extent[axis] <= original_extent[axis] - box.start[axis];
  }
  if (!sound) return false;
  std::int64_t chunks = ChunkGrid(extent).count();
  for (const TargetVolume& volume : part_of<StoreTask>(index.task()).volumes())
    chunks += ChunkGrid(row.geometry.*volume.extent).count();
  return std::cmp_equal(row.chunks_count, chunks);
}

void write_editions(h5::File& file, const std::vector<Edition>& editions) {
  if (editions.empty()) return;
  std::vector<std::string> identities;
  std::vector<std::uint64_t> counts;
  for (const auto& [identity, cases, warnings] : editions) {
    identities.push_back(identity);
    counts.insert(counts.end(), {cases, warnings});
  }
  file.write("earlier/identity", identities,
             {.description = "Of the store before each `pack --add`"});
  file.write(
      "earlier/counts", counts,
      {.dims = {editions.size(), 2}, .description = "The cases and the warnings that it had then"});
}

std::vector<Edition> read_editions(const h5::File& file, std::size_t cases) {
  if (!file.has("earlier")) return {};
  const auto counts = file.read<std::uint64_t>("earlier/counts");
  std::vector<Edition> editions;
  for (const std::string& identity : file.read_texts("earlier/identity")) {
    const std::size_t first = 2 * editions.size();
    if (first + 2 > counts.size() || counts[first] == 0 || counts[first] >= cases)
      file.fail_as_damaged("its earlier editions make no sense");
    editions.push_back({identity, counts[first], counts[first + 1]});
  }
  return editions;
}

[[noreturn]] void fail_as_unfinished(const Path& store) {
  fail(store.string(),
       ": has no index.h5, so it is not a store or its packing is unfinished; run `voxtrain pack` "
       "again to finish it");
}

void check_finished(const Path& store) {
  require(std::filesystem::is_directory(store), store.string(),
          ": there is no such store; make one with `voxtrain pack DATASET ", store.string(), '`');
  if (std::filesystem::exists(store / index_name)) return;
  require(!std::filesystem::exists(store / "dataset.json"), store.string(),
          ": is a dataset, not a store; make one from it with `voxtrain pack`");
  fail_as_unfinished(store);
}

StoreIndex read_from_disk(Cluster& cluster, const Path& store) {
  const auto read = [&](h5::File::Access access) {
    return StoreIndex::read_from(h5::File::open(store / index_name, index_format, remedy, access),
                                 store);
  };
  // A failure inside a collective read could leave ranks waiting, so one rank tries it first.
  cluster.on_root([&] {
    check_finished(store);
    read(h5::File::Access::serial);
  });
  cluster.together([&] {
    require(cluster.node_rank() > 0 || std::filesystem::exists(store / index_name), store.string(),
            ": cannot be seen from ", cluster.host_of(cluster.rank()),
            "; put the store on a file system that all nodes share");
  });
  return read(h5::File::Access::collective);
}

StoreIndex read_from_bucket(Cluster& cluster, const Path& store, Storage& storage) {
  const Bytes image = cluster.from_root([&] {
    std::optional<Bytes> fetched = storage.fetch(index_name);
    if (!fetched) fail_as_unfinished(store);
    return std::move(*fetched);
  });
  return cluster.together([&] {
    return StoreIndex::read_from(
        h5::File::from_bytes(image, store / index_name, index_format, remedy), store);
  });
}

}  // namespace

const std::string& StoreIndex::identity_of(std::size_t index) const {
  const auto first = std::ranges::upper_bound(earlier, index, {}, &Edition::cases);
  return first == earlier.end() ? identity : first->identity;
}

bool StoreIndex::go_back_to(const std::string& earlier_identity) {
  const auto found = std::ranges::find(earlier, earlier_identity, &Edition::identity);
  if (found == earlier.end()) return false;
  const auto shorten = [now = rows.size(), then = found->cases](auto&... tables) {
    (tables.resize(tables.size() / now * then), ...);
  };
  shorten(names, rows, classes, answers, groups, fingerprints.hashes, fingerprints.measures);
  warnings.resize(std::min(warnings.size(), found->warnings));
  identity = earlier_identity;
  earlier.erase(found, earlier.end());
  return true;
}

std::vector<std::uint64_t> StoreIndex::keys_of(std::size_t index) const {
  std::vector keys{Random(index).fork(identity_of(index)).bits()};
  if (!fingerprints.hashes.empty()) keys.push_back(fingerprints.hashes[index]);
  return keys;
}

Extent StoreIndex::mask_extent(std::size_t index) const {
  const auto volumes = part_of<StoreTask>(task()).volumes();
  return volumes.empty() ? Extent() : rows[index].geometry.*volumes.front().extent;
}

std::int64_t StoreIndex::case_bytes(std::size_t index) const {
  return voxels(rows[index].geometry.extent) *
             static_cast<std::int64_t>(plan.channels.size() * sizeof(Half)) +
         voxels(mask_extent(index));
}

std::int64_t StoreIndex::total_bytes() const {
  std::int64_t total = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) total += case_bytes(i);
  return total;
}

void StoreIndex::write_to(h5::File& file) const {
  file.set_text("identity", identity);
  file.set_text("plan", to_json_text(plan));
  file.set_integer("folds", folds);
  file.write("names", names, {.description = "The name of each case"});
  file.write("rows", rows, {.description = "Each case's geometry, folds, shard and tables"});
  part_of<StoreTask>(task()).write_table(file, *this);
  file.write("skipped", skipped, {.description = "Cases that were left out, and why"});
  file.write("warnings", warnings, {.description = "What `pack` found doubtful"});
  if (!groups.empty())
    file.write("groups", groups, {.description = "A hash of each case's group, or 0"});
  write_editions(file, earlier);
  if (fingerprints.hashes.empty()) return;
  file.write("fingerprints/hash", fingerprints.hashes, {.description = "Of each case's voxels"});
  file.write(
      "fingerprints/measures", fingerprints.measures,
      {.dims = {rows.size(), fingerprints.layout.count()},
       .description = "By case: spacing, size, intensities, and its labels' volumes and places"});
}

StoreIndex StoreIndex::read_from(const h5::File& file, const Path& folder) {
  StoreIndex index{.folder = folder,
                   .identity = file.text("identity"),
                   .plan = parse_data_plan(file.text("plan"), folder.string()),
                   .folds = static_cast<int>(file.integer("folds")),
                   .names = file.read_texts("names"),
                   .rows = file.read<CaseRow>("rows"),
                   .skipped = file.read_texts("skipped")};
  const auto& task = part_of<StoreTask>(index.task());
  task.read_table(file, index);
  if (file.has("warnings")) index.warnings = file.read_texts("warnings");
  if (file.has("groups")) index.groups = file.read<std::uint64_t>("groups");
  index.earlier = read_editions(file, index.rows.size());
  if (file.has("fingerprints")) {
    const Fingerprints& read =
        index.fingerprints = {{index.plan.channels.size(), task.measured_labels(index.plan)},
                              file.read<std::uint64_t>("fingerprints/hash"),
                              file.read<float>("fingerprints/measures")};
    if (read.hashes.size() != index.rows.size() ||
        read.measures.size() != index.rows.size() * read.layout.count())
      file.fail_as_damaged("its fingerprints do not match its cases");
  }
  if (index.rows.empty() || index.rows.size() != index.names.size() ||
      (!index.groups.empty() && index.groups.size() != index.rows.size()) ||
      !std::ranges::all_of(index.rows, [&](const CaseRow& row) { return is_sound(row, index); })) {
    file.fail_as_damaged("its table of cases makes no sense");
  }
  return index;
}

std::vector<std::int32_t> group_numbers(std::span<const std::uint64_t> groups) {
  std::map<std::uint64_t, std::int32_t> known;
  std::vector<std::int32_t> numbers;
  std::int32_t count = 0;
  for (const std::uint64_t group : groups) {
    numbers.push_back(group == 0 ? count : known.emplace(group, count).first->second);
    if (numbers.back() == count) ++count;
  }
  if (count == std::ssize(numbers)) return {};
  return numbers;
}

StoreIndex without_labels(StoreIndex store) {
  DataPlan& plan = store.plan;
  static_cast<Labelling&>(plan) = {labels_for_channels(plan.channels.size())};
  plan.scales.clear();
  plan.network.regions.clear();
  plan.network.classes = plan.network.input_channels;
  plan.network.set_task(tasks::Restoration());
  return store;
}

std::string describe(const StoreIndex& index) {
  return concat("store:        ", index.folder.string(), ", ",
                counted(std::ssize(index.rows), "case"), " in ",
                counted(index.shard_count(), "shard"), ", ", counted(index.folds, "fold"),
                index.skipped.empty()
                    ? ""
                    : concat(", ", counted(std::ssize(index.skipped), "bad case"), " left out"),
                '\n', describe(index.plan));
}

std::string shard_name(int shard) { return concat("shard-", zero_padded(shard, 5), ".h5"); }

void write_index(const StoreIndex& index) {
  h5::File file = h5::File::in_memory(
      {index_format.name, index.earlier.empty() ? index.plan.format_version() : 2});
  index.write_to(file);
  index.storage->put(index_name, file.take_bytes());
}

StoreIndex read_index(Cluster& cluster, const Path& store) {
  auto storage = cluster.together([&] { return open_storage(store, cluster.deadline()); });
  StoreIndex index = is_remote(store) ? read_from_bucket(cluster, store, *storage)
                                      : read_from_disk(cluster, store);
  index.storage = std::move(storage);
  return index;
}

}  // namespace voxtrain
