// A GCC plugin that puts calls to the agent around each access to a shared word.
//
// It runs after the last optimisation of GIMPLE. By then C11's _Atomic, std::atomic, OpenMP's
// atomics and the guards of local statics have all become calls to builtins, and the rest of the
// code is what GCC would have made anyway.

// GCC's headers depend on their order.
// clang-format off
#include <gcc-plugin.h>
#include <plugin-version.h>
#include <tree.h>
#include <context.h>
#include <function.h>
#include <basic-block.h>
#include <diagnostic-core.h>
#include <fold-const.h>
#include <gimple.h>
#include <gimple-iterator.h>
#include <gimplify.h>
#include <gimplify-me.h>
#include <internal-fn.h>
#include <output.h>
#include <ssa.h>
#include <stringpool.h>
#include <tree-cfg.h>
#include <tree-into-ssa.h>
#include <tree-pass.h>
#include <tree-ssa-address.h>
// clang-format on

#include "syncagents/compiler/padding.h"
#include "syncagents/protocol/slots.h"

int plugin_is_GPL_compatible;

namespace {

enum class Scope { Atomics, Volatile, All };

bool starts_with(const char* text, const char* start) {
  return strncmp(text, start, strlen(start)) == 0;
}

bool is_one_of(const char* text, std::initializer_list<const char*> choices) {
  for (const char* choice : choices) {
    if (strcmp(text, choice) == 0) return true;
  }
  return false;
}

// What becomes a call to libatomic is left to the runtime's copy of it, since pairs do not nest.
tree word_of_builtin(const gcall* call) {
  const char* name = IDENTIFIER_POINTER(DECL_NAME(gimple_call_fndecl(call)));
  const bool is_sync = starts_with(name, "__sync_");
  if (!is_sync && !starts_with(name, "__atomic_")) return NULL_TREE;
  const char* size = strrchr(name, '_');
  const bool is_inlined =
      is_one_of(name, {"__atomic_test_and_set", "__atomic_clear"}) ||
      (is_one_of(size, {"_1", "_2", "_4", "_8"}) && (is_sync || flag_inline_atomics != 0)) ||
      (is_sync && strcmp(size, "_16") == 0);
  return is_inlined ? gimple_call_arg(call, 0) : NULL_TREE;
}

// The optimiser fuses some builtins with the test of their result.
tree word_of_internal_call(const gcall* call) {
  const internal_fn function = gimple_call_internal_fn(call);
  const char* name = internal_fn_name(function);
  if (!starts_with(name, "ATOMIC_")) return NULL_TREE;
  if (function == IFN_ATOMIC_COMPARE_EXCHANGE &&
      (tree_to_uhwi(gimple_call_arg(call, 3)) & 0xff) > sizeof(uint64_t)) {
    return NULL_TREE;
  }
  return gimple_call_arg(call, strstr(name, "_FETCH_CMP_0") != nullptr ? 1 : 0);
}

bool may_be_shared(tree reference) {
  tree base = get_base_address(reference);
  if (base == NULL_TREE || CONSTANT_CLASS_P(base)) return false;
  if (!DECL_P(base)) return true;
  if (TREE_READONLY(base) && !TREE_THIS_VOLATILE(base)) return false;
  if (VAR_P(base) && (DECL_THREAD_LOCAL_P(base) || DECL_HARD_REGISTER(base))) return false;
  return is_global_var(base) || TREE_ADDRESSABLE(base);
}

tree word_of_access(const gimple* statement, Scope scope) {
  if (scope == Scope::Atomics || gimple_clobber_p(statement)) return NULL_TREE;
  const bool stores = gimple_store_p(statement);
  if (!stores && !gimple_assign_load_p(statement)) return NULL_TREE;
  tree reference = stores ? gimple_assign_lhs(statement) : gimple_assign_rhs1(statement);
  if (scope == Scope::Volatile && !TREE_THIS_VOLATILE(reference)) return NULL_TREE;
  if (!is_gimple_reg_type(TREE_TYPE(reference)) || !may_be_shared(reference)) return NULL_TREE;

  // A bit-field has no address, so it goes by that of its struct.
  while (TREE_CODE(reference) == BIT_FIELD_REF ||
         (TREE_CODE(reference) == COMPONENT_REF &&
          DECL_BIT_FIELD_TYPE(TREE_OPERAND(reference, 1)) != NULL_TREE)) {
    reference = TREE_OPERAND(reference, 0);
  }
  reference = unshare_expr(reference);
  if (TREE_CODE(reference) == TARGET_MEM_REF) return tree_mem_ref_addr(ptr_type_node, reference);
  mark_addressable(reference);
  return build_fold_addr_expr(reference);
}

// The address of the shared word that the statement accesses, if there is one.
tree word_of(gimple* statement, Scope scope) {
  if (is_gimple_assign(statement)) return word_of_access(statement, scope);
  const auto* call = dyn_cast<gcall*>(statement);
  if (call == nullptr) return NULL_TREE;
  if (gimple_call_internal_p(call)) return word_of_internal_call(call);
  tree callee = gimple_call_fndecl(call);
  if (callee == NULL_TREE || !fndecl_built_in_p(callee, BUILT_IN_NORMAL)) return NULL_TREE;
  return word_of_builtin(call);
}

tree string_of(const char* text) { return build_string(strlen(text) + 1, text); }

gasm* call_to_slot(int slot, tree word, location_t location) {
  const auto operand = [](const char* constraint, tree value) {
    return build_tree_list(build_tree_list(NULL_TREE, string_of(constraint)), value);
  };
  vec<tree, va_gc>* inputs = nullptr;
  vec_safe_push(inputs, operand("i", build_int_cst(integer_type_node, slot)));
  if (word != NULL_TREE) vec_safe_push(inputs, operand("D", word));
  vec<tree, va_gc>* clobbers = nullptr;
  vec_safe_push(clobbers, build_tree_list(NULL_TREE, string_of("memory")));
  gasm* call = gimple_build_asm_vec(MVEE_CALL_SLOT, inputs, nullptr, clobbers, nullptr);
  gimple_asm_set_volatile(call, true);
  gimple_set_location(call, location);
  return call;
}

void order(gimple* statement, tree word) {
  const location_t location = gimple_location(statement);
  gimple_stmt_iterator here = gsi_for_stmt(statement);
  word = force_gimple_operand_gsi(&here, unshare_expr(word), true, NULL_TREE, true, GSI_SAME_STMT);
  gsi_insert_before(&here, call_to_slot(MVEE_SLOT_BEGIN, word, location), GSI_SAME_STMT);
  if (auto* call = dyn_cast<gcall*>(statement)) gimple_call_set_tail(call, false);

  gasm* end = call_to_slot(MVEE_SLOT_END, NULL_TREE, location);
  if (!stmt_ends_bb_p(statement)) {
    gsi_insert_after(&here, end, GSI_SAME_STMT);
  } else if (edge onwards = find_fallthru_edge(gimple_bb(statement)->succs)) {
    gsi_insert_on_edge_immediate(onwards, end);  // it may throw, under -fnon-call-exceptions
  }
}

// `names` is a list with commas, or null.
bool is_named_in(const char* names, tree function) {
  if (DECL_NAME(function) == NULL_TREE) return false;
  const char* own = IDENTIFIER_POINTER(DECL_NAME(function));
  const size_t length = strlen(own);
  for (const char* name = names; name != nullptr; name = strchr(name, ',')) {
    if (*name == ',') ++name;
    if (starts_with(name, own) && (name[length] == ',' || name[length] == '\0')) return true;
  }
  return false;
}

// The pass could not tell a named function's accesses from others once they have moved.
void keep_apart(void* function, void* names) {
  tree declaration = static_cast<tree>(function);
  if (!is_named_in(static_cast<const char*>(names), declaration)) return;
  DECL_UNINLINABLE(declaration) = 1;
  for (const char* name : {"noipa", "noinline", "noclone", "no_icf"}) {
    DECL_ATTRIBUTES(declaration) =
        tree_cons(get_identifier(name), NULL_TREE, DECL_ATTRIBUTES(declaration));
  }
}

const pass_data kOrderPass = {
    .type = GIMPLE_PASS,
    .name = "mvee",
    .optinfo_flags = OPTGROUP_NONE,
    .tv_id = TV_NONE,
    .properties_required = PROP_ssa | PROP_cfg,
};

class OrderPass : public gimple_opt_pass {
 public:
  OrderPass(Scope scope, const char* names)
      : gimple_opt_pass(kOrderPass, g), scope_(scope), names_(names) {}

