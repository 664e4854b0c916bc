// Both sets of declarations are read from their source, so that nothing added to one can go unchecked.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { NVML_FUNCTIONS } from '../../lib/testing/calls.js';
import { NVML_ERRORS } from '../../lib/testing/faults.js';
import { ARCHITECTURES } from '../../lib/testing/sensors.js';
import { nvidiaFile } from './nvidia.js';

// Null: it has no counterpart in today's header.
const STRUCTS = {
  OpaqueDevice: 'nvmlDevice_st',
  OpaqueEventSet: 'nvmlEventSet_st',
  EventSet: 'nvmlEventSet_st',
  PciInfo: 'nvmlPciInfo_t',
  Memory: 'nvmlMemory_t',
  MemoryV2: 'nvmlMemory_v2_t',
  ProcessInfoV1: 'nvmlProcessInfo_v1_t',
  ProcessInfoV2: 'nvmlProcessInfo_v2_t',
  ProcessInfoEarly535: null,
  Utilization: 'nvmlUtilization_t',
  ProcessUtilizationSample: 'nvmlProcessUtilizationSample_t',
  FieldValue: 'nvmlFieldValue_t',
  Temperature: 'nvmlTemperature_t',
  EventData: 'nvmlEventData_t',
};

// Any other constant is an error code: kNotFound is NVML_ERROR_NOT_FOUND.
const CONSTANTS = {
  kSuccess: 'NVML_SUCCESS',
  kVersionMismatch: 'NVML_ERROR_LIB_RM_VERSION_MISMATCH',
  kOutOfMemory: 'NVML_ERROR_MEMORY',
  kWrongStructVersion: 'NVML_ERROR_ARGUMENT_VERSION_MISMATCH',
  kMemoryV2Version: 'nvmlMemory_v2',
  kTemperatureVersion: 'nvmlTemperature_v1',
  kValueNotAvailable: '(unsigned long long)NVML_VALUE_NOT_AVAILABLE',
  kNoInstance: null,
  kTextBufferSize: 'std::max({NVML_DEVICE_NAME_V2_BUFFER_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE})',
  kFieldPowerAverage: 'NVML_FI_DEV_POWER_AVERAGE',
  kFieldPowerInstant: 'NVML_FI_DEV_POWER_INSTANT',
  kValueTypeUnsignedInt: 'NVML_VALUE_TYPE_UNSIGNED_INT',
  kValueDouble: 'NVML_VALUE_TYPE_DOUBLE',
  kValueUnsignedInt: 'NVML_VALUE_TYPE_UNSIGNED_INT',
  kValueUnsignedLong: 'NVML_VALUE_TYPE_UNSIGNED_LONG',
  kValueUnsignedLongLong: 'NVML_VALUE_TYPE_UNSIGNED_LONG_LONG',
  kValueSignedLongLong: 'NVML_VALUE_TYPE_SIGNED_LONG_LONG',
  kValueSignedInt: 'NVML_VALUE_TYPE_SIGNED_INT',
  kClockGraphics: 'NVML_CLOCK_GRAPHICS',
  kClockSm: 'NVML_CLOCK_SM',
  kClockMemory: 'NVML_CLOCK_MEM',
  kSensorGpu: 'NVML_TEMPERATURE_GPU',
  kTemperatureGpu: 'NVML_TEMPERATURE_GPU',
  kEccUncorrected: 'NVML_MEMORY_ERROR_TYPE_UNCORRECTED',
  kMemoryErrorUncorrected: 'NVML_MEMORY_ERROR_TYPE_UNCORRECTED',
  kEccAggregate: 'NVML_AGGREGATE_ECC',
  kVolatileEcc: 'NVML_VOLATILE_ECC',
  kArchitectureVolta: 'NVML_DEVICE_ARCH_VOLTA',
  kArchitectureTuring: 'NVML_DEVICE_ARCH_TURING',
  kArchitectureAmpere: 'NVML_DEVICE_ARCH_AMPERE',
  kArchitectureHopper: 'NVML_DEVICE_ARCH_HOPPER',
  kFieldRecoveryAction: 'NVML_FI_DEV_GET_GPU_RECOVERY_ACTION',
  kRecoveryReset: 'NVML_GPU_RECOVERY_ACTION_GPU_RESET',
  kRecoveryDrainAndReset: 'NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET',
  kMigEnabled: 'NVML_DEVICE_MIG_ENABLE',
  kEventXid: 'nvmlEventTypeXidCriticalError',
};

const read = (path) => readFileSync(path, 'utf8').replace(/\/\/.*|\/\*.*?\*\/|\\\n|#pragma once/g, '');
const all = (text, pattern) => [...text.matchAll(pattern)].map((match) => match.slice(1));
const errorNamed = (name) => `NVML_ERROR${name.slice(1).replace(/[A-Z]/g, '_$&').toUpperCase()}`;
const assertion = (condition, name) => `static_assert(${condition}, "${name} differs");`;

function structChecks(namespace, name, body) {
  const [ours, theirs] = [`${namespace}::${name}`, STRUCTS[name]];
  if (theirs === null) return [];
  const fields = all(body.replace(/\{[^}]*\}/g, ''), /(\w+)(?:\[\d+\])?[,;]/g).flat();
  return [
    assertion(`sizeof(${ours}) == sizeof(${theirs}) && alignof(${ours}) == alignof(${theirs})`, name),
    ...fields.map((field) => {
      const camel = field.replace(/_(\w)/g, (_, letter) => letter.toUpperCase());
      return assertion(
        `offsetof(${ours}, ${field}) == offsetof(${theirs}, ${camel}) && ` +
          `SameShape<decltype(${ours}::${field}), decltype(${theirs}::${camel})>::value`,
        `${name}.${field}`,
      );
    }),
  ];
}

