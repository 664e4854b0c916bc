import { arrayOf, describedAs, either, oneOf } from '../model/options.js';

// In the order of native/simulator/function.h.
const GROUP_OF_FUNCTION = {
  nvmlInit_v2: 'init',
  nvmlInitWithFlags: 'init',
  nvmlShutdown: 'shutdown',
  nvmlSystemGetDriverVersion: 'identity',
  nvmlSystemGetProcessName: 'process-name',
  nvmlDeviceGetCount_v2: 'count',
  nvmlDeviceGetHandleByIndex_v2: 'handle',
  nvmlDeviceGetHandleByUUID: 'handle',
  nvmlDeviceGetIndex: 'identity',
  nvmlDeviceGetName: 'identity',
  nvmlDeviceGetUUID: 'identity',
  nvmlDeviceGetPciInfo_v2: 'identity',
  nvmlDeviceGetPciInfo_v3: 'identity',
  nvmlDeviceGetArchitecture: 'identity',
  nvmlDeviceGetNumaNodeId: 'identity',
  nvmlDeviceGetMigMode: 'mig',
  nvmlDeviceGetMaxMigDeviceCount: 'mig',
  nvmlDeviceGetMigDeviceHandleByIndex: 'mig',
  nvmlDeviceGetDeviceHandleFromMigDeviceHandle: 'mig',
  nvmlDeviceGetGpuInstanceId: 'mig',
  nvmlDeviceGetComputeInstanceId: 'mig',
  nvmlDeviceGetMemoryInfo: 'memory',
  nvmlDeviceGetMemoryInfo_v2: 'memory',
  nvmlDeviceGetComputeRunningProcesses: 'processes',
  nvmlDeviceGetComputeRunningProcesses_v2: 'processes',
  nvmlDeviceGetComputeRunningProcesses_v3: 'processes',
  nvmlDeviceGetGraphicsRunningProcesses: 'processes',
  nvmlDeviceGetGraphicsRunningProcesses_v2: 'processes',
  nvmlDeviceGetGraphicsRunningProcesses_v3: 'processes',
  nvmlDeviceGetMPSComputeRunningProcesses: 'processes',
  nvmlDeviceGetMPSComputeRunningProcesses_v2: 'processes',
  nvmlDeviceGetMPSComputeRunningProcesses_v3: 'processes',
  nvmlDeviceGetProcessUtilization: 'process-utilization',
  nvmlDeviceGetUtilizationRates: 'utilization',
  nvmlDeviceGetEncoderUtilization: 'video',
  nvmlDeviceGetDecoderUtilization: 'video',
  nvmlDeviceGetFieldValues: 'power',
  nvmlDeviceGetPowerUsage: 'power',
  nvmlDeviceGetEnforcedPowerLimit: 'power-limit',
  nvmlDeviceGetPowerManagementLimit: 'power-limit',
  nvmlDeviceGetTotalEnergyConsumption: 'energy',
  nvmlDeviceGetTemperature: 'temperature',
  nvmlDeviceGetTemperatureV: 'temperature',
  nvmlDeviceGetFanSpeed: 'fan',
  nvmlDeviceGetClockInfo: 'clocks',
  nvmlDeviceGetMaxClockInfo: 'clocks',
  nvmlDeviceGetCurrentClocksEventReasons: 'clock-reasons',
  nvmlDeviceGetCurrentClocksThrottleReasons: 'clock-reasons',
  nvmlDeviceGetCurrPcieLinkWidth: 'link',
  nvmlDeviceGetMaxPcieLinkWidth: 'link',
  nvmlDeviceGetTotalEccErrors: 'ecc',
  nvmlDeviceGetSupportedEventTypes: 'events',
  nvmlDeviceRegisterEvents: 'events',
  nvmlEventSetCreate: 'events',
  nvmlEventSetWait: 'events',
  nvmlEventSetWait_v2: 'events',
  nvmlEventSetFree: 'events',
} as const;

/** A function that the simulator exports, by NVML's name for it. */
export type NvmlFunction = keyof typeof GROUP_OF_FUNCTION;

/** Every function that serves one purpose, in all its versions. */
export type CallGroup = (typeof GROUP_OF_FUNCTION)[NvmlFunction];

/** Some of NVML's functions, by name or by group. */
export type Calls = NvmlFunction | CallGroup | readonly (NvmlFunction | CallGroup)[];

export const NVML_FUNCTIONS = Object.keys(GROUP_OF_FUNCTION) as NvmlFunction[];

const GROUPS: string[] = [...new Set(Object.values(GROUP_OF_FUNCTION))];

export const CALL_NAMES = [...GROUPS, ...NVML_FUNCTIONS];

export const someCalls = describedAs(
  `the name of a simulated NVML function or of a group (${GROUPS.join(', ')}), or an array of those`,
  either(oneOf(CALL_NAMES), arrayOf(oneOf(CALL_NAMES))),
);

/** The functions that a selection names. No selection means all. */
export function functionsOf(calls: Calls | undefined): NvmlFunction[] {
  if (calls === undefined) return NVML_FUNCTIONS;
  const names: readonly string[] = typeof calls === 'string' ? [calls] : calls;
  return NVML_FUNCTIONS.filter((name) => names.includes(name) || names.includes(GROUP_OF_FUNCTION[name]));
}
