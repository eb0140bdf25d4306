#include "writing.hpp"

#include <gdcmDicts.h>
#include <gdcmGlobal.h>
#include <gdcmSequenceOfItems.h>
#include <gdcmUIDGenerator.h>
#include <gdcmWriter.h>

#include <charconv>
#include <ctime>
#include <iomanip>
#include <set>
#include <sstream>

#include "../tags.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/compression/checksum.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace dicom {
namespace {

constexpr std::array always_copied{"PatientName",         "PatientID",
                                   "PatientBirthDate",    "PatientSex",
                                   "StudyInstanceUID",    "StudyDate",
                                   "StudyTime",           "StudyID",
                                   "AccessionNumber",     "ReferringPhysicianName",
                                   "FrameOfReferenceUID", "PositionReferenceIndicator"};
constexpr std::array copied_if_there{"IssuerOfPatientID", "StudyDescription"};

gdcm::DataElement element_named(const char* keyword) {
  // The dictionary is searched from end to end.
  thread_local std::map<std::string, gdcm::DataElement> known;
  if (!known.contains(keyword)) {
    gdcm::Tag tag;
    const gdcm::VR type = gdcm::Global::GetInstance()
                              .GetDicts()
                              .GetPublicDict()
                              .GetDictEntryByKeyword(keyword, tag)
                              .GetVR();
    require(tag != gdcm::Tag(0xffff, 0xffff), "GDCM does not know ", keyword);
    known[keyword] =
        gdcm::DataElement(tag, 0, type == gdcm::VR::OB_OW ? gdcm::VR(gdcm::VR::OB) : type);
  }
  return known.at(keyword);
}

Tag tag_named(const char* keyword) {
  return static_cast<Tag>(element_named(keyword).GetTag().GetElementTag());
}

std::string text_named(const gdcm::DataSet& tags, const char* keyword) {
  return text_in(tags, tag_named(keyword));
}

std::vector<std::string> texts_of(std::span<const Outlined> structures) {
  std::vector<std::string> texts;
  for (const Outlined& structure : structures) {
    texts.push_back(structure.name);
    for (const std::optional<Concept>& entry : {structure.tags.code, structure.tags.category}) {
      if (entry) texts.insert(texts.end(), {entry->scheme, entry->value, entry->meaning});
    }
  }
  return texts;
}

std::string now_as(const char* format) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  require(localtime_r(&now, &local) != nullptr, "localtime_r failed");
  return concat(std::put_time(&local, format));
}

}  // namespace

Item& Item::bytes(const char* keyword, std::span<const std::byte> value) {
  require(value.size() < UINT32_MAX - 1, "a DICOM attribute cannot hold ", show_bytes(value.size()),
          "; give --format nifti");
  gdcm::DataElement element = element_named(keyword);
  // GDCM would copy an empty value to a null pointer.
  element.SetByteValue(value.empty() ? nullptr : reinterpret_cast<const char*>(value.data()),
                       static_cast<std::uint32_t>(value.size()));
  tags.Replace(element);
  return *this;
}

Item& Item::text(const char* keyword, std::string value) {
  if (value.size() % 2 != 0) value += element_named(keyword).GetVR() == gdcm::VR::UI ? '\0' : ' ';
  return bytes(keyword, std::as_bytes(std::span(value)));
}

Item& Item::numbers(const char* keyword, std::span<const double> values) {
  std::string all;
  for (const double value : values) {
    // Each has room for sixteen letters.
    std::array<char, 32> digits{};
    const auto end = std::to_chars(digits.begin(), digits.end(), std::abs(value) < 1e-9 ? 0 : value,
                                   std::chars_format::general, 9)
                         .ptr;
    all.append(all.empty() ? "" : "\\").append(digits.begin(), end);
  }
  return text(keyword, all);
}

