import { isDeepStrictEqual } from "node:util";
import { resourcePath } from "../../engine/kubernetes/api.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import type { Fields } from "../../functions/yaml/value.ts";
import { ensure } from "../../support/collections.ts";
import { Fault, fault, type Problem } from "../../support/problem.ts";
import { API_VERSION } from "../../topology/schema/common.ts";
import { type FleetResource, KINDS, type Kind, readResource } from "../../topology/schema/resources.ts";
import { Informer, type WatchOptions } from "./informer.ts";
import { keyOf, pathOf, type StoredObject } from "./kinds.ts";

/** One of Topovar's own objects: read, or with the reasons why it cannot be. */
export interface ApiResource {
  readonly kind: Kind;
  readonly stored: StoredObject;
  readonly resource: FleetResource | undefined;
  readonly problems: readonly Problem[];
}

export type ApiEvent =
  | { readonly of: "resource" | "report"; readonly kind: Kind; readonly namespace: string; readonly name: string }
  /** A Secret or an injected object that something has asked for. */
  | { readonly of: "dependency"; readonly namespace: string }
  | { readonly of: "connection" };

interface Dependencies {
  readonly namespace: string;
  readonly informer: Informer;
  readonly asked: Set<string>;
}

/** Helm keeps whole releases in Secrets, and none of those is a credential. */
const NOT_HELM = { fieldSelector: "type!=helm.sh/release.v1" };

/** Everything that the controller knows of the API server. */
export class ApiCache {
  readonly #options: WatchOptions;
  readonly #notify: (change: ApiEvent) => void;
  readonly #informers: readonly Informer[];
  readonly #known = new Map<string, Map<string, ApiResource>>();
  readonly #dependencies = new Map<string, Dependencies>();
  readonly #plurals = new Map<string, Promise<string | undefined>>();

