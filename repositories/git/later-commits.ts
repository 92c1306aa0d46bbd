import { join } from "node:path";
import { describeProblem, fault, problemsOf } from "../../support/problem.ts";
import type { ProgramResult } from "../../support/runner.ts";
import { causeOf, type GitRunner, userEnvironment } from "./git.ts";

/** A CI job that waits on an unreachable remote would hold up a publish that is most likely in order. */
const TIMEOUT_MS = 30_000;
/** How many more commits a shallow checkout gets, where it cannot see how its commit stands to the branch. */
const DEEPENING = 1000;
const FETCH = [
  "fetch",
  "--quiet",
  "--no-tags",
  "--no-write-fetch-head",
  "--no-recurse-submodules",
  "--no-auto-maintenance",
  "--refmap=",
];

/** What a checkout's branch has gained since the commit that is checked out. */
export type LaterCommits =
  | { readonly kind: "none" }
  /** `files` are absolute paths. */
  | { readonly kind: "changed"; readonly branch: string; readonly files: readonly string[] }
  | { readonly kind: "unknown"; readonly cause: string };

const NONE: LaterCommits = { kind: "none" };
/** The remote has a tag on the commit. That settles it, whatever the checkout's own branches say. */
const DELIBERATE: LaterCommits = { kind: "none" };

interface Position {
  readonly head: string;
  /** Undefined if the commit is checked out detached. */
  readonly branch: string | undefined;
  /** The checkout's branches that hold the commit, its copies of remote ones too. */
  readonly holders: readonly string[];
}

