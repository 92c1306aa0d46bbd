import { join } from "node:path";
import { describeProblem, fault, problemsOf } from "../../support/problem.ts";
import type { GitResult, GitRunner } from "./git.ts";
import { causeOf, userEnvironment } from "./git.ts";

/** A CI job that waits on an unreachable remote would hold up a publish that is most likely in order. */
const TIMEOUT_MS = 30_000;

/** What a checkout's branch has gained since the commit that is checked out. */
export type LaterCommits =
  | { readonly kind: "none" }
  /** `files` are absolute paths. */
  | { readonly kind: "changed"; readonly branch: string; readonly files: readonly string[] }
  | { readonly kind: "unknown"; readonly cause: string };

const NONE: LaterCommits = { kind: "none" };

/** The top of the working tree whose checked-out commit holds this folder; undefined if there is none. */
export async function checkoutOf(git: GitRunner, folder: string): Promise<string | undefined> {
  const result = await git.run(["rev-parse", "--show-toplevel", "HEAD:./"], { env: userEnvironment(), cwd: folder });
  // Git refuses to look at another user's checkout, as is common in containers. Asking it later gives the warning.
  if (!result.isOk) return /dubious ownership in repository at '(.*)'/.exec(result.stderr)?.[1];
  return result.stdout.split("\n")[0];
}

/** A working tree of the user's. Asking may fetch objects into it, but moves none of its refs. */
export class Checkout {
  readonly #git: GitRunner;
  readonly #root: string;

  constructor(git: GitRunner, root: string) {
    this.#git = git;
    this.#root = root;
  }

  /** The files of interest that later commits on the branch have changed. A tagged commit has none: it is deliberate. */
  async laterCommits(isOfInterest: (file: string) => boolean): Promise<LaterCommits> {
    try {
      const [head = ""] = await this.#lines("rev-parse", "HEAD");
      if ((await this.#lines("tag", "--points-at", head)).length > 0) return NONE;
      const [branch] = await this.#lines("branch", "--show-current");
      const local = await this.#askLocalBranches(head, branch, isOfInterest);
      const remote = await this.#askRemote(head, branch, isOfInterest).catch(asUnknown);
      const answers = [remote, local].flatMap((each) => each ?? []);
      if (remote === TAGGED) return NONE;
      const unasked: LaterCommits = branch
        ? NONE
        : { kind: "unknown", cause: "the commit is on no branch that git knows of" };
      return answers.find(({ kind }) => kind === "changed") ?? answers[0] ?? unasked;
    } catch (error) {
      return asUnknown(error);
    }
  }

  /** A detached commit is old if every branch that holds it has moved on. Undefined if none holds it. */
  async #askLocalBranches(
    head: string,
    branch: string | undefined,
    isOfInterest: (file: string) => boolean,
  ): Promise<LaterCommits | undefined> {
    if (branch) return undefined;
    const refs = await this.#lines(
      "for-each-ref",
      "--format=%(refname)",
      `--contains=${head}`,
      "refs/heads",
      "refs/remotes",
    );
    let answer: LaterCommits | undefined;
    for (const ref of refs) {
      answer = await this.#compare({ head, base: head, tip: ref }, ref.replace(/^refs\/\w+\//, ""), isOfInterest);
      if (answer.kind === "none") break;
    }
    return answer;
  }

  /** A CI job's own refs stop at its commit, so only the remote knows what came later. Undefined if it has no such branch. */
  async #askRemote(
    head: string,
    branch: string | undefined,
    isOfInterest: (file: string) => boolean,
  ): Promise<LaterCommits | undefined> {
    const upstream = await this.#upstreamOf(branch);
    if (!upstream) return undefined;
    const { remote, ref } = upstream;
    const listed = (await this.#lines("ls-remote", "--", remote, ref, "refs/tags/*")).map((line) => line.split("\t"));
    if (listed.some(([id, name]) => id === head && name?.startsWith("refs/tags/"))) return TAGGED;
    const tip = listed.find(([, name]) => name === ref)?.[0];
    if (!tip) return undefined;
    if (tip === head) return NONE;

    if (!(await this.#run("cat-file", "-e", tip)).isOk)
      await this.#lines(
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
        "--no-auto-maintenance",
        "--refmap=",
        "--",
        remote,
        ref,
      );
    const base = (await this.#run("merge-base", head, tip)).stdout.trim();
    // The default branch is only a guess at a detached commit's branch, and is right only if it holds the commit.
    if (ref === "HEAD" && base !== head) return undefined;
    if (!base) throw fault("the checkout has too little history to compare with its branch");
    const name = ref === "HEAD" ? `the default branch of ${remote}` : ref.replace("refs/heads", remote);
    return this.#compare({ head, base, tip }, name, isOfInterest);
  }

  /** GitLab checks a commit out detached, and names its branch in a variable. */
  async #upstreamOf(branch: string | undefined): Promise<{ remote: string; ref: string } | undefined> {
    const setting = async (key: string): Promise<string> =>
      branch ? (await this.#run("config", `branch.${branch}.${key}`)).stdout.trim() : "";
    const remotes = await this.#lines("remote");
    const remote = [await setting("remote"), "origin", remotes[0]].find((each) => each && remotes.includes(each));
    const name = branch ?? process.env.CI_COMMIT_BRANCH;
    return remote ? { remote, ref: (await setting("merge")) || (name ? `refs/heads/${name}` : "HEAD") } : undefined;
  }

  /** What the branch changed since it left the commit's line, and in which it still differs from the commit. */
  async #compare(
    { head, base, tip }: Readonly<Record<"head" | "base" | "tip", string>>,
    branch: string,
    isOfInterest: (file: string) => boolean,
  ): Promise<LaterCommits> {
    const changedFrom = async (commit: string): Promise<string[]> =>
      (await this.#output("diff-tree", "-r", "-z", "--name-only", commit, tip, "--")).split("\0").filter(Boolean);
    const differing = new Set(await changedFrom(head));
    const changed = base === head ? [...differing] : (await changedFrom(base)).filter((path) => differing.has(path));
    const files = changed.map((path) => join(this.#root, path)).filter(isOfInterest);
    return files.length > 0 ? { kind: "changed", branch, files } : NONE;
  }

  async #lines(...args: string[]): Promise<string[]> {
    return (await this.#output(...args)).split("\n").filter(Boolean);
  }

  async #output(...args: string[]): Promise<string> {
    const result = await this.#run(...args);
    // A CI job's remote may have its token in the URL.
    if (!result.isOk) throw fault(causeOf(result).replace(/\/\/[^/\s]*@/g, "//"));
    return result.stdout;
  }

  #run(...args: string[]): Promise<GitResult> {
    return this.#git.run(args, { env: userEnvironment(), cwd: this.#root, timeoutMs: TIMEOUT_MS });
  }
}

/** The remote has a tag on the commit that the checkout lacks. */
const TAGGED: LaterCommits = { kind: "none" };

function asUnknown(error: unknown): LaterCommits {
  return { kind: "unknown", cause: problemsOf(error).map(describeProblem).join("; ") };
}