Item& Item::sequence(const char* keyword, const std::vector<Item>& items) {
  const gdcm::SmartPointer<gdcm::SequenceOfItems> list = new gdcm::SequenceOfItems;
  list->SetLengthToUndefined();
  for (const Item& item : items) {
    gdcm::Item entry;
    entry.SetVLToUndefined();
    entry.SetNestedDataSet(item.tags);
    list->AddItem(entry);
  }
  gdcm::DataElement element = element_named(keyword);
  element.SetValue(*list);
  element.SetVLToUndefined();
  tags.Replace(element);
  return *this;
}

std::string new_uid() { return gdcm::UIDGenerator().Generate(); }

Item reference_to(const SourceSeries::Image& image, bool with_frame) {
  Item item;
  item.text("ReferencedSOPClassUID", image.sop_class)
      .text("ReferencedSOPInstanceUID", image.instance);
  if (with_frame && image.frame > 0) item.number("ReferencedFrameNumber", image.frame);
  return item;
}

std::vector<Item> references_to(const SourceSeries& series) {
  std::set<Path> seen;
  std::vector<Item> items;
  for (const SourceSeries::Image& image : series.images) {
    if (seen.insert(image.file).second) items.push_back(reference_to(image, false));
  }
  return items;
}

DerivedObject::DerivedObject(const ScanPlace& scan, std::span<const Outlined> structures,
                             const Path& file, const char* sop_class, const char* modality)
    : source(scan.series.at(0)),
      frame_of_reference(scan.frame_of_reference),
      date(now_as("%Y%m%d")),
      time(now_as("%H%M%S")),
      file_(file) {
  const Path& image = source.images.front().file;
  const gdcm::DataSet original = read_tags(image);
  study = text_in(original, Tag::study_uid);
  require(!study.empty() && !source.uid.empty() && !frame_of_reference.empty() &&
              !source.images.front().instance.empty(),
          image.string(),
          ": lacks the UID of its study, its series, its frame of reference or itself, which "
          "contours refer to; export it again, or give --format nifti");
  copy_patient(original, structures);
  text("SOPClassUID", sop_class)
      .text("SOPInstanceUID", new_uid())
      .text("SeriesInstanceUID", new_uid());
  text("Modality", modality).number("SeriesNumber", 900).number("InstanceNumber", 1);
  text("SeriesDescription", "voxtrain prediction")
      .text("SeriesDate", date)
      .text("SeriesTime", time);
  text("Manufacturer", "voxtrain").text("ManufacturerModelName", "voxtrain");
  text("DeviceSerialNumber", "0").text("SoftwareVersions", VOXTRAIN_VERSION);
}

void DerivedObject::copy_patient(const gdcm::DataSet& original,
                                 std::span<const Outlined> structures) {
  std::vector<std::pair<const char*, std::string>> copies;
  for (const char* keyword : always_copied)
    copies.emplace_back(keyword, untrimmed_text_in(original, tag_named(keyword)));
  for (const char* keyword : copied_if_there) {
    if (std::string value = untrimmed_text_in(original, tag_named(keyword)); !value.empty())
      copies.emplace_back(keyword, std::move(value));
  }
  // Some archives fail on a study in two sets, so the scan's is kept if it can be.
  std::string terms = text_in(original, Tag::character_set);
  const CharacterSet own(terms);
  const auto fits = [&](const std::string& words) { return own.encode(words).has_value(); };
  const bool is_undeclared =
      terms.empty() &&
      !std::ranges::all_of(copies, fits, [](const auto& copy) { return copy.second; });
  if (is_undeclared ||
      !std::ranges::all_of(texts_of(structures), fits, [](const std::string& words) {
        return as_structure_name(name_as_utf8(words));
      })) {
    for (auto& [keyword, value] : copies) {
      const auto decoded =
          own.decode(value, element_named(keyword).GetVR() == gdcm::VR::PN ? "^=" : "");
      if (!decoded)
        fail(source.images.front().file.string(), ": its ", keyword,
             " is not in the character set that it names, ", abridged(terms, 64),
             ", and so cannot be put beside the labels' names; correct it, or give --format nifti");
      value = *decoded;
    }
    terms = "ISO_IR 192";
  }
  letters_ = CharacterSet(terms);
  if (!terms.empty()) text("SpecificCharacterSet", terms);
  for (const auto& [keyword, value] : copies) text(keyword, value);
}

