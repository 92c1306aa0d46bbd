/** Tells the time, in milliseconds since 1970. Rules that depend on the time are given one, so that tests can set it. */
export type Clock = () => number;
