import type { Clock } from "../../support/clock.ts";
import { type Content, type History, type Tree, treeAt } from "../../topology/records/history.ts";
import { requireRoomForState } from "../../topology/records/state.ts";
import { type Address, type Destination, type NewCommit, stateAddress } from "./destination.ts";
import { afterLostRace } from "./races.ts";

export interface StateChange {
  readonly subject: string;
  readonly clock: Clock;
  /** Is asked again if the branch moves. Without contents, no commit is made. */
  readonly contentsOn: (state: Tree) => Promise<[string, Content][]>;
}

/** Writes to a repository's state branch, on top of whatever others have written there. */
export async function writeStateBranch(
  destination: Destination,
  address: Address,
  { subject, clock, contentsOn }: StateChange,
): Promise<void> {
  requireRoomForState(address.branch);
  const state = stateAddress(address);
  const nextCommit = async ({ tip }: History): Promise<NewCommit | undefined> => {
    const contents = await contentsOn(await treeAt(tip, ""));
    if (contents.length === 0) return undefined;
    return { parent: tip?.id, time: clock(), message: `${subject}\n`, contents: () => contents };
  };
  for (let race = 0; ; race++) {
    const commit = await destination.read(state, nextCommit);
    if (!commit || (await destination.write(state, commit))) return;
    await afterLostRace(race);
  }
}
