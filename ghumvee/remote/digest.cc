#include "ghumvee/remote/digest.h"

#include <openssl/evp.h>
#include <openssl/ssl.h>

#include <array>
#include <ctime>

#include "ghumvee/base/error.h"
#include "ghumvee/remote/wire.h"

namespace mvee::remote {

Digest::Digest() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1) {
    throw Failure("OpenSSL offers no SHA-256");
  }
}

void Digest::add(const void* bytes, size_t size) { EVP_DigestUpdate(context_.get(), bytes, size); }

Bytes Digest::finish() {
  Bytes digest(kDigestSize, 0);
  EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return digest;
}

Bytes FileDigests::of(const Descriptor& file, const struct stat& status) {
  constexpr size_t kMostKnown = 4096;
  const Version version{status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                        status.st_ctim.tv_nsec};
  std::unique_lock lock(mutex_);
  if (const auto found = known_.find(version); found != known_.end()) return found->second;
  lock.unlock();

  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  Digest digest;
  std::array<char, 64 * 1024> chunk;
  ssize_t size = 0;
  for (off_t offset = 0; (size = pread(file.get(), chunk.data(), chunk.size(), offset)) > 0;) {
    digest.add(chunk.data(), size);
    offset += size;
  }
  Bytes result = digest.finish();
  // A file that has just changed may change again within one tick of its clock.
  if (now.tv_sec - status.st_ctim.tv_sec < 2) return result;
  lock.lock();
  if (known_.size() == kMostKnown) known_.clear();
  return known_[version] = std::move(result);
}

}  // namespace mvee::remote
