import { join } from "node:path";
import { fault } from "../../support/problem.ts";
import { Damaged } from "./cache.ts";
import type { GitClient } from "./client.ts";
import { causeOf } from "./git.ts";
import type { Remote } from "./remote.ts";

const WHOLE_ID = /^[0-9a-f]{40}$/;
const SHORT_ID = /^[0-9a-f]{7,40}$/;

/** The commit that a branch, a tag or a commit id names; without a ref, the default branch's. */
export function resolveRef(client: GitClient, remote: Remote, ref = "HEAD"): Promise<string> {
  return client.repairing(() => lookUpRef(client, remote, ref));
}

/** Whether the ref names this commit by its id, and so can never come to name another. */
export function isIdOf(commit: string, ref: string | undefined): boolean {
  return ref !== undefined && SHORT_ID.test(ref) && commit.startsWith(ref);
}

async function lookUpRef(client: GitClient, remote: Remote, ref: string): Promise<string> {
  if (WHOLE_ID.test(ref)) return ref;
  const refs = await client.listRefs(remote, [], [ref, `${ref}^{}`]);
  const listed = [ref, `refs/tags/${ref}`, `refs/heads/${ref}`]
    .map((name) => refs.get(`${name}^{}`) ?? refs.get(name))
    .find(Boolean);
  const commit = listed ?? (SHORT_ID.test(ref) ? await client.search(remote, ref) : undefined);
  if (commit) return commit;
  throw fault(
    ref === "HEAD"
      ? `${remote.url} has no default branch; name a ref`
      : `${remote.url} has no branch, tag or commit "${ref}"`,
  );
}

/** Writes one folder of a commit to a temporary folder, fetching the commit unless the cache has it. */
export function checkOut(client: GitClient, remote: Remote, commit: string, prefix: string): Promise<string> {
  return client.repairing(async (mustFetch) => {
    const isCached = !mustFetch && (await client.objects.find(commit));
    if (!isCached && !(await client.fetch(remote, commit)) && !(await client.search(remote, commit))) {
      throw fault(`${remote.url} has no commit ${commit}`);
    }
    let tree = await client.objects.rootOf(commit);
    for (const name of prefix.split("/").slice(0, -1)) {
      const entry = (await client.objects.readTree(tree)).find((each) => each.name === name && each.kind === "tree");
      if (!entry) throw fault(`${remote.url} has no folder ${prefix.slice(0, -1)} at this ref`);
      tree = entry.id;
    }
    const folder = client.cache.temporaryFolder();
    const result = await client.cache.withSlot(({ env, directory }) =>
      client.runner.run(["-c", "core.bare=false", "read-tree", "--reset", "-u", tree], {
        // A blueprint's large files are not read, and git-lfs would have no remote here to get them from.
        env: {
          ...env,
          GIT_LFS_SKIP_SMUDGE: "1",
          GIT_WORK_TREE: folder,
          GIT_INDEX_FILE: join(directory, `index-${Math.random()}`),
        },
      }),
    );
    if (!result.isOk) throw new Damaged(causeOf(result));
    return folder;
  });
}
