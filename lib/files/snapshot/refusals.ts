import { GpuscopeError } from '../../model/errors.js';

export function notASnapshot(reason: string): GpuscopeError {
  return new GpuscopeError(
    'BAD_INPUT',
    `This pickle is not a PyTorch memory snapshot: ${reason}. Write one with torch.cuda.memory._dump_snapshot().`,
  );
}

export function damaged(reason: string): GpuscopeError {
  return new GpuscopeError('BAD_INPUT', `This pickle is damaged: ${reason}. Copy it or dump it again.`);
}

export function tooLarge(limit: string): GpuscopeError {
  return new GpuscopeError(
    'TOO_LARGE',
    `This snapshot has over ${limit}, which is the most that is read. Record it again with a smaller max_entries, or with stacks="python".`,
  );
}
