import type { JobSpec } from './job-process.js';
import { withNodeAgent } from './node-agent.js';
import type { RunOptions } from './options.js';
import { pythonPathWithAgent } from './python-agent.js';

type Launch = Pick<JobSpec, 'command' | 'args' | 'env'>;

/** The job as it must be started for agents to attach. With no `eventsPath` there are none, nor are an outer run's told to attach. */
export function withAgents(
  { command, args, env }: Launch,
  eventsPath: string | undefined,
  { allocations = false, batchSize, cwd = '.' }: RunOptions,
): Launch {
  if (eventsPath === undefined) return { command, args, env: { ...env, GPUSCOPE_AGENT_EVENTS: undefined } };
  const settings = {
    GPUSCOPE_AGENT_EVENTS: eventsPath,
    GPUSCOPE_ALLOCATIONS: allocations ? '1' : undefined,
    GPUSCOPE_BATCH_SIZE: batchSize?.toString(),
    PYTHONPATH: pythonPathWithAgent(env.PYTHONPATH),
  };
  return withNodeAgent({ command, args, env: { ...env, ...settings } }, cwd, allocations);
}
