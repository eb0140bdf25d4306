#include "part_program.hpp"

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
  const auto wants = [&](int part) { return part == 0 || !only_on_first; };
  const Tensor all = graph_.like(whole);
  Exchange exchange;
  Ops copies;
  for (int part = 0; part < split_.parts; ++part) {
    const bool is_own = part == split_.part;
    if (!is_own && wants(part)) exchange.sends.push_back({own(whole), part});
    if (!wants(split_.part)) continue;
    const auto [axis, first, count] = split_.slices_of(whole.extent, part);
    const Tensor piece = is_own ? own(whole) : slices_like(whole, count);
    if (!is_own) exchange.receives.push_back({piece, part});
    copies.emplace_back(CopySlices{piece, {axis, 0, count}, all, first});
  }
  start(exchange);
  wait();
  for (const Op& copy : copies) emit(copy);
  if (!only_on_first) wholes_[whole.buffer] = all;
  return all;
}

Merge PartProgram::merge_into(const Tensor& result, Merge::Rule rule) {
  Merge merge{graph_.array(DType::f32, static_cast<int>(result.elements()) * split_.parts,
                           Lifetime::transient),
              result, rule};
  const int units = split_.units;
  for (int part = 0; part < split_.parts; ++part)
    merge.shares[part] = static_cast<float>(split_.slices_of({units, units, units}, part).count) /
                         static_cast<float>(units);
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