  bool gate(function* /*unused*/) override { return TARGET_LP64; }

  unsigned execute(function* body) override {
    const Scope scope = is_named_in(names_, body->decl) ? Scope::All : scope_;
    auto_vec<std::pair<gimple*, tree>> accesses;
    basic_block block = nullptr;
    FOR_EACH_BB_FN(block, body) {
      for (auto at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) {
        if (tree word = word_of(gsi_stmt(at), scope)) accesses.safe_push({gsi_stmt(at), word});
      }
    }
    if (accesses.is_empty()) return 0;
    for (const auto& access : accesses) order(access.first, access.second);
    // This is how the back end learns of a call that it cannot see, and keeps out of the red zone.
    body->machine->pc_thunk_call_expanded = 1;
    mark_virtual_operands_for_renaming(body);
    return TODO_update_ssa_only_virtuals;
  }

 private:
  Scope scope_;
  const char* names_;
};

// The group leaves one note in the linked object, and R keeps it under --gc-sections.
void write_note(void* /*event*/, void* type) {
  if (asm_out_file == nullptr || !TARGET_LP64) return;
  const auto number = static_cast<int>(reinterpret_cast<intptr_t>(type));
  fprintf(asm_out_file,
          "\t.pushsection .note.mvee,\"aGR\",@note,.note.mvee.%d,comdat\n"
          "\t.balign 4\n\t.long %d, 0, %d\n\t.asciz \"%s\"\n\t.balign 4\n\t.popsection\n",
          number, static_cast<int>(sizeof MVEE_NOTE_NAME), number, MVEE_NOTE_NAME);
}

}  // namespace

