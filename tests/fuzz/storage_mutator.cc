#include "storage_mutator.h"

#include <array>
#include <vector>

#include "file/container.h"
#include "file/pages/page.h"
#include "file/proto.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// All that this knows of checksums is in docs/format.md.
namespace lance_nd::fuzz {
namespace {

using protozero::pbf_wire_type;

template <typename T>
T NumberAt(std::string_view bytes, size_t position) {
  const bool fits = bytes.size() >= sizeof(T) && position <= bytes.size() - sizeof(T);
  return fits ? Load<T>(AsBytes(bytes).data() + position) : 0;
}

// `place` is a part of a string that may be changed.
template <typename T>
void Overwrite(std::string_view place, T number) {
  if (place.size() >= sizeof(T)) std::memcpy(const_cast<char*>(place.data()), &number, sizeof(T));
}

template <typename T>
void AppendNumber(std::string& bytes, T number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof(T));
}

std::string_view Part(std::string_view bytes, uint64_t position, uint64_t size) {
  return position > bytes.size() ? std::string_view() : bytes.substr(position, size);
}

// Each field whole, with its tag. Empty if this is no message.
std::vector<std::string> SplitFields(std::string_view message) {
  const auto split = [&]() -> Result<std::vector<std::string>> {
    std::vector<std::string> fields;
    for (proto::Reader reader(message); reader.Next();) reader.Keep(fields.emplace_back());
    return fields;
  };
  return proto::Parse("", split).ValueOr(std::vector<std::string>());
}

// What may stand in the place of a type or a name, and mean something else. Empty for other text.
std::span<const std::string_view> WordsLike(std::string_view text) {
  static const std::vector<std::string_view> kTypes = {"struct",
                                                       "list",
                                                       "large_list",
                                                       "list.struct",
                                                       "null",
                                                       "bool",
                                                       "int8",
                                                       "int16",
                                                       "int32",
                                                       "uint32",
                                                       "int64",
                                                       "uint64",
                                                       "halffloat",
                                                       "float",
                                                       "double",
                                                       "string",
                                                       "binary",
                                                       "large_string",
                                                       "date32:day",
                                                       "timestamp:ns:-",
                                                       "duration:s",
                                                       "decimal:128:9:2",
                                                       "fixed_size_binary:4",
                                                       "fixed_size_binary:2000000000",
                                                       "fixed_size_list:int16:2",
                                                       "dict:string:int8:false",
                                                       "dict:float:int16:false"};
  static const std::vector<std::string_view> kNames = {"v",
                                                       "id",
                                                       "item",
                                                       "values",
                                                       "dim_names",
                                                       "dim_sizes",
                                                       "attrs",
                                                       "min",
                                                       "max",
                                                       "source_file",
                                                       "source_size",
                                                       "__global_attrs__",
                                                       "__stats__:v",
                                                       "__stats__memory",
                                                       "lance_nd_encoding"};
  static const std::vector<std::string_view> kKeys = {
      "ARROW:extension:metadata", "lance_nd:name",       "lance_nd:raw",
      "lance_nd:stats",           "lance_nd:commits",    "lance_nd:withheld",
      "lance_nd:withheld_file",   "lance_nd:clustered",  "lance_nd:bans",
      "lance_nd:sort_by.0",       "lance_nd:order_by.0", "lance_nd:target_fragment_bytes"};
  for (const auto* words : {&kTypes, &kNames, &kKeys}) {
    if (std::ranges::count(*words, text) > 0) return *words;
  }
  return {};
}

struct Footer {
  explicit Footer(std::string_view file)
      : bytes(file.substr(file.size() - std::min(file.size(), file::kFooterBytes))),
        metadata_start(NumberAt<uint64_t>(bytes, 0)) {
    const auto entries = [&](size_t position, size_t count) {
      const auto table = Part(file, NumberAt<uint64_t>(bytes, position),
                              uint64_t{16} * NumberAt<uint32_t>(bytes, count));
      std::vector<std::string_view> parts;
      for (size_t at = 0; at + 16 <= table.size() && parts.size() < kMostEntries; at += 16) {
        parts.push_back(
            Part(file, NumberAt<uint64_t>(table, at), NumberAt<uint64_t>(table, at + 8)));
      }
      return parts;
    };
    columns = entries(8, 28);
    globals = entries(16, 24);
  }

