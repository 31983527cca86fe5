#include "cli/io/table.h"

#include "cli/io/literal.h"
#include "cli/io/print.h"
#include "io/error.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

#include <csv.h>

using namespace llvm;

namespace mlc::io {
namespace {

using Row = std::vector<std::string>;

// Without the blank lines.
Expected<std::vector<Row>> splitRows(StringRef text, char separator) {
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  csv_set_delim(&parser, separator);
  std::vector<Row> rows(1);
  auto addCell = [](void *cell, size_t size, void *all) {
    static_cast<std::vector<Row> *>(all)->back().push_back(
        StringRef(static_cast<char *>(cell), size).trim().str());
  };
  auto endRow = [](int, void *all) { static_cast<std::vector<Row> *>(all)->emplace_back(); };
  bool isWhole =
      csv_parse(&parser, text.data(), text.size(), addCell, endRow, &rows) == text.size() &&
      csv_fini(&parser, addCell, endRow, &rows) == 0;
  csv_free(&parser);
  if (!isWhole)
    return failure("row {0} has a stray quotation mark", rows.size());
  rows.pop_back();
  return rows;
}

// A comma is the last choice, since beside another separator it is a decimal one.
char findSeparator(StringRef text) {
  bool isQuoted = false;
  for (char c : text.ltrim("\r\n")) {
    isQuoted ^= c == '"';
    if (!isQuoted && (c == ';' || c == '\t'))
      return c;
    if (!isQuoted && (c == '\n' || c == '\r'))
      break;
  }
  return ',';
}

bool isMissing(StringRef cell) {
  return is_contained({"", "na", "n/a", "#n/a", "null", "?"}, cell.lower());
}

bool isName(StringRef cell) {
  double number = 0;
  return !isMissing(cell) && !to_float(cell.split(',').first, number) &&
         !is_contained({"true", "false"}, cell.lower());
}

Expected<std::string> spellNumber(StringRef cell, DLDataType type) {
  if (isMissing(cell))
    return isFloat(type) ? Expected<std::string>("nan")
                         : failure("{0} has no missing value", typeName(type));
  if (cell.equals_insensitive("true") || cell.equals_insensitive("false"))
    return cell.equals_insensitive("true") ? "1" : "0";
  return cell.str();
}

// Such as 1,500.
bool mayGroupThousands(StringRef cell) {
  auto [whole, rest] = cell.ltrim("+-").split(',');
  return rest.size() == 3 && all_of(rest, isDigit) && whole.size() <= 3 && !whole.starts_with("0");
}

// A file's commas are decimal ones if some number can be read in no other way.
Error takeDecimalCommas(MutableArrayRef<Row> rows, ArrayRef<size_t> columns) {
  std::string *doubtful = nullptr, *pointed = nullptr;
  bool isSure = false;
  for (Row &row : rows) {
    for (size_t column : columns) {
      if (StringRef(row[column]).contains('.'))
        pointed = &row[column];
      if (StringRef(row[column]).count(',') != 1)
        continue;
      isSure |= !mayGroupThousands(row[column]);
      doubtful = &row[column];
    }
  }
  if (doubtful && pointed)
    return failure("'{0}' has a point and '{1}' a comma; save the numbers with decimal points, and "
                   "without separators of thousands",
                   *pointed, *doubtful);
  if (doubtful && !isSure)
    return failure("the comma in '{0}' may be a decimal one or may group thousands; save the "
                   "numbers with decimal points",
                   *doubtful);
  for (Row &row : rows)
    for (size_t column : columns)
      std::ranges::replace(row[column], ',', '.');
  return Error::success();
}

// Whether the first row is 0, 1, 2 and so on above fractions, as pandas names columns by default.
bool mayBeNumberedHeader(ArrayRef<Row> rows) {
  size_t first = rows.front().front().empty();
  for (size_t column = first; column < rows.front().size(); ++column)
    if (rows.front()[column] != std::to_string(column - first) ||
        !all_of(rows.drop_front(), [&](const Row &row) {
          return row[column].empty() ||
                 StringRef(row[column]).find_first_of(".e") != StringRef::npos;
        }))
      return false;
  return rows.size() > 1 && rows.front().size() > first + 1;
}

Error checkRows(ArrayRef<Row> rows, StringRef text) {
  if (rows.empty())
    return failure("it has no rows");
  for (auto [number, row] : enumerate(rows))
    if (row.size() != rows.front().size())
      return failure("row {0} has {1} columns, and the first has {2}", number + 1, row.size(),
                     rows.front().size());
  if (rows.front().size() == 1 && (text.trim().contains("\n\n") || text.trim().contains("\n\r\n")))
    return failure(
        "in its one column, a blank line may be a missing value; write NA there, or remove it");
  if (mayBeNumberedHeader(rows))
    return failure(
        "its first row may be the columns' numbers; save it with names or with no header");
  return Error::success();
}

} // namespace

Expected<Tensor> parseTable(StringRef text, StringRef column, const TensorSpec &wanted) {
  Expected<std::vector<Row>> all = splitRows(text, findSeparator(text));
  if (!all)
    return all.takeError();
  if (Error error = checkRows(*all, text))
    return error;
  const Row &first = all->front();

  auto isNameOrBlank = [](StringRef cell) { return cell.empty() || isName(cell); };
  size_t headers = any_of(first, isName) && all_of(first, isNameOrBlank) ? 1 : 0;
  // pandas and R leave the name of their column of row numbers blank.
  auto columns = to_vector(seq<size_t>(headers && first.front().empty(), first.size()));
  auto named = find(first, column.empty() ? wanted.name : column);
  bool wantsOne = !column.empty() || wanted.shape.size() < 2 || wanted.shape.back() == 1;
  if (headers && wantsOne && named != first.end())
    columns = {static_cast<size_t>(named - first.begin())};
  else if (!column.empty())
    return failure("it has no column named '{0}'", column);

  MutableArrayRef<Row> rows = MutableArrayRef(*all).drop_front(headers);
  if (Error error = takeDecimalCommas(rows, columns))
    return error;
  std::vector<int64_t> shape = {std::ssize(rows), std::ssize(columns)};
  if (wanted.shape.size() == 1 && is_contained(shape, 1))
    shape = {shape[0] * shape[1]};
  Expected<Tensor> table = Tensor::create(wanted.type, shape);
  int64_t next = 0;
  for (size_t row = 0; table && row < rows.size(); ++row) {
    for (size_t place : columns) {
      Expected<std::string> number = spellNumber(rows[row][place], wanted.type);
      if (Error error = number ? storeNumber(*table, next++, *number) : number.takeError())
        return failure("row {0}, column {1}: {2}", headers + row + 1, place + 1,
                       printable(toString(std::move(error))));
    }
  }
  return table;
}

} // namespace mlc::io
