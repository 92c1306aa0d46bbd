import { existsSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Header } from "tar";
import { describe, expect, it } from "vitest";
import { unpack } from "../../devices/installers/archive.ts";
import { troubleIn } from "../../devices/installers/containers.ts";
import { ProjectFolder } from "../../devices/installers/project-folder.ts";
import { folder, readTree, write } from "../support/files.ts";

/** An archive of entries that hold nothing, with a Compose file in `top/`. No archiver would write most of them. */
function archiveWith(...entries) {
  const blocks = [{ path: "top/compose.yaml" }, ...entries].map((entry) => {
    const block = Buffer.alloc(512);
    new Header({ type: "File", mode: 0o644, size: 0, mtime: new Date(0), ...entry }).encode(block);
    return block;
  });
  const file = join(folder(), "package.tgz");
  writeFileSync(file, gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)])));
  return file;
}

const link = (path, linkpath, type = "SymbolicLink") => ({ path, linkpath, type });

describe("a Compose package", () => {
  it.each([
    ["a path that goes up", [{ path: "top/../../x" }], "leads out"],
    ["an absolute path", [{ path: "/x" }], "leads out"],
    ["an absolute link", [link("top/l", "/etc")], "leads out"],
    ["a link that goes up", [link("top/a/l", "../../other")], "leads out"],
    ["a link that goes up through another", [link("top/a", "."), link("top/b", "a/..")], "leads out"],
    ["a file behind a link", [link("top/a", "b"), { path: "top/a/x" }], "behind a link"],
    ["a hard link to the outside", [link("top/h", "../x", "Link")], "leads out"],
    ["a hard link to a link", [link("top/a/b/l", "../.."), link("top/h", "top/a/b/l", "Link")], "leads out"],
    ["a top folder that is a link", [link("top", "..")], "link"],
    ["a device", [{ path: "top/d", type: "CharacterDevice" }], "is not a file"],
    ["a huge file", [{ path: "top/big", size: 2 ** 31 }], "at most"],
    ["two projects", [{ path: "other/compose.yaml" }], "one top folder"],
  ])("with %s is refused before anything is written", (_, entries, cause) => {
    const target = folder();
    expect(() => unpack(archiveWith(...entries), target)).toThrow(cause);
    expect(readdirSync(target)).toEqual([]);
  });

  it("keeps its own links and programs, but no setuid bit", () => {
    const root = unpack(
      archiveWith({ path: "top/bin/run", mode: 0o6755 }, link("top/bin/c", "../compose.yaml")),
      folder(),
    );
    expect([statSync(join(root, "bin/run")).mode & 0o7700, existsSync(join(root, "bin/c"))]).toEqual([0o700, true]);
  });

  it("that is no archive is refused", () => {
    expect(() => unpack(join(folder({ page: "<html>".repeat(200) }), "page"), folder())).toThrow("not a tar archive");
  });
});

it.each([
  ["Up Less than a second", 5, true],
  ["Up 59 seconds (healthy)", 59.9, false],
  ["Up About a minute", 119, false],
  ["Up About a minute", 121, true],
  ["Up About an hour", 5000, false],
  ["Up 3 days", 5 * 86_400, true],
  ["Running", 1e6, false],
])("a container that is %j after %d s has restarted: %s", (Status, seconds, expected) => {
  const trouble = troubleIn([{ Service: "web", State: "running", Status }], ["web"], seconds * 1000);
  expect(trouble?.hasRestarted ?? false).toBe(expected);
});

describe("a project's folder", () => {
  it("follows the package, and keeps whatever else has been written there", async () => {
    const project = new ProjectFolder(join(folder(), "p"));
    const names = ["same", "changed", "dropped", "used-same", "used-changed", "used-dropped"];
    await project.update(folder(Object.fromEntries(names.map((name) => [`d/${name}`, "1"]))));
    write(project.path, { "d/used-same": "data", "d/used-changed": "data", "d/used-dropped": "data", "d/new": "data" });
    await project.update(folder({ "d/same": "1", "d/changed": "2", "d/used-same": "1", "d/used-changed": "2" }));
    expect(
      Object.entries(readTree(join(project.path, "d")))
        .map((each) => each.join("=").replace(/-\d+/, ""))
        .sort(),
    ).toEqual([
      "changed=2",
      "new=data",
      "same=1",
      "used-changed.saved=data",
      "used-changed=2",
      "used-dropped=data",
      "used-same=data",
    ]);
  });

  it("is not written through a link that a container has left", async () => {
    const [project, outside] = [new ProjectFolder(join(folder(), "p")), folder({ old: "1" })];
    await project.update(folder({ "d/old": "1" }));
    rmSync(join(project.path, "d"), { recursive: true });
    symlinkSync(outside, join(project.path, "d"));
    await project.update(folder({ "d/new": "2" }));
    expect([readTree(outside), readTree(join(project.path, "d"))]).toEqual([{ old: "1" }, { new: "2" }]);
  });

  it("asks for new containers until they have been made on its files", async () => {
    const project = new ProjectFolder(join(folder(), "p"));
    const update = (text) => project.update(folder({ file: text }));
    expect([await update("1"), await update("1")]).toEqual([true, true]);
    await project.markStarted();
    expect([await update("1"), await update("2"), await update("1")]).toEqual([false, true, true]);
  });
});
