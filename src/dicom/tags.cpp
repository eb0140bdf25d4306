#include "tags.hpp"

#include <gdcmDicts.h>
#include <gdcmGlobal.h>
#include <gdcmReader.h>
#include <gdcmSequenceOfItems.h>
#include <gdcmTrace.h>

#include <fstream>
#include <map>

#include "voxtrain/base/error.hpp"

namespace voxtrain::dicom {
namespace {

/// Who reserves the block of a private tag, by its group and usual block; in lower case.
std::string_view creator_of(const gdcm::Tag& tag) {
  static const std::map<int, std::string_view> creators{{0x000910, "gems_petd_01"},
                                                        {0x001910, "siemens mr header"},
                                                        {0x002910, "siemens csa header"},
                                                        {0x004310, "gems_parm_01"},
                                                        {0x005110, "siemens mr header"},
                                                        {0x007110, "siemens med pt"},
                                                        {0x200110, "philips imaging dd 001"},
                                                        {0x200510, "philips mr imaging dd 001"},
                                                        {0x200514, "philips mr imaging dd 005"},
                                                        {0x200515, "philips mr imaging dd 006"},
                                                        {0x705310, "philips pet private group"}};
  const int block = tag.GetGroup() * 256 + tag.GetElement() / 256;
  if (block == 0x001910 && tag.GetElement() >= gdcm_tag(Tag::ge_gradient_x).GetElement())
    return "gems_acqu_01";
  return creators.contains(block) ? creators.at(block) : "";
}

std::span<const std::byte> bytes_of_element(const gdcm::DataElement& element) {
  const gdcm::ByteValue* value = element.GetByteValue();
  if (value == nullptr || value->GetPointer() == nullptr) return {};
  return {reinterpret_cast<const std::byte*>(value->GetPointer()), value->GetLength()};
}

std::string text_of_bytes(std::span<const std::byte> bytes) {
  const std::string_view letters(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return trimmed(letters.substr(0, letters.find('\0')));
}

/// In the block that its maker reserved (PS3.5 7.8.1). Anonymisers may leave the usual block
/// without an owner.
std::optional<gdcm::Tag> private_place(const gdcm::DataSet& tags, const gdcm::Tag& usual) {
  const gdcm::Tag last(usual.GetGroup(), 0xFF);
  bool is_taken = false;
  for (auto entry = tags.GetDES().lower_bound(gdcm::DataElement(gdcm::Tag(usual.GetGroup(), 0x10)));
       entry != tags.End() && entry->GetTag() <= last; ++entry) {
    const std::string owner = lower_case(text_of_bytes(bytes_of_element(*entry)));
    const unsigned block = entry->GetTag().GetElement();
    if (owner == creator_of(usual))
      return gdcm::Tag(usual.GetGroup(), block << 8U | (usual.GetElement() & 0xFFU));
    is_taken = is_taken || (block == usual.GetElement() / 256U && !owner.empty());
  }
  return is_taken ? std::nullopt : std::optional(usual);
}

}  // namespace

void silence_gdcm() {
  gdcm::Trace::WarningOff();
  gdcm::Trace::ErrorOff();
}

gdcm::DataSet read_tags(const Path& file) {
  gdcm::Reader reader;
  reader.SetFileName(file.c_str());
  if (!reader.ReadUpToTag(gdcm_tag(Tag::pixel_data), {gdcm_tag(Tag::pixel_data)}))
    fail_as_damaged(file);
  return reader.GetFile().GetDataSet();
}

std::string name_of(Tag tag) {
  return concat(gdcm::Global::GetInstance().GetDicts().GetDictEntry(gdcm_tag(tag)).GetKeyword(),
                ' ', gdcm_tag(tag));
}

std::span<const std::byte> bytes_in(const gdcm::DataSet& tags, Tag tag) {
  const gdcm::Tag usual = gdcm_tag(tag);
  const std::optional<gdcm::Tag> place = usual.IsPrivate() ? private_place(tags, usual) : usual;
  if (!place || !tags.FindDataElement(*place)) return {};
  return bytes_of_element(tags.GetDataElement(*place));
}

std::string text_in(const gdcm::DataSet& tags, Tag tag) {
  return text_of_bytes(bytes_in(tags, tag));
}

int short_in(const gdcm::DataSet& tags, Tag tag) {
  return first_in<std::uint16_t>(tags, tag).value_or(0);
}

std::vector<gdcm::DataSet> items_in(const gdcm::DataSet& tags, Tag tag) {
  std::vector<gdcm::DataSet> items;
  if (!tags.FindDataElement(gdcm_tag(tag))) return items;
  const auto sequence = tags.GetDataElement(gdcm_tag(tag)).GetValueAsSQ();
  for (std::size_t i = 1; sequence && i <= sequence->GetNumberOfItems(); ++i)
    items.push_back(sequence->GetItem(i).GetNestedDataSet());
  return items;
}

std::vector<double> numbers_in(const gdcm::DataSet& tags, Tag tag, const Path& file) {
  std::string text = text_in(tags, tag);
  std::ranges::replace(text, ',', '.');  // some exporters write numbers as their country does
  std::vector<double> values;
  if (text.empty()) return values;
  for (const std::string& part : split(text, '\\')) {
    const std::string number = trimmed(part);
    const auto value = parse_number(number.substr(number.starts_with('+') ? 1 : 0));
    if (!value) {
      fail(file.string(), ": its ", name_of(tag), " is not a number; export the series again");
    }
    values.push_back(*value);
  }
  return values;
}

std::optional<double> number_in(const gdcm::DataSet& tags, Tag tag, const Path& file) {
  const std::vector<double> values = numbers_in(tags, tag, file);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

Frames::Frames(const gdcm::DataSet& top, Path file)
    : top_(top),
      file_(std::move(file)),
      count_(static_cast<int>(std::clamp<std::int64_t>(
          parse_integer(text_in(top, Tag::frames)).value_or(1), 1, 1 << 20))),
      shared_(items_in(top, Tag::shared_groups)),
      own_(items_in(top, Tag::per_frame_groups)) {}

std::vector<const gdcm::DataSet*> Frames::nearest_first(int frame) const {
  std::vector<const gdcm::DataSet*> places;
  if (frame < std::ssize(own_)) places.push_back(&own_[frame]);
  if (!shared_.empty()) places.push_back(shared_.data());
  places.push_back(&top_);
  return places;
}

std::vector<gdcm::DataSet> Frames::items(int frame, Tag group) const {
  for (const gdcm::DataSet* place : nearest_first(frame)) {
    if (auto found = items_in(*place, group); !found.empty()) return found;
  }
  return {};
}

std::vector<double> Frames::numbers(int frame, Tag group, Tag tag) const {
  for (const gdcm::DataSet* place : nearest_first(frame)) {
    for (const gdcm::DataSet& item : items_in(*place, group)) {
      if (auto found = numbers_in(item, tag, file_); !found.empty()) return found;
    }
  }
  return numbers_in(top_, tag, file_);
}

FrameTags Frames::tags_of(int frame) const {
  constexpr std::array kinds{Tag::frame_content,
                             Tag::echo,
                             Tag::diffusion,
                             Tag::mr_timing,
                             Tag::mr_modifier,
                             Tag::spin_labelling,
                             Tag::cardiac,
                             Tag::respiratory,
                             Tag::mr_frame_type,
                             Tag::ct_frame_type,
                             Tag::pet_frame_type,
                             Tag::ct_reconstruction,
                             Tag::ct_x_ray,
                             Tag::ct_energy,
                             Tag::value_transformation,
                             Tag::agent_usage,
                             Tag::converted_per_frame,
                             Tag::converted_shared};
  std::vector<gdcm::DataSet> groups;
  for (const gdcm::DataSet* place : nearest_first(frame)) {
    for (const Tag kind : kinds) {
      for (const gdcm::DataSet& item : items_in(*place, kind)) {
        groups.push_back(item);
        std::ranges::move(items_in(item, Tag::gradient), std::back_inserter(groups));
      }
    }
  }
  return {top_, std::move(groups)};
}

const gdcm::DataSet& FrameTags::with(Tag tag) const {
  const auto found = std::ranges::find_if(
      groups_, [&](const gdcm::DataSet& group) { return !bytes_in(group, tag).empty(); });
  return found == groups_.end() ? top_ : *found;
}

void check_compression(const Path& file) {
  // GDCM fails in one way for damage, and for a transfer syntax that it has no decoder for.
  std::string start(1024, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  for (const auto& [syntax, name] :
       {std::pair{"1.2.840.10008.1.2.4.10", "video"}, {"1.2.840.10008.1.2.4.11", "JPEG XL"}}) {
    require(start.find(syntax) == std::string::npos, file.string(), ": is compressed as ", name,
            ", which is not read; export it uncompressed");
  }
}

void fail_as_damaged(const Path& file) {
  check_compression(file);
  fail(file.string(), ": is a DICOM file that is truncated or damaged; copy it again");
}

}  // namespace voxtrain::dicom