std::string DerivedObject::encoded(const std::string& words) const {
  const auto own = letters_.encode(as_structure_name(name_as_utf8(words)));
  if (!own) fail(file_.string(), ": cannot hold the name \"", words, "\"; give --format nifti");
  return *own;
}

Item DerivedObject::item_for(const Concept& entry) const {
  return Item()
      .text(entry.value.size() > 16 ? "LongCodeValue" : "CodeValue", encoded(entry.value))
      .text("CodingSchemeDesignator", encoded(entry.scheme))
      .text("CodeMeaning", encoded(entry.meaning));
}

void DerivedObject::copy_losses() {
  text("LossyImageCompression", "00");
  std::set<Path> seen;
  for (const SourceSeries::Image& image : source.images) {
    if (!seen.insert(image.file).second) continue;
    const gdcm::DataSet original = read_tags(image.file);
    if (text_named(original, "LossyImageCompression") != "01") continue;
    for (const char* keyword :
         {"LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod"}) {
      if (const std::string value = text_named(original, keyword); !value.empty())
        text(keyword, value);
    }
    return;
  }
}

void DerivedObject::write(bool with_types) {
  std::ostringstream stream;
  gdcm::Writer writer;
  writer.SetStream(stream);
  writer.GetFile().SetDataSet(tags);
  writer.GetFile().GetHeader().SetDataSetTransferSyntax(
      with_types ? gdcm::TransferSyntax::ExplicitVRLittleEndian
                 : gdcm::TransferSyntax::ImplicitVRLittleEndian);
  require(writer.Write(), file_.string(), ": GDCM cannot encode it; give --format nifti");
  write_atomically(file_, std::as_bytes(std::span(stream.view())));
}

Volume<std::uint8_t> pixels_of(const Outlined& structure, const Volume<std::uint16_t>& mask) {
  Volume<std::uint8_t> pixels(mask.extent);
  for (const int value : structure.values) {
    for (std::size_t i = 0; i < pixels.values.size(); ++i)
      pixels.values[i] |= mask.values[i] == value ? 1 : 0;
  }
  return pixels;
}

double slice_gap(const SourceSeries& series) {
  double gap = HUGE_VAL;
  for (std::size_t i = 1; i < series.images.size(); ++i)
    gap = std::min(gap,
                   dot(series.images[i].position - series.images[i - 1].position, series.normal));
  return gap;
}

bool has_even_gaps(const SourceSeries& series) {
  const double least = slice_gap(series);
  return std::ranges::adjacent_find(series.images, [&](const auto& low, const auto& high) {
           return dot(high.position - low.position, series.normal) > least + 0.04;
         }) == series.images.end();
}

}  // namespace dicom

std::uint32_t source_checksum(const ScanPlace& scan) {
  const SourceSeries& series = scan.series.at(0);
  const gdcm::DataSet tags = dicom::read_tags(series.images.front().file);
  std::vector texts{series.uid};
  for (const SourceSeries::Image& image : series.images) texts.push_back(image.instance);
  for (const char* keyword : dicom::always_copied)
    texts.push_back(dicom::text_named(tags, keyword));
  for (const char* keyword : dicom::copied_if_there)
    texts.push_back(dicom::text_named(tags, keyword));
  return checksum(join(texts, "\n"));
}

std::string as_structure_name(const std::string& name) {
  std::string text = trimmed(name);
  std::ranges::replace_if(
      text, [](char letter) { return letter == '\\' || (letter >= 0 && letter < ' '); }, ' ');
  std::size_t end = std::min<std::size_t>(text.size(), 64);
  while (end < text.size() && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U)
    --end;  // within a letter
  return trimmed(text.substr(0, end));
}

}  // namespace voxtrain
