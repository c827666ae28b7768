// SHA-256, of bytes and of files.
#pragma once

#include <sys/stat.h>

#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "ghumvee/base/descriptor.h"
#include "ghumvee/remote/messages.h"

struct evp_md_ctx_st;

namespace mvee::remote {

// Must come before any other use of OpenSSL.
void start_openssl();

class Digest {
 public:
  Digest();

  void add(const void* bytes, size_t size);
  Bytes finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

// Reads each file once for as long as it does not change. Any thread may use it.
class FileDigests {
 public:
  Bytes of(const Descriptor& file, const struct stat& status);

 private:
  using Version = std::tuple<dev_t, ino_t, off_t, time_t, long>;

  std::mutex mutex_;
  std::map<Version, Bytes> known_;
};

}  // namespace mvee::remote
