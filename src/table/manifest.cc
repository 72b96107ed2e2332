#include "table/manifest.h"

#include <algorithm>
#include <unordered_set>

#include "base/limits.h"
#include "base/text.h"
#include "file/container.h"
#include "table/commit/note.h"

namespace lance_nd::table {
namespace {

using std::chrono::nanoseconds;
using std::chrono::seconds;

constexpr size_t kFooterBytes = 16;

// The seal is the last field of the message: number 2001, 64 bytes long. Lance skips it, and drops
// it in its next commit. It holds the mark and the summary, a checksum of those, and a checksum of
// all other bytes of the file.
constexpr std::string_view kSealTag = "\x8A\x7D\x40";
constexpr size_t kSummaryBytes = 52;
constexpr size_t kSealBytes = 64;
static_assert(kManifestTailBytes == kSealTag.size() + kSealBytes + kFooterBytes);

// Numbers are cut to these, so that no sum or difference of them overflows.
constexpr int64_t kLargestCount = int64_t{1} << 60;
constexpr int64_t kLatestSecond = 9'000'000'000;
constexpr int64_t kEarliestSecond = -100'000'000;

Status CheckRows(const Fragment& fragment) {
  if (fragment.physical_rows <= limits::kFragmentRows) return Status::OK();
  // Lance numbers rows with 32 bits, so no writer can have meant more.
  return Error(fragment.physical_rows > UINT32_MAX ? ErrorKind::kCorrupt : ErrorKind::kInvalidTable,
               "fragment {} has {} rows, and the limit is {}", fragment.id, fragment.physical_rows,
               limits::kFragmentRows);
}

Result<DataFile> ParseDataFile(std::string_view message) {
  DataFile file;
  for (proto::Reader reader(message); reader.Next();) {
    if (reader.Is(1)) file.path = reader.Text();
    if (reader.Is(2)) reader.Integers(file.fields);
    if (reader.Is(3)) reader.Integers(file.columns);
    if (reader.Is(4)) file.major_version = static_cast<int>(reader.Integer());
    if (reader.Is(5)) file.minor_version = static_cast<int>(reader.Integer());
    if (reader.Is(6)) file.size = reader.Count(kLargestCount);
    if (reader.Is(7)) file.place.base_id = reader.Count(UINT32_MAX);
    reader.Keep(file.other);
  }
  if (file.path.empty() || !IsUtf8(file.path) ||
      (!file.fields.empty() && std::ranges::max(file.fields) > limits::kFieldId)) {
    return Corrupt("a data file has an impossible name or field");
  }
  return file;
}

DeletionFile ParseDeletionFile(std::string_view message) {
  DeletionFile file;
  for (proto::Reader reader(message); reader.Next();) {
    if (reader.Is(1)) file.is_bitmap = reader.Integer() == 1;
    if (reader.Is(2)) file.read_version = reader.Integer();
    if (reader.Is(3)) file.id = reader.Integer();
    if (reader.Is(4)) file.count = reader.Count(kLargestCount);
    if (reader.Is(7)) file.place.base_id = reader.Count(UINT32_MAX);
    if (reader.Is(8)) file.in_manifest = reader.Text();
    reader.Keep(file.other);
  }
  return file;
}

constexpr uint32_t kFurtherPartsField = 2001;
constexpr uint32_t kKeyBoundsField = 2002;

KeyBounds ParseKeyBounds(std::string_view message) {
  KeyBounds bounds;
  for (proto::Reader reader(message); reader.Next();) {
    if (reader.Is(1)) reader.Integers(bounds.leaves);
    if (reader.Is(2)) bounds.type = reader.Text();
    if (reader.Is(3)) bounds.least = reader.Text();
    if (reader.Is(4)) bounds.greatest = reader.Text();
    if (reader.Is(5)) bounds.units = reader.Text();
  }
  return bounds;
}

void WriteKeyBounds(proto::Writer& message, const KeyBounds& bounds) {
  proto::Writer writer(message, kKeyBoundsField);
  writer.add_packed_int32(1, bounds.leaves.begin(), bounds.leaves.end());
  writer.add_string(2, bounds.type);
  writer.add_string(3, bounds.least);
  writer.add_string(4, bounds.greatest);
  if (!bounds.units.empty()) writer.add_string(5, bounds.units);
}

Result<Fragment> ParseFragment(std::string_view message) {
  Fragment fragment;
  for (proto::Reader reader(message); reader.Next();) {
    if (reader.Is(1)) fragment.id = reader.Integer();
    if (reader.Is(2)) {
      ARROW_ASSIGN_OR_RAISE(fragment.files.emplace_back(), ParseDataFile(reader.Text()));
    }
    if (reader.Is(3)) fragment.deletions = ParseDeletionFile(reader.Text());
    if (reader.Is(4)) fragment.physical_rows = reader.Count(kLargestCount);
    if (reader.Is(kFurtherPartsField)) fragment.further_parts = reader.Count(kLargestCount);
    if (reader.Is(kKeyBoundsField)) fragment.bounds.push_back(ParseKeyBounds(reader.Text()));
    reader.Keep(fragment.other);
  }
  ARROW_RETURN_NOT_OK(CheckRows(fragment));
  if (fragment.files.empty() || fragment.live_rows() < 0) {
    return Corrupt("fragment {} has no data file, or more deleted rows than rows", fragment.id);
  }
  return fragment;
}

// What no single fragment shows.
Status CheckFragments(Manifest& manifest) {
  std::vector<uint64_t> ids;
  ids.reserve(manifest.fragments.size());
  int64_t bytes = 0;
  for (const Fragment& fragment : manifest.fragments) {
    ids.push_back(fragment.id);
    for (const DataFile& file : fragment.files) bytes = std::min(bytes + file.size, kLargestCount);
  }
  if (bytes == kLargestCount) return Corrupt("its data files have an impossible size");
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  if (const auto twice = std::ranges::adjacent_find(ids); twice != ids.end()) {
    return Corrupt("two fragments have the id {}", *twice);
  }
  if (!ids.empty() && ids.back() > kLargestCount) return Corrupt("a fragment has an impossible id");
  if (manifest.max_fragment_id && !ids.empty()) {
    manifest.max_fragment_id = std::max(*manifest.max_fragment_id, ids.back());
  }
  return Status::OK();
}

// A section is a 32-bit length and a message.
Result<std::string_view> SectionAt(ByteSpan body, uint64_t position) {
  if (body.size() < 4 || position > body.size() - 4 ||
      Load<uint32_t>(body.data() + position) > body.size() - 4 - position) {
    return Corrupt("the manifest is cut short");
  }
  return AsText(body.subspan(position + 4, Load<uint32_t>(body.data() + position)));
}

// Of a whole manifest, apart from the place of this checksum.
uint64_t FileChecksum(ByteSpan content) {
  return Checksum(content.first(content.size() - kFooterBytes - 8),
                  Checksum(content.last(kFooterBytes)));
}

Status CheckSeal(ByteSpan content) {
  if (content.size() < kManifestTailBytes) return Status::OK();
  const std::string_view tail = AsText(content.last(kManifestTailBytes));
  if (!tail.substr(kSealTag.size()).starts_with(file::kSealMark) && !tail.starts_with(kSealTag)) {
    return Status::OK();
  }
  if (FileChecksum(content) == Load<uint64_t>(content.last(kFooterBytes + 8).data())) {
    return Status::OK();
  }
  return Corrupt("the manifest does not match its checksum");
}

Result<std::string_view> MessageOf(ByteSpan content) {
  const ByteSpan body = content.first(content.size() - kFooterBytes);
  ARROW_ASSIGN_OR_RAISE(const auto message, SectionAt(body, Load<uint64_t>(&content[body.size()])));
  if (message.data() + message.size() == AsText(body).data() + body.size()) return message;
  return Corrupt("the manifest's length is wrong");
}

// The entries with which a manifest's message starts, if those are fields of the schema.
std::string_view LeadingFields(std::string_view message) {
  size_t size = 0;
  for (protozero::pbf_reader reader(message.data(), message.size());
       reader.next() && reader.tag() == 1; size = message.size() - reader.length()) {
    reader.skip();
  }
  return message.substr(0, size);
}

// Empty at the end.
std::string_view NextFragment(proto::Reader& manifest) {
  return manifest.Next(2) ? manifest.Text() : std::string_view();
}

Status ParseField(proto::Reader& reader, ByteSpan body, Manifest& manifest, file::Schema& schema,
                  std::vector<std::string_view>& fields) {
  if (reader.Is(1)) fields.push_back(reader.Text());
  if (reader.Is(3)) manifest.version = reader.Integer();
  if (reader.Is(5)) reader.MapEntry(schema.metadata);
  if (reader.Is(6)) return SectionAt(body, reader.Integer()).Value(&manifest.index_section);
  if (reader.Is(7)) {
    const std::string_view time = reader.Text();
    manifest.timestamp =
        TimePoint(seconds(std::min<uint64_t>(proto::IntegerField(time, 1), kLatestSecond)) +
                  nanoseconds(proto::IntegerField(time, 2) % 1'000'000'000));
  }
  if (reader.Is(9)) manifest.reader_flags = reader.Integer();
  if (reader.Is(10)) manifest.writer_flags = reader.Integer();
  if (reader.Is(11)) manifest.max_fragment_id = reader.Count(kLargestCount);
  if (reader.Is(12)) manifest.transaction_file = reader.Text();
  if (reader.Is(15)) manifest.file_version = proto::TextField(reader.Text(), 2);
  if (reader.Is(19)) reader.MapEntry(manifest.table_metadata);
  // The field moved between Lance releases.
  if (reader.Is(21) || reader.Is(23)) {
    return SectionAt(body, reader.Integer()).Value(&manifest.inline_transaction);
  }
  // Next row id, configuration, base paths and branch.
  if (reader.Is(14) || reader.Is(16) || reader.Is(18) || reader.Is(20)) reader.Keep(manifest.other);
  return Status::OK();
}

void WriteDataFile(proto::Writer& message, const DataFile& file) {
  std::string encoded;
  proto::Writer writer(encoded);
  writer.add_string(1, file.path);
  writer.add_packed_int32(2, file.fields.begin(), file.fields.end());
  writer.add_packed_int32(3, file.columns.begin(), file.columns.end());
  writer.add_uint32(4, file.major_version);
  writer.add_uint32(5, file.minor_version);
  writer.add_uint64(6, file.size);
  if (file.place.base_id) writer.add_uint32(7, *file.place.base_id);
  proto::WriteText(message, 2, encoded.append(file.other));
}

void WriteDeletionFile(proto::Writer& message, const DeletionFile& file) {
  std::string encoded;
  proto::Writer writer(encoded);
  writer.add_enum(1, file.is_bitmap ? 1 : 0);
  writer.add_uint64(2, file.read_version);
  writer.add_uint64(3, file.id);
  writer.add_uint64(4, file.count);
  if (file.place.base_id) writer.add_uint32(7, *file.place.base_id);
  if (!file.in_manifest.empty()) proto::WriteText(writer, 8, file.in_manifest);
  proto::WriteText(message, 3, encoded.append(file.other));
}

// All but the fields of a schema that has them stored.
std::string SerializeMessage(const Manifest& manifest) {
  std::string encoded;
  proto::Writer message(encoded);
  if (manifest.schema.stored_fields() == nullptr)
    file::WriteFields(message, 1, manifest.schema->fields);
  for (const Fragment& fragment : manifest.fragments)
    WriteFragment(message, 2, fragment, FragmentDetail::kAll);
  message.add_uint64(3, manifest.version);
  proto::Write(message, 5, manifest.schema.WithMetadata().metadata);
  if (!manifest.index_section.empty()) message.add_uint64(6, 0);
  {
    const auto whole = std::chrono::floor<seconds>(manifest.timestamp);
    proto::Writer time(message, 7);
    time.add_int64(1, whole.time_since_epoch().count());
    time.add_int64(2, (manifest.timestamp - whole).count());
  }
  message.add_uint64(9, manifest.reader_flags);
  message.add_uint64(10, manifest.writer_flags);
  if (manifest.max_fragment_id) message.add_uint64(11, *manifest.max_fragment_id);
  message.add_string(12, manifest.transaction_file);
  {
    proto::Writer writer(message, 13);
    writer.add_string(1, "lance-nd-cpp");
    writer.add_string(2, LANCE_ND_VERSION);
  }
  {
    proto::Writer format(message, 15);
    format.add_string(1, "lance");
    format.add_string(2, manifest.file_version);
  }
  proto::Write(message, 19, manifest.table_metadata);
  return encoded.append(manifest.other);
}

}  // namespace

std::string DeletionFile::name(uint64_t fragment_id) const {
  return fmt::format("{}{}/{}-{}-{}.{}", place.root, kDeletionFolder, fragment_id, read_version, id,
                     is_bitmap ? "bin" : "arrow");
}

void Fragment::Forget(std::span<const int32_t> leaves) {
  const std::unordered_set<int32_t> ids(leaves.begin(), leaves.end());
  for (DataFile& file : files) {
    for (size_t index = std::min(file.fields.size(), file.columns.size()); index-- > 0;) {
      if (!ids.contains(file.fields[index])) continue;
      file.fields.erase(file.fields.begin() + index);
      file.columns.erase(file.columns.begin() + index);
    }
  }
  std::erase_if(files, [](const DataFile& file) { return file.fields.empty(); });
  DropBounds([&](int32_t id) { return ids.contains(id); });
}

void Fragment::DropBounds(const std::function<bool(int32_t)>& is_gone) {
  std::erase_if(bounds,
                [&](const KeyBounds& one) { return std::ranges::any_of(one.leaves, is_gone); });
}

void Fragment::Supersede(DataFile newer) {
  Forget(newer.fields);
  files.push_back(std::move(newer));
}

std::vector<std::string> Fragment::FileNames() const {
  std::vector<std::string> names;
  names.reserve(files.size() + 1);
  for (const DataFile& file : files) names.push_back(file.name());
  if (has_deletion_file()) names.push_back(deletions->name(id));
  return names;
}

std::string Fragment::DataKey() const {
  std::string key;
  for (const DataFile& file : files) key += file.path;
  return key;
}

std::string_view OperationName(Operation operation) {
  constexpr std::array<std::string_view, 20> kNames = {
      "unknown", "create", "overwrite", "append",    "delete",  "compact", "restore",
      "alter",   "update", "index",     "configure", "reserve", "sync",    "purge",
      "repair",  "rename", "drop",      "replace",   "rules",   "copy"};
  const auto number = static_cast<size_t>(operation);
  return kNames[number < kNames.size() ? number : 0];
}

int64_t Manifest::CountRows() const {
  int64_t rows = 0;
  for (const Fragment& fragment : fragments)
    rows += std::max<int64_t>(fragment.live_rows() - fragment.further_parts, 0);
  return rows;
}

int32_t Manifest::NextFieldId() const {
  int32_t highest = -1;
  file::ForEachField(schema->fields,
                     [&](const file::Field& field) { highest = std::max(highest, field.id); });
  // A data file may still list a field that the schema has dropped.
  for (const Fragment& fragment : fragments) {
    for (const DataFile& file : fragment.files) {
      for (const int32_t id : file.fields) highest = std::max(highest, id);
    }
  }
  return highest + 1;
}

uint64_t Manifest::NewFragmentId() {
  if (!max_fragment_id) {
    for (const Fragment& fragment : fragments) {
      max_fragment_id = std::max(max_fragment_id.value_or(0), fragment.id);
    }
  }
  max_fragment_id = max_fragment_id ? *max_fragment_id + 1 : 0;
  return *max_fragment_id;
}

void WriteFragment(proto::Writer& message, uint32_t number, const Fragment& fragment,
                   FragmentDetail detail) {
  std::string encoded;
  proto::Writer writer(encoded);
  writer.add_uint64(1, fragment.id);
  for (const DataFile& file : fragment.files) WriteDataFile(writer, file);
  if (fragment.deletions) WriteDeletionFile(writer, *fragment.deletions);
  writer.add_uint64(4, fragment.physical_rows);
  if (fragment.further_parts > 0) writer.add_uint64(kFurtherPartsField, fragment.further_parts);
  if (detail == FragmentDetail::kAll) {
    for (const KeyBounds& bounds : fragment.bounds) WriteKeyBounds(writer, bounds);
  }
  proto::WriteText(message, number, encoded.append(fragment.other));
}

std::optional<Summary> ParseSummary(ByteSpan tail) {
  if (tail.size() < kManifestTailBytes) return std::nullopt;
  const ByteSpan seal = tail.last(kSealBytes + kFooterBytes);
  if (!AsText(seal).starts_with(file::kSealMark) ||
      static_cast<uint32_t>(Checksum(seal.first(kSummaryBytes))) !=
          Load<uint32_t>(&seal[kSummaryBytes])) {
    return std::nullopt;
  }
  const nanoseconds time = std::clamp<nanoseconds>(
      nanoseconds(Load<int64_t>(&seal[8])), seconds(kEarliestSecond), seconds(kLatestSecond));
  const auto count_at = [&](size_t position) {
    return std::clamp<int64_t>(Load<int64_t>(&seal[position]), 0, kLargestCount);
  };
  return Summary{TimePoint(time), count_at(16), Load<Operation>(&seal[48]),
                 Change{count_at(24), count_at(32), Load<uint64_t>(&seal[40])}};
}

Result<Manifest> ParseManifest(ByteSpan content, SchemaUse schema_use, ByteSpan known) {
  if (content.size() < kFooterBytes || !AsText(content).ends_with(file::kMagic)) {
    return Corrupt("this is not a Lance manifest, or it is cut short");
  }
  ARROW_RETURN_NOT_OK(CheckSeal(content));
  const ByteSpan body = content.first(content.size() - kFooterBytes);
  ARROW_ASSIGN_OR_RAISE(const std::string_view message, MessageOf(content));
  ARROW_ASSIGN_OR_RAISE(const std::string_view known_message,
                        known.empty() ? std::string_view() : MessageOf(known));
  return proto::Parse("the manifest", [&]() -> Result<Manifest> {
    Manifest manifest{.file_version = ""};
    auto schema = std::make_shared<file::Schema>();
    std::vector<std::string_view> fields;
    proto::Reader known_fragments(known_message);
    const std::optional<Summary> summary = ParseSummary(content);
    if (summary) manifest.operation = summary->operation;
    const bool is_deferred = schema_use == SchemaUse::kDefer && manifest.is_ours();
    const std::string_view deferred = is_deferred ? LeadingFields(message) : "";
    for (proto::Reader reader(message.substr(deferred.size())); reader.Next();) {
      if (!reader.Is(2)) {
        ARROW_RETURN_NOT_OK(ParseField(reader, body, manifest, *schema, fields));
      } else if (const auto fragment = reader.Text();
                 fragment != NextFragment(known_fragments) || fragment.empty()) {
        ARROW_ASSIGN_OR_RAISE(manifest.fragments.emplace_back(), ParseFragment(fragment));
      } else {
        ++manifest.fragments_left_out;
      }
    }
    ARROW_RETURN_NOT_OK(CheckFragments(manifest));
    if (is_deferred) {
      if (!fields.empty()) return Corrupt("its fields do not come first");
      manifest.schema = SharedSchema::Stored(std::string(deferred), std::move(schema->metadata));
      return manifest;
    }
    if (schema_use != SchemaUse::kSkip) {
      ARROW_ASSIGN_OR_RAISE(schema->fields, file::ParseFields(fields));
    }
    manifest.schema = std::move(schema);
    return manifest;
  });
}

Status CheckLimits(const Manifest& manifest, size_t serialized_bytes) {
  if (serialized_bytes > limits::kManifestBytes) {
    return InvalidArgument("the manifest would pass 2 GiB; use larger fragments, or two tables");
  }
  if (manifest.max_fragment_id > UINT32_MAX) return InvalidArgument("no fragment ids are left");
  Status status = file::CheckLimits(manifest.schema->fields);
  for (const Fragment& fragment : manifest.fragments) status &= CheckRows(fragment);
  return status.ok() ? status : InvalidArgument("after this change, {}", status.message());
}

Bytes SerializeManifest(const Manifest& manifest, const CommitNote& note) {
  Bytes content;
  if (!manifest.index_section.empty()) {
    content.Put(static_cast<uint32_t>(manifest.index_section.size()));
    content.Append(AsBytes(manifest.index_section));
  }
  const uint64_t position = content.size();
  const std::string message = SerializeMessage(manifest) + NoteField(note);
  const std::string* stored = manifest.schema.stored_fields();
  const ByteSpan fields = stored != nullptr ? AsBytes(*stored) : ByteSpan();
  content.Reserve(position + 4 + fields.size() + message.size() + kManifestTailBytes);
  content.Put(static_cast<uint32_t>(fields.size() + message.size() + kSealTag.size() + kSealBytes));
  content.Append(fields);
  content.Append(AsBytes(message));

  content.Append(AsBytes(kSealTag));
  content.Append(AsBytes(file::kSealMark));
  content.Put<int64_t>(manifest.timestamp.time_since_epoch().count());
  content.Put(manifest.CountRows());
  content.Put(manifest.change.rows_added);
  content.Put(manifest.change.rows_removed);
  content.Put(manifest.change.restored_version);
  content.Put(manifest.operation);
  content.Put(static_cast<uint32_t>(Checksum(content.span().last(kSummaryBytes))));
  const size_t checksum_position = content.size();
  content.AppendZeros(8);

  content.Put(position);
  content.Put<uint16_t>(0);
  content.Put<uint16_t>(2);
  content.Append(AsBytes(file::kMagic));
  Save(content.data() + checksum_position, FileChecksum(content.span()));
  return content;
}

}  // namespace lance_nd::table
