import { cluster } from "./fleet.ts";
import { APP, show, tipOf, trial } from "./git.ts";

export const wave = (name, fields) => ({ name, clusters: { matchLabels: { ring: name } }, ...fields });

/** A published fleet whose sites report through their Cluster documents. A cluster's first letter is its ring. */
export async function staged(names, waves, { isReporting = true } = {}) {
  const fleet = trial(names);
  const state = Object.fromEntries(names.map((name) => [name, {}]));
  const save = () =>
    fleet.set({
      "clusters.yaml": Object.keys(state).map((name) => ({
        ...cluster(name, { ring: name[0], ...state[name].labels }, state[name].spec),
        status: { report: state[name].report },
      })),
    });
  const report = (which, healthy = true, fields = {}) => {
    for (const name of which) state[name].report = { commit: tipOf(fleet.repo(name)), healthy, ...fields };
    save();
  };
  save();
  await fleet.publish();
  if (isReporting) report(names);
  const want = (image, fields) => fleet.want({ inputs: { image }, ...fields }, { rollout: { waves } });
  const having = (image) => names.filter((name) => show(fleet.repo(name), APP).includes(image)).join(" ");
  const freeze = (name, until) => {
    state[name].spec = { freeze: { reason: "audit", until } };
    save();
  };
  /** Changes a Cluster's `spec`, `labels` or `report`, adds the Cluster, or with null takes it out of the inventory. */
  const amend = (name, fields) => {
    if (fields) state[name] = { ...state[name], ...fields };
    else delete state[name];
    save();
  };
  return { ...fleet, amend, report, want, having, freeze };
}
