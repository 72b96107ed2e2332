#include "table/commit/transaction.h"

#include "base/text.h"

namespace lance_nd::table {
namespace {

enum Field : uint32_t {
  kAppend = 100,
  kDelete = 101,
  kOverwrite = 102,
  kCreateIndex = 103,
  kRewrite = 104,
  kMerge = 105,
  kRestore = 106,
  kReserveFragments = 107,
  kUpdate = 108,
  kProject = 109,
  kUpdateConfig = 110,
  kDataReplacement = 111,
  kClone = 113,
  kUpdateBases = 114,
};

constexpr std::pair<Field, Operation> kOperationsByField[] = {
    {kAppend, Operation::kAppend},        {kDelete, Operation::kDelete},
    {kCreateIndex, Operation::kIndex},    {kRewrite, Operation::kCompact},
    {kMerge, Operation::kAlter},          {kProject, Operation::kAlter},
    {kRestore, Operation::kRestore},      {kReserveFragments, Operation::kReserve},
    {kUpdate, Operation::kUpdate},        {kDataReplacement, Operation::kUpdate},
    {kClone, Operation::kCreate},         {kUpdateConfig, Operation::kConfigure},
    {kUpdateBases, Operation::kConfigure}};

// The last field of our transactions. Lance skips it.
constexpr uint32_t kChecksumField = 2001;

// The transaction's properties. Lance has a key for the message, and none for the author.
constexpr uint32_t kPropertiesField = 4;
constexpr const char* kMessageProperty = "__lance_commit_message";
constexpr const char* kAuthorProperty = "author";

// Empty if it is gone.
Result<Bytes> ReadTransaction(store::Store& store, const Manifest& manifest) {
  if (!manifest.inline_transaction.empty() || manifest.transaction_file.empty())
    return Bytes(AsBytes(manifest.inline_transaction));
  auto content = store::ReadFile(store, TransactionName(manifest));
  if (store::IsNotFound(content.status())) return Bytes();
  return content;
}

void WriteFragments(proto::Writer& message, uint32_t number, std::span<const Fragment> fragments) {
  for (const Fragment& fragment : fragments)
    WriteFragment(message, number, fragment, FragmentDetail::kWithoutBounds);
}

Transaction WholeTable(Field number, const Manifest& next) {
  Transaction transaction{number};
  proto::Writer message(transaction.body);
  WriteFragments(message, 1, next.fragments);
  // Rivals only look at what kind of change it is, and the manifest has the whole schema.
  file::WriteFields(message, 2, next.schema->fields, file::FieldDetail::kWithoutMetadata);
  proto::Write(message, 3, next.schema->metadata);
  return transaction;
}

Operation OperationOf(std::string_view transaction, uint64_t version) {
  for (proto::Reader reader(transaction); reader.Next();) {
    if (reader.Is(kOverwrite)) return version == 1 ? Operation::kCreate : Operation::kOverwrite;
    for (const auto& [number, operation] : kOperationsByField) {
      if (reader.Is(number)) return operation;
    }
  }
  return Operation::kUnknown;
}

}  // namespace

Transaction Transaction::Append(std::span<const Fragment> added) {
  Transaction transaction{kAppend};
  proto::Writer message(transaction.body);
  WriteFragments(message, 1, added);
  return transaction;
}

Transaction Transaction::Delete(const Deletions& deletions) {
  Transaction transaction{kDelete};
  proto::Writer message(transaction.body);
  WriteFragments(message, 1, deletions.updated);
  message.add_packed_uint64(2, deletions.removed.begin(), deletions.removed.end());
  return transaction;
}

Transaction Transaction::Update(const Deletions& deletions, std::span<const Fragment> added) {
  Transaction transaction{kUpdate};
  proto::Writer message(transaction.body);
  message.add_packed_uint64(1, deletions.removed.begin(), deletions.removed.end());
  WriteFragments(message, 2, deletions.updated);
  WriteFragments(message, 3, added);
  return transaction;
}

Transaction Transaction::Overwrite(const Manifest& next) { return WholeTable(kOverwrite, next); }

Transaction Transaction::Merge(const Manifest& next) { return WholeTable(kMerge, next); }

Transaction Transaction::Rewrite(std::span<const Fragment> before,
                                 std::span<const Fragment> after) {
  Transaction transaction{kRewrite};
  {
    proto::Writer message(transaction.body);
    proto::Writer group(message, 3);
    WriteFragments(group, 1, before);
    WriteFragments(group, 2, after);
  }
  return transaction;
}

Transaction Transaction::Restore(uint64_t version) {
  Transaction transaction{kRestore};
  proto::Writer(transaction.body).add_uint64(1, version);
  return transaction;
}

bool Transaction::is_append() const { return number == kAppend; }

std::string Transaction::Serialize(uint64_t read_version, std::string_view uuid,
                                   const CommitNote& note) const {
  std::string encoded;
  proto::Writer message(encoded);
  message.add_uint64(1, read_version);
  proto::WriteText(message, 2, uuid);
  proto::StringMap properties;
  if (!note.message.empty()) properties.emplace_back(kMessageProperty, note.message);
  if (!note.author.empty()) properties.emplace_back(kAuthorProperty, note.author);
  proto::Write(message, kPropertiesField, properties);
  proto::WriteText(message, number, body);
  message.add_fixed64(kChecksumField, 0);
  const size_t covered = encoded.size() - 8;
  Save(reinterpret_cast<uint8_t*>(&encoded[covered]), Checksum(AsBytes(encoded).first(covered)));
  return encoded;
}

Status CheckTransaction(store::Store& store, const Manifest& manifest) {
  if (!manifest.is_ours()) return Status::OK();
  const std::string name = TransactionName(manifest);
  ARROW_ASSIGN_OR_RAISE(const Bytes file, store::ReadFile(store, name));
  const ByteSpan content = file.span();
  if (content.size() >= 8 &&
      Checksum(content.first(content.size() - 8)) == Load<uint64_t>(content.last(8).data())) {
    return Status::OK();
  }
  return Corrupt("{}/{} does not match its checksum", store.uri(), name);
}

Result<Operation> ReadOperation(store::Store& store, const Manifest& manifest) {
  if (manifest.is_ours()) return manifest.operation;
  ARROW_ASSIGN_OR_RAISE(const Bytes message, ReadTransaction(store, manifest));
  return proto::Parse("a transaction", [&]() -> Result<Operation> {
    return OperationOf(AsText(message.span()), manifest.version);
  });
}

Result<CommitNote> ReadTransactionNote(store::Store& store, const Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(const Bytes message, ReadTransaction(store, manifest));
  return proto::Parse("a transaction", [&]() -> Result<CommitNote> {
    proto::StringMap properties;
    for (proto::Reader reader(AsText(message.span())); reader.Next(kPropertiesField);)
      reader.MapEntry(properties);
    const auto text_of = [&](std::string_view key) {
      const std::string* const text = proto::Get(properties, key);
      return text == nullptr ? "" : EscapeInvalidUtf8(*text);
    };
    return CommitNote{text_of(kMessageProperty), text_of(kAuthorProperty)};
  });
}

}  // namespace lance_nd::table
