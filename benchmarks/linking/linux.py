"""Linux cases, as shell recipes. None says whether it loads: the loader decides that."""

# A recipe runs in the folder that gets packed. ../build is on the build machine only.
PRELUDE = r"""
build() { local cc=$1 language=$2 out=$3 source=$4; shift 4; mkdir -p "$(dirname "$out")"
    echo "$source" | $cc $SYS -w -shared -fPIC -fno-builtin -D_GNU_SOURCE -o "$out" -L. -L../build \
        -Wl,--no-as-needed,-soname,"$(basename "$out")" -x $language - -x none "$@"; }
c() { build "${CC:-gcc}" c "$@"; }
cxx() { build "${CXX:-g++}" c++ "$@"; }
HERE='-Wl,--enable-new-dtags,-rpath,$ORIGIN'
gcc -w -c -fPIC -I"$PYTHON_HEADERS" -o ../build/entry.o ../build/entry.c
main() { c "$MAIN" "$1" ../build/entry.o $HERE "${@:2}"; }
mainxx() { cxx "$MAIN" "$1" ../build/entry.o $HERE "${@:2}"; }
calls() { echo "int $1(); int call_$1(void) { return $1(); }"; }
gives() { for name; do echo "int $name(void) { return 1; }"; done; }
helper() { c libaid.so "$(gives aid other)" "$@"; }
user() { main "$(calls aid)" "$@"; }
map() { echo "$1" > ../build/map; echo -Wl,--version-script=../build/map; }
# libaid.so needs libdeep.so, which lies beside it.
chain() { c libdeep.so "$(gives deep)"; c libaid.so "$(gives aid; calls deep)" "$@"; }
"""

