// Gathers a function's arrays, and the variables whose address it takes, into one area of its
// frame, with padding before, between and after them. The padding's length and contents depend on
// the variant, and odd variants reverse the order. So no offset between two buffers, in one frame
// or in two, holds in another variant, and whatever runs off a buffer meets different bytes.
//
// It runs after the last optimisation, so that only what really lives in memory is padded.

// GCC's headers depend on their order.
// clang-format off
#include <gcc-plugin.h>
#include <tree.h>
#include <context.h>
#include <function.h>
#include <basic-block.h>
#include <fold-const.h>
#include <gimple.h>
#include <gimple-iterator.h>
#include <gimple-walk.h>
#include <gimplify.h>
#include <gimplify-me.h>
#include <alias.h>
#include <calls.h>
#include <memmodel.h>
#include <tm_p.h>
#include <ssa.h>
#include <tree-cfg.h>
#include <tree-into-ssa.h>
#include <tree-pass.h>
// clang-format on

#include "syncagents/compiler/padding.h"
#include "loader/heap/contract.h"

namespace {

constexpr HOST_WIDE_INT kUnit = 16;

// A store of filler that no later pass may find dead.
gimple* fill_word(tree base, HOST_WIDE_INT offset, unsigned variant) {
  tree type =
      build_qualified_type(build_aligned_type(uint64_type_node, BITS_PER_UNIT), TYPE_QUAL_VOLATILE);
  tree word =
      build2(MEM_REF, type, base, build_int_cst(build_pointer_type(char_type_node), offset));
  TREE_THIS_VOLATILE(word) = TREE_SIDE_EFFECTS(word) = 1;
  const uint64_t filler = mvee::heap::filler_of(variant) * uint64_t{0x0101010101010101};
  return gimple_build_assign(word, build_int_cstu(uint64_type_node, filler));
}

bool holds_array(tree type) {
  if (!RECORD_OR_UNION_TYPE_P(type)) return TREE_CODE(type) == ARRAY_TYPE;
  for (tree field = TYPE_FIELDS(type); field != NULL_TREE; field = DECL_CHAIN(field)) {
    if (TREE_CODE(field) == FIELD_DECL && holds_array(TREE_TYPE(field))) return true;
  }
  return false;
}

bool needs_padding(tree variable) {
  return VAR_P(variable) && !is_global_var(variable) && !DECL_ARTIFICIAL(variable) &&
         !DECL_HAS_VALUE_EXPR_P(variable) && !DECL_HARD_REGISTER(variable) &&
         !DECL_NONLOCAL(variable) && tree_fits_shwi_p(DECL_SIZE_UNIT(variable)) &&
         (TREE_ADDRESSABLE(variable) || holds_array(TREE_TYPE(variable)));
}

class Frame {
 public:
  Frame(function* body, unsigned variant) : body_(body), variant_(variant) {}

  // False if there is nothing to pad.
  bool pad() {
    auto_vec<tree> variables;
    unsigned index = 0;
    tree variable = NULL_TREE;
    FOR_EACH_LOCAL_DECL(body_, index, variable) {
      if (needs_padding(variable) && !offsets_.put(variable, 0)) variables.safe_push(variable);
    }
    if (variables.is_empty()) return false;
    variables.qsort([](const void* a, const void* b) {
      return static_cast<int>(DECL_UID(*static_cast<const tree*>(a)) -
                              DECL_UID(*static_cast<const tree*>(b)));
    });
    if (variant_ % 2 != 0) variables.reverse();
    lay_out(variables);
    redirect_uses();
    forget_what_pointers_point_to();
    for (tree moved : variables) {
      SET_DECL_VALUE_EXPR(moved, place_of(moved));  // for debuggers
      DECL_HAS_VALUE_EXPR_P(moved) = 1;
    }
    return true;
  }

 private:
  void lay_out(const vec<tree>& variables) {
    auto_vec<HOST_WIDE_INT> filled;  // the words next to each variable
    HOST_WIDE_INT end = 0;
    HOST_WIDE_INT strictest = kUnit;
    for (tree variable : variables) {
      const HOST_WIDE_INT alignment = MAX(kUnit, LOCAL_DECL_ALIGNMENT(variable) / BITS_PER_UNIT);
      const HOST_WIDE_INT start = ROUND_UP(end + kUnit, alignment) + variant_ * alignment;
      offsets_.put(variable, start);
      end = start + tree_to_shwi(DECL_SIZE_UNIT(variable));
      strictest = MAX(strictest, alignment);
      filled.safe_push(start - 8);
      filled.safe_push(end);
    }
    const HOST_WIDE_INT size = ROUND_UP(end + kUnit, kUnit) + variant_ * kUnit;
    area_ = create_tmp_var(build_array_type_nelts(char_type_node, size), "mvee_frame");
    TREE_ADDRESSABLE(area_) = TREE_USED(area_) = DECL_USER_ALIGN(area_) = 1;
    SET_DECL_ALIGN(area_, strictest * BITS_PER_UNIT);

    gimple_seq stores = nullptr;
    for (const HOST_WIDE_INT offset : filled) {
      gimple_seq_add_stmt(&stores, fill_word(build_fold_addr_expr(area_), offset, variant_));
    }
    gsi_insert_seq_on_edge_immediate(single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(body_)), stores);
  }

  tree place_of(tree variable) {
    tree place = build2(MEM_REF, TREE_TYPE(variable), build_fold_addr_expr(area_),
                        build_int_cst(reference_alias_ptr_type(variable), *offsets_.get(variable)));
    TREE_THIS_VOLATILE(place) = TREE_SIDE_EFFECTS(place) = TREE_THIS_VOLATILE(variable);
    return place;
  }

