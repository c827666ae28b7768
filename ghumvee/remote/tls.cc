#include "ghumvee/remote/tls.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/sockios.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>

#include "ghumvee/base/error.h"
#include "ghumvee/remote/digest.h"
#include "ghumvee/remote/endpoint.h"

namespace mvee::remote {
namespace {

constexpr std::string_view kIdentity = "mvee";
constexpr std::chrono::seconds kProbation{10};
constexpr size_t kShortestKey = 32;
constexpr size_t kLongestKey = 4096;
constexpr const char* kKeyAdvice = "make one with: (umask 077; openssl rand -hex 32 >FILE)";

SSL_SESSION* session_for(SSL* ssl) {
  constexpr std::array<unsigned char, 2> kAes128Gcm{0x13, 0x01};
  const Bytes& key = static_cast<const Tls*>(SSL_get_app_data(ssl))->key();
  SSL_SESSION* session = SSL_SESSION_new();
  if (session != nullptr &&
      SSL_SESSION_set1_master_key(session, reinterpret_cast<const unsigned char*>(key.data()),
                                  key.size()) == 1 &&
      SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, kAes128Gcm.data())) == 1 &&
      SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1) {
    return session;
  }
  SSL_SESSION_free(session);
  return nullptr;
}

int offer_key(SSL* ssl, const EVP_MD* /*hash*/, const unsigned char** identity, size_t* size,
              SSL_SESSION** session) {
  *identity = reinterpret_cast<const unsigned char*>(kIdentity.data());
  *size = kIdentity.size();
  return (*session = session_for(ssl)) != nullptr ? 1 : 0;
}

int find_key(SSL* ssl, const unsigned char* identity, size_t size, SSL_SESSION** session) {
  const bool is_ours = std::string_view(reinterpret_cast<const char*>(identity), size) == kIdentity;
  *session = is_ours ? session_for(ssl) : nullptr;
  return 1;
}

SSL* make_ssl() {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_method()),
                                                             SSL_CTX_free);
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256") != 1) {
    return nullptr;
  }
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_psk_use_session_callback(context.get(), offer_key);
  SSL_CTX_set_psk_find_session_callback(context.get(), find_key);
  return SSL_new(context.get());
}

std::string describe_error(unsigned long error) {
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "an unknown error";
}

Failure handshake_failure() {
  const unsigned long error = ERR_get_error();
  switch (ERR_GET_REASON(error)) {
    case SSL_R_BINDER_DOES_NOT_VERIFY:
    case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
      return Failure("it has another key; both sides need the same --key-file");
    default:
      return Failure(
          fmt::format("it is no mvee that has the key (TLS: {})", describe_error(error)));
  }
}

Failure broken_link(int error) {
  if (error == ECONNRESET || error == EPIPE) return Failure("it has closed the link");
  if (error != ETIMEDOUT) return Failure("the link is cut: " + error_text(error));
  return Failure(fmt::format("the link is cut: no answer for {} s", kSilence.count()));
}

// Editors and copying add these, and the key must be the same with and without them.
std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kSpace = " \t\r\n";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

}  // namespace

