"""The names in an image's file system. Links are resolved inside it, and nothing can lead out."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from auditor import limits
from auditor.doctor.image import bounds
from auditor.errors import ReadError
from auditor.extractors.archives.tar import Kind

# A folder is a dict, a symbolic link is its target, and a file is its number. Objects would take twice the memory.
Folder = dict[str, "TreeNode"]
TreeNode = Folder | str | int


class Located(NamedTuple):
    node: TreeNode
    # The path without links.
    parts: list[str]


class FileTree:
    def __init__(self) -> None:
        self._top: Folder = {}
        self._folder_count = 0
        self._steps = 0
        # A layer lists a folder's files together.
        self._last_path: str | None = None
        self._last_folder = self._top

    def add(self, path: str, kind: Kind, link: str = "", number: int = 0) -> None:
        """It takes the place of what was there, except that two folders merge."""
        if not path:
            return
        parent, _, name = path.rpartition("/")
        folder = self._folder_for_adding(parent)
        before = folder.get(name)
        if kind == "file":
            folder[name] = number
        elif kind == "symlink":
            folder[name] = link
        elif kind == "hardlink":
            folder[name] = self._linked(path, link)
        elif kind == "special":
            folder.pop(name, None)
        elif not isinstance(before, dict):
            folder[name] = self._new_folder()
        if before is not None and not isinstance(before, int):
            # The way to the last folder may have led through it.
            self._last_path = None

    def drop_wrapping_folder(self) -> None:
        """For an archive that was made with `tar -c rootfs` in place of `tar -c -C rootfs .`."""
        if len(self._top) != 1:
            return
        [(name, inner)] = self._top.items()
        if not isinstance(inner, dict) or name == "usr":
            return
        if "oci-layout" in inner:
            raise ReadError(f"the image is in the archive's folder {name}; unpack it, and name that folder")
        if "usr" in inner or "etc" in inner:
            self._top = inner

    def remove(self, folder: str, name: str) -> None:
        self._folder_as_named(folder).pop(name, None)

    def empty(self, folder: str) -> None:
        self._folder_as_named(folder).clear()

    def locate(self, path: str, *, follow_last: bool = True, create: bool = False) -> Located | None:
        """As the kernel goes under chroot. With `create`, folders are made where the way has none."""
        folders, names = [self._top], list[str]()
        waiting = path.split("/")[::-1]
        hops = 0
        while waiting:
            name = waiting.pop()
            self._steps += 1
            if name in ("", "."):
                continue
            if name == "..":
                if names:
                    folders.pop()
                    names.pop()
                continue
            node = folders[-1].get(name)
            if isinstance(node, str) and (waiting or follow_last):
                hops += 1
                if hops > limits.LINK_HOPS or not node:
                    return None
                if node.startswith("/"):
                    folders, names = [self._top], []
                waiting += node.split("/")[::-1]
                continue
            if create and not isinstance(node, dict):
                node = folders[-1][name] = self._new_folder()
            if isinstance(node, dict):
                folders.append(node)
                names.append(name)
            elif node is None or waiting:
                return None
            else:
                return Located(node, [*names, name])
        return Located(folders[-1], names)

    def walk(self, path: str) -> Iterator[tuple[str, list[str], list[str]]]:
        """As os.walk, except that a link to a folder is among the files."""
        found = self.locate(path)
        if not found or not isinstance(found.node, dict):
            return
        waiting = [(path.rstrip("/"), found.node)]
        while waiting:
            path, folder = waiting.pop()
            if len(path) > bounds.PATH_BYTES:
                raise ReadError(f"a path in the image is longer than {bounds.PATH_BYTES} bytes")
            subfolders = {name: node for name, node in folder.items() if isinstance(node, dict)}
            names = sorted(subfolders)
            yield path or "/", names, [name for name in folder if name not in subfolders]
            waiting += [(f"{path}/{name}", subfolders[name]) for name in reversed(names)]

    def _folder_for_adding(self, path: str) -> Folder:
        if path == self._last_path:
            return self._last_folder
        found = self._locate_within_limit(path, create=True)
        if not found or not isinstance(found.node, dict):
            raise ReadError(f"it puts a file into /{path}, which is a link that loops")
        self._last_path, self._last_folder = path, found.node
        return found.node

    def _linked(self, path: str, target: str) -> TreeNode:
        found = self._locate_within_limit(clean_path(target), follow_last=False)
        if not found or isinstance(found.node, dict):
            raise ReadError(f"/{path} is a hard link to {target}, which is not a file of the image")
        return found.node

    def _locate_within_limit(self, path: str, *, follow_last: bool = True, create: bool = False) -> Located | None:
        if self._steps > bounds.PATH_STEPS:
            raise ReadError("its paths lead through too many folders and links")
        return self.locate(path, follow_last=follow_last, create=create)

    def _folder_as_named(self, path: str) -> Folder:
        """For a whiteout, which follows no link: the layer may be about to put a folder in the link's place."""
        self._last_path = None
        folder = self._top
        for name in filter(None, path.split("/")):
            node = folder.get(name)
            if not isinstance(node, dict):
                return {}
            folder = node
        return folder

    def _new_folder(self) -> Folder:
        self._folder_count += 1
        if self._folder_count > bounds.FOLDERS:
            raise ReadError(f"the image has more than {bounds.FOLDERS} folders")
        return {}


def clean_path(path: str) -> str:
    """From the archive's top, without a slash at either end. Empty for the top itself."""
    if "/." in path or "//" in path or path.startswith((".", "/")):
        cleaned = posixpath.normpath(path.lstrip("/"))
        if cleaned == ".." or cleaned.startswith("../"):
            raise ReadError(f"the entry {path[:200]} would be unpacked outside the image")
        return "" if cleaned == "." else cleaned
    return path.removesuffix("/")