  /** `namespaces` are those to watch; undefined stands for all. */
  constructor(
    options: WatchOptions,
    namespaces: readonly (string | undefined)[],
    notify: (change: ApiEvent) => void,
    kinds: readonly Kind[] = KINDS,
  ) {
    this.#options = options;
    this.#notify = notify;
    this.#informers = namespaces.flatMap((namespace) =>
      kinds.map(
        (kind) =>
          new Informer(pathOf(kind, namespace), options, {
            onChange: (old, now) => this.#update(kind, old, now),
            onSynced: () => notify({ of: "connection" }),
          }),
      ),
    );
  }

  /** Every list is whole, and every watch is up. */
  get isSynced(): boolean {
    return this.problems.length === 0;
  }

  get problems(): Problem[] {
    return this.#informers.flatMap(({ problems }) => problems);
  }

  /** Resolves when every list has been tried, whether or not it came. */
  get tried(): Promise<unknown> {
    return Promise.all(this.#informers.map(({ tried }) => tried));
  }

  get namespaces(): string[] {
    return [...this.#known.keys()];
  }

  in(namespace: string | undefined): ApiResource[] {
    return [...(this.#known.get(namespace ?? "")?.values() ?? [])];
  }

  find(kind: Kind, namespace: string | undefined, name: string): ApiResource | undefined {
    return this.#known.get(namespace ?? "")?.get(`${kind}/${name}`);
  }

  /** Starts watching a namespace's Secrets, and gives a way to read one's keys. */
  async secretsOf(namespace: string): Promise<(name: string) => Readonly<Record<string, string>>> {
    const lookUp = await this.#watch(resourcePath("v1", "secrets", namespace), namespace, NOT_HELM);
    return (name) => {
      const secret = lookUp(name);
      if (!secret) throw fault(`there is no Secret ${namespace}/${name}`);
      return Object.fromEntries(
        Object.entries(secret.data ?? {}).map(([key, value]) => [key, Buffer.from(value, "base64").toString()]),
      );
    };
  }

  /** An object to inject. From now on, a change to it counts as a change to its namespace. */
  async object(namespace: string, apiVersion: string, kind: string, name: string): Promise<Fields | undefined> {
    if (kind === "Secret") throw fault("the controller does not inject Secrets");
    if (!/^(?:[a-z0-9][a-z0-9.-]*\/)?v\w+$/.test(apiVersion)) throw fault(`"${apiVersion}" is not an API version`);
    const plural = await ensure(this.#plurals, `${apiVersion} ${kind}`, () => this.#discover(apiVersion, kind));
    const found = plural && (await this.#watch(resourcePath(apiVersion, plural, namespace), namespace))(name);
    return found ? (found as unknown as Fields) : undefined;
  }

  /** Ends the watches on a namespace's Secrets and injected objects. */
  release(namespace: string): void {
    for (const [path, each] of this.#dependencies) {
      if (each.namespace !== namespace) continue;
      each.informer.close();
      this.#dependencies.delete(path);
    }
  }

  /** Forgets the kinds that could not be found, which may since have been installed. True if there were any. */
  async forgetMissingKinds(): Promise<boolean> {
    const before = this.#plurals.size;
    for (const [key, plural] of this.#plurals) if (!(await plural.catch(() => undefined))) this.#plurals.delete(key);
    return this.#plurals.size < before;
  }

  async #discover(apiVersion: string, kind: string): Promise<string | undefined> {
    type Listed = { resources: { name: string; kind: string; namespaced: boolean }[] };
    const listed = await this.#options.api.find<Listed>(resourcePath(apiVersion, "").slice(0, -1));
    const resource = listed?.resources.find((each) => each.kind === kind && !each.name.includes("/"));
    if (resource && !resource.namespaced) throw fault(`a ${kind} is in no namespace, so it cannot be injected`);
    return resource?.name;
  }

  async #watch(path: string, namespace: string, query = {}): Promise<(name: string) => StoredObject | undefined> {
    const { informer, asked } = ensure(this.#dependencies, path, (): Dependencies => {
      const asked = new Set<string>();
      const content = (each: StoredObject | undefined) =>
        each && [each.spec, each.data, Reflect.get(each, "binaryData")];
      const changed = (): void => this.#notify({ of: "dependency", namespace });
      const onChange = (old: StoredObject | undefined, now: StoredObject | undefined): void => {
        if (asked.has((now ?? old)?.metadata.name ?? "") && !isDeepStrictEqual(content(old), content(now))) changed();
      };
      // What asked while the list could not be had has failed, and must be tried again.
      const onSynced = (): void => void (asked.delete("") && changed());
      return { namespace, informer: new Informer(path, this.#options, { onChange, onSynced }, query), asked };
    });
    await informer.tried;
    return (name) => {
      asked.add(name);
      if (informer.problems.length === 0) return informer.items.get(keyOf({ namespace, name }));
      asked.add("");
      throw new Fault(informer.problems);
    };
  }

  #update(kind: Kind, old: StoredObject | undefined, now: StoredObject | undefined): void {
    const { namespace, name } = (now ?? (old as StoredObject)).metadata;
    const known = ensure(this.#known, namespace, () => new Map<string, ApiResource>());
    const previous = known.get(`${kind}/${name}`);
    const isSame = (part: (each: StoredObject) => unknown): boolean =>
      !!old && !!now && isDeepStrictEqual(part(old), part(now));
    const hasSameIntent = isSame(({ metadata: each }) => [
      each.uid,
      each.generation,
      each.labels,
      each.annotations,
      each.deletionTimestamp,
      each.finalizers,
    ]);
    const hasSameReport = isSame(({ status }) => status?.report);
    if (!now) known.delete(`${kind}/${name}`);
    else
      known.set(
        `${kind}/${name}`,
        previous && hasSameIntent && hasSameReport ? { ...previous, stored: now } : read(kind, now),
      );
    if (known.size === 0) this.#known.delete(namespace);
    if (!hasSameIntent || !hasSameReport)
      this.#notify({ of: hasSameIntent ? "report" : "resource", kind, namespace, name });
  }
}

function read(kind: Kind, stored: StoredObject): ApiResource {
  const { metadata, spec, status } = stored;
  const { name, namespace, labels = {}, annotations = {} } = metadata;
  const document = {
    apiVersion: API_VERSION,
    kind,
    metadata: { name, namespace, labels, annotations },
    spec: spec ?? null,
  };
  const attempt = (extra: Fields): ApiResource => {
    try {
      return {
        kind,
        stored,
        resource: readResource({ ...document, ...extra }, originOf(`${kind} ${keyOf(metadata)}`, undefined)),
        problems: [],
      };
    } catch (error) {
      return {
        kind,
        stored,
        resource: undefined,
        problems:
          error instanceof Fault ? error.problems : [{ message: "an unexpected error keeps this from being read" }],
      };
    }
  };
  const known = attempt({ status: { report: status?.report ?? null } });
  // A site writes its own report. A bad one makes its health unknown, and must not take the Cluster out of the fleet.
  return known.resource || !status?.report ? known : attempt({});
}
