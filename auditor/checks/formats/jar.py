"""What Java and Android ask of a jar or an aar: its classes, and its JNI library where the loader looks."""

import re
from collections import defaultdict

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import QUICK, Fault, Outcomes, Unchecked
from auditor.checks.formats import MOST_SYMBOLS, Roles, binding_fault, subjects_of
from auditor.model.facts import NESTED
from auditor.model.roles import CORE, JNI
from auditor.policy import Policy
from auditor.policy.declarations import is_among
from auditor.policy.entry_points import EntryPoints
from auditor.prose import listed

_ABI = "(arm64-v8a|armeabi-v7a|x86_64|x86|riscv64)"


# Where ORT's Java loader and Android look: as a pattern, and in words. An app bundle has a folder for each module.
JNI_FOLDERS = {
    "jar": re.compile(r"ai/onnxruntime/native/(win|linux|osx)-(x64|aarch64|x86|ppc64|loongarch64)"),
    "aar": re.compile(f"jni/{_ABI}"),
    "apk": re.compile(rf"(\w+/)?lib/{_ABI}"),
}


_JNI_PLACES = {"jar": "ai/onnxruntime/native/{win,linux,osx}-{x64,aarch64}", "aar": "jni/ABI", "apk": "lib/ABI"}


def jni_faults(artifact: Artifact, roles: Roles) -> Outcomes:
    kind = artifact.manifest.kind
    place = _JNI_PLACES[kind]
    folders = {}
    for folder, found in roles.items():
        if found & {CORE, JNI}:
            folders[folder] = found
    # An app may call the core from its own native code, and then has no JNI library for any ABI.
    if kind == "apk" and not any(JNI in found for found in folders.values()):
        return
    if artifact.official and not folders:
        folders[""] = set()
    for folder, found in folders.items():
        if JNI not in found:
            what = "no JNI library"
        elif not JNI_FOLDERS[kind].fullmatch(folder.rpartition(NESTED)[2]):
            what = f"it is in {folder or 'the top folder'}"
        else:
            continue
        yield binding_fault(
            artifact, folder, f"onnxruntime4j_jni in {place}", what, "Java throws UnsatisfiedLinkError."
        )


def class_faults(package: Artifact, policy: Policy) -> Outcomes:
    files = package.manifest.files
    prefix = f"classes.jar{NESTED}" if package.manifest.kind == "aar" else ""
    wanted = f"{prefix}ai/onnxruntime/"
    if package.official:
        wanted += "OrtEnvironment.class"
    if not any(path.startswith(wanted) and path.endswith(".class") for path in files):
        yield Fault(
            package,
            member="(classes)",
            declared=wanted,
            source="what users import",
            found="no such class",
            message="Code that uses the package does not compile or run. Pack the classes with the libraries.",
            subjects=("classes",),
        )
    java = policy.layouts.java
    needed = package.manifest.java
    if package.official and needed and needed > java.oldest and java.covers(package.release):
        yield Fault(
            package,
            member="(class version)",
            declared=f"Java {java.oldest}",
            source=java.source,
            found=f"classes for Java {needed}",
            message=f"An older JVM throws UnsupportedClassVersionError. Compile with `--release {java.oldest}`.",
            subjects=("java",),
        )


def native_method_faults(package: Artifact, known: EntryPoints) -> Outcomes:
    """The JVM looks for a method's function in all the libraries that were loaded, which are those of one folder."""
    folders = defaultdict(list)
    for library in package.libraries:
        folders[library.folder, library.arch].append(library)
    methods = [each for each in package.manifest.native_methods if not is_among(each.name, known.optional)]
    if package.quick and package.manifest.kind in ("jar", "aar") and package.libraries:
        yield Unchecked("--quick does not read the native methods of Java's classes", QUICK)
    for libraries in folders.values():
        binding = next((each for each in libraries if "jni" in each.name.lower()), None)
        tables = [each.symbols for each in libraries if each.symbols and each.symbols.exports is not None]
        if binding is None or len(tables) < len(libraries):
            continue
        lacking = [
            each for each in methods if not any(table.defines(name) for name in each.symbols for table in tables)
        ]
        if lacking:
            yield Fault(
                package,
                binding,
                declared="a function for each native method",
                source="the classes in the package",
                found=f"no {listed((each.symbols[0] for each in lacking), MOST_SYMBOLS)}",
                message=f"Calling {lacking[0].name.rpartition('/')[2]} throws UnsatisfiedLinkError. "
                "Take the classes and the JNI library from one build.",
                subjects=subjects_of(each.name for each in lacking),
            )
