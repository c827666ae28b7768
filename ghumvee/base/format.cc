// fmt's compiled part. mvee is linked statically so that it starts quickly, and Debian has no
// static fmt; using it as headers alone would double the time that each file takes to compile.
#include <fmt/format-inl.h>

template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
template void fmt::detail::buffer<char>::append(const char*, const char*);
template char fmt::detail::decimal_point_impl(locale_ref);
template auto fmt::detail::thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
