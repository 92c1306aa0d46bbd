import { TRIAL_DAYS, writeTrialCertificates } from "../../devices/margo/trial.ts";
import { listSome } from "../../support/wording.ts";
import { print } from "../output/terminal.ts";

export async function trialCertificates(folder: string, clients: readonly string[]): Promise<void> {
  const written = await writeTrialCertificates(folder, clients);
  print([
    written.length > 0 ? `Wrote ${listSome(written)}.` : `${folder} already has these certificates.`,
    `They are for trials only: they last ${TRIAL_DAYS} days, and the authority's key lies unprotected beside them.`,
  ]);
}