Bytes read_key(const std::string& path) {
  const std::string action = "read the key file " + path;
  const Descriptor file(check(open(path.c_str(), O_RDONLY | O_CLOEXEC), action.c_str()));
  struct stat status {};
  check(fstat(file.get(), &status), action.c_str());
  if (!S_ISDIR(status.st_mode) && (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    throw Failure(
        fmt::format("the key file {0} is open to other users (mode {1:o}); run: chmod 600 {0}",
                    path, status.st_mode & ACCESSPERMS));
  }
  std::string text(kLongestKey + 1, 0);
  size_t size = 0;
  while (const size_t got =
             check(::read(file.get(), &text[size], text.size() - size), action.c_str())) {
    size += got;
  }
  const std::string_view key = trimmed({text.data(), size});
  if (key.size() < kShortestKey || size > kLongestKey) {
    throw Failure(fmt::format("the key file {} must hold {} to {} bytes; {}", path, kShortestKey,
                              kLongestKey, kKeyAdvice));
  }
  start_openssl();
  Digest digest;
  digest.add(key.data(), key.size());
  return digest.finish();
}

Tls::Tls(Descriptor socket, Bytes key, Role role)
    : socket_(std::move(socket)),
      key_(std::move(key)),
      deadline_(std::chrono::steady_clock::now() + kProbation),
      ssl_(make_ssl(), SSL_free),
      incoming_(256 * 1024, 0) {
  if (!ssl_) throw Failure("cannot set TLS up: " + describe_error(ERR_get_error()));
  SSL_set_app_data(ssl_.get(), this);
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  (role == Role::Client ? SSL_set_connect_state : SSL_set_accept_state)(ssl_.get());
  // No authority is trusted, so a server that offers a certificate instead of the key fails.
  if (role == Role::Client) SSL_set_verify(ssl_.get(), SSL_VERIFY_PEER, nullptr);
  shake_hands();
}

void Tls::shake_hands() {
  for (;;) {
    const int state = SSL_get_error(ssl_.get(), SSL_do_handshake(ssl_.get()));
    take_ciphertext();
    send_ciphertext();
    if (state == SSL_ERROR_NONE && SSL_session_reused(ssl_.get()) == 1) return;
    if (state != SSL_ERROR_WANT_READ) throw handshake_failure();
    if (!receive_ciphertext()) throw Failure("it has closed the link during the handshake");
  }
}

void Tls::take_ciphertext() {
  BIO* buffer = SSL_get_wbio(ssl_.get());
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(buffer, &bytes);
  outgoing_.assign(bytes, size);
  BIO_reset(buffer);
}

void Tls::send_ciphertext() {
  for (std::string_view rest = outgoing_; !rest.empty();) {
    const ssize_t sent = send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) throw broken_link(errno);
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

bool Tls::receive_ciphertext() {
  if (deadline_) {
    const auto left = *deadline_ - std::chrono::steady_clock::now();
    const auto wait = static_cast<int>(std::max<int64_t>(left / std::chrono::milliseconds(1), 0));
    pollfd entry{socket_.get(), POLLIN};
    if (wait == 0 || poll(&entry, 1, wait) == 0) {
      throw Failure(fmt::format("it has not finished the handshake in {} s", kProbation.count()));
    }
  }
  const ssize_t size =
      TEMP_FAILURE_RETRY(recv(socket_.get(), incoming_.data(), incoming_.size(), 0));
  if (size < 0 && errno != ECONNRESET) throw broken_link(errno);
  if (size <= 0) return false;
  const std::lock_guard lock(ssl_mutex_);
  BIO_write(SSL_get_rbio(ssl_.get()), incoming_.data(), static_cast<int>(size));
  return true;
}

void Tls::write(std::string_view bytes) {
  const std::lock_guard writing(write_mutex_);
  {
    const std::lock_guard lock(ssl_mutex_);
    size_t written = 0;
    if (SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &written) != 1) {
      throw Failure("the link is broken: " + describe_error(ERR_get_error()));
    }
    take_ciphertext();
  }
  send_ciphertext();
}

void Tls::linger() const {
  constexpr int kLooks = 1000;
  int queued = 0;
  for (int look = 0, least = INT_MAX;
       look < kLooks && ioctl(socket_.get(), SIOCOUTQ, &queued) == 0 && queued != 0; ++look) {
    if (queued < least) look = 0;
    least = std::min(least, queued);
    poll(nullptr, 0, 1);
  }
}

bool Tls::read(char* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    std::unique_lock lock(ssl_mutex_);
    size_t got = 0;
    const int state =
        SSL_get_error(ssl_.get(), SSL_read_ex(ssl_.get(), bytes + done, size - done, &got));
    lock.unlock();
    done += got;
    if (state == SSL_ERROR_NONE || (state == SSL_ERROR_WANT_READ && receive_ciphertext())) continue;
    if (state != SSL_ERROR_WANT_READ && state != SSL_ERROR_ZERO_RETURN) {
      throw Failure(fmt::format("a message was garbled on the way (TLS: {})",
                                describe_error(ERR_get_error())));
    }
    if (done == 0) return false;
    throw Failure("it has closed the link in the middle of a message");
  }
  return true;
}

}  // namespace mvee::remote
