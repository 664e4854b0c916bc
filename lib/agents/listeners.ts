/** Listens ahead of the job, and without using up the count at which Node would print a warning. */
export function listenFirst(emitter: NodeJS.EventEmitter, event: string, listener: () => void): void {
  const most = emitter.getMaxListeners();
  if (most > 0) emitter.setMaxListeners(most + 1);
  emitter.prependListener(event, listener);
}
