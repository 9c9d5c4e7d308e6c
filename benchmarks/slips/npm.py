"""Slips in onnxruntime-node."""

from benchmarks.slips import damage, sources
from benchmarks.slips.damage import through
from benchmarks.slips.slip import Base, change, copy, link, move, overwrite, remove, rewrite
from benchmarks.slips.sources import NPM_VERSION

_BASE = Base("npm", sources.npm_tarball)
_MANIFEST = "package/package.json"
_BINDING = "*/linux/x64/onnxruntime_binding.node"
_CORE = "*/linux/x64/libonnxruntime.so.*"
slip = _BASE.slip

SLIPS = [
    _BASE.untouched(),
    slip("manifest-with-bom", "control", change(_MANIFEST, damage.with_bom)),
    slip("other-top-folder", "control", move("^package/", "onnxruntime-node/")),
    slip("linux-not-admitted", "configure", rewrite(_MANIFEST, r',\s*"linux"', "")),
    slip(
        "dependency-on-a-folder",
        "configure",
        rewrite(_MANIFEST, f'common": "{NPM_VERSION}', 'common": "file:../common'),
    ),
    slip("unexpanded-range", "configure", rewrite(_MANIFEST, f'common": "{NPM_VERSION}', 'common": "$(Version)')),
    slip("workspace-dependency", "configure", rewrite(_MANIFEST, '"tar": "[^"]*', '"tar": "workspace:*')),
    slip("without-common-dependency", "configure", rewrite(_MANIFEST, '"onnxruntime-common": .*', "")),
    slip("commonjs-marked-as-module", "configure", rewrite(_MANIFEST, '"main":', '"type": "module", "main":')),
    slip(
        "marked-private",
        "configure",
        rewrite(_MANIFEST, '"main":', '"private": true, "main":'),
        breaks="npm publish refuses it",
    ),
    slip("binding-without-registration", "link", change(_BINDING, damage.compiled("int unused;", "-shared"))),
    slip("rpath-removed", "patchelf", change(_BINDING, through("patchelf", "--remove-rpath"))),
    slip("rpath-of-build-folder", "patchelf", change(_BINDING, through("patchelf", "--set-rpath", "/build/Release"))),
    slip("origin-eaten-by-shell", "patchelf", change(_BINDING, through("patchelf", "--set-rpath", "RIGIN"))),
    slip("without-binding", "stage", remove(_BINDING)),
    slip("without-core", "stage", remove(_CORE)),
    slip("without-any-binary", "stage", remove("package/bin/*")),
    slip("without-main", "stage", remove("package/dist/index.js")),
    slip("empty-main", "stage", change("package/dist/index.js", damage.emptied), breaks="it exports nothing"),
    slip("without-required-script", "stage", remove("package/dist/backend.js")),
    slip("without-install-script", "stage", remove("package/script/install.js"), breaks="postinstall fails"),
    slip("script-cut-short", "stage", change("package/dist/backend.js", damage.cut_in_half)),
    slip("arm64-binding-in-x64-folder", "stage", overwrite(_BINDING, "*/linux/arm64/*.node")),
    slip("core-as-symlink", "stage", copy(_CORE, "package/bin/napi-v3/linux/x64/real.so"), link(_CORE, "real.so")),
    slip("without-manifest", "pack", remove(_MANIFEST)),
    slip("malformed-manifest", "pack", rewrite(_MANIFEST, '"MIT",', '"MIT",,')),
    slip("under-a-dot-folder", "pack", move("^package/", "./package/")),
    slip("without-top-folder", "pack", move("^package/", "")),
    slip(
        "python-style-version",
        "pack",
        rewrite(_MANIFEST, f'"version": "{NPM_VERSION}', f'"version": "{NPM_VERSION}.post1'),
        breaks="the registry refuses it",
    ),
    slip("other-napi-folder", "rename", move("/napi-v3/", "/napi-v6/")),
    slip("windows-folder-misnamed", "rename", move("/win32/", "/win/"), breaks="Windows finds no binding"),
    slip("core-without-version", "rename", move(rf"(x64/libonnxruntime\.so)\.{NPM_VERSION}", r"\1")),
    slip("cut-short", "upload", file=damage.cut_in_half),
]
