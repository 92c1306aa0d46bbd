// The manual shows a session at a terminal in `console` blocks: `$ ` starts a command, `> ` goes on with it, and the
// other lines are what it prints. An exit code other than 0 is shown as `[exit N]`.
import { spawnSync } from "node:child_process";

/** Commits and digests, which differ from run to run. */
const ID = /\b[0-9a-f]{12}\b|\b[0-9a-f]{7}\b/g;

/** Runs the page's commands in order, and gives the page with what they print now. Ids are kept as the page has them. */
export function replay(page, options) {
  const real = new Map();
  const runCommand = (_, written, shown) => {
    const command = written.replace(/^[$>] /gm, "").replace(ID, (id) => real.get(id) ?? id);
    const { stdout, status } = spawnSync("bash", ["-c", `exec 2>&1\n${command}`], { ...options, encoding: "utf8" });
    const ids = shown.match(ID) ?? [];
    const printed = stdout.replace(ID, (id) => {
      const asShown = ids[0]?.length === id.length ? ids.shift() : id;
      real.set(asShown, id);
      return asShown;
    });
    return `${written}${printed}${status === 0 ? "" : `[exit ${status}]\n`}`;
  };
  return page.replace(/(?<=^```console\n).*?(?=^```)/gms, (block) =>
    block.replace(/^(\$ .*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)/gm, runCommand),
  );
}