  static constexpr size_t kMostEntries = 256;
  std::string_view bytes;
  uint64_t metadata_start;
  std::vector<std::string_view> columns, globals;
};

void ResealChunks(std::string_view layout_message, std::string_view table,
                  std::string_view chunks) {
  const auto layout = file::PageLayout::Parse(layout_message);
  if (!layout.ok() || layout->kind != file::PageLayout::Kind::kMiniBlock) return;
  const size_t word = layout->large_chunks ? 4 : 2;
  for (size_t at = 0, slot = 0; table.size() > word && at + word <= table.size(); at += word) {
    const uint64_t entry = LoadUnsigned(AsBytes(table).data() + at, word);
    const size_t covered = (entry >> 4) * 8;
    if (covered + 8 > chunks.size()) return;
    Overwrite(chunks.substr(covered), Checksum(AsBytes(chunks).first(covered), slot));
    chunks.remove_prefix(covered + 8);
    slot += size_t{1} << (entry & 15);
  }
}

void ResealPage(std::string_view file, std::string_view page) {
  const std::string_view checksums = proto::TextField(page, file::kPageChecksumsField);
  if (checksums.empty()) return;
  std::array<std::vector<uint64_t>, 2> positions_and_sizes;
  for (proto::Reader reader(page); reader.Next();) {
    reader.number() <= 2 ? reader.Integers(positions_and_sizes[reader.number() - 1])
                         : reader.Skip();
  }
  const auto& [positions, sizes] = positions_and_sizes;
  if (positions.size() != sizes.size()) return;
  const auto buffer = [&](size_t index) { return Part(file, positions[index], sizes[index]); };
  const std::string_view any = proto::TextField(proto::TextField(proto::TextField(page, 4), 2), 1);
  if (sizes.size() > 1) ResealChunks(proto::TextField(any, 2), buffer(0), buffer(1));
  for (size_t index = 0; index < sizes.size(); ++index) {
    Overwrite(Part(checksums, 4 * index, 4), file::BufferChecksum(AsBytes(buffer(index))));
  }
}

void ResealDataFile(std::string& file) {
  const Footer footer(file);
  if (footer.globals.size() != 2 || footer.globals[1].size() != file::kSealBytes) return;
  for (const std::string_view column : footer.columns) {
    ARROW_UNUSED(proto::Parse("", [&] {
      for (proto::Reader reader(column); reader.Next();) {
        reader.number() == 2 ? ResealPage(file, reader.Text()) : reader.Skip();
      }
      return Status::OK();
    }));
  }
  const std::string_view seal = footer.globals[1];
  Overwrite(seal.substr(8), Checksum(AsBytes(footer.globals[0])));
  Overwrite(seal.substr(16), Checksum(AsBytes(Part(file, footer.metadata_start, file.size()))));
}

constexpr size_t kManifestFooterBytes = 16;

void ResealManifest(std::string& file) {
  constexpr size_t kSummaryBytes = 52;
  constexpr size_t kSealAndFooter = 64 + kManifestFooterBytes;
  if (file.size() < kSealAndFooter) return;
  const std::string_view seal = Part(file, file.size() - kSealAndFooter, kSealAndFooter);
  if (!seal.starts_with(file::kSealMark)) return;
  Overwrite(seal.substr(kSummaryBytes),
            static_cast<uint32_t>(Checksum(AsBytes(seal).first(kSummaryBytes))));
  const ByteSpan all = AsBytes(file);
  Overwrite(seal.substr(kSummaryBytes + 4),
            Checksum(all.first(all.size() - kManifestFooterBytes - 8),
                     Checksum(all.last(kManifestFooterBytes))));
}

}  // namespace

uint64_t Mutator::NumberNear(uint64_t number) {
  switch (Below(4)) {
    case 0:
      return number + Below(5) - 2;
    case 1:
      return Below(17);
    case 2:
      return (uint64_t{1} << Below(64)) - Below(3);
    default:
      return number ^ (uint64_t{1} << Below(12));
  }
}

void Mutator::MutateBytes(std::string& bytes) {
  constexpr size_t kRoom = 64;
  const size_t size = bytes.size();
  bytes.resize(size + kRoom);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

void Mutator::MutateInPlace(std::string& bytes, size_t end) {
  const size_t start = Below(std::min(end, bytes.size()));
  const size_t size = std::min(size_t{4} << Below(4), bytes.size() - start);
  if (size > 0) LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(&bytes[start]), size, size);
}

