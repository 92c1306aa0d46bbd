import { cpSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { adopt } from "../../engine/authoring/adopt.ts";
import { findItems, type Item, itemNamed } from "../../engine/authoring/catalog.ts";
import { newTopologyFile, withWorkload } from "../../engine/authoring/topology-file.ts";
import { check } from "../../engine/commands/check.ts";
import { type FleetOptions, Session } from "../../engine/load/session.ts";
import { EXIT } from "../../engine/report/report.ts";
import { decode } from "../../functions/validation/decode.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { fault, within } from "../../support/problem.ts";
import { count, listSome, suggest } from "../../support/wording.ts";
import type { Fleet } from "../../topology/fleet/fleet.ts";
import { inputsOf } from "../../topology/inputs/interface.ts";
import { objectName, shortName } from "../../topology/schema/common.ts";
import { isSameOwner, ownerOf } from "../../topology/schema/resources.ts";
import { problemLines } from "../output/problems.ts";
import { isInteractive, Prompter } from "../output/prompt.ts";
import { painter, print } from "../output/terminal.ts";
import { type ClusterFlags, chooseClusters, chooseInputs, type Form } from "./questions.ts";

interface Options extends ClusterFlags, Omit<FleetOptions, "fleet" | "topology" | keyof ClusterFlags> {
  readonly fleet: string;
  readonly from?: string;
  readonly ref?: string;
  readonly topology?: string;
  readonly name?: string;
  readonly vendor?: string;
  readonly set?: readonly string[];
  readonly yes?: boolean;
}

export function add(itemName: string, options: Options): Promise<void> {
  const { topology: _t, cluster: _c, selector: _s, ...rest } = options;
  const fleetOptions = { ...rest, fleet: [options.fleet] };
  const prompter = isInteractive() && !options.yes ? new Prompter() : undefined;
  return Session.run(fleetOptions, async (session) => {
    const fleet = session.load(false);
    const item = itemNamed((await findItems(session, options.from, options.ref)).items, itemName);
    const owners = fleet.topologies.map(ownerOf);
    const owner = options.topology ?? (owners.length === 0 ? "main" : await oneOf("topology", owners, prompter));
    const topology = fleet.topologies.find((each) => isSameOwner(ownerOf(each), owner));
    const name = await chooseName(item, fleet, options.name, prompter);
    const { vendor, ...form } = await formOf(item, session, options.vendor, prompter);
    const { selector, clusters } = await chooseClusters(fleet.clusters, options, prompter);
    const inputs = await chooseInputs({ ...form, clusters }, options.set ?? [], prompter);

    const root = statSync(options.fleet).isDirectory() ? options.fleet : dirname(options.fleet);
    const file =
      topology?.origin.file ?? join(root, `${decode(objectName, owner, originOf("--topology", undefined))}.yaml`);
    const { choice, files, copies } = adopt(item, fleet, dirname(file));
    const workload = {
      name,
      ...choice,
      vendor,
      clusters: selector,
      inputs: Object.keys(inputs).length > 0 ? inputs : undefined,
    };
    const undo = write(
      new Map([...files, [file, topology ? withWorkload(topology, workload) : newTopologyFile(file, owner, workload)]]),
      copies,
    );

    const report = await check({ ...fleetOptions, fleet: [options.fleet, ...files.keys(), file], workload: [name] });
    print(problemLines(report.problems, painter(process.stderr)), process.stderr);
    process.exitCode = report.exitCode;
    if (report.exitCode === EXIT.invalid) undo();
    const added = [...files.keys(), ...copies.keys()].map((path) => `Wrote ${path}.`);
    print(
      report.exitCode === EXIT.invalid
        ? ["Nothing was added."]
        : [
            ...added,
            `Added ${name} to ${file}, for ${count(clusters.length, "cluster")}. Next: topovar plan ${options.fleet}`,
          ],
    );
  }).finally(() => prompter?.close());
}

async function oneOf(
  flag: string,
  choices: readonly string[],
  prompter: Prompter | undefined,
  given?: string,
): Promise<string> {
  const read = (answer: string): string => {
    if (!choices.includes(answer)) throw fault(`there is no ${flag} "${answer}"; ${suggest(answer, choices)}`);
    return answer;
  };
  if (given !== undefined || choices.length === 1) return read(given ?? (choices[0] as string));
  if (!prompter) throw fault(`say which with --${flag}: ${listSome(choices)}`);
  return prompter.ask(`Which ${flag}? (${choices.join(", ")})`, read);
}

async function chooseName(
  item: Item,
  { topologies }: Fleet,
  given: string | undefined,
  prompter: Prompter | undefined,
): Promise<string> {
  const isTaken = (name: string): boolean =>
    topologies.some(({ spec }) => spec.workloads.some((each) => each.name === name));
  const read = (name: string): string => {
    if (isTaken(name))
      throw fault(`the fleet already has a workload "${name}"; choose another name${prompter ? "" : " with --name"}`);
    return decode(shortName, name, originOf("the workload's name", undefined));
  };
  const name = given ?? item.name;
  const isUsable = !isTaken(name) && shortName.safeParse(name).success;
  return isUsable || given !== undefined || !prompter
    ? read(name)
    : prompter.ask(`"${name}" cannot be this workload's name. Name`, read);
}

async function formOf(
  item: Item,
  session: Session,
  given: string | undefined,
  prompter: Prompter | undefined,
): Promise<Omit<Form, "clusters"> & { vendor?: string }> {
  if (item.kind === "blueprint") {
    if (given !== undefined) throw fault(`${item.name} is a blueprint, and only a class has vendors`);
    return { blueprint: item.blueprint, inputs: inputsOf(item.blueprint, item.type), layers: [] };
  }
  const { workloadClass: holder, type } = item;
  const vendor = await oneOf("vendor", Object.keys(holder.spec.vendors), prompter, given);
  const layer = holder.spec.vendors[vendor] ?? {};
  const origin = within(holder.origin, "spec", "vendors", vendor, "blueprint");
  const blueprint = await session.sources().loadBlueprint({ reference: layer.blueprint ?? {}, holder, origin });
  return { vendor, blueprint, inputs: inputsOf(blueprint, type), layers: [holder.spec, layer] };
}

/** Writes files and copies folders, and returns a way to put everything back. */
function write(files: ReadonlyMap<string, string>, copies: ReadonlyMap<string, string>): () => void {
  const before = new Map(Array.from(files.keys(), (path) => [path, existsSync(path) ? readFileSync(path) : undefined]));
  for (const [to, from] of copies) cpSync(from, to, { recursive: true });
  for (const [path, text] of files) writeFileSync(path, text);
  return () => {
    for (const path of copies.keys()) rmSync(path, { recursive: true });
    for (const [path, bytes] of before) {
      if (bytes) writeFileSync(path, bytes);
      else rmSync(path);
    }
  };
}
