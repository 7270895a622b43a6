type Write = (fields: object, message: string) => void;

/** The part of a pino logger that the SDK uses. */
export interface Log {
  readonly info: Write;
  readonly warn: Write;
  readonly error: Write;
}

/** For a host program that gives no logger: only what needs a person's attention is printed. */
export const errorsOnly: Log = {
  info() {},
  warn() {},
  error: (fields, message) => console.error(`onceover: ${message}`, fields),
};
