import type { ServerResponse } from "node:http";

const TYPES = "https://docs.margo.org/specification/problem-types#";
const RETRY_SECONDS = 10;

/** The problems that Margo has registered, with their status and title. */
const REGISTERED = {
  "invalid-request": [400, "Invalid Request"],
  "not-authorized": [403, "Not Authorized"],
  "deployment-not-found": [404, "Deployment Not Found"],
  "invalid-bundle": [404, "Invalid Bundle"],
  "gateway-not-found": [404, "Gateway Not Found"],
  "device-not-found": [404, "Device Not Found"],
  "server-cannot-generate-response": [406, "Server Cannot Generate Response"],
  "semantic-error": [422, "Semantic Error"],
} as const;

/** Those that HTTP itself explains. */
const PLAIN = {
  "not-found": [404, "Not Found"],
  "wrong-method": [405, "Method Not Allowed"],
  "too-large": [413, "Content Too Large"],
  "too-many": [429, "Too Many Requests"],
  bug: [500, "Internal Server Error"],
  unavailable: [503, "Service Unavailable"],
} as const;

export interface FieldError {
  readonly field: string;
  readonly message: string;
}

/** A request's failure, as its caller is told it. */
export class ApiProblem extends Error {
  readonly kind: keyof typeof REGISTERED | keyof typeof PLAIN;
  readonly errors: readonly FieldError[] | undefined;

  constructor(kind: ApiProblem["kind"], detail: string, errors?: readonly FieldError[]) {
    super(detail);
    this.kind = kind;
    this.errors = errors;
  }
}

/** Answers with an RFC 9457 document. */
export function sendProblem(response: ServerResponse, { kind, message, errors }: ApiProblem): void {
  const [status, title] = { ...REGISTERED, ...PLAIN }[kind];
  const retryable = status === 429 || status >= 500;
  const document = {
    type: kind in REGISTERED ? TYPES + kind : "about:blank",
    title,
    status,
    detail: message,
    instance: URL.parse(response.req.url ?? "", "https://server")?.pathname,
    retryable,
    ...(retryable && { retryAfterSeconds: RETRY_SECONDS, backoffStrategy: "exponential" }),
    errors,
  };
  response.writeHead(status, {
    "Content-Type": "application/problem+json",
    "Cache-Control": "no-store",
    ...(retryable && { "Retry-After": RETRY_SECONDS }),
    // The rest of the body is not read, so the connection cannot be used again.
    ...(kind === "too-large" && { Connection: "close" }),
  });
  response.end(JSON.stringify(document));
}
