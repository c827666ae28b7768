# shellcheck shell=bash
# Run by scripts/runtime in an empty folder. Leaves the patched libc in out/.
: "${root:?}"

mkdir source objects
tar -xf /usr/src/glibc/glibc-*.tar.xz -C source --strip-components=1 --no-same-owner
while read -r name; do
  patch -d source -p1 --fuzz=0 <"$root/glibc-patches/$name"
done <"$root/glibc-patches/series"
mkdir source/include/mvee
cp "$root"/syncagents/protocol/{agent,slots}.h "$root/syncagents/include/mvee/implicit_input.h" \
  source/include/mvee

cd objects || exit
# Where Debian's build looks for converters, locales and configuration.
cat >configparms <<'END'
slibdir=/lib/x86_64-linux-gnu
libdir=/usr/lib/x86_64-linux-gnu
rtlddir=/lib64
complocaledir=/usr/lib/locale
sysconfdir=/etc
vardbdir=/var/lib/misc
libexecdir=/usr/lib
build-programs=no
END
# nscd's client reads memory that the daemon writes, which no agent can order.
../source/configure --prefix=/usr --without-selinux --disable-crypt --disable-mathvec \
  --disable-nscd --disable-build-nscd --disable-timezone-tools --disable-werror \
  --enable-stack-protector=strong --enable-multi-arch --enable-kernel=3.2 \
  CFLAGS='-O2 -g1 -pipe' MAKEINFO=:
# Leaving out the objects of the static library halves the work.
make -r -s -j "$(nproc)" lib object-suffixes=.os
cp libc.so ../out/libc.so.6
