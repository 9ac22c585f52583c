/** Takes finished sentences and never objects, so that nothing with a key in it is logged by accident. */
export interface Log {
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
  /** For a line that must be out before the work goes on. The sentence says all that the fields do. */
  audit?(message: string, fields: Record<string, string | string[] | undefined>): void;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
