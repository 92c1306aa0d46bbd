export { openPackage, type RenderedInPlace } from "../functions/pipeline/render-in-place.ts";
export type { FunctionOptions } from "../functions/pipeline/runtime.ts";
export { describeProblem, Fault, type Location, type Problem } from "../functions/problem.ts";
export type { FieldChange } from "../topology/publishing/proposal.ts";
export type { WaveReport } from "../topology/rollout/waves.ts";
export { type CheckOptions, check } from "./check.ts";
export { type ExplainOptions, type Explanation, explain } from "./explain.ts";
export { type FunctionRun, runFunction } from "./krm-function.ts";
export { type PlanOptions, plan } from "./plan.ts";
export { type PublishOptions, publish, type RepositoryOptions, retire, status } from "./publish.ts";
export { type RenderedVariant, type RenderOptions, render } from "./render.ts";
export {
  type ChangeGroup,
  EXIT,
  type HeldRemovals,
  type Report,
  type ReportedProblem,
  type State,
  type VariantReport,
} from "./report.ts";
export type { FleetOptions, Progress } from "./session.ts";
