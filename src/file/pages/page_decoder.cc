#include "file/pages/page_decoder.h"

#include "base/limits.h"
#include "base/memory.h"
#include "base/wording.h"
#include "file/pages/mini_block_decoder.h"

namespace lance_nd::file {
namespace {

Status WrongRowCount() { return Corrupt("a page does not have the rows that it declares"); }

Status Misfit() { return Corrupt("a constant page does not fit its description"); }

// Text lies in a first buffer: a count (2), two sizes, Arrow's offsets, and the bytes.
Result<ByteSpan> ConstantText(ByteSpan buffer) {
  if (buffer.size() < 12 || Load<uint32_t>(buffer.data()) != 2) return Misfit();
  const size_t offsets_size = Load<uint32_t>(buffer.data() + 4);
  if ((offsets_size != 8 && offsets_size != 16) || buffer.size() < 12 + offsets_size) {
    return Misfit();
  }
  const size_t width = offsets_size / 2;
  const uint64_t begin = LoadUnsigned(buffer.data() + 12, width);
  const uint64_t end = LoadUnsigned(buffer.data() + 12 + width, width);
  const ByteSpan bytes = buffer.subspan(12 + offsets_size);
  if (begin > end || end > bytes.size()) return Misfit();
  return bytes.subspan(begin, end - begin);
}

Result<std::vector<Run>> ConstantLevels(const LeafShape& shape, const PageLayout& layout,
                                        int64_t rows, bool has_value, PageBuffers& buffers) {
  std::vector<Run> runs;
  ByteSpan rep;
  ByteSpan def;
  if (buffers.count() >= 2) {
    ARROW_ASSIGN_OR_RAISE(rep, buffers.Whole(buffers.count() - 2));
    ARROW_ASSIGN_OR_RAISE(def, buffers.Whole(buffers.count() - 1));
  }
  if (rep.empty() && def.empty()) {
    AppendRun(runs, shape.max_rep, has_value ? 0 : 1, rows);
    return runs;
  }
  const auto codec_of = [](const Codec& declared, ByteSpan bytes) {
    return bytes.empty() ? Codec{} : declared ? declared : Codec{Codec::Kind::kFlat, 16};
  };
  const int64_t count = layout.rep || layout.def
                            ? layout.levels
                            : static_cast<int64_t>(std::max(rep.size(), def.size()) / 2);
  ARROW_ASSIGN_OR_RAISE(auto decoder, LevelDecoder::Make(shape, layout.layers));
  ARROW_RETURN_NOT_OK(
      decoder.Decode(codec_of(layout.rep, rep), rep, codec_of(layout.def, def), def, count, runs));
  return runs;
}

Status DecodeConstant(const LeafShape& shape, const PageLayout& layout, int64_t page_rows,
                      PageBuffers& buffers, RangeSpan rows, LeafData& out) {
  std::optional<ByteSpan> value;
  if (layout.constant) {
    value = AsBytes(*layout.constant);
  } else if (buffers.count() % 2 == 1) {
    ARROW_ASSIGN_OR_RAISE(const ByteSpan buffer, buffers.Whole(0));
    // A wide value of fixed size is framed like text, with one buffer in place of two.
    const bool is_fixed = shape.width != 0 && buffer.size() >= 8;
    ARROW_ASSIGN_OR_RAISE(value, is_fixed ? buffer.subspan(8) : ConstantText(buffer));
  }
  if (value && shape.width != 0 && value->size() != shape.width) return Misfit();
  const uint8_t flag = shape.is_bool && value ? value->front() & 1 : 0;
  if (shape.is_bool && value) value = ByteSpan(&flag, 1);

  ARROW_ASSIGN_OR_RAISE(const auto runs,
                        ConstantLevels(shape, layout, page_rows, value.has_value(), buffers));
  int64_t found_rows = 0;
  for (const Run& run : runs) {
    if (run.rep == shape.max_rep) found_rows += run.count;
    if (found_rows == 0) return Misfit();
  }
  if (found_rows != page_rows) return WrongRowCount();
  const int64_t count = Count(AppendLevelsOfRows(shape, runs, rows, out));
  if (count == 0) return Status::OK();
  if (!value) return Misfit();
  const size_t each = value->size() + (shape.width == 0 ? sizeof(int64_t) : 0);
  RequireMemory(static_cast<double>(count) * static_cast<double>(each));
  out.values.AppendRepeated(*value, count);
  return Status::OK();
}

Result<PageLayout> LayoutOf(const StoredPage& page, const LeafShape& shape) {
  ARROW_ASSIGN_OR_RAISE(PageLayout layout, PageLayout::Parse(page.layout));
  const int64_t declared = std::max(layout.slots, layout.levels);
  const int64_t most_in_row = std::max<int64_t>(shape.max_rep * limits::kValues, 1);
  if ((declared - 1) / most_in_row < page.rows.size()) return layout;
  return Corrupt("a page of {} declares {} values, and a row holds at most {}",
                 Counted(page.rows.size(), "row"), declared, most_in_row);
}

/// For the layouts that have no chunks.
Status DecodeUnchunked(const LeafShape& shape, const PageLayout& layout, int64_t page_rows,
                       PageBuffers& buffers, RangeSpan rows, LeafData& out) {
  if (layout.kind == PageLayout::Kind::kConstant) {
    return DecodeConstant(shape, layout, page_rows, buffers, rows, out);
  }
  ARROW_ASSIGN_OR_RAISE(const ByteSpan zipped, buffers.Whole(0));
  LeafData all(shape);
  ARROW_RETURN_NOT_OK(DecodeFullZip(shape, layout, zipped, all));
  if (all.rows != page_rows) return WrongRowCount();
  out.Append(shape, all, rows);
  return Status::OK();
}

}  // namespace

class OpenPage {
 public:
  static Result<std::unique_ptr<OpenPage>> Make(const FileBytes& file, const StoredPage& page,
                                                const LeafShape& shape) {
    ARROW_ASSIGN_OR_RAISE(auto layout, LayoutOf(page, shape));
    ARROW_ASSIGN_OR_RAISE(auto buffers, PageBuffers::Open(file, page));
    auto open = std::make_unique<OpenPage>(page, shape, std::move(layout), std::move(buffers));
    if (open->layout_.kind != PageLayout::Kind::kMiniBlock) return open;
    ARROW_ASSIGN_OR_RAISE(auto chunks, MiniBlockDecoder::Open(shape, open->layout_,
                                                              page.rows.size(), open->buffers_));
    open->chunks_.emplace(std::move(chunks));
    return open;
  }