ARCHIVE = {
    "plain helper": "helper; user -laid",
    "stale helper": 'helper; user -laid; c libaid.so "$(gives other)"',
    "source file left out": 'main "$(calls kernel_avx512)"',
    "helper shipped but not linked": "helper; user",
    "hidden visibility": "helper; user -laid; helper -fvisibility=hidden",
    "version script omits it": "helper; user -laid; helper $(map '{ global: other; local: *; };')",
    "version node renamed": "helper $(map 'V2 { *; };'); user -laid; helper $(map 'V1 { *; };')",
    "symbol moved to another node": """helper $(map 'V1 { *; };'); user -laid
        helper $(map 'V1 { other; }; V2 { aid; } V1;')""",
    "old version kept as non-default": """helper $(map 'V1 { *; };'); user -laid
        c libaid.so "$(gives a b)"'asm(".symver a,aid@V1; .symver b,aid@@V2");' $(map 'V1 {}; V2 {} V1;')""",
    "unversioned import, versioned export": "helper; user -laid; helper $(map 'V1 { *; };')",
    "unversioned import, retired export": """helper; user -laid
        c libaid.so "$(gives a other)"'asm(".symver a,aid@V2");' $(map 'V1 { other; }; V2 {} V1;')""",
    "versioned symbol moved to a dependency": """helper $(map 'V1 { *; };'); user -laid
        c libdeep.so "$(gives aid)" $(map 'V1 { *; };')
        c libaid.so "$(gives other)" -ldeep $HERE $(map 'V1 { *; };')""",
    "extern C forgotten": 'helper; mainxx "$(calls aid)" -laid',
    "old and new string ABI": """cxx libaid.so $'#include <string>\\nvoid aid(std::string&) {}' \
        -D_GLIBCXX_USE_CXX11_ABI=0
        mainxx $'#include <string>\\nvoid aid(std::string&); void f(std::string& s) { aid(s); }' -laid""",
    "typeinfo lost to -fno-rtti": """B='struct B { virtual void f(); };'; cxx libaid.so "$B void B::f() {}" -fno-rtti
        mainxx "$B struct D : B { void f(); }; void D::f() {}" -laid""",
    "vtable without key function": "mainxx 'struct B { virtual void f(); }; B* make() { return new B; }'",
    "thread-local removed": "helper; main 'extern __thread int slot; int f(void) { return slot; }' -laid",
    "thread-local at offset zero": """c libaid.so '__thread int slot;'
        main 'extern __thread int slot; int f(void) { return slot; }' -laid""",
    "data made static": "c libaid.so 'static int level;'; main 'extern int level; int *p = &level;' -laid",
    "unique symbol": """cxx libaid.so 'template<class T> struct S { static int n; };
        template<class T> int S<T>::n; template struct S<int>;'
        mainxx 'template<class T> struct S { static int n; }; int f() { return S<int>::n; }' -laid""",
    "indirect function": """c libaid.so 'int aid(void) __attribute__((target_clones("avx2", "default")));
        int aid(void) { return 1; }'; user -laid""",
    "weak import": """main 'int hook(void) __attribute__((weak)); int f(void) { return hook ? hook() : 0; }'""",
    "undefined but never relocated": """main "$(gives f)" -Wl,-u,forced_by_flag""",
    "defined two levels down": 'chain -ldeep $HERE; main "$(calls deep)" -laid',
    "stale two levels down": 'chain -ldeep $HERE; user -laid; c libdeep.so "$(gives other)"',
    "helper relies on its sibling": "chain; user -laid -ldeep",
    "helper calls back": 'c libaid.so "$(gives aid; calls back)"; main "$(calls aid; gives back)" -laid',
    "RUNPATH is not inherited": "chain -ldeep; user -laid",
    "RPATH is inherited": "chain -ldeep; user -laid -Wl,--disable-new-dtags",
    "stale copy first on RUNPATH": """c good/libaid.so "$(gives aid)"; user -Lgood -laid '-Wl,-rpath,$ORIGIN/good'
        c libaid.so "$(gives other)" """,
    "stale copy last on RUNPATH": """helper; c old/libaid.so "$(gives other)"; user -laid '-Wl,-rpath,$ORIGIN/old'""",
    "soname link points at the old file": """helper -Wl,-soname,libaid.so.1; user -laid; mv libaid.so libaid.so.1.2
        c libaid.so.1.1 "$(gives other)" -Wl,-soname,libaid.so.1; ln -s libaid.so.1.1 libaid.so.1""",
    "libstdc++ patched out": "mainxx 'int* f() { return new int; }'; patchelf --remove-needed libstdc++.so.6 $MAIN",
    "C++ linked with gcc": "CXX=gcc mainxx 'int* f() { return new int; }'",
    "-lm forgotten": "main 'double cos(double); double f(double x) { return cos(x); }'",
    "-lpthread not needed since 2.34": 'main "$(calls pthread_create; calls dlopen; calls shm_open)"',
    "-latomic forgotten": "main '__int128 f(__int128 *p) { return __atomic_load_n(p, 5); }'",
    "OpenMP at compile time only": 'main "$(calls GOMP_parallel)"',
    "sanitizer build": """echo 'int f(int *p) { return *p; }' | gcc -c -fPIC -fsanitize=address -o ../build/f.o -x c -
        main '' ../build/f.o""",
    "strlcpy is newer than glibc 2.36": 'main "$(calls strlcpy)"',
    "lld, SysV hash, no section headers": """CC=clang helper -fuse-ld=lld -Wl,--hash-style=sysv; user -laid
        for at in 40 44 60; do head -c4 /dev/zero | dd of=libaid.so bs=1 seek=$at conv=notrunc; done""",
    "stale, and no section headers": """helper; user -laid; c libaid.so "$(gives other)"
        for at in 40 44 60; do head -c4 /dev/zero | dd of=$MAIN bs=1 seek=$at conv=notrunc; done""",
}

# These are built again under ONNX Runtime's name.
FOR_DOCTOR = (
    *("plain helper", "stale helper", "hidden visibility", "symbol moved to another node", "C++ linked with gcc"),
    *("-lm forgotten", "RUNPATH is not inherited", "RPATH is inherited", "helper relies on its sibling"),
    *("stale copy first on RUNPATH", "weak import", "thread-local at offset zero"),
)
AS_OWN = ("plain helper", "helper shipped but not linked", "RUNPATH is not inherited", "helper calls back")

