/** The wall clock was set a short while ago, and any of its readings since may be the wrong one. */
export interface Stepped {
  /** The lowest and the highest of the readings on either side of a step. */
  earliest: number;
  latest: number;
  /** When it is believed again. */
  until: number;
}

export interface Time {
  now: number;
  stepped?: Stepped;
}

/** The time that has passed for certain. Whatever cannot be undone goes by this one. */
export const surelyPast = ({ now, stepped }: Time): number => Math.min(now, stepped?.earliest ?? now);