  OpenPage(const StoredPage& page, const LeafShape& shape, PageLayout layout, PageBuffers buffers)
      : page_(page), shape_(shape), layout_(std::move(layout)), buffers_(std::move(buffers)) {}

  const StoredPage& page() const { return page_; }
  /// Null if the page has no chunks.
  MiniBlockDecoder* chunks() { return chunks_ ? &*chunks_ : nullptr; }

  Status Read(RangeSpan rows, LeafData& out) {
    return chunks_ ? chunks_->ReadRows(rows, out)
                   : DecodeUnchunked(shape_, layout_, page_.rows.size(), buffers_, rows, out);
  }

 private:
  const StoredPage& page_;
  const LeafShape& shape_;
  const PageLayout layout_;
  PageBuffers buffers_;
  std::optional<MiniBlockDecoder> chunks_;
};

PageCursor::PageCursor() = default;
PageCursor::PageCursor(PageCursor&&) noexcept = default;
PageCursor::~PageCursor() = default;

Status PageCursor::DecodeRows(const FileBytes& file, const StoredPage& page, const LeafShape& shape,
                              RangeSpan rows, LeafData& out) {
  if (!open_ || &open_->page() != &page) {
    open_.reset();
    ARROW_ASSIGN_OR_RAISE(open_, OpenPage::Make(file, page, shape));
  }
  const int64_t expected = out.rows + Count(rows);
  ARROW_RETURN_NOT_OK(open_->Read(rows, out));
  return out.rows == expected ? Status::OK() : WrongRowCount();
}

Status DecodeElements(const FileBytes& file, const StoredPage& page, const LeafShape& shape,
                      int64_t row, RangeSpan elements, LeafData& out) {
  ARROW_ASSIGN_OR_RAISE(const auto open, OpenPage::Make(file, page, shape));
  if (MiniBlockDecoder* chunks = open->chunks()) return chunks->ReadElements(row, elements, out);
  const Range only{row, row + 1};
  LeafData whole(shape);
  ARROW_RETURN_NOT_OK(open->Read({&only, 1}, whole));
  ElementFilter filter(elements);
  int64_t slot = 0;
  int64_t value = 0;
  for (const Run& run : whole.runs) {
    if (run.def > shape.max_slot_def) continue;
    filter.Feed(run, slot, out, [&](Range part) {
      if (run.def == 0) out.values.Append(whole.values, {value + part.begin, value + part.end});
    });
    slot += run.count;
    if (run.def == 0) value += run.count;
  }
  return filter.count() == Count(elements) ? Status::OK() : Corrupt("an array is cut short");
}

}  // namespace lance_nd::file
