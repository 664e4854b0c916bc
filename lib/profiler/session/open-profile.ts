import type { AnalysisOptions } from '../../analysis/analysis.js';
import type { Connection } from '../../live/connection.js';
import { newChannel } from '../../live/marks.js';
import { pickOptions } from '../../model/options.js';
import { SAMPLING_RULES, type SamplingOptions } from '../../model/sampling.js';
import { ProfileGroup } from './profile-group.js';
import { RecordedSubscription } from './recorded-subscription.js';
import { jobStartOn, type ProfileSession, Session } from './session.js';
import { SharedProfile } from './shared-profile.js';
import { SharedSession } from './shared-session.js';
import { Subscription } from './subscription.js';

type Options = SamplingOptions & AnalysisOptions & { recordTo?: string; overwrite?: boolean };

const groupsByConnection = new WeakMap<Connection, Map<string, ProfileGroup>>();
const detectorIds = new WeakMap<object, number>();
let lastDetectorId = 0;

function idOf(detector: object): number | undefined {
  if (!detectorIds.has(detector)) detectorIds.set(detector, ++lastDetectorId);
  return detectorIds.get(detector);
}

function privateProfile(connection: Connection, sampling: SamplingOptions, options: Options): ProfileSession {
  const { recordTo, overwrite } = options;
  const session = new Session(options);
  const channel = newChannel();
  const tuning = { channel, jobStart: jobStartOn(connection, false) };
  const recorded =
    recordTo === undefined
      ? undefined
      : new RecordedSubscription(connection, recordTo, { ...sampling, overwrite }, tuning, session.push);
  const source = recorded ?? new Subscription(connection, sampling, tuning, session.push);
  session.store = recorded;
  return {
    channel,
    recorded: recorded?.done,
    get interruption() {
      return source.interruption;
    },
    started: () => session.follow(source),
    finish: (jobEnd) => session.finish(jobEnd),
  };
}

/** Starts to sample for a profile. Call `release` once it has finished. */
export function openProfile(
  connection: Connection,
  options: Options,
): { session: ProfileSession; release?: () => void } {
  const sampling = pickOptions(options, SAMPLING_RULES);
  // A recording must give its profile's report, so that needs detectors of its own.
  if (options.recordTo !== undefined) return { session: privateProfile(connection, sampling, options) };

  const groups = groupsByConnection.get(connection) ?? new Map<string, ProfileGroup>();
  groupsByConnection.set(connection, groups);
  const key = JSON.stringify([
    { ...sampling, signal: undefined },
    options.thresholds,
    options.detectors?.map(idOf),
  ]);
  const group = groups.get(key) ?? new ProfileGroup(() => groups.delete(key));
  groups.set(key, group);
  return group.join(
    connection.nowMs(),
    () => privateProfile(connection, sampling, options),
    () => new SharedSession(connection, sampling, options),
    (shared) => new SharedProfile(connection, shared, options),
  );
}