void Mutator::MutateMessage(std::string& message) {
  std::vector<std::string> fields = SplitFields(message);
  if (fields.empty() || OneIn(40)) return MutateBytes(message);
  // Large fields have more inside them.
  const auto pick = [&] { return Below(fields.size()); };
  const auto size_of = [&](size_t index) { return fields[index].size(); };
  std::string& field = fields[OneIn(2) ? pick() : std::ranges::max({pick(), pick()}, {}, size_of)];
  const std::string before = std::exchange(field, "");
  protozero::pbf_reader reader(before);
  reader.next();
  const uint32_t number = OneIn(24) ? 1 + Below(24) : reader.tag();
  if (OneIn(16)) {
    field = std::array{std::string(), before + before, before + fields[pick()]}[Below(3)];
  } else if (reader.wire_type() == pbf_wire_type::varint) {
    proto::Writer(field).add_uint64(number, NumberNear(reader.get_uint64()));
  } else if (reader.wire_type() == pbf_wire_type::length_delimited) {
    std::string inner = reader.get_string();
    if (const auto words = WordsLike(inner); !words.empty() && !OneIn(4)) {
      inner = words[Below(words.size())];
    } else {
      MutateMessage(inner);
    }
    proto::Writer(field).add_bytes(number, inner);
  } else {
    MutateBytes(field = before);
  }
  message.clear();
  for (const std::string& one : fields) message += one;
}

// Writes anew all that follows the pages, with the schema or one column changed.
void Mutator::MutateMetadata(std::string& file) {
  const Footer footer(file);
  if (footer.columns.empty() || footer.globals.empty()) return MutateBytes(file);
  std::vector<std::string> columns(footer.columns.begin(), footer.columns.end());
  std::vector<std::string> globals(footer.globals.begin(), footer.globals.end());
  MutateMessage(OneIn(6) ? globals[0] : columns[Below(columns.size())]);

  const size_t first = footer.globals[0].empty() ? 0 : footer.globals[0].data() - file.data();
  std::string mutant = file.substr(0, first);
  const auto append = [&](const std::vector<std::string>& parts, size_t alignment) {
    std::string table;
    for (const std::string& part : parts) {
      mutant.resize(RoundUp(mutant.size(), alignment));
      AppendNumber(table, mutant.size());
      AppendNumber(table, part.size());
      mutant += part;
    }
    return table;
  };
  const std::string global_table = append(globals, file::kBufferAlignment);
  const size_t metadata_start = mutant.size();
  const std::string column_table = append(columns, 1);
  const size_t tables_start = mutant.size();
  mutant += column_table + global_table;
  for (const size_t position : {metadata_start, tables_start, tables_start + column_table.size()}) {
    AppendNumber(mutant, position);
  }
  file = mutant.append(Part(footer.bytes, 24, file::kFooterBytes));
}

void Mutator::MutateDataFile(std::string& file) {
  if (OneIn(2)) {
    MutateMetadata(file);
  } else if (OneIn(16)) {
    MutateBytes(file);
  } else {
    MutateInPlace(file, OneIn(8) ? file.size() : Footer(file).metadata_start);
  }
  if (!OneIn(32)) ResealDataFile(file);
}

void Mutator::MutateManifest(std::string& file) {
  const std::string footer = file.substr(file.size() - std::min(file.size(), kManifestFooterBytes));
  const auto position = NumberAt<uint64_t>(footer, 0);
  if (position >= file.size() || OneIn(16)) {
    MutateInPlace(file, file.size());
  } else {
    std::string message(Part(file, position + 4, NumberAt<uint32_t>(file, position)));
    MutateMessage(message);
    file.resize(position);
    AppendNumber(file, static_cast<uint32_t>(message.size()));
    file += message + footer;
  }
  if (!OneIn(32)) ResealManifest(file);
}

size_t Deliver(std::string_view mutant, uint8_t* data, size_t size, size_t max_size) {
  if (mutant.empty() || mutant.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  std::ranges::copy(mutant, data);
  return mutant.size();
}

std::string_view DescriptorOf(std::string_view data_file) {
  const Footer footer(data_file);
  return footer.globals.empty() ? std::string_view() : footer.globals[0];
}

}  // namespace lance_nd::fuzz
