#include "file/file_reader.h"

#include <unordered_set>

#include "base/exceptions.h"
#include "file/container.h"

namespace lance_nd::file {
namespace {

// From a disk, enough for the metadata of a narrow file. From afar, also for the tiny pages, which
// lie last. A small file is read whole: its pages are too small to fetch singly.
int64_t FirstReadBytes(int64_t size, size_t columns, bool is_remote) {
  constexpr int64_t kSmallFileBytes = 256 << 10;
  if (!is_remote) return size <= kSmallFileBytes ? size : 8 << 10;
  // A column takes about 300 bytes of metadata a page. Of thousands, few are wanted.
  const auto count = static_cast<int64_t>(columns);
  const int64_t tail = (128 << 10) + std::min(1536 * count, (1 << 20) + 400 * count);
  return size <= tail + 2 * kSmallFileBytes ? size : tail;
}

template <typename Body>
auto Guarded(std::string_view place, const Body& body) {
  return At(place, RunCatching(body));
}

Status BrokenSeal() { return Corrupt("the metadata does not match its checksum"); }

Result<Range> StretchOf(uint64_t position, uint64_t size, uint64_t file_size) {
  if (position > file_size || size > file_size - position) {
    return Corrupt("a buffer lies outside the file");
  }
  return Range{static_cast<int64_t>(position), static_cast<int64_t>(position + size)};
}

Result<StoredPage> ParsePage(std::string_view message, int64_t first_row, int64_t file_size) {
  StoredPage page;
  std::vector<uint64_t> positions;
  std::vector<uint64_t> sizes;
  uint64_t rows = 0;
  for (proto::Reader reader(message); reader.Next();) {
    if (reader.Is(1)) reader.Integers(positions);
    if (reader.Is(2)) reader.Integers(sizes);
    if (reader.Is(3)) rows = reader.Integer();
    if (reader.Is(4)) {
      const std::string_view any = proto::TextField(proto::TextField(reader.Text(), 2), 1);
      page.layout = proto::TextField(any, 2);
    }
    if (reader.Is(kPageChecksumsField)) {
      const ByteSpan packed = AsBytes(reader.Text());
      page.checksums.reserve(packed.size() / 4);
      for (size_t at = 0; at + 4 <= packed.size(); at += 4) {
        page.checksums.push_back(Load<uint32_t>(packed.data() + at));
      }
    }
    if (reader.Is(kPageDecodedBytesField)) {
      page.decoded_bytes = static_cast<int64_t>(reader.Integer() % (uint64_t{1} << 48));
    }
  }
  if (positions.size() != sizes.size() || rows > UINT32_MAX ||
      (!page.checksums.empty() && page.checksums.size() != sizes.size())) {
    return Corrupt("a page's description contradicts itself");
  }
  page.buffers.reserve(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(page.buffers.emplace_back(),
                          StretchOf(positions[i], sizes[i], file_size));
  }
  if (page.stored_bytes() > file_size) return Corrupt("the buffers of a page overlap");
  page.rows = {first_row, first_row + static_cast<int64_t>(rows)};
  return page;
}

// The pages in the metadata of a column, apart from those without rows.
Result<ColumnPages> ParsePages(ByteSpan message, int64_t file_size) {
  return proto::Parse("a column's metadata", [&]() -> Result<ColumnPages> {
    ColumnPages pages;
    for (proto::Reader reader(AsText(message)); reader.Next(2);) {
      const int64_t first_row = pages.empty() ? 0 : pages.back().rows.end;
      ARROW_ASSIGN_OR_RAISE(StoredPage page, ParsePage(reader.Text(), first_row, file_size));
      if (page.rows.size() > 0) pages.push_back(std::move(page));
    }
    return pages;
  });
}

// From the page of the first of the rows to that of the last.
std::span<const StoredPage> PagesAround(const ColumnPages& pages, RangeSpan rows) {
  if (rows.empty()) return {};
  const auto last = PageOfRow(pages, rows.back().end - 1);
  return {PageOfRow(pages, rows.front().begin), last == pages.end() ? last : last + 1};
}

}  // namespace

ColumnPages::const_iterator PageOfRow(const ColumnPages& pages, int64_t row) {
  return std::ranges::upper_bound(pages, row, {},
                                  [](const StoredPage& page) { return page.rows.end; });
}

Result<std::shared_ptr<const FileReader>> FileReader::Open(store::Store& store,
                                                           const std::string& name,
                                                           int64_t expected_size, size_t columns,
                                                           SealUse seal_use) {
  auto reader = std::make_shared<FileReader>();
  reader->place_ = store.uri() + "/" + name;
  ARROW_ASSIGN_OR_RAISE(reader->input_, store.Open(name, expected_size));
  reader->bytes_ = FileBytes(reader->input_.get(), reader->input_->size(), store.is_remote());
  if (expected_size > 0 && reader->size() != expected_size) {
    return Corrupt("{} has {} bytes, but should have {}", reader->place_, reader->size(),
                   expected_size);
  }
  const int64_t first_read_bytes = FirstReadBytes(reader->size(), columns, store.is_remote());
  ARROW_RETURN_NOT_OK(
      Guarded(reader->place_, [&] { return reader->ReadTail(first_read_bytes, seal_use); }));
  return reader;
}

Status FileReader::HoldTail(int64_t start) {
  tail_start_ = start - start % static_cast<int64_t>(kBufferAlignment);
  ARROW_RETURN_NOT_OK(bytes_.HoldTail(tail_start_));
  tail_ = bytes_.At({tail_start_, size()});
  if (tail_start_ == 0) {
    bytes_.LetGoOfFile();
    input_.reset();
  }
  return Status::OK();
}

Status FileReader::ReadTail(int64_t first_read_bytes, SealUse seal_use) {
  ARROW_RETURN_NOT_OK(HoldTail(size() - first_read_bytes));
  if (tail_.size() < kFooterBytes || !AsText(tail_).ends_with(kMagic)) {
    return Corrupt("this is not a Lance data file, or it is cut short");
  }
  std::array<uint8_t, kFooterBytes> footer{};
  std::ranges::copy(tail_.last(kFooterBytes), footer.begin());
  const int major_version = Load<uint16_t>(&footer[32]);
  minor_version_ = Load<uint16_t>(&footer[34]);
  const auto metadata_start = Load<int64_t>(footer.data());
  const Status version =
      major_version == kMajorVersion && minor_version_ >= 1
          ? Status::OK()
          : Error(ErrorKind::kInvalidTable,
                  "only Lance file versions from 2.1 are supported; rewrite the table as 2.2");
  if (metadata_start < 0 || metadata_start > size()) {
    return version & Corrupt("the footer is damaged");
  }
  if (const int64_t start = std::max<int64_t>(0, metadata_start - kSealBytes);
      start < tail_start_) {
    ARROW_RETURN_NOT_OK(HoldTail(start));
  }
  // The seal comes first, since a version that it contradicts is damage.
  if (seal_use == SealUse::kCheck) ARROW_RETURN_NOT_OK(CheckSeal(metadata_start));
  ARROW_RETURN_NOT_OK(version);
  ARROW_ASSIGN_OR_RAISE(column_table_,
                        TailBytes(Load<uint64_t>(&footer[8]), 16ULL * Load<uint32_t>(&footer[28])));
  if (seal_use == SealUse::kIgnore) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(
      global_table_, TailBytes(Load<uint64_t>(&footer[16]), 16ULL * Load<uint32_t>(&footer[24])));
  // Either its mark or its entry shows the seal, so no single fault can hide it.
  const bool lists_seal =
      global_table_.size() == 32 && Load<uint64_t>(&global_table_[24]) == kSealBytes;
  return lists_seal == is_sealed() ? Status::OK() : BrokenSeal();
}

Status FileReader::CheckSeal(int64_t metadata_start) {
  if (metadata_start < static_cast<int64_t>(kSealBytes)) return Status::OK();
  const ByteSpan sealed = tail_.subspan(metadata_start - kSealBytes - tail_start_);
  if (!AsText(sealed).starts_with(kSealMark)) return Status::OK();
  if (Load<uint64_t>(&sealed[16]) != Checksum(sealed.subspan(kSealBytes))) return BrokenSeal();
  seal_ = sealed.first(kSealBytes);
  return Status::OK();
}

Result<ByteSpan> FileReader::TailBytes(uint64_t position, uint64_t size) const {
  const uint64_t offset = position - tail_start_;
  if (offset > tail_.size() || size > tail_.size() - offset) {
    return Corrupt("the metadata points outside itself");
  }
  return tail_.subspan(offset, size);
}

Result<ByteSpan> FileReader::ColumnMessage(int32_t column) const {
  if (column < 0 || column >= column_table_.size() / 16) {
    return Corrupt("there is no column {}", column);
  }
  const uint8_t* entry = column_table_.data() + 16 * size_t(column);
  return TailBytes(Load<uint64_t>(entry), Load<uint64_t>(entry + 8));
}

Result<ColumnPages> FileReader::Pages(int32_t column, int64_t rows) const {
  ARROW_ASSIGN_OR_RAISE(const ByteSpan message, At(place_, ColumnMessage(column)));
  ARROW_ASSIGN_OR_RAISE(ColumnPages pages, At(place_, ParsePages(message, size())));
  const int64_t found = pages.empty() ? 0 : pages.back().rows.end;
  if (found != rows)
    return Corrupt("{}: column {} has {} rows, not {}", place_, column, found, rows);
  return pages;
}

Result<Range> FileReader::PlaceOfDescriptor() const {
  if (global_table_.empty()) return Corrupt("the file has no schema");
  return StretchOf(Load<uint64_t>(global_table_.data()), Load<uint64_t>(&global_table_[8]), size());
}

Result<std::vector<Field>> FileReader::ReadFields() const {
  const auto read = [&]() -> Result<std::vector<Field>> {
    ARROW_ASSIGN_OR_RAISE(const Range place, PlaceOfDescriptor());
    ARROW_ASSIGN_OR_RAISE(const std::vector<Bytes> descriptor, bytes_.Copy({&place, 1}));
    const ByteSpan bytes = descriptor[0].span();
    if (is_sealed() && Checksum(bytes) != Load<uint64_t>(&seal_[8])) return BrokenSeal();
    std::vector<std::string_view> messages;
    for (proto::Reader reader(proto::TextField(AsText(bytes), 1)); reader.Next(1);)
      messages.push_back(reader.Text());
    return ParseFields(messages);
  };
  return Guarded(place_, [&] { return proto::Parse("the file's schema", read); });
}

Result<bool> FileReader::HasUnusedPages() const {
  if (!is_sealed() || num_columns() == 0) return false;
  ARROW_ASSIGN_OR_RAISE(const ByteSpan last, At(place_, ColumnMessage(num_columns() - 1)));
  const uint8_t* const end = last.data() + last.size();
  const ByteSpan between(end, std::max(end, column_table_.data()));
  ARROW_ASSIGN_OR_RAISE(const ColumnPages pages, At(place_, ParsePages(between, size())));
  return !pages.empty();
}

Status FileReader::CheckEveryByte(const DamageReport& on_damaged_page,
                                  store::OutputFile* sink) const {
  if (!is_sealed()) return Status::OK();
  const int32_t columns = num_columns();
  std::vector<ColumnPages> pages(columns + 1);
  // Between the last column and their table stand the pages that belong to none.
  const uint8_t* unused = seal_.data() + kSealBytes;
  for (int32_t column = 0; column <= columns; ++column) {
    ByteSpan message(unused, std::max(unused, column_table_.data()));
    if (column < columns) {
      ARROW_ASSIGN_OR_RAISE(message, At(place_, ColumnMessage(column)));
      if (message.data() < unused) return Corrupt("{}: the columns' metadata overlap", place_);
      unused = message.data() + message.size();
    }
    ARROW_ASSIGN_OR_RAISE(pages[column], At(place_, ParsePages(message, size())));
  }

  std::vector<CheckedStretch> stretches;
  ARROW_ASSIGN_OR_RAISE(const Range schema, At(place_, PlaceOfDescriptor()));
  stretches.push_back({schema, Load<uint64_t>(&seal_[8]), UINT64_MAX});
  std::vector<std::pair<int32_t, const StoredPage*>> owners = {{columns, nullptr}};
  for (int32_t column = 0; column <= columns; ++column) {
    for (const StoredPage& page : pages[column]) {
      for (size_t buffer = 0; buffer < page.checksums.size(); ++buffer) {
        stretches.push_back({page.buffers[buffer], page.checksums[buffer], UINT32_MAX});
        owners.emplace_back(column, &page);
      }
    }
  }

  Status outside_pages;
  std::unordered_set<const StoredPage*> reported;
  const auto report = [&](std::optional<size_t> stretch, const Status& problem) {
    const auto& [column, page] = owners[stretch.value_or(0)];
    if (column == columns) {
      outside_pages &= Corrupt("{}; no row is affected", problem.message());
    } else if (reported.insert(page).second) {
      on_damaged_page(column, page->rows, At(place_, problem));
    }
  };
  const int64_t seal_start = tail_start_ + (seal_.data() - tail_.data());
  const Status streamed = CheckStretches(bytes_, seal_start, stretches, report, sink);
  if (streamed.ok() && sink != nullptr)
    ARROW_RETURN_NOT_OK(sink->Append(tail_.subspan(seal_start - tail_start_)));
  return At(place_, streamed & outside_pages);
}

void FileReader::AddBytesToFetch(const ColumnPages& pages, RangeSpan rows, Ranges& bytes) const {
  for (const StoredPage& page : PagesAround(pages, rows)) {
    const int64_t wanted = Count(Clip(rows, page.rows));
    if (wanted == 0) continue;
    // For a few rows of a large page, a second round trip to just their chunks is cheaper.
    const Ranges own =
        8 * wanted >= page.rows.size() ? page.buffers : FirstBytesToFetch(bytes_, page);
    bytes.insert(bytes.end(), own.begin(), own.end());
  }
}

void FileReader::AddBytesToSlice(const ColumnPages& pages, int64_t row, Ranges& bytes) const {
  const auto page = PageOfRow(pages, row);
  if (page == pages.end() || page->buffers.size() <= kChunksBuffer) return;
  if (IsSlicedFromAfar(page->rows.size(), page->buffers[kChunksBuffer].size(),
                       page->stored_bytes()))
    std::ranges::copy(FirstBytesToFetch(bytes_, *page), std::back_inserter(bytes));
}

Result<FileBytes> FileReader::Fetch(Ranges bytes) const {
  return Guarded(place_, [&] { return bytes_.With(std::move(bytes)); });
}

Status FileReader::ReadRows(const ColumnPages& pages, const LeafShape& shape, RangeSpan rows,
                            LeafData& out, const FileBytes* fetched, PageCursor* cursor) const {
  if (fetched == nullptr && is_remote()) {
    Ranges bytes;
    AddBytesToFetch(pages, rows, bytes);
    ARROW_ASSIGN_OR_RAISE(const FileBytes own, Fetch(std::move(bytes)));
    return ReadRows(pages, shape, rows, out, &own);
  }
  const FileBytes& source = fetched == nullptr ? bytes_ : *fetched;
  PageCursor own_cursor;
  if (cursor == nullptr) cursor = &own_cursor;
  for (const StoredPage& page : PagesAround(pages, rows)) {
    const Ranges wanted = Shift(Clip(rows, page.rows), -page.rows.begin);
    if (wanted.empty()) continue;
    ARROW_RETURN_NOT_OK(
        Guarded(place_, [&] { return cursor->DecodeRows(source, page, shape, wanted, out); }));
  }
  return Status::OK();
}

Status FileReader::ReadElements(const ColumnPages& pages, const LeafShape& shape, int64_t row,
                                RangeSpan elements, LeafData& out, const FileBytes* fetched) const {
  const auto page = PageOfRow(pages, row);
  if (row < 0 || page == pages.end()) return InvalidArgument("{} has no row {}", place_, row);
  return Guarded(place_, [&] {
    return DecodeElements(fetched == nullptr ? bytes_ : *fetched, *page, shape,
                          row - page->rows.begin, elements, out);
  });
}

Result<EncodedPage> FileReader::ReadPage(const StoredPage& page) const {
  EncodedPage copy{.layout = std::string(page.layout),
                   .checksums = page.checksums,
                   .rows = page.rows.size(),
                   .decoded_bytes = page.decoded_bytes};
  ARROW_ASSIGN_OR_RAISE(copy.buffers, Guarded(place_, [&] { return bytes_.Copy(page.buffers); }));
  for (size_t buffer = 0; buffer < page.buffers.size(); ++buffer) {
    ARROW_RETURN_NOT_OK(At(place_, CheckBuffer(page, buffer, copy.buffers[buffer].span())));
  }
  return copy;
}

}  // namespace lance_nd::file
