"""Windows cases, as shell recipes. The host loads main.dll and calls its run()."""

PRELUDE = r"""
build() { local cc=$1 language=$2 out=$3 source=$4; shift 4; mkdir -p "$(dirname "$out")"
    echo "$source" | x86_64-w64-mingw32-$cc -w -shared -o "$out" -L. -L../build -x $language - -x none "$@"; }
c() { build gcc c "$@"; }
cxx() { build g++ c++ "$@"; }
calls() { echo "int $1(); int run(void) { return $1(); }"; }
gives() { for name; do echo "int $name(void) { return 1; }"; done; }
def() { { echo "LIBRARY $1"; echo EXPORTS; printf '%s\n' "${@:2}"; } > ../build/x.def; echo ../build/x.def; }
# imports DLL EXPORT... writes the import library that -limp finds.
imports() { x86_64-w64-mingw32-dlltool -d $(def "$@") -l ../build/libimp.a; }
delays() { x86_64-w64-mingw32-dlltool -d $(def "$@") -y ../build/libimp.a; }
helper() { c aid.dll "$(gives aid other)" "$@"; }
user() { c main.dll "$(calls aid)" -limp "$@"; }
by_name() { imports aid.dll aid; user; }
"""

DLLS = {
    "plain helper": "helper; by_name",
    "stale helper": 'by_name; c aid.dll "$(gives other)"',
    "one dllexport turns off the rest": 'by_name; c aid.dll "$(gives aid) __declspec(dllexport) $(gives other)"',
    "def file omits it": "by_name; helper $(def aid.dll other)",
    "helper exports nothing": "by_name; helper -Wl,--exclude-all-symbols",
    "extern C forgotten": 'by_name; cxx aid.dll "$(gives aid)" -static',
    "function in another case": 'by_name; c aid.dll "$(gives Aid)"',
    "DLL in another case": "imports AID.DLL aid; user; helper",
    "DLL in another case, stale": 'imports AID.DLL aid; user; c aid.dll "$(gives other)"',
    "alias in the def file": "by_name; helper $(def aid.dll aid=other)",
    "ordinal present": "imports aid.dll 'aid @7 NONAME'; user; helper $(def aid.dll 'aid @7 NONAME' 'other @5')",
    "ordinal past the end": "imports aid.dll 'aid @7 NONAME'; user; helper",
    "ordinal in a gap": "imports aid.dll 'aid @7 NONAME'; user; helper $(def aid.dll 'aid @9' 'other @5')",
    "name dropped by NONAME": "by_name; helper $(def aid.dll 'aid @1 NONAME' other)",
    "forwarder": 'by_name; c deep.dll "$(gives deep)"; helper $(def aid.dll aid=deep.deep)',
    "forwarder to a lost function": 'by_name; c deep.dll "$(gives other)"; helper $(def aid.dll aid=deep.deep)',
    "forwarder to the system": "by_name; helper $(def aid.dll aid=kernel32.GetTickCount)",
    "dead forwarder that nobody imports": """by_name; c deep.dll "$(gives other)"
        helper $(def aid.dll aid unused=deep.deep)""",
    "data removed": """imports aid.dll 'level DATA'; helper
        c main.dll '__declspec(dllimport) int level; int run(void) { return level; }' -limp""",
    "stale two levels down": """by_name; c deep.dll "$(gives deep)"; c aid.dll "$(gives aid; calls deep)" deep.dll
        c deep.dll "$(gives other)" """,
    "function moved to another loaded DLL": """by_name; c deep.dll "$(gives aid deep)"
        c aid.dll "$(calls deep)" deep.dll""",
    "stale copy beside, good copy below": 'by_name; c aid.dll "$(gives other)"; c new/aid.dll "$(gives aid)"',
    "good copy beside, stale copy below": 'by_name; helper; c old/aid.dll "$(gives other)"',
    "two DLLs import each other": """imports main.dll back; c aid.dll "$(gives aid; calls back)" -limp
        imports aid.dll aid; c main.dll "$(gives back; calls aid)" -limp""",
    "delay load": "delays aid.dll aid; user; helper",
    "delay load, stale": 'delays aid.dll aid; user; c aid.dll "$(gives other)"',
    "delay load by lld, stale": """llvm-dlltool -m i386:x86-64 -d $(def aid.dll aid) -l ../build/aid.lib
        echo "$(calls aid)" | clang --target=x86_64-w64-mingw32 -shared -fuse-ld=lld -o main.dll -x c - -x none \
            ../build/aid.lib -L"$(dirname "$(x86_64-w64-mingw32-gcc -print-libgcc-file-name)")" -Wl,--delayload=aid.dll
        c aid.dll "$(gives other)" """,
    "optional delay load, absent": """delays aid.dll aid
        c main.dll 'int aid(); int wanted; int run(void) { return wanted ? aid() : 0; }' -limp""",
    "method became const": """cxx aid.dll 'struct S { int f(); }; int S::f() { return 1; }' -static
        cxx main.dll 'struct S { int f(); }; extern "C" int run() { return S().f(); }' aid.dll -static-libgcc
        cxx aid.dll 'struct S { int f() const; }; int S::f() const { return 1; }' -static""",
    "helper is 32-bit": """by_name; echo "$(gives aid)" | clang --target=i686-windows-msvc -c -o ../build/a.obj -x c -
        lld-link /dll /noentry /machine:x86 /export:aid /implib:../build/a.lib /out:aid.dll ../build/a.obj""",
    "function that kernel32 lacks": "imports kernel32.dll aid; user",
}