# ../demo_core becomes a second wheel, which the first requires.
CORE = "-L../demo_core -laid '-Wl,-rpath,$ORIGIN/../demo_core'"
MODULE = {
    "function of Python 3.11": 'main "$(calls PyType_GetName)"',
    "function of Python 3.12": 'main "$(calls PyErr_GetRaisedException)"',
    "function of Python 2": 'main "$(calls PyString_FromString)"',
    "private function that Python exports": 'main "$(calls _PyObject_GetDictPtr; calls _PyUnicode_Ready)"',
    "private function that Python dropped": 'main "$(calls _PyGen_Send)"',
    "built with debug headers": "main 'extern long _Py_RefTotal; long f(void) { return _Py_RefTotal; }'",
    "libm comes with Python": "main 'double cos(double); double f(double x) { return cos(x); }'",
    "required wheel has it": f'c ../demo_core/libaid.so "$(gives aid)"; user {CORE}',
    "required wheel is stale": f"""c ../demo_core/libaid.so "$(gives aid)"; user {CORE}
        c ../demo_core/libaid.so "$(gives other)" """,
    "grafted under a hashed name": """helper $(map 'V1 { *; };'); user -laid; mkdir .libs
        patchelf --set-soname libaid-1f2e.so libaid.so; mv libaid.so .libs/libaid-1f2e.so
        patchelf --replace-needed libaid.so libaid-1f2e.so $MAIN; patchelf --set-rpath '$ORIGIN/.libs' $MAIN""",
    "RUNPATH stripped": "helper; user -laid; patchelf --remove-rpath $MAIN",
}

ADDON = {
    "Node-API": 'main "$(calls napi_create_object; calls node_api_symbol_for)"',
    "misspelt Node-API": 'main "$(calls napi_create_string_utf32)"',
    "libuv, zlib and OpenSSL come with Node": 'main "$(calls uv_default_loop; calls deflate; calls EVP_sha256)"',
    "libstdc++ comes with Node": "CXX=gcc mainxx 'int* f() { return new int; }'",
    "source left out of binding.gyp": "mainxx 'struct Session { static void Init(); }; void f() { Session::Init(); }'",
    "addon with a stale helper": 'helper; user -laid; c libaid.so "$(gives other)"',
}

# Built against glibc 2.28, unless SYS= says to use this machine's.
OLD_WHEEL = {
    "old functions only": 'main "$(calls getrandom; calls statx; calls memfd_create)"',
    "built on a newer system": 'SYS= main "$(calls pthread_create)"',
    "built on a newer system, harmlessly": 'SYS= main "$(calls puts)"',
    "pow of glibc 2.29": 'SYS= main "$(calls pow)" -lm',
    "gettid without a version": 'main "$(calls gettid)"',
    "stat from newer headers": 'main "$(calls fstat64)" -nostdlib -Wl,"$OLD_LIBC"',
    "patchelf cleared a version": 'SYS= main "$(calls close_range)"; patchelf --clear-symbol-version close_range $MAIN',
    "weak import with a new version": """SYS= main 'int gettid(void) __attribute__((weak));
        int f(void) { return gettid ? gettid() : 0; }'""",
    "weak import without a version": """main 'int gettid(void) __attribute__((weak));
        int f(void) { return gettid ? gettid() : 0; }'""",
    "helper supplies the new function": 'c libaid.so "$(gives gettid)"; main "$(calls gettid)" -laid',
    "data of glibc 2.32": "main 'extern char __libc_single_threaded; int f(void) { return __libc_single_threaded; }'",
    "Python brings pthread, dl and util": 'main "$(calls pthread_create; calls dlopen; calls openpty)"',
    "-lresolv forgotten": 'main "$(calls ns_initparse)"',
    "packed relocations": 'SYS= main "$(calls puts) static int x; int *p = &x;" -Wl,-z,pack-relative-relocs',
    "GCC 12 headers, GCC 8 library": "mainxx $'#include <vector>\\nvoid f(std::vector<int>& v) { v.push_back(1); }'",
    "GLIBCXX_3.4.26": "SYS= mainxx $'#include <sstream>\\nvoid f() { std::ostringstream s; }'",
    "C++ that GCC 8 has": "mainxx $'#include <stdexcept>\\nvoid f() { throw std::runtime_error(\"x\"); }'",
    "half floats of GCC 12": 'SYS= main "$(calls __extendhfsf2)" -lgcc_s',
}

OLD_ARCHIVE = {
    "-lpthread forgotten": 'main "$(calls pthread_create)"',
    "-ldl forgotten": 'main "$(calls dlopen)"',
    "-lrt forgotten": 'main "$(calls shm_open)"',
    "librt brings libpthread": 'main "$(calls pthread_create; calls shm_open)" -lrt',
    "functions that glibc later retired": 'main "$(calls stime; calls sysctl; calls __xstat)"',
    "only the helper is too new": 'helper; user -laid; SYS= c libaid.so "$(gives aid; calls arc4random)"',
}
