import { existsSync } from "node:fs";
import { type Problem, problem, problemsOf } from "../../support/problem.ts";
import type { Blueprint } from "../../topology/fleet/blueprint.ts";
import type { Fleet } from "../../topology/fleet/fleet.ts";
import { requestsOf } from "../../topology/fleet/layers.ts";
import { breakages, type Inputs, inputsOf } from "../../topology/inputs/interface.ts";
import type { BlueprintReference } from "../../topology/schema/layer.ts";
import { parseOciReference } from "../../topology/schema/oci.ts";
import { blueprintFolders, type Locate, loadFleet } from "../load/files.ts";
import { loadEarlierFleet, withRevision } from "../load/revision.ts";
import { type FleetOptions, Session } from "../load/session.ts";
import { abortedReport, EXIT, type Report, ReportBuilder } from "../report/report.ts";
import { renderScope, resolveToRender } from "./render.ts";

export interface CheckOptions extends FleetOptions {
  /** Also report what would break users of a WorkloadType or blueprint since this git revision. */
  readonly against?: string | undefined;
}

/** Renders and validates, and writes nothing. */
export function check(options: CheckOptions): Promise<Report> {
  return Session.report("check", options, async (session) => {
    const checkFleet = async (): Promise<Report> => renderScope("check", await resolveToRender(session), options);
    const { against } = options;
    if (against === undefined) return checkFleet();

    const fleet = loadFleet(options.fleet);
    const builder = new ReportBuilder();
    builder.note("error", await withRevision(session, against, (locate) => brokenPromises(session, fleet, locate)));
    const broken = builder.build("check");
    // A vendor's repository may hold blueprints and types alone.
    if (fleet.topologies.length === 0) return broken;
    const report = await checkFleet().catch((error) => abortedReport("check", error));
    return {
      ...report,
      problems: [...broken.problems, ...report.problems],
      exitCode: report.exitCode === EXIT.done ? broken.exitCode : report.exitCode,
    };
  });
}

async function brokenPromises(session: Session, fleet: Fleet, locate: Locate): Promise<Problem[]> {
  const earlier = loadEarlierFleet(session.options.fleet, locate);
  const broken = (what: string, before: Inputs, after: Inputs, file: string): Problem[] =>
    breakages(before, after).map(({ message, at = { file } }) => ({
      message: `this breaks users of ${what}: ${message}`,
      at,
    }));

  const problems = [...earlier.types.values()].flatMap((old) => {
    const now = fleet.types.get(old.name);
    if (!now) return problem(`this breaks users of type ${old.name}: it was removed`, { file: old.origin.file });
    return broken(`type ${old.name}`, inputsOf(undefined, old), inputsOf(undefined, now), now.origin.file);
  });

  const compare = async (old: Promise<Blueprint>, now: () => Promise<Blueprint>): Promise<void> => {
    // What could not be used then had no users to break.
    const before = await old.catch((error) => void problemsOf(error));
    if (!before) return;
    const after = await now();
    const typeOf = ({ spec }: Blueprint, { types }: Fleet) => types.get(spec.implements ?? "");
    const dropsType = before.spec.implements && before.spec.implements !== after.spec.implements;
    if (dropsType)
      problems.push(
        problem(
          `this breaks users of blueprint ${after.name}: it no longer implements ${before.spec.implements}`,
          after.origin,
        ),
      );
    // Both are read with today's type, whose own changes are reported above.
    const type = typeOf(after, fleet) ?? typeOf(before, earlier);
    problems.push(
      ...broken(`blueprint ${after.name}`, inputsOf(before, type), inputsOf(after, type), after.origin.file),
    );
  };
  const earlierRequests = requestsOf(earlier);
  for (const [key, request] of requestsOf(fleet)) {
    const old = earlierRequests.get(key);
    const isSame = old && homeOf(old.reference) === homeOf(request.reference);
    if (isSame)
      await compare(session.sources(locate).loadBlueprint(old), () => session.sources().loadBlueprint(request));
  }
  for (const folder of blueprintFolders(session.options.fleet)) {
    if (existsSync(locate(folder)))
      await compare(session.blueprints.fromFolder(folder, locate), () => session.blueprints.fromFolder(folder));
  }
  return problems;
}

/** Where a blueprint lives, whichever version of it is meant. */
function homeOf({ path, git, oci }: BlueprintReference): string | undefined {
  const reference = oci && parseOciReference(oci.ref);
  return reference ? `${reference.host}/${reference.repository}` : (path ?? git?.repo);
}
