import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { KubeConfig } from "@kubernetes/client-node";
import { parseNode } from "../../functions/yaml/parse.ts";
import { get, itemsOf, textAt } from "../../functions/yaml/tree.ts";
import { once } from "../../support/collections.ts";
import { fault } from "../../support/problem.ts";
import { newKubeConfig } from "../kubernetes/api.ts";
import type { KubeConfigFor } from "./sources.ts";

/** Contexts of the user's own kubeconfig. As for kubectl, a missing file is passed over, and the first of a name wins. */
export function localContexts(): KubeConfigFor {
  const files = (process.env.KUBECONFIG || join(homedir(), ".kube", "config")).split(delimiter);
  const all = once(() => Promise.all(files.filter((file) => existsSync(file)).map(readKubeConfig)));
  return async ({ context }) => {
    if (!context) return undefined;
    const [known, config] = [await all(), await newKubeConfig()];
    const contexts = known.flatMap((each) => each.contexts);
    if (!contexts.some(({ name }) => name === context))
      throw fault("the kubeconfig lacks the context that spec.health names");
    config.loadFromOptions({
      clusters: known.flatMap(({ clusters }) => clusters),
      users: known.flatMap(({ users }) => users),
      contexts,
      currentContext: context,
    });
    return config;
  };
}

async function readKubeConfig(file: string): Promise<Pick<KubeConfig, "clusters" | "users" | "contexts">> {
  const config = await newKubeConfig();
  try {
    const text = readFileSync(file, "utf8");
    const node = parseNode(text, file);
    if (!node) return { clusters: [], users: [], contexts: [] };
    config.loadFromFile(file);
    // The library does not know `tokenFile`. A file that is missing fails only the contexts that need it.
    const tokenOf = (name: string): string | undefined => {
      const written = textAt(
        itemsOf(get(node, "users")).find((each) => textAt(each, "name") === name),
        "user",
        "tokenFile",
      );
      const path = written && resolve(dirname(file), written);
      return path && existsSync(path) ? readFileSync(path, "utf8").trim() : undefined;
    };
    const { clusters, contexts } = config;
    return {
      clusters,
      contexts,
      users: config.users.map((user) => ({ ...user, token: tokenOf(user.name) ?? user.token })),
    };
  } catch (error) {
    throw fault(`cannot read the kubeconfig: ${(error as Error).message.split("\n")[0]}`, { file });
  }
}
