export { openPackage, type RenderedInPlace } from "../functions/pipeline/render-in-place.ts";
export type { FunctionOptions } from "../functions/pipeline/runtime.ts";
export { describeProblem, Fault, type Location, type Problem } from "../support/problem.ts";
export type { WaveReport } from "../topology/decide/waves.ts";
export type { FieldChange } from "../topology/secrets/masking.ts";
export { type CheckOptions, check } from "./commands/check.ts";
export { type ExplainOptions, type Explanation, explain } from "./commands/explain.ts";
export { type FunctionRun, runFunction } from "./commands/krm-function.ts";
export { type PlanOptions, plan } from "./commands/plan.ts";
export { type PublishOptions, publish, retire, status } from "./commands/publish.ts";
export { type RenderedVariant, type RenderOptions, render } from "./commands/render.ts";
export type { RepositoryOptions } from "./commands/repositories.ts";
export type { FleetOptions, Progress } from "./load/session.ts";
export {
  type ChangeGroup,
  type DeviceReport,
  EXIT,
  type HeldRemovals,
  type Report,
  type ReportedProblem,
  type State,
  type VariantReport,
} from "./report/report.ts";