// Its arguments are `atomics`, `volatile` or `all` for the scope, `in=NAMES` for functions whose
// scope is `all`, `runtime`, and `variant=K`.
int plugin_init(plugin_name_args* plugin_info, plugin_gcc_version* version) {
  if (strcmp(version->basever, gcc_version.basever) != 0) {
    error("%s was built for GCC %s, and this is %s; build mvee again", plugin_info->full_name,
          gcc_version.basever, version->basever);
    return 1;
  }
  Scope scope = Scope::Volatile;
  char* names = nullptr;
  intptr_t note = MVEE_NOTE_COMPILED;
  for (int index = 0; index < plugin_info->argc; ++index) {
    const char* key = plugin_info->argv[index].key;
    if (strcmp(key, "atomics") == 0) {
      scope = Scope::Atomics;
    } else if (strcmp(key, "volatile") == 0) {
      scope = Scope::Volatile;
    } else if (strcmp(key, "all") == 0) {
      scope = Scope::All;
    } else if (strcmp(key, "in") == 0) {
      names = plugin_info->argv[index].value;
    } else if (strcmp(key, "runtime") == 0) {
      note = MVEE_NOTE_RUNTIME;
    } else if (strcmp(key, "variant") == 0 && plugin_info->argv[index].value != nullptr) {
      register_padding(plugin_info->base_name, atoi(plugin_info->argv[index].value));
    } else {
      error("%s has no argument %qs", plugin_info->full_name, key);
      return 1;
    }
  }

  register_pass_info pass = {new OrderPass(scope, names), "optimized", 1, PASS_POS_INSERT_BEFORE};
  register_callback(plugin_info->base_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &pass);
  register_callback(plugin_info->base_name, PLUGIN_PRE_GENERICIZE, keep_apart, names);
  register_callback(plugin_info->base_name, PLUGIN_FINISH_UNIT, write_note,
                    reinterpret_cast<void*>(note));
  return 0;
}
