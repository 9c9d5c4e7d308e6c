"""Slips in the jar and in the aar."""

from benchmarks.slips import damage, sources
from benchmarks.slips.damage import renamed, through
from benchmarks.slips.package import Package
from benchmarks.slips.slip import Base, add, change, inside, move, overwrite, remove, reverse_order, wrong_checksum


def _sound_aar() -> Package:
    """The published one has a fault of its own: a native method of its telemetry classes has no function."""
    package = sources.aar().copy()
    inside("classes.jar", remove("*[Tt]elemetry[/I]*"))(package)
    return package


_AAR = Base("aar", _sound_aar)
_JAR = Base("jar", sources.jar)
_CORE = "*/linux-x64/libonnxruntime.so"
_JNI = "*/linux-x64/libonnxruntime4j_jni.so"
_MANIFEST = "META-INF/MANIFEST.MF"
_ENVIRONMENT = "ai/onnxruntime/OrtEnvironment.class"
_NO_BUILD = "the app does not build"
_NO_LOAD = "the app cannot load it"


def _for_java_99(compiled: bytes) -> bytes:
    return compiled[:6] + (99 + 44).to_bytes(2, "big") + compiled[8:]


_JAR_SLIPS = [
    _JAR.untouched(),
    _JAR.slip("members-reversed", "control", reverse_order),
    _JAR.slip("without-debug-symbols", "control", remove("*.dSYM/*")),
    _JAR.slip("classes-for-a-later-java", "compile", change("ai/onnxruntime/Ort*.class", _for_java_99)),
    _JAR.slip("built-for-freebsd", "compile", change(_CORE, damage.for_freebsd)),
    _JAR.slip("jni-without-functions", "link", change(_JNI, damage.compiled("int unused;", "-shared"))),
    _JAR.slip("core-with-another-soname", "patchelf", change(_CORE, through("patchelf", "--set-soname", "libort.so"))),
    _JAR.slip("jni-needs-another-soname", "link", change(_JNI, renamed("libonnxruntime.so.1", "libonnxruntime.so.2"))),
    _JAR.slip("debug-file-for-core", "strip", change(_CORE, through("objcopy", "--only-keep-debug"))),
    _JAR.slip(
        "dsym-for-dylib",
        "strip",
        overwrite("*/osx-aarch64/libonnxruntime4j_jni.dylib", "*/DWARF/libonnxruntime4j_jni.dylib"),
        breaks="macOS cannot load it",
    ),
    _JAR.slip("without-jni-library", "stage", remove(_JNI)),
    _JAR.slip("without-core", "stage", remove(_CORE)),
    _JAR.slip("without-linux-x64", "stage", remove("*/linux-x64/*")),
    _JAR.slip("without-classes", "stage", remove("*.class")),
    _JAR.slip("without-loader-class", "stage", remove("ai/onnxruntime/OnnxRuntime.class")),
    _JAR.slip("core-of-another-release", "stage", overwrite(_CORE, "*/libonnxruntime.so.*", of=sources.linux_wheel)),
    _JAR.slip("arm64-jni-in-x64-folder", "stage", overwrite(_JNI, "*/linux-aarch64/libonnxruntime4j_jni.so")),
    _JAR.slip("core-filtered-as-text", "pack", change(_CORE, damage.with_crlf)),
    _JAR.slip(
        "class-filtered-as-text", "pack", change(_ENVIRONMENT, lambda data: data.decode(errors="replace").encode())
    ),
    _JAR.slip("under-classes-folder", "pack", move("^ai/", "classes/ai/")),
    _JAR.slip("malformed-manifest", "pack", add(_MANIFEST, b"Manifest-Version: 1.0\nbuilt by the pipeline\n")),
    _JAR.slip("unknown-platform-folder", "rename", move("/linux-x64/", "/linux-amd64/")),
    _JAR.slip("mac-folder-misnamed", "rename", move("/osx-aarch64/", "/osx-arm64/"), breaks="macOS finds no library"),
    _JAR.slip("jni-with-bad-checksum", "upload", wrong_checksum(_JNI), breaks="strict unpackers refuse it"),
    _JAR.slip("cut-short", "upload", file=damage.cut_in_half),
]
_AAR_SLIPS = [
    _AAR.untouched(),
    _AAR.slip(
        "built-for-glibc",
        "compile",
        overwrite("jni/arm64-v8a/libonnxruntime.so", "*/libonnxruntime.so.*", of=sources.arm_wheel),
        breaks=_NO_LOAD,
    ),
    _AAR.slip("small-pages", "link", change("jni/arm64-v8a/*.so", damage.small_pages), risks="16 KB devices fail"),
    _AAR.slip(
        "shared-c++-runtime-left-out",
        "link",
        change("jni/arm64-v8a/libonnxruntime.so", through("patchelf", "--add-needed", "libc++_shared.so")),
        risks="it loads only if the app brings that library",
    ),
    _AAR.slip("without-manifest", "stage", remove("AndroidManifest.xml"), breaks=_NO_BUILD),
    _AAR.slip("without-classes", "stage", remove("classes.jar"), breaks=_NO_BUILD),
    _AAR.slip("empty-classes", "stage", inside("classes.jar", remove("*.class")), breaks=_NO_BUILD),
    _AAR.slip("without-jni-library", "stage", remove("jni/arm64-v8a/*4j_jni.so"), breaks=_NO_LOAD),
    _AAR.slip("without-core", "stage", remove("jni/arm64-v8a/libonnxruntime.so"), breaks=_NO_LOAD),
    _AAR.slip(
        "x64-in-arm64-folder", "stage", overwrite("jni/arm64-v8a/*time.so", "jni/x86_64/*time.so"), breaks=_NO_LOAD
    ),
    _AAR.slip("malformed-manifest", "pack", change("AndroidManifest.xml", damage.cut_in_half), breaks=_NO_BUILD),
    _AAR.slip("libraries-under-lib", "rename", move("^jni/", "lib/"), breaks=_NO_LOAD),
    _AAR.slip("unknown-abi-folder", "rename", move("/arm64-v8a/", "/arm64/"), breaks=_NO_LOAD),
]
SLIPS = _JAR_SLIPS + _AAR_SLIPS