/** `functions` holds [symbol, result type, parameters]. */
function checksOf({ namespace, header, functions }) {
  const structs = [...new Set(all(header, /struct (\w+)/g).flat())].filter((name) => name !== 'Functions');
  return [
    ...structs
      .filter((name) => STRUCTS[name] !== null)
      .map(
        (name) => `template <> struct Paired<${namespace}::${name}, ${STRUCTS[name]}> : std::true_type {};`,
      ),
    ...all(header, /^struct (?!Functions)(\w+) \{(.*?)^\};/gms).flatMap(([name, body]) =>
      structChecks(namespace, name, body),
    ),
    ...all(header, /\b(k[A-Z]\w*) =/g)
      .flat()
      .filter((name) => CONSTANTS[name] !== null)
      .map((name) =>
        assertion(
          `uint64_t(${namespace}::${name}) == uint64_t(${CONSTANTS[name] ?? errorNamed(name)})`,
          name,
        ),
      ),
    ...functions.map(
      ([symbol, result, parameters]) =>
        `namespace ${namespace} { using Type_${symbol} = ${result}(${parameters}); }` +
        assertion(`SameShape<${namespace}::Type_${symbol}, decltype(::${symbol})>::value`, symbol),
    ),
  ];
}

/** The compiler's complaints. */
function compile(lines) {
  const input = [
    '#define NVML_NO_UNVERSIONED_FUNC_DEFS',
    '#include <algorithm>',
    `#include "${nvidiaFile('include/nvml.h')}"`,
    '#include "test/conformance/same_shape.h"',
    ...lines,
  ].join('\n');
  const flags = ['-std=c++17', '-fsyntax-only', '-w', '-I.', '-xc++', '-'];
  const { status, stderr, error } = spawnSync(process.env.CXX ?? 'c++', flags, { input, encoding: 'utf8' });
  return status === 0 ? '' : stderr || `The compiler failed: ${error}`;
}

function addonDeclarations() {
  const header = read('native/nvml/abi.h');
  const functions = all(header, /X\((nvml\w+),\s*\(([^)]*)\)\)/g).map(([symbol, list]) => [
    symbol,
    'Code',
    list,
  ]);
  return { namespace: 'gpuscope::nvml', header, functions };
}

function simulatorDeclarations() {
  const sources = readdirSync('native/simulator').filter((name) => name.endsWith('.cpp'));
  const functions = sources
    .flatMap((name) =>
      all(read(`native/simulator/${name}`), /SIMULATOR_EXPORT ([\w *]+) (nvml\w+)\(([^)]*)\)/g),
    )
    .map(([result, symbol, list]) => [symbol, result, list]);
  return { namespace: 'simulator', header: read('native/simulator/nvml_abi.h'), functions };
}

describe.each([
  ['addon', addonDeclarations],
  ['simulator', simulatorDeclarations],
])("the %s's declarations", (_owner, declarationsOf) => {
  const complaints = (declarations) => compile([declarations.header, ...checksOf(declarations)]);

  test('match nvml.h in sizes, offsets, constants and signatures', () => {
    expect(complaints(declarationsOf())).toBe('');
  });

  test('would be caught if they did not', () => {
    const { namespace, header, functions } = declarationsOf();
    const output = complaints({
      namespace,
      header: header.replace('= 186', '= 187').replace(/mem_util(.*?)enc_util/s, 'enc_util$1mem_util'),
      functions: functions.map(([symbol, result, list]) =>
        symbol === 'nvmlDeviceGetMemoryInfo'
          ? [symbol, result, list.replace('Memory', 'MemoryV2')]
          : [symbol, result, list],
      ),
    });
    expect(
      all(output, /error: .*?(\w[\w.]*) differs/g)
        .flat()
        .sort(),
    ).toEqual([
      'ProcessUtilizationSample.enc_util',
      'ProcessUtilizationSample.mem_util',
      'kFieldPowerInstant',
      'nvmlDeviceGetMemoryInfo',
    ]);
  });
});

test('the simulator declares every function that scenarios name or the addon calls', () => {
  const declared = simulatorDeclarations().functions.map(([symbol]) => symbol);
  expect(declared.toSorted()).toEqual([...NVML_FUNCTIONS, 'nvmlErrorString'].sort());
  const called = addonDeclarations().functions.map(([symbol]) => symbol);
  expect(called).toEqual(all(addonDeclarations().header, /\b(nvml[A-Z]\w+)/g).flat());
  expect(declared).toEqual(expect.arrayContaining(called));
});

test("the scenarios' errors and architectures are NVML's", () => {
  const spelling = {
    'gpu-lost': 'GPU_IS_LOST',
    'blocked-by-os': 'OPERATING_SYSTEM',
    'version-mismatch': 'LIB_RM_VERSION_MISMATCH',
    'wrong-struct-version': 'ARGUMENT_VERSION_MISMATCH',
  };
  const errors = Object.entries(NVML_ERRORS).map(([name, code]) =>
    assertion(`NVML_ERROR_${spelling[name] ?? name.replaceAll('-', '_').toUpperCase()} == ${code}`, name),
  );
  const architectures = Object.entries(ARCHITECTURES).map(([name, [code]]) =>
    assertion(`NVML_DEVICE_ARCH_${name.toUpperCase()} == ${code}`, name),
  );
  expect(compile([...errors, ...architectures])).toBe('');
});
