import { startGitea } from "../support/servers.mjs";
import { seconds, table } from "./harness.mjs";
import { clusters } from "./job.mjs";
import { contestants } from "./publish.mjs";

const COUNT = 100;

export default async function overHttp() {
  const gitea = await startGitea();
  try {
    const sites = clusters(COUNT);
    const prefixes = [];
    for (const owner of ["ours", "theirs"]) {
      for (const { name } of sites) await gitea.create(`${owner}-${name}`);
      prefixes.push(`${gitea.url}/fleet/${owner}-`);
    }
    Object.assign(process.env, {
      GIT_CONFIG_COUNT: "1",
      GIT_CONFIG_KEY_0: `http.${gitea.url}.extraHeader`,
      GIT_CONFIG_VALUE_0: `Authorization: token ${gitea.token}`,
    });
    const { publish, script } = contestants(sites, prefixes);
    const row = table(`${COUNT} repositories in Gitea`, "`publish`", "The script", "Faster by");
    const compare = (title, ours, theirs) =>
      row(title, seconds(ours.seconds), seconds(theirs.seconds), `${(theirs.seconds / ours.seconds).toFixed(1)}×`);
    compare("first commit, empty cache", publish("r1", { commits: COUNT }), script("r1"));
    compare("every one changes, warm cache", publish("r2", { commits: COUNT }), script("r2"));
    compare("nothing changes, warm cache", publish("r2", { commits: 0 }), script("r2"));
  } finally {
    await gitea.stop();
  }
}
