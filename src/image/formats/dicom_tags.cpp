#include "dicom_tags.hpp"

#include <gdcmDicts.h>
#include <gdcmGlobal.h>
#include <gdcmReader.h>
#include <gdcmSequenceOfItems.h>
#include <gdcmTrace.h>

#include "voxtrain/base/error.hpp"

namespace voxtrain::dicom {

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
  if (!tags.FindDataElement(gdcm_tag(tag))) return {};
  const gdcm::ByteValue* value = tags.GetDataElement(gdcm_tag(tag)).GetByteValue();
  if (value == nullptr || value->GetPointer() == nullptr) return {};
  return {reinterpret_cast<const std::byte*>(value->GetPointer()), value->GetLength()};
}

std::string text_in(const gdcm::DataSet& tags, Tag tag) {
  const std::vector<char> letters = values_in<char>(tags, tag);
  return trimmed(std::string(letters.begin(), std::ranges::find(letters, '\0')));
}

int short_in(const gdcm::DataSet& tags, Tag tag) {
  const auto values = values_in<std::uint16_t>(tags, tag);
  return values.empty() ? 0 : values.front();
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

void fail_as_damaged(const Path& file) {
  fail(file.string(), ": is a DICOM file that is truncated or damaged; copy it again");
}

}  // namespace voxtrain::dicom
