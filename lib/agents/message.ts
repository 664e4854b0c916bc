import type { AgentStatus, AllocatorSites, AllocatorUsage } from '../model/allocations.js';
import type { Maybe } from '../model/metrics.js';

export type MessageBody =
  | ({ kind: 'usage' } & AllocatorUsage)
  | ({ kind: 'sites' } & AllocatorSites)
  | ({ kind: 'agent' } & AgentStatus);

/** What the agent says, before it has a time and NVML's index. */
export interface AgentMessage {
  framework: string;
  allocator: string;
  cudaIndex: Maybe;
  body: MessageBody;
}
