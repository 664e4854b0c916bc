// The alternate screen, with no cursor, and no wrapping in case a terminal thinks a character wider than we do.
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l';
const CLEAR_LINE = '\x1b[2K';
const CTRL_C = '\x03';
const CTRL_Z = '\x1a';
const CTRL_BACKSLASH = '\x1c';
const QUIT_KEYS = ['q', 'Q', CTRL_C, CTRL_BACKSLASH];
const OUR_PROCESS_GROUP = 0;

export type Render = (size: { columns: number; rows: number }) => string[];

/** Takes over the terminal, and gives it back on `close`, on Ctrl-Z and however the process exits. */
export class Screen {
  readonly #render: Render;
  readonly #quit: () => void;
  #entered = false;

  /** `quit` is called when the user asks to leave, or the terminal has gone. */
  constructor(render: Render, quit: () => void) {
    this.#render = render;
    this.#quit = quit;
    // Never removed: after a hang-up, the writes that restore the terminal fail too.
    process.stdout.on('error', quit);
    if (process.stdin.isTTY) process.stdin.on('error', quit);
    this.#listen('on');
    this.#enter();
  }

  readonly draw = (): void => {
    if (!this.#entered) return;
    const [columns, rows] = [process.stdout.columns || 80, process.stdout.rows || 24];
    const lines = this.#render({ columns, rows });
    // Every row is rewritten, in one write, which also wipes whatever else was printed meanwhile.
    const frame = Array.from(
      { length: rows },
      (_, row) => `\x1b[${row + 1}H${CLEAR_LINE}${lines[row] ?? ''}`,
    );
    process.stdout.write(frame.join(''));
  };

  close(): void {
    this.#listen('off');
    this.#leave();
  }

  #listen(method: 'on' | 'off'): void {
    process.stdout[method]('resize', this.draw);
    process[method]('exit', this.#leave);
    if (process.platform === 'win32') return;
    process[method]('SIGQUIT', this.#quit);
    process[method]('SIGTSTP', this.#onStopSignal);
  }

  #enter(): void {
    this.#entered = true;
    if (process.stdin.isTTY) process.stdin.setRawMode(true).on('data', this.#onKeys).resume();
    process.stdout.write(ENTER);
  }

  readonly #leave = (): void => {
    if (!this.#entered) return;
    this.#entered = false;
    process.stdout.write(LEAVE);
    if (process.stdin.isTTY) process.stdin.off('data', this.#onKeys).pause().setRawMode(false);
  };

  readonly #onKeys = (keys: Buffer): void => {
    if (QUIT_KEYS.some((key) => keys.includes(key))) this.#quit();
    // Raw mode makes Ctrl-Z a key, so stop the whole job, npx included, as the terminal would have.
    else if (keys.includes(CTRL_Z) && process.platform !== 'win32') this.#suspend(OUR_PROCESS_GROUP);
  };

  readonly #onStopSignal = (): void => this.#suspend(process.pid);

  #suspend(target: number): void {
    this.close();
    // With no listener left this stops us, and it returns at `fg`.
    process.kill(target, 'SIGTSTP');
    this.#listen('on');
    this.#enter();
    // A stopped job is not told of a resize; this has Node measure the terminal again.
    process.kill(process.pid, 'SIGWINCH');
    this.draw();
  }
}
