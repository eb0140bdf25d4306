#include "part_program.hpp"

#include <algorithm>
#include <utility>

namespace voxtrain {

Tensor PartProgram::own(const Tensor& whole, int margin) {
  if (!split_.cuts(whole.extent)) return whole;
  const Tensor part = split_.own(whole, margin);
  graph_.resize(part);
  return part;
}

Tensor PartProgram::slices_like(Tensor form, int count) {
  form.extent[split_.axis] = count;
  return graph_.like(form);
}

void PartProgram::start(const Exchange& exchange) {
  emit(exchange);
  is_exchanging_ = true;
}

void PartProgram::wait() {
  if (std::exchange(is_exchanging_, false)) emit(Wait{Mesh::Axis::parts});
}

PartProgram::Border PartProgram::border_of(const Tensor& whole) {
  if (!whole.exists()) return {};
  const auto [known, is_new] = borders_.try_emplace(whole.buffer);
  if (!is_new) return known->second;
  auto& [edges, halos] = known->second;
  const Tensor part = own(whole);
  Exchange exchange;
  for (const Side side : {low, high}) {
    const int neighbour = split_.part + (side == low ? -1 : 1);
    if (neighbour < 0 || neighbour == split_.parts) continue;
    edges[side] = slices_like(part, 1);
    halos[side] = slices_like(part, 1);
    emit(CopySlices{
        part, {split_.axis, side == low ? 0 : part.extent[split_.axis] - 1, 1}, edges[side]});
    exchange.sends.push_back({edges[side], neighbour});
    exchange.receives.push_back({halos[side], neighbour});
  }
  start(exchange);
  return known->second;
}

Tensor PartProgram::gathered(const Tensor& whole, bool only_on_first) {
  if (!split_.cuts(whole.extent)) return whole;
  if (wholes_.contains(whole.buffer)) return wholes_.at(whole.buffer);
  const Tensor all = fetched(whole, [&](int part) {
    return Slices{split_.axis, 0, part == 0 || !only_on_first ? whole.extent[split_.axis] : 0};
  });
  if (!only_on_first) wholes_[whole.buffer] = all;
  return all;
}

Tensor PartProgram::fetched(const Tensor& whole, const Wants& wants) {
  const int axis = split_.axis;
  const Slices wanted = wants(split_.part);
  const Tensor result = slices_like(whole, wanted.count);
  if (!split_.cuts(whole.extent)) {
    emit(CopySlices{whole, wanted, result});
    return result;
  }

  const auto passing = [&](int from, int to) {
    const Slices held = split_.slices_of(whole.extent, from);
    const Slices asked = wants(to);
    const int first = std::max(held.first, asked.first);
    return Slices{axis, first,
                  std::min(held.first + held.count, asked.first + asked.count) - first};
  };
  const Tensor mine = own(whole);
  const int own_start = split_.slices_of(whole.extent, split_.part).first;
  Exchange exchange;
  Ops copies;
  for (int part = 0; part < split_.parts; ++part) {
    const Slices out = passing(split_.part, part);
    const Slices in = passing(part, split_.part);
    const Slices of_mine{axis, out.first - own_start, out.count};
    if (part == split_.part) {
      if (in.count > 0)
        copies.emplace_back(CopySlices{mine, of_mine, result, in.first - wanted.first});
      continue;
    }
    if (out.count == mine.extent[axis]) {
      exchange.sends.push_back({mine, part});
    } else if (out.count > 0) {
      exchange.sends.push_back({slices_like(whole, out.count), part});
      emit(CopySlices{mine, of_mine, exchange.sends.back().tensor});
    }
    if (in.count <= 0) continue;
    const Tensor piece = slices_like(whole, in.count);
    exchange.receives.push_back({piece, part});
    copies.emplace_back(CopySlices{piece, {axis, 0, in.count}, result, in.first - wanted.first});
  }
  start(exchange);
  wait();
  for (const Op& copy : copies) emit(copy);
  return result;
}

Merge PartProgram::merge_into(const Tensor& result, const Extent& over, Merge::Rule rule) {
  Merge merge{graph_.array(DType::f32, static_cast<int>(result.elements()) * split_.parts,
                           Lifetime::transient),
              result, rule};

  for (int part = 0; part < split_.parts; ++part)
    merge.shares[part] = static_cast<float>(split_.slices_of(over, part).count) /
                         static_cast<float>(over[split_.axis]);
  return merge;
}

Tensor PartProgram::row_of(const Merge& merge, int part) {
  Tensor row = merge.result;
  row.buffer = merge.table.buffer;
  row.offset = part * row.bytes();
  return row;
}

void PartProgram::share_and(const Merge& merge) {
  Exchange exchange;
  for (int part = 0; part < split_.parts; ++part) {
    if (part == split_.part) continue;
    exchange.sends.push_back({row_of(merge, split_.part), part});
    exchange.receives.push_back({row_of(merge, part), part});
  }
  start(exchange);
  wait();
  emit(merge);
}

void PartProgram::forget(const Tensor& changed) {
  borders_.erase(changed.buffer);
  wholes_.erase(changed.buffer);
}

Ops PartProgram::finish() && {
  wait();
  return std::move(ops_);
}

}  // namespace voxtrain
