import { holdsMessage } from './find-message.js';
import { LineCleaner, type LogLine } from './log-lines.js';

const LONGEST_LINE_CHARACTERS = 4096;
/** Fewer could be a progress bar's last repaint, or the step that was under way. */
const LEAST_STEPS = 3;
/** What a program's buffer for standard output can hold back until it exits. */
const BUFFERED_CHARACTERS = 8192;

const TRACEBACK = /^\s*Traceback \(most recent call last\)/;
const ERROR_LINE =
  /^\s*(?:Uncaught |Exception in thread "main" )?(?:\w+\.)*\w*(?:Error|Exception)(?: \[\w+\])?(?::|$)|^\s*panic: |^\s*thread 'main'.{0,20} panicked/;
/** The next error follows from the last one, or does not end the process. */
const BEFORE_SECONDARY_ERROR =
  /^\W*(?:During handling of the above|The above exception was|Exception ignored|Exception in thread (?!"main")|Error in (?:atexit|sys\.excepthook)|Original (?:exception|Traceback)|Exception Group Traceback)/;
/** A mistake in the program, whatever its message says. */
const PROGRAMMING_ERROR =
  /^\s*(?:Uncaught )?(?:Key|Index|Type|Name|Attribute|ZeroDivision|UnboundLocal|Import|ModuleNotFound|FileNotFound|Reference|Range|Syntax)Error\b/;
/** What launchers, peers and GPU libraries raise because a process, or its allocation, has failed. */
const CONSEQUENCE =
  /exit|(?<![a-z])di(?:ed|es)|dead|kill|terminat|abort|crash|signal|interrupt|cancel|shut.?down|worker|child|process|command|rank|actor|engine|runner|remote|connect|socket|pipe\b|pipeerror|eof|timed?.?out|nccl|gloo|c10d|distributed|cuda|cublas|cudnn|memory|alloc|\boom\b|retries|attempts|giving up|executable batch|(?:training|run|job|task|trial|initiali[sz]ation) failed|(?:failed|unable) to (?:load|create|init|start)|see (?:\w+ ){0,2}above/i;
const PROGRESS =
  /\b(?:step|epoch|iter(?:ation)?|batch|sample|request|processed|loss)\b\W{0,4}\d|\d ?(?:it|tok(?:en)?s?|samples)\/s|\ds\/it/i;
/** Stack frames, and the summaries that trackers print on their way out. */
const NOT_PROGRESS = /^\s*(?:at |File "|frame #|wandb:|COMET )/;

/** The latest out-of-memory error, and what has followed it. */
interface Pending {
  rank: string | null;
  /** Progress before this place in the log may have been written before the error. */
  freshFrom: number;
  /** The first number of each line of progress, which is the same in a repaint. */
  steps: Set<string>;
}

/** Follows Python's tracebacks, whose last line can name any class. */
class ErrorLines {
  #tracebackIndent: number | undefined;
  #secondary = false;

  /** What kind of error this line states, if any. */
  read(text: string): 'secondary' | 'raised' | null {
    const indent = text.search(/\S/);
    if (indent < 0) return null;
    if (BEFORE_SECONDARY_ERROR.test(text)) this.#secondary = true;
    else if (TRACEBACK.test(text)) this.#tracebackIndent = indent;
    else if (
      this.#tracebackIndent === undefined ? ERROR_LINE.test(text) : this.#endsTraceback(text, indent)
    ) {
      const kind = this.#secondary ? 'secondary' : 'raised';
      this.#tracebackIndent = undefined;
      this.#secondary = false;
      return kind;
    }
    return null;
  }

  get inTraceback(): boolean {
    return this.#tracebackIndent !== undefined;
  }

  #endsTraceback(text: string, indent: number): boolean {
    return indent <= (this.#tracebackIndent ?? 0) && /^\s*[A-Za-z_][\w.<>]*(?::|$)/.test(text);
  }
}

function showsSurvival(pending: Pending, { rank, text }: LogLine, raised: boolean, at: number): boolean {
  // One rank's death leaves the others to work on for a moment, and then to fail in any way.
  if (rank !== null && pending.rank !== null && rank !== pending.rank) return false;
  if (raised) return PROGRAMMING_ERROR.test(text) || !CONSEQUENCE.test(text);
  const progress = at < pending.freshFrom || NOT_PROGRESS.test(text) ? -1 : text.search(PROGRESS);
  // A bar counts as "12/500", and is repainted with new times; other lines count after their word.
  if (progress >= 0)
    pending.steps.add((/\d{1,12}\/\d/.exec(text) ?? /[\d.]+/.exec(text.slice(progress)))?.[0] ?? '');
  return pending.steps.size >= LEAST_STEPS;
}

/**
 * The length of the part of a log whose out-of-memory errors the program outlived: it worked on, or raised an
 * error that has nothing to do with them. With `mixesBufferedOutput`, work may show up to a buffer late.
 */
export function survivedUpTo(log: string, mixesBufferedOutput: boolean): number {
  const cleaner = new LineCleaner();
  const errors = new ErrorLines();
  let pending: Pending | undefined;
  let survivedTo = 0;
  for (const { 0: raw, index: at } of log.matchAll(/[^\r\n]+/g)) {
    for (const line of cleaner.clean(raw.slice(0, LONGEST_LINE_CHARACTERS))) {
      const error = errors.read(line.text);
      if (holdsMessage(line.squashed)) {
        // Only an uncaught error ends the program, which then flushes older output after it.
        const lag = mixesBufferedOutput && error ? raw.length + BUFFERED_CHARACTERS : 0;
        pending = { rank: line.rank, freshFrom: at + lag, steps: new Set() };
      } else if (pending && !errors.inTraceback && showsSurvival(pending, line, error === 'raised', at)) {
        pending = undefined;
        survivedTo = at;
      }
    }
  }
  return survivedTo;
}
