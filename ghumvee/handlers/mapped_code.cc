#include "ghumvee/handlers/mapped_code.h"

#include "ghumvee/handlers/heap.h"
#include "ghumvee/handlers/implicit_inputs.h"
#include "ghumvee/process/parallel.h"

namespace mvee {

void patch_code(Thread& thread, unsigned variant, const CodeMapping& mapping) {
  for (const image::Patch& hook : mapping.code->hooks) {
    const uint64_t address = mapping.range.start + hook.file_offset - mapping.file_offset;
    if (!mapping.range.contains(address, hook.bytes.size())) continue;
    thread.task(variant).patch(address, hook.bytes);
  }
  if (thread.run.variants[0].map.is_scattered()) divert_allocator(thread, variant, mapping);
}

void register_code(Thread& thread, const CodeMapping& mapping) {
  const uint64_t start = mapping.range.start;
  // The loader has patched each build by itself.
  const bool is_build = !thread.space().builds.empty() && thread.space().executable.contains(start);
  for (unsigned v = 0; !is_build && v < thread.size(); ++v) {
    CodeMapping own = mapping;
    own.range = own.range.shifted(thread.run.translate(start, v) - start);
    patch_code(thread, v, own);
  }
  attach_hooks(thread, mapping);
  thread.space().code[mapping.range.end] = mapping;
  if (thread.space().is_parallel()) check_atomics(thread, mapping);
  thread.run.observer.code_mapped(thread, mapping);
}

}  // namespace mvee