interface RemoteBranch {
  readonly remote: string;
  readonly ref: string;
  readonly tip: string | undefined;
}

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
  readonly #isOfInterest: (file: string) => boolean;

  constructor(git: GitRunner, root: string, isOfInterest: (file: string) => boolean) {
    this.#git = git;
    this.#root = root;
    this.#isOfInterest = isOfInterest;
  }

  /** The files of interest that later commits on the branch have changed. A tagged commit has none: it is deliberate. */
  async laterCommits(): Promise<LaterCommits> {
    try {
      const [head = ""] = await this.#lines("rev-parse", "HEAD");
      if ((await this.#lines("tag", "--points-at", head)).length > 0) return NONE;
      const [branch] = await this.#lines("branch", "--show-current");
      const holders = await this.#lines(
        "for-each-ref",
        "--format=%(refname)",
        `--contains=${head}`,
        "refs/heads",
        "refs/remotes",
      );
      const position = { head, branch, holders };
      const remote = await this.#askRemote(position).catch(asUnknown);
      if (remote?.kind === "changed" || remote === DELIBERATE) return remote;
      const local = branch ? NONE : await this.#askLocalBranches(position);
      if (local?.kind === "changed") return local;
      return remote ?? local ?? { kind: "unknown", cause: "the commit is on no branch that git knows of" };
    } catch (error) {
      return asUnknown(error);
    }
  }

  /** A detached commit is old if every branch that holds it has moved on. Undefined if none holds it. */
  async #askLocalBranches({ head, holders }: Position): Promise<LaterCommits | undefined> {
    let answer: LaterCommits | undefined;
    for (const ref of holders) {
      answer = await this.#compare({ head, base: head, tip: ref }, ref.replace(/^refs\/\w+\//, ""));
      if (answer.kind === "none") break;
    }
    return answer;
  }

  /** A CI job's own refs stop at its commit, so only the remote knows what came later. Undefined if it has no such branch. */
  async #askRemote(position: Position): Promise<LaterCommits | undefined> {
    const { head, branch, holders } = position;
    const { remote, ref } = await this.#upstreamOf(branch);
    if (!remote) return undefined;
    const listed = await this.#lines("ls-remote", "--", remote, "HEAD", ref ?? "refs/heads/*", "refs/tags/*");
    const tips = new Map(listed.map((line) => line.split("\t").reverse() as [string, string]));
    const atHead = [...tips].flatMap(([name, id]) => (id === head ? name : []));
    if (atHead.some((name) => name.startsWith("refs/tags/"))) return DELIBERATE;
    if (ref) return this.#askBranch(position, { remote, ref, tip: tips.get(ref) });

    // Nothing names the commit's branch. It may be the default one, or one on which the checkout has seen the commit.
    const seenOn = holders.flatMap((name) =>
      name.startsWith(`refs/remotes/${remote}/`) ? name.replace(`remotes/${remote}`, "heads") : [],
    );
    let answer: LaterCommits | undefined;
    for (const each of ["HEAD", ...seenOn]) {
      answer = (await this.#askBranch(position, { remote, ref: each, tip: tips.get(each) })) ?? answer;
      if (answer?.kind !== "changed") continue;
      return atHead.length === 0
        ? answer
        : {
            kind: "unknown",
            cause: `it is the tip of one branch, and behind ${answer.branch}; check out its branch by name`,
          };
    }
    return answer ?? (atHead.length > 0 ? NONE : undefined);
  }

  async #askBranch({ head, holders }: Position, { remote, ref, tip }: RemoteBranch): Promise<LaterCommits | undefined> {
    if (!tip || tip === head) return tip ? NONE : undefined;
    const name = ref === "HEAD" ? `the default branch of ${remote}` : ref.replace("refs/heads", remote);
    const fetch = (...options: string[]) => this.#lines(...FETCH, ...options, "--", remote, ref);
    const mergeBase = async (): Promise<string> => (await this.#run("merge-base", head, tip)).stdout.trim();
    if (!(await this.#run("cat-file", "-e", tip)).isOk) await fetch();
    // The commit has been on the branch, even if a force-push has dropped it since.
    if (holders.includes(`refs/remotes/${name}`)) return this.#compare({ head, base: head, tip }, name);
    const isShallow = async (): Promise<boolean> =>
      (await this.#lines("rev-parse", "--is-shallow-repository"))[0] === "true";
    if (!(await mergeBase()) && (await isShallow())) await fetch(`--deepen=${DEEPENING}`);
    const base = await mergeBase();
    // The default branch is only a guess, and is right only if it holds the commit.
    if (ref === "HEAD" && base !== head) return undefined;
    if (!base) throw fault("the checkout has too little history to compare with its branch");
    return this.#compare({ head, base, tip }, name);
  }

  /** GitLab checks a commit out detached, and names its branch in a variable. */
  async #upstreamOf(branch: string | undefined): Promise<{ remote: string | undefined; ref: string | undefined }> {
    const setting = async (key: string): Promise<string> =>
      branch ? (await this.#run("config", `branch.${branch}.${key}`)).stdout.trim() : "";
    const remotes = await this.#lines("remote");
    const remote = [await setting("remote"), "origin", remotes[0]].find((each) => each && remotes.includes(each));
    const name = branch ?? process.env.CI_COMMIT_BRANCH;
    return { remote, ref: (await setting("merge")) || (name ? `refs/heads/${name}` : undefined) };
  }

  /** What the branch changed since it left the commit's line, and in which it still differs from the commit. */
  async #compare(
    { head, base, tip }: Readonly<Record<"head" | "base" | "tip", string>>,
    branch: string,
  ): Promise<LaterCommits> {
    const changedFrom = async (commit: string): Promise<string[]> =>
      (await this.#output("diff-tree", "-r", "-z", "--name-only", commit, tip, "--")).split("\0").filter(Boolean);
    const differing = new Set(await changedFrom(head));
    const changed = base === head ? [...differing] : (await changedFrom(base)).filter((path) => differing.has(path));
    const files = changed.map((path) => join(this.#root, path)).filter(this.#isOfInterest);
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

  #run(...args: string[]): Promise<ProgramResult> {
    return this.#git.run(args, { env: userEnvironment(), cwd: this.#root, timeoutMs: TIMEOUT_MS });
  }
}

function asUnknown(error: unknown): LaterCommits {
  return { kind: "unknown", cause: problemsOf(error).map(describeProblem).join("; ") };
}
