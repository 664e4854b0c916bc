export type ErrorCode =
  | 'NO_ADDON'
  | 'NO_DRIVER'
  | 'DRIVER_MISMATCH'
  | 'DRIVER_ERROR'
  | 'NO_PERMISSION'
  | 'TIMEOUT'
  | 'CLOSED'
  | 'BAD_OPTION'
  | 'BAD_INPUT'
  | 'JOB_FAILED'
  | 'TOO_LARGE'
  | 'NEWER_FORMAT'
  | 'WRITE_FAILED';

/** Every failure of gpuscope's own. Match on `code`; the message names the cause and the cure. */
export class GpuscopeError extends Error {
  override readonly name = 'GpuscopeError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** The message of anything that can be thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
