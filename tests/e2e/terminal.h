// A pseudo-terminal, from the side of the person at the keyboard.
#pragma once

#include <functional>
#include <string>

#include "ghumvee/base/descriptor.h"

namespace mvee::test {

class Terminal {
 public:
  Terminal();

  // For Invocation::prepare: starts a session on this terminal, with all three streams.
  [[nodiscard]] std::function<void()> attach() const;

  void type(const std::string& keys) const;
  void resize(unsigned short rows, unsigned short columns) const;
  // Reads up to and including `text`. Throws, showing what came instead, if it does not appear.
  // `nudge` is typed whenever nothing has come for a second.
  void await(const std::string& text, const std::string& nudge = "");
  // Until a program of this name is asleep, waiting for a key. Natively too, less and vim can miss
  // a signal that comes just before they begin to wait.
  void await_idle(const std::string& name) const;

 private:
  Descriptor keyboard_;
  Descriptor line_;  // held open, so that reading does not fail between two programs
  std::string unread_;
};

}  // namespace mvee::test
