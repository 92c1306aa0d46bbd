import { existsSync, mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { fault } from "../../support/problem.ts";
import { causeOf, type GitRunner, userEnvironment } from "./git.ts";

/** Makes a bare repository unless there is one. It appears whole or not at all. */
export async function ensureBareRepository(git: GitRunner, path: string, branch: string): Promise<void> {
  if (existsSync(path)) return;
  mkdirSync(dirname(path), { recursive: true });
  const draft = join(dirname(path), `.draft-${process.pid}-${Math.random().toString(36).slice(2)}`);
  try {
    const result = await git.run(
      ["init", "--quiet", "--bare", "--object-format=sha1", "--template=", `--initial-branch=${branch}`, draft],
      {
        env: userEnvironment(),
      },
    );
    if (!result.isOk) throw fault(`cannot make ${path}: ${causeOf(result)}`);
    mkdirSync(join(draft, "hooks"));
    if (!existsSync(path)) renameSync(draft, path);
  } catch (error) {
    if (!existsSync(path)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

export interface Revision {
  /** The top of the working tree. */
  readonly root: string;
  /** A copy of it as it was. */
  readonly copy: string;
}

/** Copies the repository that holds `folder`, as it was at `ref`, to a new folder in `scratch`. */
export async function copyRevision(git: GitRunner, folder: string, ref: string, scratch: string): Promise<Revision> {
  const run = async (args: readonly string[], failure: string, variables = {}): Promise<string> => {
    const result = await git.run(args, { env: { ...userEnvironment(), ...variables }, cwd: folder });
    if (!result.isOk) throw fault(failure);
    return result.stdout.trim();
  };
  const root = realpathSync(
    await run(
      ["rev-parse", "--show-toplevel"],
      `--against needs the fleet in a git repository, and ${folder} is in none`,
    ),
  );
  const tree = await run(
    ["rev-parse", "--verify", "--end-of-options", `${ref}^{tree}`],
    `the fleet's repository has no revision "${ref}"; fetch it first`,
  );
  const copy = mkdtempSync(join(scratch, "revision-"));
  const gitDirectory = await run(["rev-parse", "--absolute-git-dir"], `cannot read the repository in ${root}`);
  await run(
    ["-C", copy, "read-tree", "--no-sparse-checkout", "--no-recurse-submodules", "--reset", "-u", tree],
    `cannot check out "${ref}"`,
    {
      GIT_DIR: gitDirectory,
      GIT_WORK_TREE: copy,
      GIT_INDEX_FILE: `${copy}.index`,
    },
  );
  return { root, copy };
}
