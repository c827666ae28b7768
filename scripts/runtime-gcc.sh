# shellcheck shell=bash
# Run by scripts/runtime in an empty folder. Leaves GCC's libraries in out/, compiled by the
# system's GCC with mvee-cc's plugin.
: "${root:?}"

top=$PWD
mkdir source libgcc libatomic libgomp libstdc++-v3
tar -xf /usr/src/gcc-12/gcc-12*.tar.xz -C source --strip-components=1 --no-same-owner \
  --exclude='*/testsuite/*/*' --exclude='*/gcc/[a-z]*' --exclude='*/libgo' --exclude='*/libphobos'
while read -r name; do
  patch -d source -p1 --fuzz=0 <"$root/syncagents/gcc-patches/$name"
done <"$root/syncagents/gcc-patches/series"

g++-12 -std=c++20 -O1 -shared -fPIC -fno-rtti -I"$root" \
  -isystem "$(g++-12 -print-file-name=plugin)/include" \
  "$root"/syncagents/compiler/{order,padding}.cc -o order.so
mkdir -p include/syncagents/protocol
cp "$root/syncagents/protocol/slots.h" include/syncagents/protocol
ln -s ../source/libgcc/gthr-posix.h libgcc/gthr-default.h

flags="-O2 -g1 -pipe -I$top/include"
ordered="$flags -fplugin=$top/order.so -fplugin-arg-order-runtime"
# For code that reads shared words without atomics; as mvee-cc -fmvee-order=all.
all_ordered="$ordered -fplugin-arg-order-all -fno-tree-vectorize -fno-store-merging"
all_ordered+=' -fno-tree-loop-distribute-patterns'

configure_library() (
  cd "$1" && "../source/$1/configure" --prefix=/usr --disable-multilib --disable-static \
    --disable-werror --disable-dependency-tracking --enable-cet CC=gcc-12 MAKEINFO=: "${@:2}"
)

build_libstdcxx() {
  local build=(make -s -j "$(nproc)" CFLAGS="$ordered" CXXFLAGS="$ordered -D_GNU_SOURCE") folder
  configure_library libstdc++-v3 --disable-libstdcxx-pch --enable-nls --enable-clocale=gnu \
    --enable-libstdcxx-time=yes CXX='gcc-12 -shared-libgcc -nostdinc++'
  for folder in include libsupc++ src/c++{98,11,17,20}; do
    "${build[@]}" -C "libstdc++-v3/$folder"
  done
  "${build[@]}" -C libstdc++-v3/src libstdc++.la
  cp libstdc++-v3/src/.libs/libstdc++.so.6 out
}

build_libgomp() {
  configure_library libgomp FC=no
  make -s -j "$(nproc)" -C libgomp libgomp.la CFLAGS="$all_ordered"
  cp libgomp/.libs/libgomp.so.1 out
}

# With -mcx16 it has one way to do each operation, and none in inline assembly.
build_libatomic() {
  configure_library libatomic CFLAGS="$flags -mcx16"
  make -s -j "$(nproc)" -C libatomic libatomic.la CFLAGS="$all_ordered -mcx16"
  cp libatomic/.libs/libatomic.so.1 out
}

# configure uses only one core, so the small libraries are built meanwhile.
{
  build_libgomp
  build_libatomic
} &
trap wait EXIT
build_libstdcxx
wait $!
