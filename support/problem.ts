/** The keys and indexes that lead to a field. */
export type Path = readonly (string | number)[];

/** A place in a file, as it is shown to a person. */
export interface Location {
  readonly file: string;
  readonly line?: number | undefined;
  readonly field?: string | undefined;
}

/** An object and a field path. Finding the line costs a parse, so it waits until a problem needs it. */
export interface Origin {
  readonly file: string;
  readonly lineOf: (path: Path) => number | undefined;
  readonly path: Path;
}

export interface Problem {
  /** The cause, and what to do about it. */
  readonly message: string;
  readonly at?: Location | undefined;
  /** It lies with a server or a disk, so trying again may cure it. */
  readonly isTransient?: boolean | undefined;
}

/** An expected failure: bad input or an unreachable server, as opposed to a bug. */
export class Fault extends Error {
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    super(problems.map(describeProblem).join("\n"));
    this.name = "Fault";
    this.problems = problems;
  }
}

/** A server could not be reached, or refused. It may answer later. */
export class Unreachable extends Fault {}

export function problem(message: string, at?: Origin | Location): Problem {
  return { message, at: at && "lineOf" in at ? locate(at) : at };
}

export function fault(message: string, at?: Origin | Location): Fault {
  return new Fault([problem(message, at)]);
}

/** The problems of an expected failure. Anything else is a bug, and is thrown again. */
export function problemsOf(error: unknown): readonly Problem[] {
  if (error instanceof Fault) return error.problems;
  if (error instanceof Error && "syscall" in error) return [{ message: error.message }];
  // Stated limits come first. This catches what only several sizes together can reach.
  if (error instanceof RangeError && /call stack|Invalid (?:string|array) length/.test(error.message))
    return [{ message: "this is too large or too deeply nested to work with" }];
  throw error;
}

/** Runs `work`, and gives a place to those of its problems that have none. */
export function placed<T>(at: Origin | Location, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw place(error, at);
  }
}

export function place(error: unknown, at: Origin | Location): Fault {
  return new Fault(problemsOf(error).map((each) => (each.at ? each : { ...each, ...problem(each.message, at) })));
}

export function within(origin: Origin, ...path: Path): Origin {
  return { file: origin.file, lineOf: origin.lineOf, path: [...origin.path, ...path] };
}

export function locate({ file, lineOf, path }: Origin): Location {
  return { file, line: lineOf(path), field: fieldName(path) || undefined };
}

export function fieldName(path: Path): string {
  return path.map((step, depth) => (typeof step === "number" ? `[${step}]` : depth > 0 ? `.${step}` : step)).join("");
}

export function describeLocation({ file, line }: Location): string {
  return line === undefined ? file : `${file}:${line}`;
}

export function describeProblem({ message, at }: Problem): string {
  return [at && describeLocation(at), at?.field, message].filter(Boolean).join(": ");
}

export function rethrow(error: unknown): never {
  throw error;
}
