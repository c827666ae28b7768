#include "ghumvee/remote/store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>

#include "ghumvee/base/random.h"
#include "ghumvee/debug/text.h"

namespace mvee::remote {
namespace {

constexpr size_t kMostFiles = 1024;
constexpr uint64_t kMostBytes = uint64_t{1} << 30;
constexpr uint64_t kSpareBytes = 4 << 20;

// Hooks and backtraces know an object by this.
std::string own_name(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1, NAME_MAX);
  const bool is_usable =
      name.find_first_not_of('.') != std::string::npos && name.find('\0') == std::string::npos;
  return is_usable ? name : "file";
}

Descriptor open_for_reading(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

CannotStore cannot_write(const std::string& path, const std::string& cause = error_text(errno)) {
  return CannotStore(
      fmt::format("cannot keep a copy of the leader's file at {}: {}; TMPDIR on the "
                  "node chooses the folder",
                  path, cause));
}

struct statvfs file_system_of(const std::string& path) {
  struct statvfs status {};
  if (statvfs(path.c_str(), &status) != 0) throw cannot_write(path);
  return status;
}

}  // namespace

// mkdtemp would read the clock through the vDSO, which a tracer cannot.
std::string Store::choose_folder() {
  const char* chosen = getenv("TMPDIR");
  return fmt::format("{}/mvee-node-{:016x}", chosen != nullptr && *chosen != 0 ? chosen : "/tmp",
                     secret_random());
}

Descriptor Store::open_if_same(const std::string& path, const File& file) {
  const auto may_be_same = [&](const struct stat& status) {
    return S_ISREG(status.st_mode) && static_cast<uint64_t>(status.st_size) == file.size;
  };
  // Opening a device may have an effect.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !may_be_same(status)) return {};
  Descriptor own = open_for_reading(path);
  if (!own || fstat(own.get(), &status) != 0 || !may_be_same(status)) return {};
  return digests_.of(own, status) == file.digest ? std::move(own) : Descriptor();
}

Descriptor Store::obtain(const File& file, const std::function<void()>& wait) {
  if (Descriptor own = open_if_same(file.path, file)) return own;
  std::unique_lock lock(mutex_);
  std::shared_ptr<Copy> copy = copies_[file.digest];
  if (!copy) {
    auto [path, writer] = create(file.path, file.size);
    copy = copies_[file.digest] =
        std::make_shared<Copy>(Copy{std::move(path), file.size, std::move(writer)});
    link_.send(Want{file.digest});
  }
  while (copy->writer) {
    lock.unlock();
    wait();
    lock.lock();
  }
  Descriptor opened = open_for_reading(copy->path);
  if (!opened) throw cannot_write(copy->path);
  return opened;
}

Descriptor Store::amend(const Descriptor& original, const std::string& name, uint64_t offset,
                        std::string_view bytes) {
  struct stat status {};
  fstat(original.get(), &status);
  const std::lock_guard lock(mutex_);
  const auto [path, writer] = create(name, status.st_size);
  for (off_t position = 0; position < status.st_size;) {
    // A tracer's timer interrupts this call, even between regular files.
    const ssize_t sent = TEMP_FAILURE_RETRY(
        sendfile(writer.get(), original.get(), &position, status.st_size - position));
    if (sent <= 0) throw cannot_write(path);
  }
  if (pwrite(writer.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) < 0) {
    throw cannot_write(path);
  }
  return open_for_reading(path);
}

void Store::take(const Chunk& chunk) {
  const std::lock_guard lock(mutex_);
  const auto found = copies_.find(chunk.digest);
  if (found == copies_.end() || !found->second || !found->second->writer ||
      chunk.data.size() > found->second->missing) {
    throw Failure("it has sent a garbled message: a part of a file that was not asked for");
  }
  Copy& copy = *found->second;
  if (!write_all(copy.writer.get(), chunk.data)) throw cannot_write(copy.path);
  copy.missing -= chunk.data.size();
  copy.digest.add(chunk.data.data(), chunk.data.size());
  if (!chunk.data.empty()) return;
  copy.writer = Descriptor();
  // The file has changed since it was mapped. The leader sees that too, so this copy serves once.
  if (copy.digest.finish() != chunk.digest) copies_.erase(found);
}

std::pair<std::string, Descriptor> Store::create(const std::string& name, uint64_t size) {
  if (is_removed_) throw Failure("the node is ending");
  if (created_ == 0 && mkdir(folder_.c_str(), S_IRWXU) != 0) throw cannot_write(folder_);
  if ((file_system_of(folder_).f_flag & ST_NOEXEC) != 0) {
    throw cannot_write(folder_, "it is mounted noexec");
  }
  make_room(size);
  const std::string folder = fmt::format("{}/{}", folder_, ++created_);
  std::string path = folder + '/' + own_name(name);
  mkdir(folder.c_str(), S_IRWXU);
  Descriptor writer(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU));
  if (!writer) throw cannot_write(path);
  files_.emplace_back(path, size);
  total_size_ += size;
  return {std::move(path), std::move(writer)};
}

// What is mapped stays as it is.
void Store::make_room(uint64_t needed) {
  const auto is_short = [&] {
    const struct statvfs status = file_system_of(folder_);
    return status.f_bavail * status.f_frsize < needed + kSpareBytes;
  };
  while (files_.size() >= kMostFiles || total_size_ > kMostBytes ||
         (!files_.empty() && is_short())) {
    const auto [path, size] = files_.front();
    const auto copy = std::ranges::find_if(copies_, [&path = path](const auto& entry) {
      return entry.second && entry.second->path == path;
    });
    if (copy != copies_.end() && copy->second.use_count() > 1) return;  // somebody waits for it
    if (copy != copies_.end() && copy->second->writer) return;
    if (copy != copies_.end()) copies_.erase(copy);
    std::error_code ignored;
    std::filesystem::remove_all(path.substr(0, path.rfind('/')), ignored);
    total_size_ -= size;
    files_.pop_front();
  }
}

void Store::remove_all() {
  const std::lock_guard lock(mutex_);
  is_removed_ = true;
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

}  // namespace mvee::remote