  // Trees may be shared, so this must do no harm when it meets one again.
  static tree redirect(tree* operand, int* descends, void* data) {
    Frame& frame = *static_cast<Frame*>(static_cast<walk_stmt_info*>(data)->info);
    tree node = *operand;
    if (TYPE_P(node) || DECL_P(node)) *descends = 0;
    if (VAR_P(node) && frame.offsets_.get(node) != nullptr) *operand = frame.place_of(node);
    if ((TREE_CODE(node) != MEM_REF && TREE_CODE(node) != TARGET_MEM_REF) ||
        TREE_CODE(TREE_OPERAND(node, 0)) != ADDR_EXPR) {
      return NULL_TREE;
    }
    // The base of these must be the address of a variable itself. Where that address is shared with
    // another statement, it has been redirected already.
    tree base = TREE_OPERAND(TREE_OPERAND(node, 0), 0);
    if (VAR_P(base) && frame.offsets_.get(base) != nullptr) base = frame.place_of(base);
    if (TREE_CODE(base) != MEM_REF) return NULL_TREE;
    TREE_OPERAND(node, 0) = TREE_OPERAND(base, 0);
    tree offset = TREE_OPERAND(node, 1);
    TREE_OPERAND(node, 1) =
        int_const_binop(PLUS_EXPR, offset, fold_convert(TREE_TYPE(offset), TREE_OPERAND(base, 1)));
    return NULL_TREE;
  }

  void redirect_uses() {
    walk_stmt_info walk{};
    walk.info = this;
    basic_block block = nullptr;
    FOR_EACH_BB_FN(block, body_) {
      for (gphi_iterator at = gsi_start_phis(block); !gsi_end_p(at); gsi_next(&at)) {
        for (unsigned index = 0; index < gimple_phi_num_args(at.phi()); ++index) {
          walk_tree(gimple_phi_arg_def_ptr(at.phi(), index), redirect, &walk, nullptr);
        }
      }
      for (auto at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) {
        gimple* statement = gsi_stmt(at);
        // A debug statement's first operand names what it describes.
        for (unsigned index = is_gimple_debug(statement) ? 1 : 0; index < gimple_num_ops(statement);
             ++index) {
          walk_tree(gimple_op_ptr(statement, index), redirect, &walk, nullptr);
        }
        if (auto* call = dyn_cast<gcall*>(statement)) {
          pt_solution_reset(gimple_call_use_set(call));
          pt_solution_reset(gimple_call_clobber_set(call));
        }
        update_stmt(statement);
      }
    }
  }

  // What was known names the old variables, and would let accesses to the area be reordered.
  void forget_what_pointers_point_to() {
    unsigned index = 0;
    tree name = NULL_TREE;
    FOR_EACH_SSA_NAME(index, name, body_) {
      if (POINTER_TYPE_P(TREE_TYPE(name)) && SSA_NAME_PTR_INFO(name) != nullptr) {
        pt_solution_reset(&SSA_NAME_PTR_INFO(name)->pt);
      }
    }
    pt_solution_reset(&body_->gimple_df->escaped);
  }

  function* body_;
  HOST_WIDE_INT variant_;
  hash_map<tree, HOST_WIDE_INT> offsets_;
  tree area_ = NULL_TREE;
};

// alloca, and arrays of variable length, get their padding at the end.
bool pad_allocation(gimple* statement, unsigned variant) {
  auto* call = dyn_cast<gcall*>(statement);
  if (call == nullptr || !gimple_alloca_call_p(call) || stmt_ends_bb_p(call)) return false;
  tree block = gimple_call_lhs(call);
  if (block == NULL_TREE || TREE_CODE(block) != SSA_NAME) return false;
  tree size = gimple_call_arg(call, 0);
  gimple_stmt_iterator at = gsi_for_stmt(call);
  tree padded = fold_build2(PLUS_EXPR, TREE_TYPE(size), size,
                            build_int_cst(TREE_TYPE(size), kUnit * (variant + 1)));
  gimple_call_set_arg(call, 0,
                      force_gimple_operand_gsi(&at, padded, true, NULL_TREE, true, GSI_SAME_STMT));
  update_stmt(call);
  tree end = force_gimple_operand_gsi(&at, fold_build_pointer_plus(block, size), true, NULL_TREE,
                                      false, GSI_CONTINUE_LINKING);
  gsi_insert_after(&at, fill_word(end, 0, variant), GSI_SAME_STMT);
  return true;
}

const pass_data kPaddingPass = {
    .type = GIMPLE_PASS,
    .name = "mveepad",
    .optinfo_flags = OPTGROUP_NONE,
    .tv_id = TV_NONE,
    .properties_required = PROP_ssa | PROP_cfg,
};

class PaddingPass : public gimple_opt_pass {
 public:
  explicit PaddingPass(unsigned variant) : gimple_opt_pass(kPaddingPass, g), variant_(variant) {}

  unsigned execute(function* body) override {
    bool has_changed = Frame(body, variant_).pad();
    basic_block block = nullptr;
    FOR_EACH_BB_FN(block, body) {
      for (auto at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) {
        has_changed |= pad_allocation(gsi_stmt(at), variant_);
      }
    }
    if (!has_changed) return 0;
    mark_virtual_operands_for_renaming(body);
    return TODO_update_ssa_only_virtuals;
  }

 private:
  unsigned variant_;
};

}  // namespace

void register_padding(const char* plugin_name, unsigned variant) {
  register_pass_info pass = {new PaddingPass(variant), "optimized", 1, PASS_POS_INSERT_AFTER};
  register_callback(plugin_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &pass);
}
