import type { Environment } from "../../support/runner.ts";
import type { GitRunner, Settings } from "./git.ts";

const NOBODY = "Topovar <topovar@localhost>";

export interface Author {
  /** Each is a name and an address in angle brackets. */
  readonly author: string;
  readonly committer: string;
  /** The settings to sign commits with; undefined if they are not signed. */
  readonly signing: Settings | undefined;
}

/** Whom git's configuration, as it stands in the current folder, commits as. */
export async function configuredAuthor(git: GitRunner, env: Environment): Promise<Author> {
  const identity = async (variable: string): Promise<string> => {
    const { stdout } = await git.run(["-c", "user.useConfigOnly=true", "var", variable], { env });
    return /^.*>/.exec(stdout)?.[0] ?? NOBODY;
  };
  const [author, committer, signs, settings] = await Promise.all([
    identity("GIT_AUTHOR_IDENT"),
    identity("GIT_COMMITTER_IDENT"),
    git.run(["config", "--type=bool", "commit.gpgsign"], { env }),
    git.run(["config", "--null", "--get-regexp", String.raw`^(gpg\.|user\.signingkey$)`], { env }),
  ]);
  const pairs = settings.stdout
    .split("\0")
    .flatMap((each) => (each ? [each.split(/\n(.*)/s, 2) as [string, string]] : []));
  return { author, committer, signing: signs.stdout.trim() === "true" ? pairs : undefined };
}

/** The variables that make `git commit-tree` commit as this author. */
export function authorEnvironment({ author, committer }: Author): Environment {
  const variables = (role: string, identity: string) => {
    const [, name, email] = /^(.*) <(.*)>$/.exec(identity) ?? [];
    return { [`GIT_${role}_NAME`]: name, [`GIT_${role}_EMAIL`]: email };
  };
  return { ...variables("AUTHOR", author), ...variables("COMMITTER", committer) };
}
